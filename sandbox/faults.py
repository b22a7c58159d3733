"""Ways for a provider to go wrong, switched on by provider, day and number of times."""

import json
import math
import re
import socket
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from tieout.sandbox.fleet import midnight
from tieout.sandbox.web import Api, Json, Refusal, Request, Response

STATED_LIMITS = {"/api/v1/analytics/": 64, "/v1/organizations/analytics/": 60}  # requests a minute


@dataclass(frozen=True)
class Exchange:
    """A request, and all that a fault can use to spoil its answer."""

    api: Api
    request: Request
    answer: Callable[[Request], Response]
    connection: socket.socket
    closing: threading.Event

    @property
    def usual(self) -> Response:
        return self.answer(self.request)


Spoil = Callable[[Exchange], Response | None]  # None, where it has dealt with the connection itself


def refusing(status: int, message: str, headers: dict[str, str] | None = None) -> Spoil:
    return lambda exchange: replace(exchange.api.error(Refusal(status, message)), headers=headers or {})


def rate_limited(a_minute: int, clock: Callable[[], float] = time.monotonic) -> Spoil:
    """Each endpoint serves this many requests in any 60 seconds. Its 429 does not say how long to wait."""
    served: dict[str, list[float]] = defaultdict(list)

    def spoil(exchange: Exchange) -> Response:
        times = served[exchange.request.path]
        if len(times) >= a_minute and clock() - times[-a_minute] < 60:
            return exchange.api.error(Refusal(429, f"The limit is {a_minute} requests a minute."))
        times.append(clock())
        return exchange.usual

    return spoil


def stated_limits(clock: Callable[[], float] = time.time) -> Spoil:
    """The limits that providers publish, over any 60 seconds. OpenRouter's 429 says when its own lifts."""
    served: dict[str, list[float]] = defaultdict(list)

    def spoil(exchange: Exchange) -> Response | None:
        for prefix, a_minute in STATED_LIMITS.items():
            if exchange.request.path.startswith(prefix):
                times = served[prefix]
                if len(times) >= a_minute and (lifts_at := times[-a_minute] + 60) > clock():
                    says_when = exchange.api.provider == "openrouter"
                    headers = {"X-RateLimit-Reset": str(math.ceil(lifts_at * 1000))} if says_when else {}
                    return refusing(429, f"The limit is {a_minute} requests a minute.", headers)(exchange)
                times.append(clock())
        return exchange.usual

    return spoil


def rewriting(pattern: str, replacement: str) -> Spoil:
    def spoil(exchange: Exchange) -> Response:
        usual = exchange.usual
        return replace(usual, body=re.sub(pattern, replacement, usual.content.decode()).encode())

    return spoil


def editing(edit: Callable[[Json], Json]) -> Spoil:
    def spoil(exchange: Exchange) -> Response:
        usual = exchange.usual
        return Response(edit(json.loads(usual.content))) if usual.status == 200 else usual

    return spoil


def ignoring(*parameters: str) -> Spoil:
    return lambda exchange: exchange.answer(without(exchange.request, *parameters))


def without(request: Request, *parameters: str) -> Request:
    return replace(
        request, query={name: each for name, each in request.query.items() if name not in parameters}
    )


def reset(exchange: Exchange) -> None:
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(exchange.connection.detach())  # a plain close would wait for the handler's own reader


def hang(exchange: Exchange) -> None:
    exchange.closing.wait()


def drip(exchange: Exchange) -> None:
    exchange.connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
    while not exchange.closing.wait(0.05):
        exchange.connection.sendall(b" ")


