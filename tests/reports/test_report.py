import csv
import io
import json
import math
import random
import subprocess
import sys
from datetime import timedelta
from fractions import Fraction

import duckdb
import pytest
from scenario import DAY, MILLION, NEXT_DAY, OPUS, SONNET, all_tables, usd

from tieout.schemas.metrics import MACROS, VIEWS
from tieout.schemas.warehouse import JOINED, TABLES

ODD_NAME = "=cmd|'/c calc'!A1 \x1b[31m[bold]<b>"


def test_real_logs_alone_give_the_published_costs(team, samples):
    folder = samples / "logs" / "swebench"
    (team.folder / "tieout.toml").write_text(f'start = 2025-11-18\n[[logs]]\npaths = ["{folder}/*.gz"]')
    team.run()
    report = team.tieout("report", "--json", "--top", 500).json
    assert (report["n"], report["accepted"], report["estimated"]) == (500, 371, 500)
    assert round(report["total_usd"], 6) == usd("230.459328")
    assert round(report["cost_per_accepted"], 6) == usd("0.621184")
    expected = json.loads((folder / "expected-per-task.json").read_text(), parse_float=usd)
    assert {task["task_id"]: task["total_usd"] for task in report["tail"]} == {
        task["task_id"]: task["list_price_cost_usd"] for task in expected
    }
    assert report["billed_usd"] is report["unattributed_usd"] is None


def test_failures_count_in_the_cost_of_an_accepted_task(team):
    for number in range(300):
        team.task(f"T-{number}", "0.154", "accepted" if number < 267 else "failed")
    team.run()
    report = team.tieout("report", "--json").json
    assert (report["total_usd"], report["mean"]) == (usd("46.20"), usd("0.154"))
    assert report["cost_per_accepted"] == usd("0.173033707865")
    assert (report["failed"], report["failed_usd"]) == (33, usd("5.082"))
    assert report["thin_percentiles"] == ["p99"]
    printed = team.tieout("report").out
    assert "Cost per accepted task: about $0.173\n" in printed
    assert "\nlow " not in printed, "a range that prints as its figure does says nothing"


def test_percentiles_follow_the_stated_rule_at_every_size(team):
    draw = random.Random(1)
    sizes = [*range(1, 42), 60, 90, 91, 100, 180, 181, 200, 300, 900, 901, 1000]
    costs = {f"n={n}": sorted(usd(cents) / 100 for cents in draw.sample(range(10**5), n)) for n in sizes}
    for role, own in costs.items():
        for number, cost in enumerate(own):
            team.task(f"{role}/{number}", cost, None, role=role)
    team.run()
    groups = team.tieout("report", "--json").json["by_role"]
    assert len(groups) == len(sizes)
    for group in groups:
        own = costs[group["name"]]
        for name, p in {"median": "0.5", "p90": "0.9", "p95": "0.95", "p99": "0.99"}.items():
            place = min(len(own) - 1, math.floor(Fraction(p) * len(own)))
            assert group[name] == own[place]
            assert (name in group["thin_percentiles"]) == (len(own[place:]) < 10)
        assert abs(group["mean"] - sum(own) / len(own)) <= usd("5e-13")
        assert group["cost_per_accepted"] is None


@pytest.fixture(scope="module")
def mixed(new_team):
    """Two days: the first billed at half of list price, the second not billed yet."""
    team = new_team()
    team.configure("[tool_prices]\ngeocode = 0.25\n[[budgets]]\nmax_task_usd = 1")
    team.call("shared", role="planner", run_id="r1", input_tokens=MILLION, output_tokens=0)
    team.call("shared", role="coder", attempt=2, clock="10:30", input_tokens=0, cache_read_tokens=3 * MILLION)
    team.call("shared", attempt=2, day=NEXT_DAY, model=SONNET, input_tokens=0, output_tokens=100_000)
    for tool in ("geocode", "geocode", "read"):
        team.call("shared", attempt=2, model=None, tool=tool)
    team.write({"task_id": "shared", "event": "outcome", "result": "accepted"})
    team.call(ODD_NAME, role=ODD_NAME, input_tokens=MILLION, output_tokens=0)
    for name in ("unpriced-1", "unpriced-2"):
        team.call(name, role="lab", day=DAY + timedelta(days=7), model="mystery", input_tokens=5)
    team.bill("6.00", quantity=3 * MILLION)
    team.bill("0.30", component="cache_read", quantity=3 * MILLION)
    team.run()
    return team


