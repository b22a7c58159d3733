"""Dagster's run history: closing the runs that were killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import Timeout

from tieout.pipelines.store.layout import locked

KILLED = "The process of this run was killed. Nothing is lost: run its days again, or wait for the night."


@contextmanager
def known_alive(instance: dg.DagsterInstance, run_id: str, store: Path) -> Iterator[None]:
    """Hold a lock for as long as this run lives, and fail the runs whose locks have died with them.

    Dagster would show those as in progress for good, and their partitions too.
    """
    folder = store / "running"
    with locked(store, "dagster"):
        for path in folder.glob("*.lock"):
            with suppress(Timeout), locked(folder, path.stem).acquire(blocking=False):
                run = instance.get_run_by_id(path.stem)
                if run and not run.is_finished:
                    instance.report_run_failed(run, KILLED)
                path.unlink()
        own = locked(folder, run_id)
        own.acquire()
    try:
        yield
    finally:
        with locked(store, "dagster"):
            Path(own.lock_file).unlink(missing_ok=True)
            own.release()
