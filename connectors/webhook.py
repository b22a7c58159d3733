"""A Slack-compatible incoming webhook. Its address is a secret, so no message from here holds any part of it."""

import html
import os
from contextlib import suppress
from urllib.parse import urlsplit

import requests
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from tieout.connectors.faults import Refused, Unavailable
from tieout.schemas.config.providers import is_loopback

TIMEOUT_SECONDS = 10
LONGEST_LINE = 1_000
MOST_LINES = 30  # Slack cuts a message at 40,000 characters


def webhook_url(variable: str) -> str:
    url = os.environ.get(variable, "").strip()
    if not url:
        raise Refused(f"The environment variable {variable} is not set. Put the webhook's address in it.")
    with suppress(ValueError):
        # A backslash ends the host for requests, but not for urlsplit.
        parts = urlsplit(url.replace("\\", "/"))
        if parts.hostname and (
            parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
        ):
            return url
    raise Refused(f"{variable} does not hold an https address. Copy the webhook's address again.")


def as_text(lines: list[str]) -> str:
    """Text in which nothing is a link or a mention. A zero-width space keeps @channel from calling anyone."""
    if len(lines) > MOST_LINES:
        lines = [*lines[:MOST_LINES], f"\u2026 and {len(lines) - MOST_LINES:,} more."]
    text = "\n".join(line[:LONGEST_LINE] for line in lines)
    return html.escape(text, quote=False).replace("@", "@\u200b")


@retry(
    retry=retry_if_exception_type(Unavailable),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.5),
    reraise=True,
)
def post(variable: str, lines: list[str]) -> None:
    """Raises a `Fault` unless the message was taken."""
    message = {"text": as_text(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    try:
        with requests.post(
            webhook_url(variable),
            json=message,
            timeout=TIMEOUT_SECONDS,
            stream=True,
            allow_redirects=False,
            proxies={"http": ""},  # a proxy could read the address in plain http
        ) as response:
            status = response.status_code
    except requests.ReadTimeout:  # it may have arrived, so it is not sent again at once
        raise Refused(f"The webhook in {variable} did not answer in {TIMEOUT_SECONDS} seconds.") from None
    except (requests.RequestException, ValueError):
        raise Unavailable(f"The webhook in {variable} could not be reached.") from None
    if not 200 <= status < 300:
        fault = Unavailable if status == 429 or status >= 500 else Refused
        raise fault(f"The webhook in {variable} answered HTTP {status}. Check its address.")
