"""Where a month will land, and the budget on it."""

import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from scenario import DAY, MILLION, NEXT_DAY, OPUS, at

from tieout.connectors.days import days_from
from tieout.pipelines.orchestration.alerts import tripped_gates
from tieout.pipelines.orchestration.budgets import check_budgets
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.reports.focus import write_focus
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.month import caveats, forecast_month
from tieout.pipelines.reports.projection import Outlook
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.reports.statements import View, statement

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
max_month_usd = 260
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
    team.call(None, model="flat", input_tokens=5 * MILLION, clock="11:00", labels={"team": "ads"})
    team.run()
    with open_warehouse(team.project) as warehouse:
        month, by_provider, teams = (
            forecast_month(warehouse, Selection(last=DAY), TODAY, by) for by in ("role", "provider", "team")
        )

    def spent(figures):
        return figures["spent_low_usd"], figures["spent_usd"], figures["spent_high_usd"]

    assert spent(month) == spent(by_provider["by_provider"][0]) == (30, 30, 30)
    assert {each["name"]: spent(each) for each in month["by_role"]} == {
        "coder": (7, 10, 10),
        None: (20, 20, 23),
    }
    rest, ads = teams["by_team"]
    assert (rest["spent_usd"], spent(ads)) == (25, (3.5, 5, 5))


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
    assert {each["name"]: each["spent_high_usd"] for each in whole["by_team"]} == {
        "research": Decimal("214.06"),
        None: Decimal("192.96"),
    }
    assert (
        month["spent_high_usd"] == whole["spent_high_usd"] == 1 + 212 * Decimal("1.005")
    )  # a billed rate may drift
    assert "may be this owner's" in caveats(month)[-2] and not whole["has_unclaimed_calls"]

    team.bill(2, model="flat", api_key_id="fleet", quantity=2 * MILLION)
    team.run()
    chosen = ("--to", NEXT_DAY, "--where", "team=research", "--json")
    assert team.tieout("forecast", *chosen).json["spent_high_usd"] == 1 + 148 * Decimal("1.005")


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


def test_a_month_passes_only_if_the_top_of_its_range_does(december):
    """The coder is on course for $230, give or take $14."""
    budget = december.project.config.budgets[1].model_copy(update={"max_month_usd": Decimal(235)})
    with open_warehouse(december.project) as warehouse:
        assert [gate.status for gate in Judge(warehouse, TODAY).gates([budget])] == ["unknown"]


def by_team(team, today):
    with open_warehouse(team.project) as warehouse:
        month = forecast_month(warehouse, Selection(last=DAY), today, "team")
    return month, {group["name"]: group for group in month["by_team"]}


def test_more_logged_work_does_not_stand_in_for_spend_that_logs_never_show(team):
    """The bill stops at the 20th. From then the logs show $30 a day, not $10, and never the other $20 and $5."""
    tag = '[[tags]]\nprovider = "anthropic"\napi_key_id = "bot"\ntask_id = "bot"\n'
    team.configure(tag + CONFIG, source='provider = "anthropic"')
    for day in days_from(DAY, date(2026, 12, 25)):
        cost, labels = 10 if day.day <= 20 else 30, {"team": "research"}
        team.call(
            f"T-{day}", day=day, model="flat", input_tokens=cost * MILLION, api_key_id="fleet", labels=labels
        )
        for key, cost in {"fleet": 10, "notebook": 20, "bot": 5}.items() if day.day <= 20 else ():
            team.bill(cost, day=day, model="flat", api_key_id=key, quantity=cost * MILLION)
    team.run(datetime(2026, 12, 26, tzinfo=UTC))
    month, teams = by_team(team, date(2026, 12, 26))
    assert teams["research"]["total_usd"] == 20 * 10 + 11 * 30 + 31 * 20
    assert (month["spent_usd"], month["total_usd"]) == (20 * 35 + 5 * 30, 1150 + 31 * 5)


@pytest.fixture(scope="module")
def untagged(new_team):
    """On the 1st, calls with no task run on a shared key and on research's. The 2nd has no bill yet."""
    team = new_team()
    (team.folder / "teams.csv").write_text("team,centre\nsearch,S\nresearch,R\n")
    idle = '[[owners]]\nprovider = "anthropic"\napi_key_id = "idle"\nlabels = { team = "idle" }\n'
    team.configure(
        f'[[lookups]]\nfile = "teams.csv"\non = "team"\n{idle}{CONFIG}', source='provider = "anthropic"'
    )

    def call(task, cost, key, day=DAY, **labels):
        team.call(task, model="flat", input_tokens=cost * MILLION, api_key_id=key, day=day, labels=labels)

    call("T", 1, "fleet", team="search")
    call(None, 2, "fleet", team="search")
    call(None, 4, "fleet")
    call(None, 8, "notebook", team="search")
    call(None, 16, "notebook", customer="acme")
    for key, cost in {"fleet": 7, "notebook": 24 + 32}.items():
        team.bill(cost, model="flat", api_key_id=key, quantity=cost * MILLION)
    for day in days_from(date(2026, 12, 3), date(2026, 12, 31)):
        team.bill(0, day=day, model="flat", api_key_id="fleet")
    call(None, 100, "fleet", NEXT_DAY, team="ads")
    call(None, 200, None, NEXT_DAY)
    team.write(
        {"timestamp": at("10:00").isoformat(), "tool": "x", "tool_fees_usd": 3, "labels": {"team": "ops"}}
    )
    team.run()
    return team


