"""A damaged store is mended, or the run stops and keeps the warehouse. It never publishes less in silence."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest
from fleet_project import FleetProject
from processes import ROOT
from scenario import DAY, all_tables, usd

from tieout.pipelines import integrity
from tieout.pipelines.store import checksums
from tieout.pipelines.store.versions import FORMAT_VERSION
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import load_project

BILL = "store/bills/anthropic/2026-09-02"
LINES = "store/logs/2026-09-02/work-*"


def flip_a_bit(path):
    """And hide it, as far as a program can."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def damage(project, *patterns, how=flip_a_bit):
    for pattern in patterns:
        paths = list(project.data.glob(pattern))
        assert paths, pattern
        for path in paths:
            how(path)


def rebuilt(project):
    (project.data / "warehouse.duckdb").unlink()
    project.run([])
    return all_tables(project.folder)


def stored_files(project):
    return set(project.data.rglob("*.parquet"))


def refusal(project):
    """The message of a run that has to stop, which must delete nothing."""
    before = stored_files(project), (project.data / "warehouse.duckdb").read_bytes()
    with pytest.raises(TieoutError) as error:
        project.run([])
    assert (stored_files(project), (project.data / "warehouse.duckdb").read_bytes()) == before
    return str(error.value)


@pytest.mark.parametrize("how", [flip_a_bit, os.unlink])
def test_damaged_parquet_is_pulled_or_read_again(project, how):
    damage(
        project,
        LINES,
        "store/logs/2026-09-01/outcome-*",
        f"{BILL}/ledger-*",
        "store/bills/openai/*/usage-*",
        how=how,
    )
    assert project.run([]).warnings == [
        "Stored log lines of 2026-09-01 to 2026-09-02 were damaged, and were read again.",
        "anthropic, 2026-09-02: the stored bill was damaged, and was pulled again.",
        "openai, 2026-09-01 to 2026-09-03: the stored bill was damaged, and was pulled again.",
    ]
    assert all_tables(project.folder) == project.tables
    assert rebuilt(project) == project.tables


@pytest.mark.parametrize("how", [flip_a_bit, os.unlink])
def test_a_damaged_record_is_mended_from_its_spare_with_no_logs_and_no_network(project, how):
    project.log.unlink()
    project.sandbox.requests.clear()
    for suffix in ("json", "spare"):
        damage(
            project, f"store/logs/manifest.{suffix}", f"{BILL}/bill.{suffix}", "store/format.json", how=how
        )
        assert not project.run([]).is_new
    assert rebuilt(project) == project.tables
    assert project.sandbox.requests == []


def edit_figures(path):
    with duckdb.connect(path) as connection:
        connection.execute("update task_costs set reconciled_usd = 0")


@pytest.mark.parametrize("how", [truncate, edit_figures])
def test_a_damaged_or_edited_warehouse_is_built_again(project, how):
    (project.data / "warehouse.duckdb").chmod(0o640)
    damage(project, "warehouse.duckdb", how=how)
    project.run([])
    assert all_tables(project.folder) == project.tables


def test_lines_are_read_again_from_a_rotated_log_that_has_grown(scenario):
    scenario.call("A", input_tokens=1)
    scenario.write(
        {"timestamp": "2026-12-01T10:00:00Z", "task_id": "B", "input_tokens": 2}, file="gone.jsonl"
    )
    scenario.run()
    scenario.call("A", input_tokens=4)
    older = set(scenario.folder.rglob("work-*"))
    scenario.run()
    scenario.call("A", input_tokens=8)
    scenario.log.rename(scenario.log.with_name("agent.jsonl.1"))
    scenario.log.with_name("gone.jsonl").unlink()
    [newer] = set(scenario.folder.rglob("work-*")) - older
    truncate(newer)
    assert scenario.tokens_by_task() == {"A": 13, "B": 2}


