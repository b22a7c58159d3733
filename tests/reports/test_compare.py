from datetime import timedelta

import pytest
from scenario import DAY, MILLION, NEXT_DAY, at, usd

SPIKES = {7: "6.60", 70: "4.20", 170: "3.85"}


@pytest.mark.parametrize("name", ["case-{number}", "{release}-{number}"])
def test_three_tasks_that_blew_up_are_named_though_the_median_fell(team, name):
    for number in range(300):
        team.task(name.format(release="v1", number=number), "0.11", release="v1")
    for number in range(300):
        team.task(
            name.format(release="v2", number=number), SPIKES.get(number, "0.09"), release="v2", clock="15:00"
        )
    team.run()
    result = team.tieout("compare", "v1", "v2", "--json").json
    assert [(side["n"], side["accepted"], side["median"]) for side in (result["a"], result["b"])] == [
        (300, 300, usd("0.11")),
        (300, 300, usd("0.09")),
    ]
    spikes = [(name.format(release="v2", number=number), usd("0.11"), usd(n)) for number, n in SPIKES.items()]
    assert [
        (task["task_id"], task["before_usd"], task["after_usd"]) for task in result["movers"][:3]
    ] == spikes
    printed = team.tieout("compare", "v1", "v2").out
    assert all(task in printed for task, _, _ in spikes)

    team.configure("[[budgets]]\nmax_task_usd = 1")
    assert team.tieout("check", "--release", "v1").status == 0
    checked = team.tieout("check", "--release", "v2")
    assert checked.status == 1
    assert "3 tasks cost more than $1.00" in checked.out
    assert all(task in checked.out for task, _, _ in spikes)


def test_a_task_run_under_two_releases_is_split_to_the_last_digit(team):
    team.call("case", release="v1", clock="09:00", input_tokens=MILLION)
    team.call("case", model=None, clock="09:01", tool="search", tool_fees_usd=0.5)
    team.write(
        {"timestamp": at("09:02").isoformat(), "task_id": "case", "event": "outcome", "result": "failed"}
    )
    team.call("case", release="v2", clock="11:00", input_tokens=2 * MILLION)
    team.call("case", release="v2", day=NEXT_DAY, attempt=2, input_tokens=MILLION)
    team.write({"task_id": "case", "event": "outcome", "result": "accepted"})
    team.bill("10.00", quantity=3 * MILLION)
    team.run()
    columns = "release, outcome, reconciled_usd, estimated_usd, tool_fees_usd, retry_usd"
    assert team.rows(f"select {columns} from task_releases order by release") == [
        ("v1", "failed", usd("3.333333333333"), 0, usd("0.5"), 0),
        ("v2", "accepted", usd("6.666666666667"), 4, 0, usd("6.666666666667")),
    ]
    report = team.tieout("report", "--json").json
    assert sum(group["total_usd"] for group in report["by_release"]) == report["total_usd"] == usd("14.50")


@pytest.fixture(scope="module")
def shifted(new_team):
    """From 8 easy and 2 hard tasks to 5 of each, while a hard one goes from $10 to $12."""
    team = new_team()
    for number in range(10):
        variant, cost = ("easy", 1) if number < 8 else ("hard", 10)
        team.task(f"a-{number}", cost, variant=variant)
        variant, cost = ("easy", 1) if number < 5 else ("hard", 12)
        team.task(
            f"b-{number}",
            cost,
            "failed" if number == 9 else "accepted",
            variant=variant,
            day=DAY + timedelta(days=7),
        )
    team.run()
    return team


@pytest.mark.parametrize("periods", [("2026-W49", "2026-W50"), ("2026-11..2026-12-01", "2026-12-08")])
def test_a_change_is_split_into_mix_and_like_for_like(shifted, periods):
    result = shifted.tieout("compare", *periods, "--json").json
    assert result["change"]["mean"] == usd("3.70")
    assert (result["mean_change_from_mix_usd"], result["mean_change_like_for_like_usd"]) == (usd("2.70"), 1)
    assert {(task["change_usd"], task["before_is"]) for task in result["movers"]} == {(2, "variant median")}
    assert "mean,,2.8,6.5,3.7" in shifted.tieout("compare", *periods, "--csv").out


@pytest.mark.parametrize("periods", [("2026-10", "2026-12"), ("2026-12", "2026-10")])
def test_an_empty_side_is_not_a_saving(shifted, periods):
    result = shifted.tieout("compare", *periods, "--json").json
    assert (result["change"]["mean"], result["mean_change_from_mix_usd"], result["movers"]) == (
        None,
        None,
        [],
    )
    assert "no tasks" in shifted.tieout("compare", *periods).out


def test_a_forecast_weighs_each_variants_mean(shifted):
    arguments = ["forecast", "--tasks", 1000, "--mix", "easy=1", "--mix", "hard=3", "--from", "2026-12-08"]
    result = shifted.tieout(*arguments, "--json").json
    assert (result["total_usd"], result["accepted"]) == (250 + 750 * 12, 250 + 600)
    assert "$9,250.00" in shifted.tieout(*arguments).out
    as_so_far = shifted.tieout("forecast", "--tasks", 200, "--json").json
    assert as_so_far["low_usd"] < as_so_far["total_usd"] == 930 < as_so_far["high_usd"]
