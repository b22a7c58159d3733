"""Whatever stops a run, the warehouse is the old one or the new one, and the next run finishes the job."""

import shutil
import signal
import subprocess
import sys
from decimal import Decimal

import dagster as dg
from fleet_project import FleetProject
from processes import TIEOUT, litter, started, wait_for
from scenario import all_tables
from webhook import ALERTS

from tieout.pipelines.orchestration.history import KILLED
from tieout.pipelines.store.layout import locked
from tieout.pipelines.store.versions import open_store

from .history import colours, history

# A run that is killed just before it renames, or deletes, a file whose name matches.
DOOMED_RUN = """
import os, re, signal, sys
from datetime import UTC, date, datetime
from tieout.pipelines.refresh import refresh
from tieout.schemas.project import load_project

def die(event, paths):
    if event in ("os.rename", "os.remove") and re.search(sys.argv[1], f"{event} {paths[:2]}"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
days = [date(2026, 9, day) for day in (1, 2, 3)]
refresh(load_project(), {"anthropic": days, "openai": days}, datetime(2026, 11, 1, tzinfo=UTC), print)
"""
# What the UI launches for one partition.
RERUN_OF_A_DAY = """
import sys
import dagster as dg
from tieout.pipelines.definitions import defs
from tieout.pipelines.orchestration.home import open_instance
from tieout.schemas.project import load_project

with open_instance(load_project()) as instance:
    defs().resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance, asset_selection=[dg.AssetKey(["openai", "ledger"])], partition_key=sys.argv[1]
    )
"""
MOMENTS = [
    "rename.*09-02/ledger-",
    "rename.*09-02/bill.json",
    "remove.*09-03/ledger-",
    "rename.*manifest.json",
    "remove.*logs/.*/work-",
    "rename.*warehouse.duckdb",
]


def test_a_night_that_is_killed_again_and_again(project, tmp_path, monkeypatch):
    """The bills are restated and the log is corrected, so that the night both writes and deletes."""
    monkeypatch.setattr(project.sandbox, "discount", Decimal("0.15"))
    project.log.write_text(project.log.read_text().replace('"coder-', '"renamed-'))
    undisturbed = FleetProject(tmp_path / "undisturbed", project.sandbox)
    shutil.copytree(project.data, undisturbed.folder / "data")
    shutil.copy(project.log, undisturbed.log)
    undisturbed.run(project.days)

    env = project.sandbox.env | {"TIEOUT_CONFIG": str(project.config)}
    for moment in MOMENTS:
        if "ledger" in moment or "bill" in moment:  # or else the log would be done by the time its turn came
            project.log.rename(tmp_path / "held")
        with started(sys.executable, "-c", DOOMED_RUN, moment, env=env) as run:
            assert run.wait() == -9, moment
        if not project.log.exists():
            (tmp_path / "held").rename(project.log)
        assert all_tables(project.folder) == project.tables

    project.run(project.days)
    assert all_tables(project.folder) == all_tables(undisturbed.folder) != project.tables
    assert litter(project.data) == []
    assert len(list(project.data.rglob("*.parquet"))) == len(list(undisturbed.folder.rglob("*.parquet")))


def test_a_run_that_is_interrupted_timed_out_or_killed(recent, tieout, hook, final_at_once):
    """Each is a run of named days that are final and good, so no night would pull them again."""
    recent.config.write_text(recent.config.read_text() + ALERTS)
    assert tieout("run")[0] == 0
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit it being ignored

    def stop(number, *command):
        hang = recent.sandbox.faults.add("hang", "openai")
        with started(*command, env=recent.env, stderr=subprocess.PIPE) as run:
            wait_for(lambda: hang.hits)
            run.send_signal(number)
            message = run.communicate()[1]
        recent.sandbox.faults.lift()
        return run.returncode, message

    named = (TIEOUT, "run", "--from", recent.days[0])
    assert stop(signal.SIGINT, *named) == (
        130,
        "Interrupted. Nothing is lost: the next run goes on from here.\n",
    )
    assert hook.messages == []
    status, message = stop(signal.SIGTERM, *named)
    assert (status, message.count("\n")) == (143, 1)
    assert "The run failed: Stopped by SIGTERM" in hook.messages.pop()
    with history(recent) as instance:
        assert [run.status.name for run in instance.get_runs()] == ["FAILURE", "CANCELED", "SUCCESS"]
        assert set(colours(recent, instance, "openai").values()) == {"green"}

    assert stop(signal.SIGKILL, sys.executable, "-c", RERUN_OF_A_DAY, recent.days[0])[0] == -9
    hook.statuses = [404]
    assert "Alerts are not working" in tieout("run")[2]
    with history(recent) as instance:
        killed = instance.get_runs()[1]
        [failure] = instance.all_logs(killed.run_id, of_type=dg.DagsterEventType.RUN_FAILURE)
        assert failure.message == KILLED
        assert set(colours(recent, instance, "openai").values()) == {"green"}
    assert tieout("run")[0] == 0
    [message] = hook.messages
    assert f"An earlier run, {killed.run_id[:8]}, was killed." in message
    assert recent.misplaced_share() < 1e-9
    assert litter(recent.data) == []


def test_a_run_from_the_ui_that_is_stopped_posts_an_alert(recent, hook):
    """Dagster's workers turn SIGTERM into SIGINT."""
    recent.config.write_text(recent.config.read_text() + ALERTS)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        locked(open_store(recent.data), "logs"),
        started(sys.executable, "-c", RERUN_OF_A_DAY, recent.days[0], env=recent.env) as run,
    ):
        wait_for(lambda: list(recent.data.glob("store/running/*")))
        run.send_signal(signal.SIGINT)
        run.wait()
    [message] = hook.messages
    assert "The run failed: It was stopped by a signal" in message


def test_a_full_disk(recent, tieout):
    """The limits stop Dagster's history, then the copy of the warehouse, and then DuckDB as it builds a new one."""
    tieout("run")
    before = all_tables(recent.folder)
    with recent.log.open("a") as log:
        log.write('{"task_id": "late", "tool": "search", "tool_fees_usd": 1}\n')
    for limit, is_rebuild in [(2_000, False), (3_000_000, False), (3_000_000, True)]:
        if is_rebuild:
            (recent.data / "store" / "logs" / "published").unlink()
        limited = (
            f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}));"
            "from tieout.cli.main import main; main()"
        )
        with started(sys.executable, "-Bc", limited, "run", env=recent.env, stderr=subprocess.PIPE) as run:
            message = run.communicate()[1]
        assert run.returncode == 1
        assert "could not be used" in message
        assert message.count("\n") == 1, message
        assert all_tables(recent.folder) == before
    assert tieout("run")[0] == 0
    assert recent.rows("select total_usd from task_costs where task_id = 'late'") == [(1,)]
    assert litter(recent.data) == []
