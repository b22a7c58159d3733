"""Dagster's run history: closing the runs that were killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import Timeout

from tieout.pipelines.store.layout import locked

KILLED = "The process of this run was killed. Nothing is lost: the next run goes on from where it stopped."


@contextmanager
def known_alive(instance: dg.DagsterInstance, run_id: str, store: Path) -> Iterator[list[Path]]:
    """Hold a lock for as long as this run lives, and fail the runs whose locks have died with them.

    Dagster would show those as in progress for good, and their partitions too. Yields a file named for each
    killed run, which stays until someone has been told.
    """
    folder = store / "running"
    with locked(store, "dagster"):
        for path in folder.glob("*.lock"):
            with suppress(Timeout), locked(folder, path.stem).acquire(blocking=False):
                run = instance.get_run_by_id(path.stem)
                if run and not run.is_finished:
                    path.with_suffix(".killed").touch(mode=0o660)
                    instance.report_run_failed(run, KILLED)
                path.unlink()
        own = locked(folder, run_id)
        own.acquire()
    try:
        yield sorted(folder.glob("*.killed"))
    finally:
        with locked(store, "dagster"):
            Path(own.lock_file).unlink(missing_ok=True)
            own.release()
