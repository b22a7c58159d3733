"""Which `with task(...)` block is in force.

A context variable follows coroutines, but a generator shares its reader's. So a generator's block is pinned to its
frame instead, and is in force only while that frame is on the stack, or in the work that it starts.
"""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from tieout.tagging.loans import Loan

GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
ENTRIES = {"__enter__", "__aenter__", "enter_context", "enter_async_context"}


@dataclass(frozen=True)
class Task:
    fields: dict[str, str]
    labels: dict[str, str]
    log: Path
    loan: Loan | None = field(default=None, compare=False)  # where a thread only inherited it
    is_lost: bool = field(default=False, compare=False)

    def lost(self) -> "Task":
        return Task({}, {}, self.log, is_lost=True)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process cannot settle a loan."""
        return Task, (self.fields, self.labels, self.log, None, self.is_lost)


@dataclass(eq=False)
class Origin:
    """Where a task was named, or handed over as a job."""

    worker: Hashable = None
    has_ended: bool = False
    loans: set[Loan] | None = None  # the unsettled ones. The environment's task never ends, and needs none

    def doubt_loans(self, but: Loan | None = None) -> None:
        for loan in list(self.loans or ()):
            if loan is not but:
                loan.settle(is_shared=True)


PINNED: dict[object, "Block"] = {}  # by frame, or by asyncio task where that has no frame of its own


def pinned() -> "Block | None":
    if not PINNED:
        return None
    frame: FrameType | None = sys._getframe()
    while frame:
        if block := PINNED.get(frame):
            return block
        frame = frame.f_back
    return PINNED.get(coroutine())


@dataclass(frozen=True, eq=False)
class Block:
    task: Task | None
    origin: Origin = field(default_factory=Origin)
    is_borrowed: bool = False  # by a thread, which may go on to serve other tasks
    within: "Block | None" = field(default_factory=pinned)


OPEN_BLOCK: ContextVar[Block | None] = ContextVar("tieout_block", default=None)


def in_force() -> Block | None:
    block, pin = OPEN_BLOCK.get(), pinned()
    return block if not pin or (block and block.within is pin) else pin


def open_task() -> Task | None:
    if not ((block := in_force()) and block.task):
        return None
    return block.task.lost() if block.is_borrowed and block.origin.has_ended else block.task


@contextmanager
def begun(by: Hashable = None) -> Iterator[Origin]:
    origin = Origin(by, loans=set())
    try:
        yield origin
    finally:
        origin.has_ended = True
        origin.doubt_loans()


@contextmanager
def entered(block: Block, frame: FrameType | None = None) -> Iterator[None]:
    """Put a block in force: pinned to the frame, if one is given."""
    if frame:
        outer = PINNED.get(frame)
        PINNED[frame] = block
        try:
            yield
        finally:
            if outer:
                PINNED[frame] = outer
            else:
                PINNED.pop(frame, None)
    else:
        token = OPEN_BLOCK.set(block)
        try:
            yield
        finally:
            with suppress(ValueError):  # a context manager can end in another context than it began in
                OPEN_BLOCK.reset(token)


def generator_around(frame: FrameType) -> FrameType | None:
    """The generator whose `with` is being entered. A context manager is skipped: it yields to lend its task."""
    while (caller := frame.f_back) and (
        frame.f_code.co_name in ENTRIES
        or (frame.f_code.co_flags & GENERATOR and caller.f_code.co_name in ENTRIES)
    ):
        frame = caller
    return frame if frame.f_code.co_flags & GENERATOR else None


def coroutine() -> "asyncio.Task[object] | None":
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


def worker() -> Hashable:
    """The coroutine, event loop or thread that is running."""
    return os.getpid(), threading.get_ident(), id(coroutine() or asyncio._get_running_loop())
