"""Appending native log lines. Nothing here raises: a line that cannot be written is a warning."""

import json
import os
from collections.abc import AsyncIterator, Iterator
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from tieout.tagging.blocks import Task
from tieout.tagging.providers import call_line, members
from tieout.tagging.seen import BY_RESPONSE, SeenCall, recall
from tieout.tagging.streams import AsyncStream, SyncStream
from tieout.tagging.variables import current, merged, warn_once

T = TypeVar("T")

REMEDY = "Wrap its work, or each of its jobs, in carry()"
APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
encode = json.JSONEncoder(separators=(",", ":"), default=lambda value: members(value) or str(value)).encode


def log_call(response: T, **fields: Any) -> T:
    """Log a model's response, and return it. A stream is logged when it ends, so read the one returned.

    `fields` add to the line or override it: `provider`, `api_key_id` or any other native field.
    """
    # A `.stream()` helper can be read behind a watcher's back, through `text_stream` or `until_done`.
    if isinstance(response, (Iterator, AsyncIterator)) and not hasattr(response, "until_done"):
        if seen := BY_RESPONSE.get(id(getattr(response, "response", None))):
            add_to(seen, current(), {}, fields)
            return cast(T, response)
        watch = SyncStream if isinstance(response, Iterator) else AsyncStream
        return cast(T, watch(response, partial(write_call, current(), now(), fields)))
    write_call(current(), now(), fields, response)
    return response


def log_tool(name: str, fee_usd: Decimal | float | str | None = None, **fields: Any) -> None:
    """Log a tool call. With no fee, the config's `[tool_prices]` apply."""
    write(current(), now(), {"tool": name, "tool_fees_usd": fee_usd, **fields})


def log_outcome(result: str, **fields: Any) -> None:
    """Log `accepted`, `rejected` or `failed` for the current task, or for `task_id=`."""
    write(current(), now(), {"event": "outcome", "result": result, **fields})


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def write_call(task: Task, timestamp: str, fields: dict[str, Any], response: object) -> None:
    try:
        line = call_line(response)
        if seen := recall(line, task):
            add_to(seen, task, line, fields)
        else:
            write(task, timestamp, line | fields)
    except Exception as error:
        warn_once(f"a {type(response).__name__} was not logged: {error}")


def add_to(seen: SeenCall, task: Task, line: dict[str, Any], fields: dict[str, Any]) -> None:
    """Log only what `instrument` did not know of a call. It stays with the task that asked for it."""
    if seen.task.fields.get("task_id") not in (None, task.fields.get("task_id")):
        task = seen.task
    if seen.request_id is None:
        seen.task, seen.added = task, seen.added | fields
    elif fields or task != seen.task or (line.get("usage") and not seen.has_usage):
        more = {"model": seen.model} if seen.has_usage else line
        # Of the lines with one id, the earliest has the last word.
        just_before = seen.started_at - timedelta(microseconds=1)
        write(task, just_before.isoformat(), more | fields | {"request_id": seen.request_id})


def write(task: Task, timestamp: str, fields: dict[str, Any]) -> None:
    try:
        known = {name: value for name, value in fields.items() if value is not None}
        if labels := merged(task.labels, known.pop("labels")) if "labels" in known else task.labels:
            known["labels"] = labels
        line = {"timestamp": timestamp, **task.fields, **known}
        if task.is_lost and "task_id" not in line:
            warn_once(
                f"a thread or coroutine has lost the task that it started in, so its lines have none. {REMEDY}"
            )
        loan = task.loan.nearest_suspect() if task.loan and "task_id" not in known else None
        if loan and loan.is_shared:
            warn_shared()
            line["shared_worker"] = True
        elif loan and "model" in line and "tool" not in line:
            line["request_id"] = line.get("request_id") or own_id()
            loan.if_shared(partial(write_as_shared, task.log, encode(line)))
        elif loan:  # with no id, it would count twice if it were written again
            loan.if_shared(warn_shared)
        append(task.log, f"{encode(line)}\n".encode())
    except Exception as error:
        warn_once(f"lines are not being written to {task.log}: {error}")


def write_as_shared(log: Path, text: str) -> None:
    """Repeat a call's line, with a mark. Lines with one id are read as one call."""
    warn_shared()
    write(Task({}, {}, log), now(), json.loads(text) | {"shared_worker": True})


def warn_shared() -> None:
    warn_once(
        "a thread was not joined in its task's block, or that block opened another task. It may have served "
        f"other tasks, so its calls are marked as in doubt. {REMEDY}"
    )


def own_id() -> str:
    return f"tieout-{os.urandom(12).hex()}"


def append(path: Path, line: bytes) -> None:
    """One write in append mode, which cannot interleave. Opening each time follows a rotated log."""
    try:
        descriptor = os.open(path, APPEND, 0o666)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, APPEND, 0o666)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError("only part of a line fitted")
    finally:
        os.close(descriptor)
