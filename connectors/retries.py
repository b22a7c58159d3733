"""When to ask again, and when to give up."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from time import sleep, time

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from tieout.connectors.faults import Refused, Unavailable

FIRST_WAIT_SECONDS = 0.5  # doubled after each attempt
RETRY_SECONDS = 10.0  # no attempt starts later than this, unless the provider asks us to wait
LONGEST_WAIT_SECONDS = 65.0  # rate limits are counted by the minute
ATTEMPTS = 4
RATE_LIMITED_ATTEMPTS = 7


def retrying(has_answered: bool) -> Retrying:
    stop = partial(has_tried_enough, has_answered)
    return Retrying(
        retry=retry_if_exception_type(Unavailable), wait=pause, stop=stop, sleep=sleep, reraise=True
    )


def has_tried_enough(has_answered: bool, state: RetryCallState) -> bool:
    fault = last_fault(state)
    # A limit that our own requests used up will lift. One that meets the first request may not.
    is_throttled = fault.status == 429 and has_answered
    attempts = RATE_LIMITED_ATTEMPTS if is_throttled else ATTEMPTS
    seconds = LONGEST_WAIT_SECONDS if is_throttled or fault.retry_after else RETRY_SECONDS
    next_start = (state.seconds_since_start or 0) + state.upcoming_sleep
    is_enough = next_start > seconds or state.attempt_number >= attempts
    if is_enough and fault.retry_after and next_start > RETRY_SECONDS:
        # Any other request would be told to wait as well.
        raise Refused(f"{fault} It asks for a wait of {fault.retry_after:.0f} seconds.") from None
    return is_enough


def last_fault(state: RetryCallState) -> Unavailable:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Unavailable)
    return fault


def pause(state: RetryCallState) -> float:
    return last_fault(state).retry_after or FIRST_WAIT_SECONDS * 2.0 ** (state.attempt_number - 1)


def requested_wait(response: requests.Response) -> float | None:
    """Seconds until the provider wants to hear from us again, by the first header that says."""
    readers: dict[str, Callable[[str], float]] = {
        "retry-after-ms": lambda text: float(text) / 1000,
        "retry-after": lambda text: (
            parsedate_to_datetime(text).timestamp() - time() if "," in text else float(text)
        ),
    }
    if response.status_code == 429:  # these two come with every reply
        readers["anthropic-ratelimit-requests-reset"] = lambda text: (
            datetime.fromisoformat(text).timestamp() - time()
        )
        readers["x-ratelimit-reset-requests"] = seconds_in
    for header, read in readers.items():
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read(response.headers[header])) > 0:
                return seconds
    return None


def seconds_in(duration: str) -> float:
    """A duration such as 1m30s or 250ms."""
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
    return sum(float(size) * units[unit] for size, unit in re.findall(r"([\d.]{1,20})(ms|[hms])", duration))
