"""All that tieout takes from Dagster's private modules. pyproject.toml caps Dagster for the sake of this file."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._check import CheckError
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.instance.config import dagster_instance_config
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage

BAD_SETTINGS = (dg.DagsterInvalidConfigError, CheckError)


class KeptConnectionsEventLog(SqliteEventLogStorage):
    """Dagster's SQLite log connects, compiles its SQL and syncs the disk anew for each event. This does so once."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self.engines: dict[str, sqlalchemy.Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[sqlalchemy.Connection]:
        return self.engine(str(run_id)).begin()

    def index_connection(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return self.engine("index").begin()

    def engine(self, shard: str) -> sqlalchemy.Engine:
        if shard not in self.engines:
            with super().run_connection(shard):  # makes the tables
                made = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args={"timeout": 30}
                )
            sqlalchemy.event.listen(
                made, "connect", lambda raw, _: raw.execute("pragma synchronous = normal")
            )
            self.engines[shard] = made
        return self.engines[shard]

    def dispose(self) -> None:
        super().dispose()
        for engine in self.engines.values():
            engine.dispose()


def instance_at(home: Path) -> dg.DagsterInstance:
    """The faster log writes the default log's files, so it is used unless dagster.yaml chooses a storage."""
    settings, _ = dagster_instance_config(str(home))
    faster = {
        "module": __name__,
        "class": KeptConnectionsEventLog.__name__,
        "config": {"base_dir": str(home / "history" / "runs")},
    }
    overrides = {} if settings.keys() & {"storage", "event_log_storage"} else {"event_log_storage": faster}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


def plan_partitions(
    context: dg.AssetExecutionContext, step: str, partitions: Iterable[tuple[dg.AssetKey, str]]
) -> None:
    """Record that the run means to materialize these. The public way is one range for all its assets."""
    for key, partition in partitions:
        planned = AssetMaterializationPlannedData(key, partition=partition)
        event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, planned)
        context.instance.report_dagster_event(event, context.run.run_id, logging.DEBUG)
