"""The latest calls that `instrument` saw, so that `log_call` adds to one and does not count it again."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tieout.tagging.blocks import Task

REMEMBERED_CALLS = 10_000  # beyond these, the log reader merges the lines that share an id


@dataclass(slots=True)
class SeenCall:
    task: Task
    started_at: datetime
    added: dict[str, Any]  # by `log_call`, before the line was written
    request_id: str | None = None  # of the line, once it is written
    model: str | None = None
    has_usage: bool = False
    is_claimed: bool = False


BY_RESPONSE: dict[int, SeenCall] = {}  # while the body is unread, by the id() of the HTTP response
BY_KEY: dict[Hashable, list[SeenCall]] = {}
KEYS: deque[Hashable] = deque()


def remember(key: Hashable, call: SeenCall) -> None:
    """There is no lock, as a garbage collection can bring a thread here while it is here."""
    BY_KEY.setdefault(key, []).append(call)
    KEYS.append(key)
    if len(KEYS) > REMEMBERED_CALLS:
        with suppress(LookupError):
            oldest = KEYS.popleft()
            del BY_KEY[oldest][0]
            if not BY_KEY[oldest]:
                del BY_KEY[oldest]


def recall(line: dict[str, Any], task: Task) -> SeenCall | None:
    """The call with a line's id. One that came with no id, as embeddings do, is known by its counts."""
    if not BY_KEY:
        return None
    if line["request_id"]:
        return next(reversed(BY_KEY.get(line["request_id"], [])), None)
    alike = [call for call in reversed(BY_KEY.get(counts_key(line["usage"]), [])) if not call.is_claimed]
    if not alike:
        return None
    call = next((call for call in alike if call.task == task), alike[0])
    call.is_claimed = True
    return call


def counts_key(usage: object) -> Hashable:
    """The same for a usage on the wire and in an SDK, which may rename its counts."""
    return tuple(sorted(counts_in(usage)))


def counts_in(usage: object) -> Iterator[float]:
    for part in usage.values() if isinstance(usage, dict) else ():
        if isinstance(part, (int, float)) and part:
            yield part
