"""One HTTP server on loopback that bills a fleet as each provider would."""

import threading
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from tieout.sandbox import anthropic, cost_explorer, openai, openrouter
from tieout.sandbox.books import WIDTHS, Accounts, Books, floor
from tieout.sandbox.faults import Exchange, Faults
from tieout.sandbox.fleet import Fleet
from tieout.sandbox.prices import Discount
from tieout.sandbox.web import Api, Refusal, Request, Response

APIS = [
    anthropic.API,
    openai.API,
    openrouter.API,
    cost_explorer.API,
]


class Sandbox:
    """`fleet`, `discount`, `now` and `lag` may be changed while it serves. With no `now`, it follows the clock."""

    def __init__(
        self,
        fleet: Fleet,
        discount: Discount = 0,
        now: datetime | None = None,
        lag: timedelta = timedelta(minutes=15),
        port: int = 0,
    ) -> None:
        self.fleet = fleet
        self.discount = discount
        self.now = now
        self.lag = lag
        self.env = {name: value for api in APIS for name, value in api.env.items()}
        self.requests: list[Request] = []
        self.faults = Faults()
        self.accounts: dict[str, Accounts] = {}
        self.closing = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, self))
        self.base_url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def billed_usd(self, provider: str, day: date) -> Decimal:
        """The day's whole bill, up to the watermark."""
        return self.books(provider).billed_usd(day)

    def books(self, provider: str) -> Books:
        accounts = self.accounts.get(provider)
        if not accounts or accounts.fleet is not self.fleet or accounts.discount != self.discount:
            accounts = self.accounts[provider] = Accounts(self.fleet, provider, self.discount)
        now = (self.now or datetime.now(UTC)).astimezone(UTC)
        return Books(accounts, now, floor(now - self.lag, WIDTHS["1m"]))

    def answer(self, api: Api, request: Request) -> Response:
        try:
            return api.answer(request, self.books(api.provider))
        except Refusal as refusal:
            return api.error(refusal)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, sandbox: Sandbox, *arguments: Any) -> None:
        self.sandbox = sandbox
        with suppress(ConnectionError):
            super().__init__(*arguments)

    def do_GET(self) -> None:
        # A kept-alive connection outlives the server, and must not go on being served.
        response = None if self.sandbox.closing.is_set() else self.response()
        if response is None:
            self.close_connection = True
            return
        content = response.content
        self.send_response(response.status)
        headers = {
            "Content-Type": "application/json",
            "Content-Length": str(len(content)),
            **response.headers,
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def response(self) -> Response | None:
        url = urlsplit(self.path)
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        apis = [api for api in APIS if url.path.startswith(api.prefix)]  # Cost Explorer's is /
        api = max(apis, key=lambda api: len(api.prefix))
        query: dict[str, list[str]] = {}
        for name, value in parse_qsl(url.query, keep_blank_values=True):
            query.setdefault(name.removesuffix("[]"), []).append(value)
        request = Request(api.provider, self.command, url.path, query, self.headers, payload)
        sandbox = self.sandbox
        sandbox.requests.append(request)
        answer = partial(sandbox.answer, api)
        return sandbox.faults.respond(Exchange(api, request, answer, self.connection, sandbox.closing))

    def log_message(self, *_: Any) -> None:
        """Requests are in `Sandbox.requests`, not on the terminal."""
