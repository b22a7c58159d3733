"""What logging a call costs an agent: `log_call` beside a bare append, and `instrument` beside no hook."""

import json
import tempfile
import time
import timeit
from pathlib import Path

import httpx2
from anthropic.types import Message

from tieout.tagging import instrument, log_call, task
from tieout.tagging.clients import HOOKS

RESPONSE = Message.model_validate(
    {
        "id": "msg_01XFDUDYJgAACzvnptvVoYEL",
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-5-5",
        "content": [{"type": "text", "text": "word " * 800}],
        "usage": {
            "input_tokens": 3120,
            "output_tokens": 860,
            "cache_read_input_tokens": 48000,
            "cache_creation_input_tokens": 900,
            "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
            "service_tier": "standard",
        },
    }
)


def seconds_per_call(calls: int = 2000, rounds: int = 7) -> tuple[float, float]:
    """CPU seconds for `log_call` and for the bare append: each the best of some alternating rounds."""
    with tempfile.TemporaryDirectory() as folder:
        log, bare_log = Path(folder, "tagged.jsonl"), Path(folder, "bare.jsonl")
        with task("T-1", attempt=2, role="triage", log=log):
            log_call(RESPONSE)
            line = json.loads(log.read_text())

            def bare_append() -> None:
                with bare_log.open("a") as file:
                    file.write(json.dumps(line) + "\n")

            ways = (lambda: log_call(RESPONSE), bare_append)
            times = [
                [timeit.timeit(way, timer=time.process_time, number=calls) for way in ways]
                for _ in range(rounds)
            ]
    tagged, bare = (min(column) / calls for column in zip(*times, strict=True))
    return tagged, bare


def hook_seconds(is_streamed: bool, calls: int = 200, rounds: int = 15) -> tuple[float, float]:
    """CPU seconds for a request with no socket, with the hook and as httpx2 came. A stream has 100 pieces of text."""
    reply = RESPONSE.to_dict()
    text = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word " * 8}}
    events = [
        {"type": "message_start", "message": reply | {"content": []}},
        *[text] * 100,
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 860}},
    ]
    stream = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    pieces = stream if is_streamed else [json.dumps(reply).encode()]
    headers = {"content-type": "text/event-stream" if is_streamed else "application/json"}
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=iter(pieces)))
    client = httpx2.Client(transport=transport)
    request = client.build_request("POST", "http://127.0.0.1/v1/messages", json={"model": RESPONSE.model})
    instrument()
    methods = [(getattr(httpx2, owner), name) for owner, name in HOOKS["httpx"]]
    hooked = [getattr(*method) for method in methods]

    def seconds_with(versions: list[object]) -> float:
        for method, version in zip(methods, versions, strict=True):
            setattr(*method, version)
        return timeit.timeit(lambda: client.send(request), timer=time.process_time, number=calls) / calls

    with tempfile.TemporaryDirectory() as folder, task("T-1", log=Path(folder, "log.jsonl")):
        ways = ([method.__wrapped__ for method in hooked], hooked)
        times = [[seconds_with(way) for way in ways] for _ in range(rounds)]
        assert Path(folder, "log.jsonl").read_text().count('"output_tokens":860') == calls * rounds
    bare, watched = map(min, zip(*times, strict=True))
    return watched, bare


if __name__ == "__main__":
    tagged, bare = seconds_per_call()
    print(f"log_call {tagged * 1e6:.1f} µs, bare append {bare * 1e6:.1f} µs: {tagged / bare:.2f}x")
    for name, is_streamed in (("a reply", False), ("a stream", True)):
        watched, bare = hook_seconds(is_streamed)
        print(
            f"instrument() adds {(watched - bare) * 1e6:.1f} µs to {name}: {watched * 1e6:.1f} against {bare * 1e6:.1f}"
        )
