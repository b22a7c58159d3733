"""Where a month will land, and the budget on it."""

import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from scenario import DAY, MILLION, NEXT_DAY, OPUS, at

from tieout.pipelines.orchestration.alerts import tripped_gates
from tieout.pipelines.orchestration.budgets import check_budgets
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.month import caveats, forecast_month
from tieout.pipelines.reports.projection import Rhythm
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.selection import Selection

TODAY = date(2026, 12, 18)
CONFIG = """
[[owners]]
provider = "anthropic"
api_key_id = "notebook"
labels = { team = "research" }
[[budgets]]
max_month_usd = 300
[[budgets]]
role = "coder"
max_month_usd = 240
[[budgets]]
where = { team = "research" }
max_month_usd = 10
[[budgets]]
where = { team = "reserch" }
max_month_usd = 1000
"""


@pytest.fixture(scope="module")
def december(new_team):
    """A coder spends $10 each weekday, and a notebook $1 each day. Seats were $100 on the 1st.

    The 9th has no bill or log, and the 17th has them only until noon. December has 23 weekdays.
    """
    team = new_team()
    team.configure(CONFIG, source='provider = "anthropic"')
    for day in (DAY + timedelta(days=offset) for offset in range(17) if offset != 8):
        team.bill(1, day=day, model=f"{OPUS}-20261001", api_key_id="notebook", quantity=1000)
        if day.weekday() < 5:
            cost = 4 if day.day == 17 else 10
            team.call(f"T-{day}", role="coder", day=day, model="flat", input_tokens=cost * MILLION)
            team.bill(cost, day=day, model="flat", api_key_id="fleet", quantity=cost * MILLION)
    team.terms[date(2026, 12, 17)] = {"covers_until": at("12:00", date(2026, 12, 17))}
    team.bill(100, model=None, component="account_charge")
    team.run(datetime(2026, 12, 18, tzinfo=UTC))
    return team


def test_missing_and_partial_days_are_projected_and_a_fee_is_not_repeated(december):
    with open_warehouse(december.project) as warehouse:
        month = forecast_month(warehouse, Selection(), TODAY, "team")
    assert (month["spent_usd"], month["total_usd"]) == (114 + 16 + 100, 230 + 31 + 100)
    assert 340 < month["low_usd"] < 361 < month["high_usd"] < 382
    assert month["missing_days"] == {"anthropic": [date(2026, 12, 9), date(2026, 12, 17)]}
    assert {group["name"]: group["total_usd"] for group in month["by_team"]} == {None: 330, "research": 31}


def test_a_bill_that_is_one_total_is_not_added_to_its_own_calls(team):
    """$30 is billed. At list price a coder's calls are $10 of it, or $7 at 30% off, and calls with no task $5."""
    team.configure(source='provider = "anthropic"')
    team.bill(30, model=None, component="total")
    team.task("T", 10, role="coder")
    team.call(None, model="flat", input_tokens=5 * MILLION, clock="11:00")
    team.run()
    with open_warehouse(team.project) as warehouse:
        month, by_provider = (
            forecast_month(warehouse, Selection(last=DAY), TODAY, by) for by in ("role", "provider")
        )

    def spent(figures):
        return figures["spent_low_usd"], figures["spent_usd"], figures["spent_high_usd"]

    assert spent(month) == spent(by_provider["by_provider"][0]) == (30, 30, 30)
    assert {each["name"]: spent(each) for each in month["by_role"]} == {
        "coder": (7, 10, 10),
        None: (20, 20, 23),
    }


def test_an_owners_calls_count_in_its_month_before_they_are_billed(team):
    """The config names one key. Only the first day's bill says that another is in an owned workspace."""
    lab = '[[owners]]\nprovider = "anthropic"\nscope_id = "lab"\nlabels = { team = "research" }\n'
    team.configure(lab + CONFIG, source='provider = "anthropic"')
    team.bill(1, model="flat", api_key_id="bench", scope_id="lab", quantity=MILLION)
    for key, cost in (("notebook", 4), ("bench", 16), ("fleet", 64), (None, 128)):
        team.call(None, model="flat", input_tokens=cost * MILLION, api_key_id=key, day=NEXT_DAY)
    team.run()
    with open_warehouse(team.project) as warehouse:
        month = forecast_month(warehouse, Selection(where=(("team", "research"),)), TODAY)
        whole = forecast_month(warehouse, Selection(), TODAY, "team")
    assert (month["billed_usd"], month["spent_usd"]) == (1, 21)
    assert {each["name"]: each["spent_usd"] for each in whole["by_team"]} == {"research": 21, None: 192}
    # No bill has had the key `fleet`, so its calls may be the owner's, like those with no key.
    assert {each["name"]: each["spent_high_usd"] for each in whole["by_team"]} == {"research": 213, None: 192}
    assert month["spent_high_usd"] == whole["spent_high_usd"] == 213
    assert "may be this owner's" in caveats(month)[-2] and not whole["has_unclaimed_calls"]

    team.bill(2, model="flat", api_key_id="fleet", quantity=2 * MILLION)
    team.run()
    chosen = ("--to", NEXT_DAY, "--where", "team=research", "--json")
    assert team.tieout("forecast", *chosen).json["spent_high_usd"] == 21 + 128


