"""What logging one call costs an agent, beside a bare json.dumps and append of the same line."""

import json
import tempfile
import time
import timeit
from pathlib import Path

from anthropic.types import Message

from tieout.tagging import log_call, task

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


if __name__ == "__main__":
    tagged, bare = seconds_per_call()
    print(f"log_call {tagged * 1e6:.1f} µs, bare append {bare * 1e6:.1f} µs: {tagged / bare:.2f}x")
