import gzip
import json
import socket
import struct
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime

import pytest

from tieout.connectors import http
from tieout.connectors.faults import BadReply, Fault, Refused, Rejected, Unavailable
from tieout.schemas.config.providers import Provider

from .wire import KEY, Response, Server

OK = {"fine": True}


@pytest.fixture
def client(server):
    service = http.Service(server.url, "ADMIN_KEY", "An admin key is needed.")
    return http.Client(
        Provider(type="openai", base_url=server.url), service, KEY, {"Authorization": f"Bearer {KEY}"}
    )


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


@pytest.mark.parametrize(
    "fault",
    [
        *(Response(status) for status in (408, 429, 500, 503, 529)),
        Response(400, headers={"x-should-retry": "true"}),
        Response(502, b"<html>Bad gateway</html>"),
        Response(200, b"<html>Down for maintenance</html>"),
        Response(200, b'{"data": ['),
        Response(200, b"[" * 100_000),
        Response(200, b'{"cut": "short"}', {"Content-Length": 999}),
        reset,
    ],
)
def test_a_passing_fault_is_retried(client, server, waits, fault):
    server.play(fault, fault, OK)
    assert client.ask("/report", {}).body == OK
    assert waits == [0.5, 1]


def test_a_lasting_fault_is_given_up_with_the_providers_words(client, server, waits):
    server.script = lambda _: Response(529, {"error": {"message": "Overloaded"}})
    with pytest.raises(Unavailable, match=r"HTTP 529 \(Overloaded\).*run this day again"):
        client.ask("/report", {})
    assert waits == [0.5, 1, 2]


@pytest.mark.parametrize(
    ("response", "fault"),
    [
        (Response(400), Rejected),
        (Response(500, headers={"x-should-retry": "false"}), Rejected),
        (Response(401, headers={"x-should-retry": "true"}), Refused),
        (Response(403, {"error": "Missing scopes"}), Refused),
        (Response(429, headers={"Retry-After": 3600}), Refused),
    ],
)
def test_what_cannot_pass_is_not_retried(client, server, response, fault):
    server.play(response, OK)
    with pytest.raises(fault):
        client.ask("/report", {})


@pytest.mark.parametrize(
    ("header", "value", "seconds"),
    [
        ("Retry-After", "40", 40),
        ("retry-after-ms", "250", 0.25),
        ("x-ratelimit-reset-requests", "1m2s", 62),
        *(("Retry-After", nonsense, 0.5) for nonsense in ("soon", "-5", "nan", "Mon, never")),
    ],
)
def test_the_provider_sets_the_wait(client, server, waits, header, value, seconds):
    server.play(Response(429, headers={header: value}), OK)
    client.ask("/report", {})
    assert waits == [seconds]


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("Retry-After", format_datetime),
        ("anthropic-ratelimit-requests-reset", datetime.isoformat),
        ("X-RateLimit-Reset", lambda at: int(at.timestamp() * 1000)),
    ],
)
def test_the_wait_may_be_given_as_a_time(client, server, waits, header, spell):
    server.play(Response(429, headers={header: spell(datetime.now(UTC) + timedelta(seconds=60))}), OK)
    client.ask("/report", {})
    assert 10 < waits[0] <= 60


@pytest.mark.parametrize("headers", [{}, {"Retry-After": 1}])
def test_a_rate_limit_that_we_used_up_is_waited_out(client, server, waits, headers):
    server.script = lambda _: Response(429, headers=headers) if sum(waits) < 60 else OK
    assert client.ask("/report", {}).body == OK
    assert sum(waits) < 65


def test_a_reply_may_take_a_minute(client):
    assert client.timeout_seconds == 60


@pytest.mark.parametrize(
    ("opening", "drip"),
    [(b"", b""), (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x"), (b"HTTP/1.1 200 OK\r\n\r\n", b" ")],
    ids=["hang", "headers", "body"],
)
def test_a_reply_that_never_ends_meets_the_deadline(client, server, opening, drip):
    def trickle(connection):
        connection.sendall(opening)
        while not server.closing.wait(0.01):
            connection.sendall(drip)

    client.timeout_seconds = 0.05
    server.script = lambda _: trickle
    with pytest.raises(Unavailable, match="timed out"):
        client.ask("/report", {})


def test_size_is_limited_after_decompression(client, server, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 2**20)
    server.play(Response(200, gzip.compress(b" " * 2**21 + b"{}"), {"Content-Encoding": "gzip"}))
    with pytest.raises(BadReply, match="larger than 1 MB"):
        client.ask("/report", {})


def test_the_key_does_not_follow_a_redirect(client, server):
    elsewhere = Server()
    server.play(Response(307, headers={"Location": elsewhere.url}))
    with pytest.raises(Refused, match="redirect"):
        client.ask("/report", {})
    elsewhere.close()
    assert elsewhere.requests == []


def test_neither_netrc_nor_a_proxy_touches_the_key(client, server, tmp_path, monkeypatch):
    proxy = Server()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    client.ask("/report", {})
    proxy.close()
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {KEY}"]


@pytest.mark.parametrize(
    "echo",
    [
        Response(401, {"error": {"message": f"Incorrect key: {KEY}"}}),
        Response(400, {"error": {"message": "x" * 285 + f" {KEY}"}}),
        Response(500, {"error": f"Bad key {KEY[:14]}***cdef of ada@example.com"}),
        Response(502, f"<html>{KEY}</html>".encode()),
        lambda connection: connection.sendall(f"{KEY}\r\n".encode()),
    ],
)
def test_an_echoed_key_reaches_no_message_or_traceback(client, server, echo):
    server.script = lambda _: echo
    with pytest.raises(Fault) as raised:
        client.ask("/report", {})
    error = raised.value
    assert error.__context__ is None  # some tools print even a suppressed context
    shown = "".join(traceback.format_exception(error))
    assert "01234" not in shown
    assert "ada@" not in shown


def test_a_reply_keeps_every_digit_and_nothing_personal(client, server):
    escaped_key = KEY.replace("-", "\\u002d")
    body = f"""{{"value": 0.13080438340307526123, "user_email": "a@example.com", "actor": {{"name": "Ada"}},
        "note": "{escaped_key} of ada@example.com", "model": "claude-3-5@20240620"}}"""
    server.play(Response(200, body.encode()))
    reply = client.ask("/report", {"group_by": ["a", "b"]}).reply
    assert reply.request == "GET /report?group_by=a&group_by=b"
    assert json.loads(reply.body, parse_float=Decimal) == {
        "value": Decimal("0.13080438340307526123"),
        "note": "[key] of [e-mail]",
        "model": "claude-3-5@20240620",
    }


def test_a_payload_is_posted(client, server):
    reply = client.ask("/query", {}, {"limit": 5}).reply
    assert json.loads(server.requests[0].payload) == {"limit": 5}
    assert reply.request == 'POST /query {"limit":5}'