def test_a_providers_month_has_the_range_of_its_own_bill(team):
    """Anthropic's bills are shared by time between two tasks. Later comes a provider with too few days for a range."""
    team.configure(source='provider = "anthropic"')
    for day in (DAY + timedelta(days=offset) for offset in range(7)):
        team.bill(2, day=day, component="output")
        for task, clock in (("A", "01:00"), ("A", "02:00"), ("B", "20:00")):
            team.call(f"{task}-{day}", day=day, clock=clock, model=None, action="llm_call")
    team.run()

    def landed(chosen, by=None):
        with open_warehouse(team.project) as warehouse:
            month = forecast_month(warehouse, chosen, date(2026, 12, 8), by)
        own = month["by_provider"][0] if by else month
        return [own[name] for name in ("spent_low_usd", "spent_high_usd", "low_usd", "high_usd")]

    whole = landed(Selection())
    assert whole[:2] == [14, 14] and whole[2] < 62 < whole[3]
    assert landed(Selection(), "provider") == landed(Selection(where=(("provider", "anthropic"),))) == whole
    team.call("C", provider="openai", model="gpt-5", input_tokens=1000, day=date(2026, 12, 7))
    team.run()
    assert landed(Selection())[3] is None and landed(Selection(), "provider") == whole


def test_a_credit_with_no_line_item_is_not_projected(team):
    for offset in range(7):
        team.bill(2, day=DAY + timedelta(days=offset), model=None, component="total")
    team.bill(-100, model=None, component="total", api_key_id="refunded")
    team.run()
    with open_warehouse(team.project) as warehouse:
        month = forecast_month(warehouse, Selection(), date(2026, 12, 8))
    assert (month["spent_usd"], month["total_usd"]) == (7 * 2 - 100, 31 * 2 - 100)


def test_a_months_budget_warns_on_its_course_and_trips_on_its_spend(december):
    with open_warehouse(december.project) as warehouse:
        gates = Judge(warehouse, TODAY).gates(december.project.config.budgets)
    assert [gate.status for gate in gates] == ["at_risk", "passed", "tripped", "tripped"]
    assert "$230.00 is spent so far, and the month is on course for $361.00" in gates[0].reason
    assert "'research'" in gates[3].reason
    checks = list(check_budgets(gates, Names()))
    assert [(check.passed, check.severity.value) for check in checks[::2]] == [
        (False, "WARN"),
        (False, "ERROR"),
    ]

    lines, told = tripped_gates(gates[:2], set())
    assert [line.partition(".")[0] for line in lines] == ["Budget at risk, max_month_usd"]
    assert tripped_gates(gates[:2], told)[0] == []
    assert tripped_gates([replace(gates[0], status="tripped")], told)[0]


@pytest.mark.parametrize(("label", "value"), [("team", "research"), ("team", ""), ("role", "coder")])
def test_a_months_gate_is_the_same_for_one_value_as_among_all(december, label, value):
    budgets = december.project.config.budgets[:1]
    with open_warehouse(december.project) as warehouse:
        [alone] = Judge(warehouse, TODAY, Selection(where=((label, value),))).gates(budgets)
        among = Judge(warehouse, TODAY, by=label).gates(budgets)
    assert alone in [replace(gate, name=alone.name) for gate in among]


def test_the_commands_take_any_month(december):
    day = ("--to", "2026-12-31")
    assert "on course for $361.00" in december.tieout("forecast", *day, "--by", "team").out
    assert december.tieout("forecast", *day, "--where", "team=research", "--json").json["total_usd"] == 31
    assert december.tieout("forecast", "--to", "2026-06-01", "--json").json["high_usd"] is None
    assert december.tieout("forecast", *day, "--from", "2026-11-01").status == 2
    gates = december.tieout("check", *day, "--by", "team", "--json").json["gates"]
    assert [(gate["value"], gate["status"]) for gate in gates[:2]] == [(214, "at_risk"), (16, "passed")]
    assert "at_risk: max_month_usd" in december.tieout("check", *day).out


def test_an_owners_model_has_one_name_however_the_bill_spells_it(december):
    chosen = ("--to", "2026-12-31", "--where", f"model={OPUS}", "--json")
    assert december.tieout("forecast", *chosen).json["spent_usd"] == 16
    assert december.tieout("report", *chosen).json["owned"][0]["owned_usd"] == 16


@pytest.mark.parametrize(
    ("known", "growth", "share"), [(7, 0, 0.9), (14, 0, 0.9), (28, 0, 0.9), (28, 0.01, 0.8)]
)
def test_the_range_holds_simulated_months(known, growth, share):
    """Weekends are quiet, days are noisy, and the level wanders and may grow. The range must also stay of some use."""
    draw, hits, widths = random.Random(known), 0, []
    for _ in range(400):
        start, level, spend = DAY + timedelta(days=draw.randrange(7)), 100, {}
        weekend, noise = draw.uniform(0.1, 1), draw.uniform(0.1, 0.4)
        for offset in range(known + draw.randrange(3, 28)):
            day, level = start + timedelta(days=offset), level * draw.lognormvariate(growth, 0.015)
            spend[day] = level * (weekend if day.weekday() >= 5 else 1) * draw.lognormvariate(0, noise)
        rhythm, ahead = Rhythm.of(dict(list(spend.items())[:known])), list(spend)[known:]
        truth = sum(spend[day] for day in ahead)
        hits += abs(rhythm.expected(ahead) - truth) <= rhythm.margin(ahead)
        widths.append(rhythm.margin(ahead) / truth)
    assert hits >= share * 400
    assert sorted(widths)[200] < 0.4