@pytest.mark.parametrize("category", ["span", "work"])
def test_traces_are_mended(scenario, category):
    usage = {"gen_ai.usage.input_tokens": {"intValue": "7"}, "task_id": {"stringValue": "T"}}
    usage |= {
        "gen_ai.operation.name": {"stringValue": "chat"},
        "gen_ai.request.model": {"stringValue": "gpt-5"},
    }
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "startTimeUnixNano": "1796126400000000000"}
    span["attributes"] = [{"key": key, "value": value} for key, value in usage.items()]
    scenario.configure(source='format = "otel"')
    scenario.write({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    assert scenario.tokens_by_task() == {"T": 7}
    [stored] = scenario.folder.rglob(f"{category}-*")
    truncate(stored)
    if category == "work":  # the stored spans are enough
        scenario.log.unlink()
    assert scenario.tokens_by_task() == {"T": 7}


def test_lost_lines_stop_every_run_until_the_logs_are_back(project):
    damage(project, LINES)
    lines = project.log.read_text()
    project.log.write_text(lines[: len(lines) // 3])
    for _ in range(2):
        assert "lines of 2026-09-02 are damaged or missing" in refusal(project)
    project.log.write_text(lines)
    project.run([])
    assert all_tables(project.folder) == project.tables


def test_lost_lines_that_are_accepted_show_as_unattributed(project):
    damage(project, LINES)
    project.log.unlink()
    assert "--accept-loss" in refusal(project)
    integrity.drop_damaged(load_project(project.config))
    project.run([])
    [(billed, attributed)] = project.rows(
        "select sum(billed_usd), sum(attributed_usd) from daily_reconciliation where day = '2026-09-02'"
    )
    assert billed == sum(
        project.sandbox.billed_usd(name, project.days[1]) for name in ("anthropic", "openai")
    )
    assert attributed == 0


@pytest.mark.parametrize(("pattern", "fault"), [("ledger-*", "unauthorized"), ("bill.*", "empty")])
def test_a_damaged_bill_waits_for_its_provider(project, pattern, fault):
    damage(project, f"{BILL}/{pattern}")
    project.sandbox.faults.add(fault)
    assert "bill of anthropic for 2026-09-02 is damaged" in refusal(project)
    project.sandbox.faults.lift()
    project.run([])
    assert rebuilt(project) == project.tables


def test_a_lost_bill_that_is_accepted_shows_as_missing(project):
    damage(project, f"{BILL}/ledger-*")
    integrity.drop_damaged(load_project(project.config))
    project.run([])
    missing = project.rows("select provider, day from daily_reconciliation where status = 'missing'")
    assert missing == [("anthropic", project.days[1])]


@pytest.mark.parametrize(
    ("pattern", "how"),
    [("store/logs/manifest.*", os.unlink), ("store", shutil.rmtree)],
)
def test_with_no_manifest_nothing_is_deleted_or_published(project, pattern, how):
    damage(project, pattern, how=how)
    assert "Restore the data directory from a backup" in refusal(project)
    shutil.rmtree(project.data / "store" / "logs", ignore_errors=True)
    (project.data / "warehouse.duckdb").unlink()
    project.run(project.days)
    assert all_tables(project.folder) == project.tables


def test_untouched_files_are_each_read_once_in_thirty_nights(project, monkeypatch):
    class Clock:
        night = datetime(2026, 11, 1, tzinfo=UTC)

        @classmethod
        def now(cls, zone):
            return cls.night

    def pull(provider, days):
        for day in days:
            found[provider, day] += 1
            ledgers[provider, day].write_bytes(whole[provider, day])

    monkeypatch.setattr(checksums, "datetime", Clock)
    store, settings = project.data / "store", load_project(project.config)
    ledgers = {
        (path.parent.parent.name, date.fromisoformat(path.parent.name)): path
        for path in store.glob("bills/*/*/ledger-*")
    }
    whole = {key: path.read_bytes() for key, path in ledgers.items()}
    found = dict.fromkeys(ledgers, 0)
    for _ in range(30):
        Clock.night += timedelta(days=1)
        for key, path in ledgers.items():
            path.write_bytes(whole[key][::-1])
        os.utime(store / "checked", (2**33, 2**33))  # so that no file seems touched since the last check
        integrity.mend_store(settings, store, pull)
    # A bill is checked whole on the turn of any of its files.
    assert len(found) == 6
    assert all(1 <= found[key] <= len(list(path.parent.iterdir())) for key, path in ledgers.items())


def test_a_backup_restores_elsewhere_with_no_logs_and_no_network(project, tmp_path):
    """By the commands in docs/guarantees.md."""
    page = (ROOT / "docs" / "guarantees.md").read_text()
    backup, restore = re.findall(r"```sh\n(.*?)```", page[page.index("## Backup") :], re.S)[:2]
    subprocess.run(backup, shell=True, cwd=project.folder, check=True)
    elsewhere = FleetProject(tmp_path / "elsewhere", project.sandbox)
    elsewhere.log.unlink()
    (project.folder / "backup.tar").rename(elsewhere.folder / "backup.tar")
    subprocess.run(restore, shell=True, cwd=elsewhere.folder, check=True)
    project.sandbox.requests.clear()
    elsewhere.run([])
    assert all_tables(elsewhere.folder) == project.tables
    assert project.sandbox.requests == []


def test_a_store_from_a_later_version_is_refused(project):
    (project.data / "store" / "format.json").write_text(json.dumps({"version": FORMAT_VERSION + 1}))
    assert f"this tieout reads up to {FORMAT_VERSION}. Upgrade tieout." in refusal(project)


def test_a_bill_that_is_not_valid_keeps_the_last_good_one(scenario):
    faults = {
        "inptu": {"component": "inptu"},
        "rounding_usd": {"rounding_usd": usd(-1)},
        "Ledger has no column modle": {"modle": "x"},
        "Ledger.list_usd must be exact": {"list_usd": 0.1},
    }
    days = {cause: DAY + timedelta(days=number) for number, cause in enumerate(faults)}
    for day in days.values():
        scenario.bill(3, day=day)
        scenario.call("A", day=day, input_tokens=750_000)
    assert scenario.cost_by_task() == {"A": 12}
    ledger = scenario.rows("from ledger order by all")

    for cause, day in days.items():
        scenario.lines[day][0] |= {"billed_usd": usd(5)} | faults[cause]
    assert scenario.cost_by_task() == {"A": 12}
    assert scenario.rows("from ledger order by all") == ledger
    problems = dict(scenario.rows("select day, problem from daily_reconciliation"))
    for cause, day in days.items():
        assert scenario.records[day].has_failed
        assert "ledger is not valid, so it was not stored" in problems[day]
        assert cause in problems[day]
