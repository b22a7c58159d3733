"""The one way to a provider: bounded in time and size, retried, and careful with the key."""

import json
import logging
import os
import re
import threading
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import requests

from tieout.connectors.bill import Reply
from tieout.connectors.faults import BadReply, Denied, Fault, Refused, Rejected, Unavailable
from tieout.connectors.pacing import Pace
from tieout.connectors.redaction import quote, redact, to_json
from tieout.connectors.retries import requested_wait, retrying
from tieout.schemas.config.providers import Provider
from tieout.schemas.errors import ConfigError

MAX_BODY_BYTES = 64 * 2**20

TRY_LATER = "Check the provider's status and `base_url`, then run this day again."
WAIT_LONGER = f"If the provider is only slow, raise its `timeout_seconds`. {TRY_LATER}"

# These log what goes over the wire, keys included, and Dagster can be told to store every logger's lines.
for library in ("urllib3", "botocore"):
    logging.getLogger(library).propagate = False

Json = dict[str, Any]
Query = Mapping[str, Any]  # a list repeats its name


@dataclass(frozen=True)
class Service:
    """How to reach a provider, unless the config says otherwise."""

    base_url: str
    key_env: str
    key_advice: str
    requests_a_minute: int | None = None  # where the provider states a limit


@dataclass(frozen=True)
class Answer:
    body: Json
    reply: Reply


def read_key(name: str, provider: Provider, service: Service) -> str:
    variable = provider.key_env or service.key_env
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ConfigError(
            f"providers.{name}: the environment variable {variable} is not set. {service.key_advice} "
            "Or set `files` to read the console's downloads."
        )
    if not re.fullmatch(r"[\w.~+/=:-]+", key, re.ASCII):
        raise ConfigError(
            f"providers.{name}: {variable} holds spaces, quotes or other characters that no key has. "
            "Copy the key again."
        )
    return key


class Client:
    """Requests to one account. Nothing that it returns or raises holds the key."""

    def __init__(self, provider: Provider, service: Service, key: str, headers: Mapping[str, str]) -> None:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers.update(headers)
            return request

        self.base_url = provider.base_url or service.base_url
        self.key_advice = f"{service.key_advice} Put it in {provider.key_env or service.key_env}."
        self.key = key
        self.timeout_seconds = provider.timeout_seconds
        self.pace = Pace(service.requests_a_minute)
        self.session = requests.Session()
        self.session.auth = sign  # as plain headers, they would lose to ~/.netrc
        self.session.headers.update({"Accept": "application/json", "User-Agent": "tieout"})

    def ask(self, path: str, query: Query, payload: Json | None = None) -> Answer:
        """GET, or POST the payload. Raises a `Fault` once retrying is of no use."""
        target = f"{path}?{urlencode(query, doseq=True)}" if query else path
        body = retrying()(self.attempt, target, payload)
        request = f"GET {target}" if payload is None else f"POST {target} {to_json(payload)}"
        return Answer(body, Reply(request, to_json(body)))

    def attempt(self, target: str, payload: Json | None) -> Json:
        url = self.base_url + target.partition("?")[0]
        # Socket timeouts start again with every byte, so only another thread can hold a deadline.
        outcome: Future[tuple[requests.Response, bytes]] = Future()
        with self.pace.turn():
            threading.Thread(target=self.download, args=(target, payload, outcome), daemon=True).start()
            wait([outcome], self.timeout_seconds)
        # Raised outside any `except`, so that no error that quotes the key stays attached.
        if outcome.cancel() or isinstance(outcome.exception(), requests.Timeout):
            raise Unavailable(f"{url} timed out after {self.timeout_seconds:g} seconds. {WAIT_LONGER}")
        if error := outcome.exception():
            cause = quote(str(root_cause(error)), self.key)
            raise Unavailable(f"The connection to {url} failed: {cause}. {TRY_LATER}")
        response, content = outcome.result()
        if len(content) > MAX_BODY_BYTES:
            raise BadReply(f"The reply from {url} is larger than {MAX_BODY_BYTES / 2**20:g} MB")
        body = self.parse(content)
        if response.status_code != 200:
            raise self.fault(url, response, body or {})
        if body is None:
            raise Unavailable(f"The reply from {url} is not a whole JSON object. {TRY_LATER}")
        return body

    def download(
        self, target: str, payload: Json | None, outcome: Future[tuple[requests.Response, bytes]]
    ) -> None:
        with suppress(InvalidStateError):  # the caller stopped waiting
            try:
                with self.session.request(
                    "GET" if payload is None else "POST",
                    self.base_url + target,
                    json=payload,
                    timeout=self.timeout_seconds,
                    stream=True,
                    allow_redirects=False,
                    proxies={"http": ""},  # a proxy could read the key in plain http
                ) as response:
                    content = bytearray()
                    for chunk in response.iter_content(2**14):
                        content += chunk
                        if len(content) > MAX_BODY_BYTES or outcome.cancelled():
                            break
                outcome.set_result((response, bytes(content)))
            except Exception as error:
                outcome.set_exception(error)

    def parse(self, content: bytes) -> Json | None:
        try:
            body = redact(json.loads(content, parse_float=Decimal, parse_constant=Decimal), self.key)
        except (ValueError, ArithmeticError, RecursionError):
            return None
        return body if isinstance(body, dict) else None

    def fault(self, url: str, response: requests.Response, body: Json) -> Fault:
        status = response.status_code
        words = quote(error_words(body), self.key)
        said = f"{url} answered HTTP {status}" + (f" ({words})." if words else ".")
        if status in (401, 403):
            return Denied(f"{said} {self.key_advice}")
        if 300 <= status < 400:
            return Refused(f"{said} The key never follows a redirect: set `base_url` to the final address.")
        is_passing = status in (408, 409, 429) or status >= 500
        if {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""), is_passing):
            advice = "Run this day again when the rate limit has lifted." if status == 429 else TRY_LATER
            return Unavailable(f"{said} {advice}", status, requested_wait(response))
        return Rejected(f"{said} {TRY_LATER if is_passing else 'Check the provider in the config.'}", status)


def error_words(body: Json) -> str:
    error = body.get("error") or ""
    if not isinstance(error, dict):
        return str(error)
    return ": ".join(str(error[field]) for field in ("code", "message") if error.get(field))


def root_cause(error: BaseException) -> BaseException:
    """Under requests' layers of wrapping lies a plain message, such as "Connection refused"."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
