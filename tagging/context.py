"""Opening a task."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from tieout.tagging.blocks import (
    Block,
    Origin,
    Task,
    begun,
    entered,
    generator_around,
    in_force,
    pinned,
    worker,
)
from tieout.tagging.following import follow_coroutines, follow_threads_and_processes
from tieout.tagging.variables import STARTING_FOLDER, VARIABLES, current, merged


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
    opened = Task(fields, own, STARTING_FOLDER / log if log else outer.log)
    is_another = fields.get("task_id") != outer.fields.get("task_id")
    is_named = task_id is not None or is_another
    around = in_force()
    if not is_named:
        opened = replace(opened, loan=outer.loan, is_lost=outer.is_lost)
    elif is_another and around:  # the threads of the task around it may now be given this one's jobs
        around.origin.doubt_loans(but=outer.loan)
    if generator := generator_around(sys._getframe()):
        follow_coroutines()
    # Unless it names the task, it has it on the terms of the block around it. The environment's task never ends.
    with begun(worker()) if is_named else nullcontext(Origin(worker())) as origin:
        terms = (not is_named and around) or Block(opened, origin)
        with entered(replace(terms, task=opened, within=pinned()), generator):
            yield