def cut_short(exchange: Exchange) -> None:
    content = exchange.usual.content
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(content)}\r\n\r\n"
    exchange.connection.sendall(head.encode() + content[: len(content) // 2])


def repeated_cursor(exchange: Exchange) -> Response:
    """The usual report, and then empty pages that each point to themselves."""
    body = json.loads(exchange.answer(without(exchange.request, "page")).content)
    rows: Json = {"data": []} if "page" in exchange.request.query else {}
    return Response(body | rows | {"has_more": True, "next_page": "again"})


def page_twice(exchange: Exchange) -> Response:
    body = json.loads(exchange.answer(without(exchange.request, "page")).content)
    is_first = "page" not in exchange.request.query
    return Response(body | {"has_more": is_first, "next_page": "again" if is_first else None})


def split_day(exchange: Exchange) -> Response:
    """Two pages that each hold every other row. The report has to fit in one page."""
    body = json.loads(exchange.answer(without(exchange.request, "page")).content)
    half = int("page" in exchange.request.query)
    buckets = [each | {"results": each["results"][half::2]} for each in body["data"] if "results" in each]
    onward = {"has_more": not half, "next_page": None if half else "rest"}
    return Response(body | {"data": buckets or body["data"][half::2], **onward})


def emptied(body: Json) -> Json:
    return body | {"data": [each | {"results": []} for each in body["data"] if "results" in each]}


def echo_in_error(exchange: Exchange) -> Response:
    return exchange.api.error(
        Refusal(400, f"The key {exchange.request.key} of owner@example.com is not valid.")
    )


def echo_in_report(exchange: Exchange) -> Response | None:
    return rewriting(
        r'"(name|line_item|description)": "',
        rf'"seen": "{exchange.request.key}", \g<0>{exchange.request.key} ',
    )(exchange)


def echo_in_headers(exchange: Exchange) -> None:
    """A line that is no header, which an HTTP library may log."""
    head = (
        f"HTTP/1.1 500 {exchange.request.key}\r\nContent-Length: 0\r\nBad key {exchange.request.key}\r\n\r\n"
    )
    exchange.connection.sendall(head.encode())


AMOUNT = r'"(value|amount)": "?[-\d.E]+"?'
KINDS: dict[str, Spoil] = {
    "rate_limit": refusing(429, "Too many requests."),
    "retry_after": refusing(429, "Too many requests.", {"Retry-After": "1"}),
    "server_error": refusing(500, "Internal server error."),
    "overloaded": refusing(529, "Overloaded."),
    "bad_request": refusing(400, "This request cannot be served."),
    "unauthorized": refusing(401, "The key is not valid."),
    "forbidden": refusing(403, "Missing scopes: api.usage.read"),
    "expired_cursor": refusing(410, "The page token has expired."),
    "html": lambda _: Response(b"<html><h1>502 Bad Gateway</h1></html>", 502, {"Content-Type": "text/html"}),
    "reset": reset,
    "hang": hang,
    "drip": drip,
    "cut_short": cut_short,
    "repeated_cursor": repeated_cursor,
    "no_cursor": editing(lambda body: body | {"has_more": True, "next_page": None}),
    "page_twice": page_twice,
    "split_day": split_day,
    "empty": editing(emptied),
    "collapsed": ignoring("group_by"),
    "default_limit": ignoring("limit"),
    "unknown_field": rewriting(r'"(currency|output_tokens)":', r'"carbon": {"grams": 1}, \g<0>'),
    "unknown_token_type": rewriting(r'"token_type": "output\w*"', '"token_type": "dream_tokens"'),
    "nan_amount": rewriting(AMOUNT, r'"\1": NaN'),
    "null_amount": rewriting(AMOUNT, r'"\1": null'),
    "echo_in_error": echo_in_error,
    "echo_in_report": echo_in_report,
    "echo_in_headers": echo_in_headers,
}


@dataclass(eq=False)
class Fault:
    spoil: Spoil
    provider: str | None
    day: date | None
    times: int | None
    path: str
    hits: int = 0

    def applies_to(self, api: Api, request: Request) -> bool:
        if (
            self.provider not in (None, api.provider)
            or self.path not in request.path
            or self.hits == self.times
        ):
            return False
        if self.day is None:
            return True
        try:
            start, end = api.span(request)
        except Refusal:
            return False
        return start - timedelta(days=1) < midnight(self.day) < end


class Faults:
    def __init__(self) -> None:
        self.active: list[Fault] = []
        self.lock = threading.Lock()

    def add(
        self,
        kind: str | Spoil,
        provider: str | None = None,
        day: date | None = None,
        times: int | None = None,
        path: str = "",
    ) -> Fault:
        """Spoil the requests that cover `day` and have `path` in theirs: the next `times`, or until lifted."""
        fault = Fault(KINDS[kind] if isinstance(kind, str) else kind, provider, day, times, path)
        with self.lock:
            self.active.append(fault)
        return fault

    def lift(self, *faults: Fault) -> None:
        """These faults, or else all."""
        with self.lock:
            self.active = [each for each in self.active if faults and each not in faults]

    def respond(self, exchange: Exchange) -> Response | None:
        with self.lock:
            fault = next(
                (each for each in self.active if each.applies_to(exchange.api, exchange.request)), None
            )
            if fault:
                fault.hits += 1
        return fault.spoil(exchange) if fault else exchange.usual