def test_a_task_is_whole_across_agents_attempts_and_days(mixed):
    report = mixed.tieout("report", "--json", "--from", NEXT_DAY, "--to", NEXT_DAY).json
    [task] = report["tail"]
    expected = {
        "total_usd": "3.80", "reconciled_usd": "2.30", "estimated_usd": "1", "tool_fees_usd": "0.50",
        "input_usd": "2", "cache_read_usd": "0.30", "output_usd": "1", "tools_usd": "0.50", "other_usd": "0",
        "retry_usd": "2", "cache_hit_rate": "0.75",
    }  # fmt: skip
    for figures in (task, report):
        assert {name: figures[name] for name in expected} == {name: usd(n) for name, n in expected.items()}
    assert (task["run_id"], task["steps"], task["top_tool"], task["top_tool_calls"]) == (
        "r1",
        3,
        "geocode",
        2,
    )
    assert [group["name"] for group in report["by_model"] + report["by_week"]] == [
        OPUS,
        SONNET,
        None,
        "2026-11-30",
    ]
    assert report["median_seconds"] == 24 * 3600


def test_unattributed_unknown_and_estimated_are_said(mixed):
    report = mixed.tieout("report", "--json").json
    assert (report["n"], report["incomplete"], report["estimated"]) == (4, 2, 1)
    assert (report["billed_usd"], report["unattributed_usd"]) == (usd("6.30"), 2)
    printed = " ".join(mixed.tieout("report").out.split())
    assert (
        "cost about $5.80" in printed and "may be $5.30 or more" in printed
    )  # the $1 estimate may be billed at half


def test_an_empty_period_and_a_zero_median_make_sense(mixed):
    empty = mixed.tieout("report", "--json", "--from", "2030-01-01").json
    assert (empty["n"], empty["total_usd"], empty["tail"]) == (0, 0, [])
    assert empty["mean"] is empty["p99"] is empty["cost_per_accepted"] is None
    assert "No task" in mixed.tieout("report", "--from", "2030-01-01").out
    free = mixed.tieout("report", "--json", "--from", "2026-12-05").json
    assert (free["n"], free["median"], free["skew_ratio"], free["retry_share"]) == (2, 0, None, None)
    assert mixed.tieout("report", "--from", "2026-12-05").status == 0


def test_log_text_stays_text(mixed):
    printed = mixed.tieout("report").out
    assert "\\x1b[31m[bold]<b>" in printed
    assert "\x1b" not in printed
    rows = list(csv.DictReader(io.StringIO(mixed.tieout("report", "--csv", "--by", "role").out)))
    assert [row["name"][:5] for row in rows] == ["all", "plann", "'=cmd", "coder", "lab"]
    assert mixed.tieout("report", "--json").json["tail"][1]["task_id"] == ODD_NAME


