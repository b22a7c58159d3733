"""A scripted provider on loopback. On each day of the month, it bills that many dollars."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tieout.connectors.bill import Bill
from tieout.schemas.bills import Ledger, Usage
from tieout.schemas.table import frame

from .wire_queries import cost_explorer_reply, openrouter_reply

KEY = "sk-admin-0123456789abcdef"
NOW = datetime(2026, 12, 20, 12, tzinfo=UTC)
WIDTHS = {"1d": timedelta(days=1), "1h": timedelta(hours=1), "1m": timedelta(minutes=1)}


def december(first, last=None):
    return [date(2026, 12, day) for day in range(first, (last or first) + 1)]


def billed(bill):
    return sum(line["billed_usd"] for line in bill.lines)


def outcomes(results):
    return [
        billed(each) if isinstance(each, Bill) else "failed" if each.is_failure else "absent"
        for each in results
    ]


def validate(bill):
    keys = {"provider": "acme", "day": bill.day}
    Ledger.validate(frame(Ledger, [{**line, **keys, "line_id": 1} for line in bill.lines]))
    Usage.validate(frame(Usage, [{**row, **keys} for row in bill.usage]))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@dataclass
class Request:
    path: str
    query: dict
    headers: Message
    payload: bytes

    @property
    def body(self):
        return json.loads(self.payload or "{}")

    @property
    def is_query(self):
        return "time_range" in self.body or "TimePeriod" in self.body

    @property
    def is_cost(self):
        return "cost" in self.path or self.is_query

    @property
    def span(self):
        if self.is_query:
            edges = self.body.get("time_range") or self.body["TimePeriod"]
            return [datetime.fromisoformat(edge).replace(tzinfo=UTC) for edge in edges.values()]
        if "start_time" in self.query:
            return [
                datetime.fromtimestamp(int(self.query[name][0]), UTC) for name in ("start_time", "end_time")
            ]
        return [datetime.fromisoformat(self.query[name][0]) for name in ("starting_at", "ending_at")]

    def covers(self, day):
        return (self.is_query or "group_by[]" in self.query) and self.span[0].date() <= day < self.span[
            1
        ].date()

    def buckets(self):
        start, end = self.span
        width = WIDTHS[(self.query.get("bucket_width") or self.query["time_bucket_width"])[0]]
        return [(start + width * n, start + width * (n + 1)) for n in range((end - start) // width)]


@dataclass
class Response:
    status: int = 200
    body: object = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """`script(request)` gives a JSON body, a Response, a function of the socket, or nothing for the usual."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda request: None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, *responses):
        waiting = iter(responses)
        self.script = lambda request: next(waiting, None)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(url.path, parse_qs(url.query), self.headers, payload)
        self.server.requests.append(request)
        response = self.server.script(request) or usual(request)
        with suppress(ConnectionError):
            response(self.connection) if callable(response) else self.respond(response)

    do_POST = do_GET

    def respond(self, response):
        response = response if isinstance(response, Response) else Response(body=response)
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(body), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def page(data, cursor=None, **more):
    return {"data": data, "has_more": cursor is not None, "next_page": cursor, **more}


def usual(request):
    if request.is_query:
        return (openrouter_reply if "time_range" in request.body else cost_explorer_reply)(request)
    if "group_by[]" not in request.query:
        names = {"proj_1": "Fleet", "wrkspc_1": "Fleet", "key_1": "nightly"}
        return page([{"id": each, "name": name} for each, name in names.items()])
    used = [(start, end, start.hour == start.minute == 0) for start, end in request.buckets()]
    if "analytics" in request.path:
        rows = [analytics_row(request, start, end) for start, end, is_used in used if is_used]
        return page(rows, data_refreshed_at="2026-12-20T08:00:00Z")
    bucket = openai_bucket if "start_time" in request.query else legacy_bucket
    return page([bucket(request, *each) for each in used])


def openai_bucket(request, start, end, is_used):
    result = {
        "project_id": "proj_1",
        "api_key_id": "key_1" if "api_key_id" in request.query["group_by[]"] else None,
    }
    if request.is_cost:
        result |= {"amount": {"value": start.day, "currency": "usd"}, "line_item": "gpt-5, input"}
    else:
        result |= {"model": "gpt-5", "input_tokens": 1000, "output_tokens": 0, "num_model_requests": 2}
        result |= {"batch": False, "service_tier": "default", "num_requests": 3}
    times = {"start_time": int(start.timestamp()), "end_time": int(end.timestamp())}
    return {**times, "results": [result] if is_used else []}


def legacy_bucket(request, start, end, is_used):
    result = {"workspace_id": "wrkspc_1", "model": "claude-opus-5", "service_tier": "standard"}
    if request.is_cost:
        result |= {"amount": f"{start.day}00.000000", "currency": "USD", "description": "Input Tokens"}
        result |= {"cost_type": "tokens", "token_type": "uncached_input_tokens"}
    else:
        result |= {"api_key_id": "key_1", "uncached_input_tokens": 1000, "output_tokens": 0}
    return {
        "starting_at": start.isoformat(),
        "ending_at": end.isoformat(),
        "results": [result] if is_used else [],
    }


def analytics_row(request, start, end):
    bucket = legacy_bucket(request, start, end, True)
    (result,) = bucket.pop("results")
    group = {name: result.get(name) for name in request.query["group_by[]"]} | {"api_key_id": "key_1"}
    return {**bucket, "group": group, "cost" if request.is_cost else "usage": result}


def one_entry_a_page(request):
    body, index = usual(request), int(request.query.get("page", [0])[0])
    is_last = index + 1 == len(body["data"])
    return body | page(body["data"][index : index + 1], None if is_last else str(index + 1))
