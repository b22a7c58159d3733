"""Postgres, Redis and two Celery workers, as deploy/ sets them up."""

import os
import re
import shutil

import dagster as dg
import pytest
from fleet_project import FleetProject
from local_cluster import cluster, postgres_programs
from processes import ROOT, Ui, kill, wait_for
from scenario import all_tables

from tieout.pipelines.store.layout import locked

from .history import colours, history

LEDGERS = ["anthropic/ledger", "openai/ledger"]


def worker_of(instance, run):
    """The process group in which a run is going."""
    messages = " ".join(entry.message for entry in instance.all_logs(run.run_id))
    return os.getpgid(int(re.search(r"pid: (\d+)", messages)[1]))


@pytest.mark.skipif(
    not (postgres_programs() and shutil.which("redis-server")), reason="Postgres or Redis is not installed"
)
def test_a_backfill_on_two_workers_of_which_one_is_killed(recent, tieout, tmp_path):
    first, _, last = recent.days
    (recent.data / "dagster").mkdir(parents=True)
    shutil.copy(ROOT / "deploy" / "dagster.yaml", recent.data / "dagster")
    with cluster(recent.config, days_per_run=2) as running, history(recent) as instance:
        ui = Ui(running.port)
        hang = recent.sandbox.faults.add("hang", "openai", last, path="costs")
        with locked(recent.data / "store", "logs"):  # holds each run until both have a worker
            ui.backfill(LEDGERS, recent.days)
            wait_for(lambda: len(list(recent.data.glob("store/running/*"))) == 2)
            runs = {run.tags["dagster/asset_partition_range_end"]: run for run in instance.get_runs()}
            workers = {end: worker_of(instance, run) for end, run in runs.items()}
        assert set(workers.values()) == {worker.pid for worker in running.workers}

        wait_for(lambda: hang.hits)
        [doomed] = [worker for worker in running.workers if worker.pid == workers[str(last)]]
        kill(doomed)
        recent.sandbox.faults.lift()
        ui.launch(LEDGERS, last)
        wait_for(lambda: sum(run.is_finished for run in instance.get_runs()) == 3)
        assert [run.run_id for run in instance.get_runs() if not run.is_success] == [runs[str(last)].run_id]
        assert colours(recent, instance, "openai") == dict.fromkeys(recent.days, "green")

        alone = FleetProject(tmp_path / "alone", recent.sandbox, start=first)
        alone.run(recent.days)
        assert all_tables(recent.folder) == all_tables(alone.folder)

        assert tieout("run", "--from", last, "--to", last)[0] == 0
        assert instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])) == 3
