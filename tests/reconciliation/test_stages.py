"""A mistake in the pipeline itself is an error, and never a wrong figure."""

import re
import shutil
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from scenario import MILLION, NEXT_DAY, SONNET, Scenario, all_tables

from tieout.pipelines.warehouse import audits
from tieout.pipelines.warehouse.stage import StageError
from tieout.pipelines.warehouse.stages import STAGES, lineage
from tieout.schemas.errors import TieoutError
from tieout.schemas.warehouse import GRAINS, TABLES
from tieout.schemas.wording import dollars

LATER = NEXT_DAY + timedelta(days=1)
NAMES = [stage.name for stage in STAGES]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A warehouse with a row in every table."""
    team = Scenario(tmp_path_factory.mktemp("published"))
    team.configure('[[owners]]\nprovider = "anthropic"\napi_key_id = "notebook"\nlabels = { team = "lab" }')
    team.call(None, day=NEXT_DAY, input_tokens=MILLION)
    team.bill("90.00", quantity=25 * MILLION)
    team.count(25 * MILLION)
    for number in range(20):
        team.call("long", input_tokens=MILLION, release=f"v{number % 2}")
    team.call("timed")
    team.bill("4.00", quantity=MILLION, day=LATER)
    team.call("morning", day=LATER, input_tokens=MILLION)
    team.bill("4.00", quantity=MILLION, day=LATER + timedelta(days=1))
    for _ in range(2):
        team.call("twice", day=LATER + timedelta(days=1), input_tokens=MILLION)
    team.call("evening", day=LATER, clock="20:00", input_tokens=2 * MILLION)
    team.write({"task_id": "LONG", "result": "accepted"})
    team.call("unbilled", day=NEXT_DAY, input_tokens=MILLION)
    team.write({"task_id": "long", "tool": "search"}, {"task_id": "long", "result": "accepted"}, "not JSON")
    team.run()
    team.lines[min(team.lines)][0]["billed_usd"] = Decimal(100)
    team.run()
    team.tables = all_tables(team.folder)
    assert [name for name, rows in team.tables.items() if not rows] == []
    return team


@pytest.fixture
def run_with(published, tmp_path, monkeypatch):
    """Runs these stages on a copy that has more lines. They must fail, and leave the warehouse as it was."""
    team = Scenario(tmp_path)
    shutil.copytree(published.folder, tmp_path, dirs_exist_ok=True)
    team.call("new", input_tokens=MILLION)
    team.write({"task_id": "new", "tool": "search"})
    team.call("new", day=LATER, model=SONNET, input_tokens=0)

    def run(stages, error, message):
        monkeypatch.setattr("tieout.pipelines.warehouse.publish.STAGES", stages)
        with pytest.raises(error, match=message):
            team.run()
        assert all_tables(tmp_path) == published.tables

    return run


def changed(name, **changes):
    return [replace(stage, **changes) if stage.name == name else stage for stage in STAGES]


def running(statement):
    return lambda work: work.connection.execute(statement)


def test_stages_out_of_order_are_an_error(run_with):
    stages, place = list(STAGES), NAMES.index("named")
    stages[place : place + 2] = stages[place + 1], stages[place]
    run_with(stages, StageError, "reads unnamed_\\w+, which no stage before it writes")


def test_a_table_has_one_writer(run_with):
    run_with(
        changed("tag", writes=["tag_allocations", "claims"]), StageError, "claims and tag both write claims"
    )


def test_a_stage_can_do_only_what_it_declares(run_with):
    def trespass(work):
        # A published table, two of other stages, a view of the store, and a table that its stage did not keep.
        for table in ("ledger", "matches", "candidates", "lines", "match_stage.candidates"):
            with pytest.raises(duckdb.CatalogException, match=f"{table.split('.')[-1]} does not exist"):
                work.connection.execute(f"from {table}")
        with pytest.raises(duckdb.BinderException, match="base table"):
            work.connection.execute("delete from claims")
        work.forget("activity")

    run_with(changed("tag", run=trespass), StageError, "writes activity")


def test_a_select_that_leaves_a_column_out_is_an_error(run_with):
    stages = changed("estimates", run=lambda work: work.add("estimates", "billed_rates"))
    run_with(stages, duckdb.BinderException, 'column "model" not found')


FAULTS = {
    "adds_up": "update draft.ledger set billed_usd = billed_usd + 1e-12",
    "lines_add_up": "update draft.allocations set line_id = 2 where task_id = 'long'",
    "tasks_add_up": "delete from draft.task_costs where task_id = 'long'",
    "untagged_adds_up": "update draft.untagged_spend set reconciled_usd = reconciled_usd + 1e-12",
    "lines_counted_once": "insert into draft.call_counts from draft.call_counts",
}


def with_fault(*statements):
    *stages, audit = STAGES
    return [*stages, replace(audit, name="fault", run=running(";".join(statements))), audit]


def test_every_audit_has_a_fault_and_every_table_a_grain():
    assert set(FAULTS) == set(audits.SQL.names())
    assert TABLES.keys() - GRAINS.keys() == {"calls", "call_counts", "activity", "publication"}


def test_each_fault_fails_its_audit_and_a_misspelt_method_cause_or_status_is_refused(run_with):
    miscounts = [
        ("lines_counted_once", "insert into draft.call_groups from draft.call_groups"),
        ("lines_counted_once", "insert into draft.activity from draft.activity"),
        ("lines_counted_once", "update draft.call_counts set group_id = 0"),
    ]

    def try_each(work):
        for audit, fault in [*FAULTS.items(), *miscounts]:
            work.connection.execute(f"begin; {fault}")
            with pytest.raises(TieoutError, match=f"the audit {audit},"):
                audits.require_clean_audits(work)
            work.connection.rollback()
        audits.require_clean_audits(work)
        for column in (
            "allocations set method",
            "coverage_gaps set cause",
            "daily_reconciliation set status",
        ):
            with pytest.raises(duckdb.ConversionException, match="misspelt"):
                work.connection.execute(f"update draft.{column} = 'misspelt'")
        raise TieoutError("Every fault was found.")

    run_with(changed("audits", run=try_each), TieoutError, "Every fault was found")


def test_a_table_that_breaks_its_grain_is_not_published(run_with):
    """Every table is named, so each of the audits failed."""
    copies = (f"insert into draft.{table} from draft.{table}" for table in GRAINS)
    run_with(with_fault(*copies), TieoutError, ".*".join(f"audit grain of {table}," for table in GRAINS))


def test_no_stages_sql_names_a_schema():
    files = list(audits.SQL.path.parent.glob("*/*.sql"))
    assert len(files) > len(STAGES)
    assert [file.name for file in files if re.search(r"\b(draft|\w+_stage)\.\w", file.read_text())] == []


def test_lineage_leads_from_the_store_to_task_costs():
    sources = lineage()
    assert sources["ledger"] == {"stored_bills"}
    assert {"ledger", "calls"} <= sources["allocations"]
    assert {"allocations", "estimates", "outcomes"} <= sources["task_costs"]
    assert sources.keys() == TABLES.keys() - {"publication"}


@pytest.mark.parametrize("usd", ["0", "-1234.5", "0.25", "0.246", "0.0123456", "0.000000000001", "-0.001"])
def test_dollars_read_the_same_from_sql_and_python(published, usd):
    assert published.rows(f"select usd_text({usd}::decimal(38, 12))") == [(dollars(Decimal(usd)),)]


def test_the_worked_example_is_true(scenario):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    scenario.write(*re.search(r"```json\n(.*?)```", page, re.S)[1].splitlines())
    scenario.bill("8.00", component="output", quantity=500_000)
    assert scenario.cost_by_task() == {"T-1": Decimal("2.4"), "T-2": 4, None: Decimal("1.6")}
    assert scenario.gaps().keys() == {"unlogged_usage", "rate_difference"}
    for stage, table in re.findall(r"^\| (\w+) \| \**`(\w+)`", page, re.M):
        assert table in STAGES[NAMES.index(stage)].writes
