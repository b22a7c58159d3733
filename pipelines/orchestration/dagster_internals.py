"""All that tieout takes from Dagster's private modules. pyproject.toml caps Dagster for the sake of this file."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._check import CheckError
from dagster._core.definitions.data_version import DATA_VERSION_TAG as DATA_VERSION_TAG
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.definitions.repository_definition import SINGLETON_REPOSITORY_NAME
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.execution.api import execute_run
from dagster._core.instance.config import dagster_instance_config
from dagster._core.instance.ref import InstanceRef
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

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


def create_run(
    instance: dg.DagsterInstance,
    job: dg.JobDefinition,
    location: str,
    config: Mapping[str, Any],
    tags: Mapping[str, str],
) -> dg.DagsterRun:
    """A run that the UI files under its job, and can re-execute. `execute_in_process` names no location."""
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), SINGLETON_REPOSITORY_NAME)
    return instance.create_run_for_job(
        job, run_config=config, tags=tags, remote_job_origin=RemoteJobOrigin(repository, job.name)
    )


def execute_here(instance: dg.DagsterInstance, job: dg.JobDefinition, run: dg.DagsterRun) -> None:
    execute_run(InMemoryJob(job), run, instance, raise_on_error=True)


def data_versions(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[str, str]:
    """Of each partition's latest materialization, in one query."""
    latest = instance.event_log_storage.get_latest_tags_by_partition(
        key, dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION_TAG]
    )
    return {partition: tags[DATA_VERSION_TAG] for partition, tags in latest.items()}


def red_partitions(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: dg.PartitionsDefinition
) -> set[str]:
    statuses = instance.get_status_by_partition(key, partitions.get_partition_keys(), partitions) or {}
    return {partition for partition, status in statuses.items() if status == AssetPartitionStatus.FAILED}


def plan_partitions(context: dg.AssetExecutionContext, key: dg.AssetKey, partitions: Iterable[str]) -> None:
    """Record that the run means to materialize these. The public way is one range for all its assets."""
    for partition in partitions:
        planned = AssetMaterializationPlannedData(key, partition=partition)
        event = dg.DagsterEvent.build_asset_materialization_planned_event(
            context.job_name, context.op_def.name, planned
        )
        context.instance.report_dagster_event(event, context.run.run_id, logging.DEBUG)
