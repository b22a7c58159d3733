"""How a task follows its work into threads, pools and child processes, and is lost where the work may be another's."""

import asyncio
import inspect
import multiprocessing.queues
import os
import queue
import re
import socket
import ssl
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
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
    entered,
    in_force,
    open_task,
    pinned,
    worker,
)
from tieout.tagging.hooks import Hook, wrap
from tieout.tagging.variables import current, environment

P = ParamSpec("P")
T = TypeVar("T")
POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")  # the others call these
ENV_POSITION = 11  # among the arguments of Popen.__init__
SENDER, SEVERAL = "tieout_sender", "several"
# By class: a socket, and the brokers' clients whose jobs come through C or HTTP, where they cannot be seen to arrive.
BRINGS_JOBS = re.compile(r"_socket\.socket|zmq\.|cimpl\.Consumer|google\.cloud\.pubsub|boto\S*\.(SQS|sqs\.)")
# By module: HTTP clients, which read the reply to their own request, and event loops, which read for any coroutine.
READS_NO_JOBS = re.compile(r"http\.client|httpcore|urllib3|botocore|asyncio|anyio|trio")
LAST_TAKEN: ContextVar[tuple[int, int] | None] = ContextVar("tieout_last_taken", default=None)


def carry(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, bound to the current task wherever it runs. It can be pickled if `function` can."""
    return partial(run_under, current(), bool(pinned()), function)


def run_under(
    task: Task | None, is_pinned: bool, function: Callable[..., T], /, *args: Any, **kwargs: Any
) -> T:
    """A generator's job is pinned, because it may run in a copy of the context, which holds the reader's task."""
    block = Block(task)
    try:
        with entered(block, sys._getframe() if is_pinned else None):
            return function(*args, **kwargs)
    finally:
        block.origin.has_ended = True


@cache
def follow_threads_and_processes() -> None:
    """Python hands context to coroutines alone, and os.environ cannot hold two tasks at once."""
    hooks: list[tuple[type, str, Hook]] = [
        (threading.Thread, "start", start_thread),
        (ThreadPoolExecutor, "submit", submit_job),
        (ProcessPoolExecutor, "submit", submit_job),
        (Pool, "__init__", start_pool),
        *((Pool, name, submit_pool_job) for name in POOL_METHODS),
        (queue.Queue, "put", put_item),
        (queue.Queue, "get", take_item),
        (asyncio.Queue, "put_nowait", put_item),
        (asyncio.Queue, "get_nowait", take_item),
        (multiprocessing.queues.Queue, "get", take_anyones_item),
        (multiprocessing.queues.SimpleQueue, "get", take_anyones_item),
        (socket.socket, "recv", receive),
        (socket.socket, "recv_into", receive),
        (ssl.SSLSocket, "read", receive),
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


def start_thread(start: Callable[..., None], thread: Any, /) -> None:
    if (block := in_force()) and block.task:
        run, is_pinned = thread.run, bool(pinned())
        bases = {base for held in held_by(thread) for base in type(held).__mro__}
        is_fed = any(BRINGS_JOBS.match(f"{base.__module__}.{base.__name__}") for base in bases)
        has_queue = queue.SimpleQueue in bases  # it is written in C, so its senders cannot be noted
        lent = Task({}, {}, block.task.log) if is_fed else block.task
        borrowed = Block(lent, block.origin, True, block.must_be_alone or has_queue, None)

        def run_borrowed() -> None:
            with entered(borrowed, sys._getframe() if is_pinned else None):
                run()

        thread.run = run_borrowed
    start(thread)


def held_by(thread: Any) -> list[object]:
    """A thread's arguments, the variables that its target names, and its own and its target's attributes."""
    own = vars(thread)
    target = own.get("_target") or thread.run
    held = [*own.values()]
    with suppress(Exception):  # not every callable can be looked into
        held += [*own["_args"][:], *own["_kwargs"].values()]
        if isinstance(target, partial):
            held, target = [*held, *target.args, *target.keywords.values()], target.func
        closure, named, *_ = inspect.getclosurevars(target)
        held += [*closure.values(), *named.values()]
        held += vars(getattr(target, "__self__", closure.get("self"))).values()
    return held


def start_pool(start: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """A pool's workers outlive the task that starts them, so only jobs belong to it."""
    run_under(None, False, start, *args, **kwargs)


def submit_job(submit: Callable[..., T], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> T:
    # An executor may start a worker now.
    return run_under(None, False, submit, pool, carry(job) if open_task() else job, *args, **kwargs)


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


def receive(read: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Whatever a thread hears on a socket, other than a reply over HTTP, may be a broker's job."""
    data = read(*args, **kwargs)
    if (block := in_force()) and block.is_borrowed and not READS_NO_JOBS.match(reading_module()):
        work_for(SEVERAL)
    return data


def reading_module() -> str:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((name for name in modules if name not in ("socket", "ssl", __name__, wrap.__module__)), "")


def work_for(sender: object) -> None:
    """A worker that only inherited its task loses it on taking what may be another task's job."""
    block, task = in_force(), open_task()
    if block and task and attempt_of(task) not in (None, sender) and block.origin.worker != worker():
        OPEN_BLOCK.set(Block(Task({}, {}, task.log)))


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
