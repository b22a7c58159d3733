"""A cost that is not exact shows its range and its reason, wherever it appears."""

import csv
import io
from datetime import date, timedelta

import pytest
from scenario import DAY, MILLION, all_tables, usd

LATER = DAY + timedelta(days=9)


@pytest.fixture(scope="module")
def doubted(new_team):
    """Only the first day has a bill. Work with none may have cost from 30% less to list price, give or take 0.5%."""
    team = new_team()
    team.call("billed", role="coder", input_tokens=MILLION)
    team.call("nearly", role="coder", input_tokens=MILLION)
    team.call("nearly", role="coder", model="flat", input_tokens=30_000)
    team.call("unbilled", role="coder", day=LATER, input_tokens=2_500_000)
    for name in ("billed", "nearly", "unbilled"):
        team.write({"task_id": name, "event": "outcome", "result": "accepted"})
    team.call("unpriced", role="lab", day=LATER, model="mystery", input_tokens=5)
    team.call("suite", role="evals", release="v1", input_tokens=MILLION)
    team.call("suite", role="evals", release="v2", day=LATER, input_tokens=MILLION)
    team.bill("12.00", quantity=3 * MILLION)
    team.run()
    return team


def test_each_task_and_release_has_its_certainty(doubted):
    columns = "certainty, total_usd, low_usd, high_usd, doubts"
    tasks = {name: rest for name, *rest in doubted.rows(f"select task_id, {columns} from task_costs")}
    assert tasks["billed"] == ["exact", 4, 4, 4, []]
    assert tasks["nearly"] == ["exact", *[usd("4.03")] * 3, []]
    assert tasks["unbilled"] == ["approximate", 10, 7, 10, ["missing_bill"]]
    assert tasks["unpriced"] == ["unknown", 0, 0, None, ["unpriced_model"]]
    assert doubted.rows(f"select {columns} from task_releases order by release") == [
        ("exact", 4, 4, 4, []),
        ("approximate", 4, usd("2.8"), 4, ["missing_bill"]),
    ]


def test_a_group_has_counts_and_ranges(doubted):
    report = doubted.tieout("report", "--json").json
    assert (report["exact"], report["approximate"], report["incomplete"]) == (2, 2, 1)
    assert (report["high_usd"], report["max_high"], report["median_high"]) == (None, None, 8)
    coder = report["by_role"][0]
    assert (coder["low_usd"], coder["high_usd"]) == (usd("15.03"), usd("18.03"))
    assert (coder["p95_low"], coder["p95_high"], coder["doubts"]) == (
        7,
        10,
        ["missing_bill"],
    )
    rows = list(csv.DictReader(io.StringIO(doubted.tieout("report", "--csv").out)))
    assert rows[0]["doubts"] == "missing_bill unpriced_model"


@pytest.mark.parametrize("command", ["report", "task unbilled", f"compare {DAY} {LATER}", "check", "page"])
def test_the_range_and_the_reason_are_shown(doubted, command, tmp_path):
    doubted.configure("[[budgets]]\nmax_task_usd = 5")
    if command == "page":
        doubted.tieout("report", "--html", tmp_path / "page.html")
    shown = (
        (tmp_path / "page.html").read_text() if command == "page" else doubted.tieout(*command.split()).out
    )
    assert "$7.00 to $10.00" in shown
    assert ("no bill for that provider and day" if command == "page" else "missing_bill") in shown


def test_a_forecast_and_a_change_are_as_wide_as_the_doubt(doubted):
    change = doubted.tieout("compare", "v1", "v2", "--json").json
    assert (change["change_low"]["mean"], change["change_high"]["mean"]) == (usd("-1.2"), 0)
    forecast = doubted.tieout("forecast", "--tasks", 100, "--json").json
    assert (forecast["high_usd"], forecast["doubts"]) == (None, ["missing_bill", "unpriced_model"])


@pytest.mark.parametrize(
    ("limit", "statuses"),
    [
        ("role = 'coder'\nmax_task_usd", {6.9: "tripped", 7: "unknown", 9.9: "unknown", 10: "passed"}),
        ("role = 'coder'\nmax_cost_per_accepted_usd", {4.9: "tripped", 5.5: "unknown", 6.1: "passed"}),
        ("role = 'evals'\nmax_p95_rise", {0.4: "unknown", 0.44: "passed"}),
    ],
)
def test_a_gate_that_the_range_straddles_is_unknown(doubted, limit, statuses):
    arguments = ["--release", "v1", "--baseline", "v2"] if "rise" in limit else []
    for figure, status in statuses.items():
        doubted.configure(f"[[budgets]]\n{limit} = {figure}")
        [gate] = doubted.tieout("check", "--json", *arguments).json["gates"]
        assert gate["status"] == status


def test_an_export_names_the_doubts_of_each_task(doubted, tmp_path):
    doubted.tieout("export", "focus", tmp_path / "focus.csv")
    rows = csv.DictReader(io.StringIO((tmp_path / "focus.csv").read_text()))
    marks = {row["x_TaskId"]: (row["x_TaskCertainty"], row["x_TaskDoubts"]) for row in rows}
    assert marks == {
        "billed": ("exact", ""),
        "nearly": ("exact", ""),
        "suite": ("approximate", "missing_bill"),
    }


def test_a_statement_flags_approximate_tasks_and_a_late_bill_ends_the_doubt(team):
    last, following = date(2026, 2, 28), date(2026, 3, 9)
    config = team.folder / "tieout.toml"
    config.write_text(config.read_text().replace(str(DAY), "2026-02-01"))
    for offset in range(28):
        team.bill(0, day=last - timedelta(days=offset))
    for name, day in (("sure", last), ("unsure", last), ("unsure", following)):
        team.call(name, role=name, day=day, model="claude-opus-5", input_tokens=MILLION)
    team.bill("10.00", day=last, model="claude-opus-5", quantity=2 * MILLION)
    team.run()
    closed = team.tieout("close", "2026-02", "--json")
    marks = [(line["name"], line["approximate_usd"], line["doubts"]) for line in closed.json["lines"]]
    assert marks == [("sure", 0, []), ("unsure", 5, ["missing_bill"])]
    assert "$5.00 of the charges is on work whose cost is not exact" in closed.err
    assert "missing_bill" in team.tieout("close", "2026-02").out

    team.bill("5.00", day=following, model="claude-opus-5", quantity=MILLION)
    team.run()
    assert team.rows("select distinct certainty from task_costs") == [("exact",)]
    assert team.tieout("close", "2026-02", "--json").json == closed.json
    patched = all_tables(team.folder)
    team.project.warehouse.unlink()
    team.run()
    assert all_tables(team.folder) == patched
