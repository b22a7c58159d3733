"""The current task, and how it follows the work into threads and child processes."""

import json
import logging
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from functools import cache, lru_cache, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

VARIABLES = {
    "task_id": "TASK_ID",
    "attempt": "TASK_ATTEMPT",
    "role": "TASK_ROLE",
    "variant": "TASK_VARIANT",
    "release": "TASK_RELEASE",
    "run_id": "TASK_RUN_ID",
}
# Any other value could stop a process from starting, and the log reader would not keep it.
FITS_ENVIRONMENT = re.compile(r"[^\0\ud800-\udfff]{1,1000}")
MAX_LABELS = 32
STARTING_FOLDER = Path.cwd()  # agents change folder, and their log must not move with them


class Task(NamedTuple):
    fields: dict[str, str]
    labels: dict[str, str]
    log: Path


OPEN_TASK: ContextVar[Task | None] = ContextVar("tieout_task", default=None)


def current() -> Task:
    """The task of the innermost `with task(...)`, or else the one in the environment."""
    return OPEN_TASK.get() or Task(
        {name: value for name, variable in VARIABLES.items() if (value := os.environ.get(variable))},
        labels_in(os.environ.get("TASK_LABELS", "")),
        log_path(os.environ.get("TIEOUT_LOG") or "logs/tasks.jsonl"),
    )


@cache
def labels_in(text: str) -> dict[str, str]:
    try:
        return merged({}, json.loads(text or "{}"))
    except ValueError:
        warn_once("TASK_LABELS is not JSON, so its labels are left out")
        return {}


def merged(labels: dict[str, str], more: object) -> dict[str, str]:
    """A value of None takes a label away. An object or a list is not written, as it may hold a prompt."""
    if not isinstance(more, Mapping):
        warn_once(f"labels are a dict of names and values, so a {type(more).__name__} is left out")
        return labels
    both = labels | {str(name): value for name, value in more.items()}
    return {name: as_text(value) for name, value in both.items() if value is not None}


def as_text(value: object) -> str:
    if isinstance(value, Enum):
        return as_text(value.value)
    if isinstance(value, (Mapping, list, tuple, set)):
        return "(not text)"
    return json.dumps(value) if isinstance(value, bool) else str(value)


@lru_cache(maxsize=100)
def warn_once(problem: str) -> None:
    logging.getLogger("tieout.tagging").warning("tieout: %s", problem)


@cache
def log_path(name: str) -> Path:
    return STARTING_FOLDER / name


@contextmanager
def task(
    task_id: object = None,
    *,
    attempt: int | None = None,
    role: str | None = None,
    variant: str | None = None,
    release: str | None = None,
    run_id: object = None,
    labels: Mapping[str, object] | None = None,
    log: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    """Stamp all that is logged inside. What is not given is inherited, but for another task's attempt."""
    follow_threads_and_processes()
    outer = current()
    given = zip(VARIABLES, (task_id, attempt, role, variant, release, run_id), strict=True)
    own = merged(outer.labels, labels or {})
    fields = outer.fields | {name: own.pop(name) for name in VARIABLES if name in own}
    fields |= {name: str(value) for name, value in given if value is not None}
    if attempt is None and outer.fields.get("task_id") not in (None, fields.get("task_id")):
        fields.pop("attempt", None)
    token = OPEN_TASK.set(Task(fields, own, STARTING_FOLDER / log if log else outer.log))
    try:
        yield
    finally:
        with suppress(ValueError):  # a generator's block can end in another context than it began in
            OPEN_TASK.reset(token)


def environment() -> dict[str, str]:
    """The variables that give another process the current task. Those that it lacks are empty."""
    fields, labels, log = current()
    usable = {name: text for name, text in fields.items() if FITS_ENVIRONMENT.fullmatch(text)}
    # No more than the log reader needs to tell that a limit was passed, as a variable has limits too.
    short = {
        name[:64]: text if len(json.dumps(text)) <= 3002 else "(too long)"
        for name, text in sorted(labels.items())[: MAX_LABELS + 1]
    }
    return {variable: usable.get(name, "") for name, variable in VARIABLES.items()} | {
        "TASK_LABELS": json.dumps(short) if short else "",
        "TIEOUT_LOG": str(log),
    }


def carry(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, bound to the current task wherever it runs. It can be pickled if `function` can."""
    return partial(run_under, current(), function)


def run_under(task: Task | None, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    token = OPEN_TASK.set(task)
    try:
        return function(*args, **kwargs)
    finally:
        OPEN_TASK.reset(token)


@cache
def follow_threads_and_processes() -> None:
    """Python hands context to coroutines alone, and os.environ cannot hold two tasks at once."""
    for owner, name, hook in (
        (threading.Thread, "start", start_thread),
        (ThreadPoolExecutor, "submit", submit_job),
        (ProcessPoolExecutor, "submit", submit_job),
        (subprocess.Popen, "__init__", start_process),
    ):
        setattr(owner, name, inside_tasks(hook, getattr(owner, name)))


def inside_tasks(hook: Callable[..., Any], method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(method, *args, **kwargs) if OPEN_TASK.get() else method(*args, **kwargs)

    return hooked


def start_thread(start: Callable[..., None], thread: Any, /) -> None:
    thread.run = carry(thread.run)
    start(thread)


def submit_job(submit: Callable[..., T], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> T:
    # The pool may start a worker now. The worker outlives this task, so only the job belongs to it.
    return run_under(None, submit, pool, carry(job), *args, **kwargs)


def start_process(start: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    given = kwargs.get("env")
    given = os.environ if given is None else given
    if given.get("TASK_ID") in (None, os.environ.get("TASK_ID")):  # or else the caller chose a task
        kwargs["env"] = {**given, **environment()}
    start(*args, **kwargs)
