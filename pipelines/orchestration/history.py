"""Dagster's run history: writing it quickly, and closing the runs that were killed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from filelock import Timeout

from tieout.pipelines.store.layout import locked

KILLED = "The process of this run was killed. Nothing is lost: run its days again, or wait for the night."


@contextmanager
def kept_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster's SQLite log connects, compiles its SQL and syncs the disk anew for each event. This does so once."""
    storage = instance.event_log_storage
    with ExitStack() as stack:
        if isinstance(storage, SqliteEventLogStorage):  # not where the operator has chosen Postgres
            create_tables = storage.run_connection

            @cache
            def engine(shard: str) -> sqlalchemy.Engine:
                with create_tables(shard):
                    made = sqlalchemy.create_engine(
                        storage.conn_string_for_shard(shard), connect_args={"timeout": 30}
                    )
                sqlalchemy.event.listen(
                    made, "connect", lambda raw, _: raw.execute("pragma synchronous = normal")
                )
                stack.callback(made.dispose)
                return made

            vars(storage).update(
                run_connection=lambda run_id: engine(run_id).begin(),
                index_connection=lambda: engine("index").begin(),
            )
        yield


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
