"""The current task, and how it follows the work into threads and child processes."""

import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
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
# Any other label could stop a process from starting, and the log reader would not keep it.
FITS_ENVIRONMENT = re.compile(r"[^\0\ud800-\udfff]{1,1000}")
STARTING_FOLDER = Path.cwd()  # agents change folder, and their log must not move with them


class Task(NamedTuple):
    labels: dict[str, str]
    log: Path


OPEN_TASK: ContextVar[Task | None] = ContextVar("tieout_task", default=None)


def current() -> Task:
    """The task of the innermost `with task(...)`, or else the one in the environment."""
    return OPEN_TASK.get() or Task(
        {name: value for name, variable in VARIABLES.items() if (value := os.environ.get(variable))},
        log_path(os.environ.get("TIEOUT_LOG") or "logs/tasks.jsonl"),
    )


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
    log: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    """Stamp all that is logged inside. What is not given is inherited, but for another task's attempt."""
    follow_threads_and_processes()
    outer = current()
    given = zip(VARIABLES, (task_id, attempt, role, variant, release, run_id), strict=True)
    labels = outer.labels | {name: str(value) for name, value in given if value is not None}
    if attempt is None and outer.labels.get("task_id") not in (None, labels.get("task_id")):
        labels.pop("attempt", None)
    token = OPEN_TASK.set(Task(labels, STARTING_FOLDER / log if log else outer.log))
    try:
        yield
    finally:
        with suppress(ValueError):  # a generator's block can end in another context than it began in
            OPEN_TASK.reset(token)


def environment() -> dict[str, str]:
    """The variables that give another process the current task. Labels that it lacks are empty."""
    labels, log = current()
    usable = {name: text for name, text in labels.items() if FITS_ENVIRONMENT.fullmatch(text)}
    return {variable: usable.get(name, "") for name, variable in VARIABLES.items()} | {"TIEOUT_LOG": str(log)}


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