def test_calls_with_no_task_keep_their_labels_in_the_month(untagged):
    _, teams = by_team(untagged, TODAY)
    assert {name: group["spent_usd"] for name, group in teams.items()} == {
        "search": 1 + 2 + 8,
        "research": 16 + 32,
        "ads": 100,
        "ops": 3,
        "idle": 0,
        None: 4 + 200,
    }
    # The bill of the day before was at list price, which may drift by 0.5%.
    assert (teams["ads"]["spent_low_usd"], teams["ads"]["spent_high_usd"]) == (99.5, 100.5)
    assert teams["idle"]["spent_high_usd"] == 201 and teams["idle"]["has_unclaimed_calls"]


def test_calls_with_no_task_show_their_doubts_and_undated_ones_are_named(team):
    for name, error, day in [("sound", None, DAY), ("failing", "timed out", NEXT_DAY)]:
        team.call(None, model="flat", input_tokens=MILLION, error=error, day=day, labels={"team": name})
        team.bill(1, day=day, model="flat", quantity=MILLION)
    team.write({"task_id": "T", "model": "flat", "input_tokens": 5 * MILLION, "labels": {"team": "sound"}})
    for day in days_from(date(2026, 12, 3), date(2026, 12, 31)):
        team.bill(0, day=day, model="flat")
    team.run()
    found = statement(team.project, "2026-12", View("team"), {}, datetime(2027, 1, 9, tzinfo=UTC), True)
    assert {line["name"]: (line["approximate_usd"], line["doubts"]) for line in found["lines"]} == {
        "sound": (0, []),
        "failing": (1, ["untied_usage"]),
    }
    with open_warehouse(team.project) as warehouse:
        months = [
            forecast_month(warehouse, Selection(where=(("team", name),)), TODAY)
            for name in ("sound", "failing")
        ]
    assert [any("$5.00 has no timestamp" in note for note in caveats(month)) for month in months] == [
        True,
        False,
    ]


def test_calls_with_no_task_keep_their_labels_in_statements_and_exports(untagged):
    untagged.bill(0, day=NEXT_DAY, model="flat", api_key_id="fleet")
    untagged.run()
    with open_warehouse(untagged.project, untagged.folder) as warehouse:
        write_focus(
            warehouse, untagged.project.config, Selection(DAY, DAY), untagged.folder / "focus.parquet"
        )

    def lines(by):
        found = statement(untagged.project, "2026-12", View(by), {}, datetime(2027, 1, 9, tzinfo=UTC), True)
        return {
            line["name"]: (line["usd"], line.get("owned_usd"), line.get("untagged_usd"))
            for line in found["lines"]
        }

    assert lines("centre") == {"R": (48, 48, None), "S": (11, 8, 2), "untagged_calls": (4, None, None)}
    assert lines("customer")["acme"] == (16, 16, None)
    assert lines("model")["untagged_calls"] == (6, None, None)
    tags = (
        f"select Tags ->> 'centre', sum(BilledCost) from '{untagged.folder / 'focus.parquet'}' group by all"
    )
    assert dict(untagged.rows(tags)) == {"R": 48, "S": 11, None: 4}


@pytest.mark.parametrize(
    ("before", "since", "days", "likely", "reaches"),
    [
        (0, 10, 7, 10, 10),
        (0, 10, 3, 10, 10),
        (0, 10, 1, None, 10),
        (1, 11, 10, 11, 11),
        (10, 0, 7, 0, 7),
        (10, 0, 3, None, 10),
    ],
)
def test_spend_that_has_begun_or_ended_is_projected_at_its_new_level(before, since, days, likely, reaches):
    history = {DAY + timedelta(days=offset): before if offset < 28 - days else since for offset in range(28)}
    span = Outlook.of(history).span(days_from(date(2027, 1, 1), date(2027, 1, 28)))
    assert span.usd == pytest.approx(sum(history.values()) if likely is None else 28 * likely)
    assert span.usd - span.below <= 28 * min(since, reaches) and span.usd + span.above >= 28 * max(
        since, reaches
    )


@pytest.mark.parametrize(
    ("known", "growth", "step", "share"),
    [
        (7, 0, 1, 0.9),
        (14, 0, 1, 0.9),
        (28, 0, 1, 0.9),
        (28, 0.01, 1, 0.8),
        (28, 0, 0, 0.9),
        (28, 0, 0.33, 0.9),
    ],
)
def test_the_range_holds_simulated_months(known, growth, step, share):
    """Weekends are quiet, days are noisy, and the level wanders and may grow. Until one to three weeks ago it was
    `step` times as high. The range must also stay of some use."""
    draw, hits, widths = random.Random(known), 0, []
    for _ in range(400):
        start, level, spend = DAY + timedelta(days=draw.randrange(7)), 100, {}
        weekend, noise, stepped = draw.uniform(0.1, 1), draw.uniform(0.1, 0.4), known - draw.randrange(7, 22)
        for offset in range(known + draw.randrange(3, 28)):
            day, level = start + timedelta(days=offset), level * draw.lognormvariate(growth, 0.015)
            spend[day] = level * (weekend if day.weekday() >= 5 else 1) * draw.lognormvariate(0, noise)
            spend[day] *= step if offset < stepped else 1
        ahead = list(spend)[known:]
        span, truth = (
            Outlook.of(dict(list(spend.items())[:known])).span(ahead),
            sum(spend[day] for day in ahead),
        )
        hits += -span.below <= truth - span.usd <= span.above
        widths.append(span.above / truth)
    assert hits >= share * 400
    assert sorted(widths)[200] < 0.4