def test_gaps_are_ranked_by_dollars(mixed):
    gaps = mixed.tieout("gaps", "--json").json
    sizes = [max(abs(gap["unattributed_usd"]), abs(gap["impact_usd"] or 0)) for gap in gaps]
    assert sizes == sorted(sizes, reverse=True)
    assert len(set(sizes)) > 2
    printed = mixed.tieout("gaps", "--cause", "unlogged_usage").out
    assert "unlogged_usage: $2.00 unattributed" in printed
    assert "missing_bill" not in printed
    assert "'unlogged_usage'" in mixed.tieout("gaps", "--cause", "unloged").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "selec 1"], "syntax error"),
        (["sql", " "], "empty"),
        (["sql", "delete from ledger"], "read-only"),
        (["sql", "from read_text('tieout.toml')"], "reads only the warehouse"),
        (["report", "--json", "--csv"], "not both"),
        (["report", "--from", NEXT_DAY, "--to", DAY], "after it ends"),
        (["report", "--release", "v9"], "No task has the release"),
        (["compare", "2026-13", "2026-12"], "neither a release nor a period"),
        (["forecast", "--tasks", 5, "--mix", "a=nan"], "not a variant and its weight"),
        (["forecast", "--tasks", 5, "--mix", "a=1"], "No task has the variant"),
    ],
)
def test_bad_usage_gets_one_message(mixed, arguments, message):
    result = mixed.tieout(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_sql_prints_exact_numbers(mixed):
    query = (
        "select 1234567.123456789012::decimal(38, 12) as usd, null as nothing, max(day) as day from ledger"
    )
    assert mixed.tieout("sql", query, "--json").json == [
        {"usd": usd("1234567.123456789012"), "nothing": None, "day": "2026-12-01"}
    ]
    assert mixed.tieout("sql", query, "--csv").out == "usd,nothing,day\n1234567.123456789012,,2026-12-01\n"


def test_reading_commands_import_nothing_heavy(mixed):
    script = (
        "import sys; from tieout.cli.main import app\n"
        "for line in sys.argv[1:]: app(line.split(), standalone_mode=False)\n"
        "sys.exit(', '.join({'dagster', 'pandera', 'polars', 'pyarrow', 'jinja2'} & set(sys.modules)) or None)"
    )
    commands = ["report", "gaps", "compare 2026-12-01 2026-12-02", "task shared", "check"]
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, *commands], cwd=mixed.folder, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_every_view_and_macro_is_as_declared(mixed):
    columns = mixed.rows("select table_name, column_name, comment from duckdb_columns() where not internal")
    assert [row for row in columns if not row[2]] == []
    assert dict(mixed.rows("select view_name, comment from duckdb_views() where not internal")) == {
        name: view.to_schema().description
        for name, view in (VIEWS | {name: TABLES[name] for name in JOINED}).items()
    }
    assert dict(mixed.rows("select function_name, comment from duckdb_functions() where not internal")) == {
        name: macro.description for name, macro in MACROS.items()
    }


def test_the_views_work_when_the_file_is_attached_under_any_name(mixed):
    with duckdb.connect() as connection:
        connection.execute(f"attach '{mixed.project.warehouse}' as costs (read_only); use costs")
        assert connection.execute("select n from task_metrics where field = 'all'").fetchall() == [(4,)]


def test_a_standing_workload_is_reported_by_day_and_not_as_a_task(team):
    team.configure(
        '[[tags]]\nprovider = "anthropic"\napi_key_id = "evals"\ntask_id = "nightly-evals"\n'
        '[[tags]]\nprovider = "anthropic"\napi_key_id = "once"\ntask_id = "one-off"\n'
    )
    for offset in range(10):
        team.bill("50.00", day=DAY + timedelta(days=offset), api_key_id="evals")
    team.bill("3.00", api_key_id="once")
    team.run()
    report = team.tieout("report", "--json", "--to", NEXT_DAY).json
    assert (report["n"], report["max"], report["attributed_usd"]) == (1, 3, 103)
    assert [(row["task_id"], row["total_usd"]) for row in report["standing"]] == [("nightly-evals", 100)]
    assert [row["total_usd"] for row in report["standing_by_day"]] == [50, 50]


def test_patched_task_tables_equal_rebuilt_ones(team, monkeypatch):
    for day, release in ((DAY, "v1"), (DAY + timedelta(days=9), "v2")):
        for step in range(12):
            team.call("suite-1", day=day, release=release, input_tokens=20_000 + step)
        team.task(f"only-{release}", 1, day=day, release=release)
        team.run()
    team.bill("7.00", day=DAY + timedelta(days=4), task_tag="billed-before-logged")
    team.write({"task_id": "billed-before-logged", "model": SONNET, "input_tokens": 10})
    for offset in (9, 15):
        team.task("billed-before-logged", 1, day=DAY + timedelta(days=offset))
        team.run()
    team.write({"task_id": "only-v1", "event": "outcome", "result": "rejected"})
    team.run()
    patched = all_tables(team.folder)
    assert (len(patched["task_releases"]), len(patched["long_runs"])) == (2, 1)
    team.project.warehouse.unlink()
    monkeypatch.setattr("tieout.pipelines.warehouse.marts.BATCH_TASKS", 1)
    team.run()
    assert all_tables(team.folder) == patched
