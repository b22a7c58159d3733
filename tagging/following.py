"""How a task follows its work into threads, pools and child processes, and is lost where the work may be another's."""

import asyncio
import inspect
import multiprocessing.queues
import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from multiprocessing.pool import Pool
from typing import Any, ParamSpec, TypeVar

from tieout.tagging.blocks import (
    OPEN_BLOCK,
    PINNED,
    Block,
    Task,
    begun,
    entered,
    in_force,
    open_task,
    pinned,
    worker,
)
from tieout.tagging.hooks import Hook, wrap
from tieout.tagging.loans import Loan
from tieout.tagging.variables import current, environment

P = ParamSpec("P")
T = TypeVar("T")
POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")  # the others call these
ENV_POSITION = 11  # among the arguments of Popen.__init__
LOAN, SENDER, SEVERAL = "tieout_loan", "tieout_sender", "several"
LAST_TAKEN: ContextVar[tuple[int, int] | None] = ContextVar("tieout_last_taken", default=None)


def carry(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, bound to the current task wherever it runs. It can be pickled if `function` can."""
    return partial(run_under, current(), bool(pinned()), function)


def run_under(
    task: Task | None, is_pinned: bool, function: Callable[..., T], /, *args: Any, **kwargs: Any
) -> T:
    """A generator's job is pinned, because it may run in a copy of the context, which holds the reader's task."""
    with begun() as origin, entered(Block(task, origin), sys._getframe() if is_pinned else None):
        return function(*args, **kwargs)


@cache
def follow_threads_and_processes() -> None:
    """Python hands context to coroutines alone, and os.environ cannot hold two tasks at once."""
    hooks: list[tuple[type, str, Hook]] = [
        (threading.Thread, "start", start_thread),
        (threading.Thread, "join", join_thread),
        (ThreadPoolExecutor, "submit", submit_job),
        (ProcessPoolExecutor, "submit", submit_job),
        (Future, "add_done_callback", add_callback),
        (Pool, "__init__", start_pool),
        *((Pool, name, submit_pool_job) for name in POOL_METHODS),
        (queue.Queue, "put", put_item),
        (queue.Queue, "get", take_item),
        (asyncio.Queue, "put_nowait", put_item),
        (asyncio.Queue, "get_nowait", take_item),
        (multiprocessing.queues.Queue, "get", take_anyones_item),
        (multiprocessing.queues.SimpleQueue, "get", take_anyones_item),
        (subprocess.Popen, "__init__", start_process),
    ]
    if sys.platform != "win32":  # where each new event loop accepts a connection from itself
        hooks.append((socket.socket, "accept", take_anyones_item))
    for owner, name, hook in hooks:
        wrap(owner, name, hook)


def follow_coroutines() -> None:
    """Coroutines inherit the context, which a generator's block is not in."""
    wrap(asyncio.BaseEventLoop, "create_task", start_coroutine)
    with suppress(RuntimeError, TypeError):  # no loop is running, or its class cannot be changed
        if not isinstance(loop := asyncio.get_running_loop(), asyncio.BaseEventLoop):
            wrap(type(loop), "create_task", start_coroutine)


def start_coroutine(start: Callable[..., Any], loop: Any, /, coro: Any, **kwargs: Any) -> Any:
    started = start(loop, coro, **kwargs)
    if pinned() and (block := in_force()):
        key = getattr(coro, "cr_frame", None) or started
        PINNED[key] = replace(block, within=None)
        started.add_done_callback(lambda _: PINNED.pop(key, None))
    return started


def start_thread(start: Callable[..., None], thread: threading.Thread, /) -> None:
    if (block := in_force()) and (task := block.task):
        run, is_pinned, loan = thread.run, bool(pinned()), None
        if block.origin.loans is not None and not (task.is_lost or block.origin.has_ended):
            loan = Loan(block.origin.loans, task.loan)
        borrowed = Block(replace(task, loan=loan), block.origin, is_borrowed=True, within=None)

        def run_borrowed() -> None:
            try:
                with entered(borrowed, sys._getframe() if is_pinned else None):
                    run()
            finally:
                if loan and not thread.daemon:  # a daemon was not meant to end, unless it is joined
                    loan.settle(is_shared=False)

        vars(thread).update({"run": run_borrowed, LOAN: loan})
    start(thread)


def join_thread(join: Callable[..., None], thread: threading.Thread, /, *args: Any, **kwargs: Any) -> None:
    join(thread, *args, **kwargs)
    if (loan := vars(thread).get(LOAN)) and not thread.is_alive():
        loan.settle(is_shared=False)


def start_pool(start: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """A pool's workers outlive the task that starts them, so only jobs belong to it."""
    run_under(None, False, start, *args, **kwargs)


def submit_job(submit: Callable[..., T], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> T:
    # An executor may start a worker now.
    return run_under(None, False, submit, pool, carry(job) if open_task() else job, *args, **kwargs)


def add_callback(add: Callable[..., None], future: Any, /, fn: Callable[..., object]) -> None:
    add(future, carry(fn) if open_task() else fn)


def submit_pool_job(submit: Callable[..., T], pool: Pool, /, *args: Any, **kwargs: Any) -> T:
    if not open_task():
        return submit(pool, *args, **kwargs)
    call = inspect.signature(submit).bind(pool, *args, **kwargs)
    for name in ("func", "callback", "error_callback"):
        if call.arguments.get(name):
            call.arguments[name] = carry(call.arguments[name])
    return submit(*call.args, **call.kwargs)


def attempt_of(task: Task | None) -> tuple[str, str] | None:
    return (
        (task.fields["task_id"], task.fields.get("attempt", "1"))
        if task and "task_id" in task.fields
        else None
    )


def put_item(put: Callable[..., None], jobs: Any, /, item: object, *args: Any, **kwargs: Any) -> None:
    """Note whose jobs a queue has held. A stack, or an item handed back, means a pool of connections or the like."""
    sender = attempt_of(open_task())
    is_job = LAST_TAKEN.get() != (id(jobs), id(item)) and not isinstance(jobs, queue.LifoQueue)
    if is_job and (sender or SENDER in vars(jobs)) and vars(jobs).setdefault(SENDER, sender) != sender:
        vars(jobs)[SENDER] = SEVERAL
    put(jobs, item, *args, **kwargs)


def take_item(take: Callable[..., T], jobs: Any, /, *args: Any, **kwargs: Any) -> T:
    item = take(jobs, *args, **kwargs)
    if not isinstance(jobs, queue.LifoQueue):
        LAST_TAKEN.set((id(jobs), id(item)))
    if sender := vars(jobs).get(SENDER):
        work_for(sender)
    return item


def take_anyones_item(take: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    item = take(*args, **kwargs)
    work_for(SEVERAL)
    return item


def work_for(sender: object) -> None:
    """A worker that only inherited its task loses it on taking what may be another task's job."""
    block, task = in_force(), open_task()
    if block and task and attempt_of(task) not in (None, sender) and block.origin.worker != worker():
        OPEN_BLOCK.set(Block(task.lost()))


def start_process(start: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    if open_task() and len(args) > ENV_POSITION:
        args = (*args[:ENV_POSITION], with_task(args[ENV_POSITION]), *args[ENV_POSITION + 1 :])
    elif open_task():
        kwargs["env"] = with_task(kwargs.get("env"))
    start(*args, **kwargs)


def with_task(given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    """A child's environment. One that is empty, or names a task, is as its caller wants it."""
    own = {os.fsdecode(name): value for name, value in (os.environ if given is None else given).items()}
    names_task = "TASK_ID" in own and os.fsdecode(own["TASK_ID"]) != os.environ.get("TASK_ID")
    return given if names_task or (given is not None and not own) else own | environment()
