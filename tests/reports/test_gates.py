from datetime import UTC, datetime, timedelta

import pytest
from scenario import DAY, MILLION, NEXT_DAY, usd


@pytest.fixture(scope="module")
def fleet(new_team):
    """Under v1, coders cost $1 a task. Under v2, a day later, $2 and $4, and the dearer one fails."""
    team = new_team()
    for name in ("a", "b"):
        team.task(name, 1, role="coder", release="v1")
    team.task("c", 2, role="coder", release="v2", day=NEXT_DAY)
    team.task("d", 4, "failed", role="coder", release="v2", day=NEXT_DAY)
    team.task("lost", 3, "rejected", role="doomed")
    team.call("warm", role="reader", input_tokens=300_000, cache_read_tokens=700_000, output_tokens=0)
    team.call("unpriced", role="lab", model="mystery", input_tokens=5)
    team.bill("13.40", quantity=3_350_000)  # $1.20 of it is logged
    for day, amount in ((DAY, 5), (NEXT_DAY, 6)):
        team.bill(amount, day=day, model="flat", component="output", quantity=amount * MILLION)
    team.configure(source='provider = "anthropic"')
    team.run()
    return team


def check(team, budget, *arguments):
    team.configure(f"[[budgets]]\n{budget.replace('; ', chr(10))}")
    return team.tieout("check", *arguments)


@pytest.mark.parametrize(
    ("budget", "arguments", "status", "value"),
    [
        ("max_task_usd = 4", [], "unknown", 4),
        ("max_task_usd = 3.99", [], "tripped", 4),
        ("role = 'coder'; max_task_usd = 4", [], "passed", 4),
        ("role = 'coder'; max_task_usd = 1", ["--release", "v1"], "passed", 1),
        ("role = 'coder'; max_p95_usd = 3", [], "tripped", 4),
        ("role = 'coder'; max_p95_usd = 3", ["--to", DAY], "passed", 1),
        ("role = 'coder'; max_cost_per_accepted_usd = 5", ["--release", "v2"], "tripped", 6),
        ("role = 'doomed'; max_cost_per_accepted_usd = 1", [], "tripped", None),
        ("role = 'doomed'; max_cost_per_accepted_usd = 5", [], "unknown", None),
        ("role = 'reader'; max_cost_per_accepted_usd = 0", [], "unknown", None),
        ("role = 'reader'; min_cache_hit_rate = 0.7", [], "passed", "0.7"),
        ("role = 'reader'; min_cache_hit_rate = 0.71", [], "tripped", "0.7"),
        ("role = 'coder'; min_cache_hit_rate = 0.5", [], "unknown", None),
        ("role = 'codr'; max_task_usd = 100", [], "tripped", None),
        ("max_unattributed_share = 0.5", [], "passed", "0.5"),
        ("max_unattributed_share = 0.49", [], "tripped", "0.5"),
        ("max_unattributed_share = 0", ["--from", "2030-01-01"], "unknown", None),
        ("max_task_usd = 0", ["--from", "2030-01-01"], "unknown", None),
        ("max_p95_rise = 3", ["--release", "v2", "--baseline", "v1"], "passed", 3),
        ("max_cost_per_accepted_rise = 3", ["--release", "v2", "--baseline", "v1"], "tripped", 5),
        ("role = 'coder'; max_p95_rise = 1", ["--from", NEXT_DAY, "--to", NEXT_DAY], "tripped", 3),
        ("max_p95_rise = 1", [], "unknown", None),
        ("max_p95_rise = 1", ["--from", "0001-01-01", "--to", DAY], "unknown", None),
    ],
)
def test_each_gate_is_judged(fleet, budget, arguments, status, value):
    result = check(fleet, budget, *arguments, "--json")
    [gate] = result.json["gates"]
    assert (gate["status"], gate["value"]) == (status, value and usd(value))
    assert result.status == (status == "tripped")


def test_offenders_are_named_in_every_format(fleet):
    budget = "role = 'coder'; max_task_usd = 1"
    [gate] = check(fleet, budget, "--json", "--top", 1).json["gates"]
    assert ([task["task_id"] for task in gate["offenders"]], gate["offender_count"]) == (["d"], 2)
    assert "d ($4.00), c ($2.00)" in check(fleet, budget, "--csv").out
    assert "\nd        coder      $4.00\n" in check(fleet, budget).out


def test_strict_passes_only_what_is_known_to_hold(fleet):
    assert check(fleet, "max_task_usd = 4", "--strict").status == 1
    assert check(fleet, "role = 'coder'; max_task_usd = 4", "--strict").status == 0
    fleet.configure()
    assert (fleet.tieout("check").status, fleet.tieout("check", "--strict").status) == (0, 1)
    assert "Nothing was checked" in fleet.tieout("check").err


def test_days_count_back_from_today(team):
    today = datetime.now(UTC).date()
    team.task("old", 9, day=today - timedelta(days=8))
    team.task("new", 1, day=today - timedelta(days=5))
    team.run()
    gates = check(team, "days = 7; max_task_usd = 2; max_p95_rise = 0", "--json").json["gates"]
    assert [(gate["status"], round(gate["value"], 2)) for gate in gates] == [
        ("passed", 1),
        ("passed", usd("-0.89")),
    ]


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ("role = 'coder'", "give a limit"),
        ("max_task = 5", "max_task_usd"),
        ("max_task_usd = nan", "finite"),
        ("min_cache_hit_rate = 60", "less than or equal to 1"),
        ("role = 'coder'; max_unattributed_share = 0.1", "has no role"),
        ("max_task_usd = 1; [[budgets]]; max_task_usd = 2", "set twice"),
        ("max_task_usd = 1; [alerts]; webhook_env = 'https://hooks.example/secret'", "is a secret"),
    ],
)
def test_a_wrong_budget_is_refused(fleet, budget, message):
    result = check(fleet, budget)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert "hooks.example" not in result.err
