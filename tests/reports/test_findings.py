import random
from datetime import timedelta

from scenario import DAY, usd


def findings(team):
    team.run()
    return team.tieout("report", "--json").json["findings"]


def ordinary_weeks(team, role, days, draw, scale=1):
    for offset in days:
        for number in range(10):
            cost = round(scale * draw.lognormvariate(-2, 0.6), 4)
            outcome = "accepted" if number else "rejected"
            team.task(f"{role}-{offset}-{number}", cost, outcome, role=role, day=DAY + timedelta(days=offset))


def test_a_growing_prompt_is_a_loop_when_it_runs_long(team):
    team.configure('[[prices]]\nmodel = "three"\ninput = 3\noutput = 15')
    for task, steps in (("short", 6), ("long", 41)):
        for step in range(steps):
            team.call(task, model="three", input_tokens=2_000 + 3_000 * step, output_tokens=0)
    [loop] = findings(team)
    assert dict(team.rows("select task_id, total_usd from task_costs")) == {
        "short": usd("0.171"),
        "long": usd("7.626"),
    }
    assert (loop["kind"], loop["task_id"], loop["impact_usd"]) == ("runaway_loop", "long", usd("7.38"))
    assert "$0.246 for the base prompt" in loop["evidence"]


def test_an_uncached_prefix_is_priced_against_a_cached_one(team):
    for step in range(20):
        team.call("uncached", input_tokens=50_000)
        team.call("cached", input_tokens=0, **{"cache_read_tokens" if step else "cache_write_tokens": 50_000})
        team.call("never-read", input_tokens=0, cache_write_tokens=50_000)
    found = [(finding["kind"], finding["task_id"], finding["impact_usd"]) for finding in findings(team)]
    assert dict(team.rows("select task_id, total_usd from task_costs")) == {
        "uncached": 4,
        "cached": usd("0.44"),
        "never-read": 5,
    }
    assert found == [("no_cache_hits", "never-read", usd("4.56")), ("no_cache_hits", "uncached", usd("3.56"))]


def test_a_retry_storm_on_an_ordinary_day_comes_first(team):
    ordinary_weeks(team, "triage", range(14), random.Random(1))
    for attempt in range(1, 321):
        team.task("stuck", "0.002", "failed", role="triage", attempt=attempt, day=DAY + timedelta(days=3))
    for _ in range(20):
        team.call("dearer", role="triage", input_tokens=50_000)
    first, second = findings(team)
    assert (first["kind"], first["task_id"], first["impact_usd"]) == ("retry_storm", "stuck", usd("0.638"))
    assert second["task_id"] == "dearer"
    assert "Findings\nRetry storm: stuck, $0.638" in team.tieout("report").out


def test_only_the_roles_that_changed_are_named(team):
    draw = random.Random(2)
    for role in ("steady-1", "steady-2", "steady-3"):
        ordinary_weeks(team, role, range(21), draw)
    for offset in range(21):
        day, is_late = DAY + timedelta(days=offset), offset >= 14
        for number in range(4):
            team.task(f"j-{offset}-{number}", "0.30" if is_late else "0.10", role="jumped", day=day)
            cached = 20_000 if is_late else 90_000
            team.call(
                f"c-{offset}-{number}",
                role="cold",
                day=day,
                input_tokens=100_000 - cached,
                cache_read_tokens=cached,
            )
    found = [(finding["kind"], finding["role"], finding["impact_usd"]) for finding in findings(team)]
    # 28 tasks, each with 70,000 more tokens at $4.00 in place of $0.20; and 28 tasks at $0.20 more.
    assert found == [("hit_rate_fall", "cold", usd("7.448")), ("cost_jump", "jumped", usd("5.60"))]
    assert len(team.tieout("report", "--json", "--from", "2026-12-15").json["findings"]) == 2
    assert team.tieout("report", "--json", "--to", "2026-12-14").json["findings"] == []
