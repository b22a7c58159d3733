"""When to ask again, and when to give up."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from time import sleep, time

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from tieout.connectors.faults import Refused, Unavailable

FIRST_WAIT_SECONDS = 0.5  # doubled after each attempt
RETRY_SECONDS = 10.0  # no attempt starts later than this, unless the provider asks us to wait
ATTEMPTS = 4
RATE_LIMIT_SECONDS = 61.0  # limits are counted by the minute
LONGEST_WAIT_SECONDS = 65.0  # that a provider may ask for


def retrying() -> Retrying:
    return Retrying(
        retry=retry_if_exception_type(Unavailable),
        wait=pause,
        stop=has_tried_enough,
        sleep=sleep,
        reraise=True,
    )


def has_tried_enough(state: RetryCallState) -> bool:
    fault = last_fault(state)
    asked = fault.retry_after or 0
    if fault.status == 429:
        is_enough = state.idle_for > RATE_LIMIT_SECONDS
    else:
        next_start = (state.seconds_since_start or 0) + state.upcoming_sleep
        seconds = LONGEST_WAIT_SECONDS if asked else RETRY_SECONDS
        is_enough = next_start > seconds or state.attempt_number >= ATTEMPTS
    if asked > (RETRY_SECONDS if is_enough else LONGEST_WAIT_SECONDS):
        # Any other request would be told to wait as well.
        raise Refused(f"{fault} It asks for a wait of {asked:.0f} seconds.") from None
    return is_enough


def last_fault(state: RetryCallState) -> Unavailable:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Unavailable)
    return fault


def pause(state: RetryCallState) -> float:
    """What the provider asks for. Once that has proved too little, no less than our own wait."""
    asked, own = last_fault(state).retry_after, FIRST_WAIT_SECONDS * 2.0 ** (state.attempt_number - 1)
    return asked if asked and state.attempt_number == 1 else max(asked or 0, own)


def requested_wait(response: requests.Response) -> float | None:
    """Seconds until the provider wants to hear from us again, by the first header that says."""
    readers: dict[str, Callable[[str], float]] = {
        "retry-after-ms": lambda text: float(text) / 1000,
        "retry-after": lambda text: (
            parsedate_to_datetime(text).timestamp() - time() if "," in text else float(text)
        ),
    }
    if response.status_code == 429:  # these can come with every reply
        readers["anthropic-ratelimit-requests-reset"] = lambda text: (
            datetime.fromisoformat(text).timestamp() - time()
        )
        readers["x-ratelimit-reset-requests"] = seconds_in
        readers["x-ratelimit-reset"] = lambda text: float(text) / 1000 - time()  # OpenRouter's
    for header, read in readers.items():
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read(response.headers[header])) > 0:
                return seconds
    return None


def seconds_in(duration: str) -> float:
    """A duration such as 1m30s or 250ms."""
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
    return sum(float(size) * units[unit] for size, unit in re.findall(r"([\d.]{1,20})(ms|[hms])", duration))
