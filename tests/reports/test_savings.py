"""Opus costs, per million tokens: input $4, a cache read $0.20, a write $5, and a 1-hour write $8."""

from datetime import timedelta

import pytest
import savings as benchmark
from scenario import DAY, OPUS, SONNET, at, usd


def talk(team, role, prompts, *, task=None, minutes=1, models=(OPUS,), **fields):
    """Each prompt is (read, written) or (read, written, uncached), in thousands of tokens."""
    for step, (read, written, *uncached) in enumerate(prompts):
        team.write(
            {
                "timestamp": (at("01:00") + timedelta(minutes=minutes * step)).isoformat(),
                "task_id": task or role,
                "role": role,
                "model": models[step % len(models)],
                "input_tokens": round(1000 * sum(uncached)),
                "cache_read_tokens": round(1000 * read),
                "cache_write_tokens": round(1000 * written),
                "output_tokens": 0,
            }
            | fields
        )


@pytest.fixture(scope="module")
def caches(new_team):
    team = new_team()
    talk(team, "changed", [(0, 100), (100, 10), (0, 120), (120, 10)])
    talk(team, "off", [(0, 0, 100), (0, 0, 110), (0, 0, 120)])
    talk(team, "history-unmarked", [(0, 10, 90), (10, 0, 100), (10, 0, 110)])
    talk(team, "expired", [(0, 100), (0, 110), (0, 120)], minutes=20)
    talk(team, "overnight", [(0, 100), (0, 110)], minutes=600)
    talk(team, "writes-too-dear", [(0, 10), (0, 200)], minutes=20)
    talk(team, "trimmed", [(0, 100), (100, 10), (110, 10), (120, 10), (0, 30), (30, 10)])
    talk(team, "tiny", [(0, 0, 0.5), (0, 0, 0.7), (0, 0, 0.9)])
    talk(team, "switched", [(0, 100), (0, 110), (100, 20), (110, 20)], models=(OPUS, SONNET))
    talk(team, "branches", [(0, 100), (0, 105), *((100 + 5 * step, 10) for step in range(8))])
    talk(team, "subagent", [(0, 20), (0, 50), *((50 + step, 1) for step in range(8)), (20, 2)])
    for number in range(4):  # two unrelated prompts in each task, the longer as often first as last
        talk(team, "unrelated", [(0, 0, 50), (0, 0, 60)][:: (-1) ** number], task=f"unrelated-{number}")
    talk(team, "batched", [(0, 100), (0, 110)], service_tier="batch")
    talk(team, "totals", [(0, 0, 100 + step) for step in range(12)], requests=8)
    talk(team, "finding", [(0, 0, 50 + step) for step in range(12)])
    talk(team, "unsteady", [(0, 100), (100, 10), (0, 120), (120, 10), (0, 140)])
    talk(team, "leaps", [(0, 0, 20), (0, 0, 45), (0, 0, 100)])
    talk(team, "partly", [(0, 100), *((40, 61 + step) for step in range(11))])
    # Each line is stamped as its call ends, at 50 tokens a second. The last began 3,650 seconds after the one before.
    for clock, read, written, output in (
        ("01:00:00", 0, 100, 0),
        ("01:01:40", 100, 10, 5000),
        ("02:00:50", 0, 120, 0),
    ):
        counts = {"cache_read_tokens": 1000 * read, "cache_write_tokens": 1000 * written}
        team.call("slow", role="slow", clock=clock, input_tokens=0, output_tokens=output, **counts)
    talk(team, "uncounted", [(0, 100), (0, 110)])
    team.call("uncounted", role="uncounted")
    team.run()
    return team


def levers(team, *arguments):
    found = team.tieout("savings", "--json", *arguments).json
    return found, {lever["lever"]: lever for lever in found["levers"]}


@pytest.mark.parametrize(
    ("role", "cause", "saving"),
    [
        ("unsteady", "changed", "1.152"),  # (110,000 + 130,000) x (5 - 0.20)
        ("off", "off", "0.678"),  # $1.32, against 120,000 x 5 + 210,000 x 0.20
        ("history-unmarked", "off", "0.612"),  # $1.254, against the same
        ("expired", "expired", "0.648"),  # $1.65, against 120,000 x 8 + 210,000 x 0.20
    ],
)
def test_each_cause_of_a_miss_is_priced_net_of_its_cure(caches, role, cause, saving):
    found, by_name = levers(caches, "--where", f"role={role}")
    assert [(each["cause"], each["saving_usd"]) for each in by_name["cache_misses"]["causes"]] == [
        (cause, usd(saving))
    ]
    assert found["saving_usd"] == usd(saving)


def test_what_may_be_no_miss_is_never_counted_as_one(caches):
    misses = levers(caches)[1]["cache_misses"]
    assert {each["role"] for each in misses["causes"]} == {
        *("changed", "off", "history-unmarked", "expired", "finding", "uncounted"),
        *("unsteady", "leaps", "partly"),
    }
    assert misses["high_usd"] is None and "3 calls had no usable counts" in misses["evidence"]
    branches = levers(caches, "--where", "role=branches")[1]["cache_misses"]
    assert (branches["saving_usd"], branches["is_recommended"]) == (0, False) and branches["high_usd"] > 0


@pytest.mark.parametrize(("role", "saving"), [("changed", "0.528"), ("leaps", "0.147")])
def test_no_advice_rests_on_what_may_be_new_content(caches, role, saving):
    found, by_name = levers(caches, "--where", f"role={role}")
    misses = by_name["cache_misses"]
    assert (misses["saving_usd"], misses["low_usd"], misses["is_recommended"]) == (usd(saving), 0, False)
    assert found["saving_usd"] == 0 and "unless the content was new" in caches.tieout("task", role).out


def test_the_total_leaves_out_the_roles_that_get_no_advice(caches):
    found, by_name = levers(caches)
    # changed, leaps and uncounted: $0.528, $0.147 and 100,000 x (5 - 0.20)
    assert by_name["cache_misses"]["saving_usd"] - found["saving_usd"] == usd("1.155")


def test_a_pause_runs_from_one_calls_start_to_the_next(caches):
    pauses = "with tasks as (select 'slow' as task_id) select max(pause_seconds) from call_waste('tasks')"
    assert caches.rows(pauses) == [(3650,)]


def test_partial_misses_are_a_finding_at_the_levers_figure(caches):
    [(task, impact)] = caches.rows("select task_id, impact_usd from findings where kind = 'cache_misses'")
    # 60,000 to 70,000 tokens at each of 11 steps, x (5 - 0.20)
    assert impact == levers(caches, "--where", f"task_id={task}")[0]["saving_usd"] == usd("3.432")


def test_a_finding_a_lever_and_a_reason_agree(caches):
    [(task, impact)] = caches.rows("select task_id, impact_usd from findings where kind = 'no_cache_hits'")
    assert impact == levers(caches, "--where", f"task_id={task}")[0]["saving_usd"] == usd("2.238")
    assert "1 cache miss cost $0.528 (the prefix changed" in caches.tieout("task", "changed").out
    assert caches.tieout("report", "--json").json["tail"][0]["reason"] in caches.tieout("report").out


def test_totals_of_several_calls_are_not_told_as_steps_or_prompts(caches):
    assert "12 lines, with totals of several calls; " in caches.tieout("task", "totals").out
    assert caches.rows("select task_id from long_runs where task_id in ('totals', 'finding')") == [
        ("finding",)
    ]


def test_batch_is_shown_for_calls_that_are_not_yet_and_never_recommended(caches):
    batch = levers(caches, "--where", "role=off")[1]["batch"]
    assert (batch["saving_usd"], batch["is_recommended"]) == (usd("0.66"), False)
    assert levers(caches, "--where", "role=batched")[1] == {}


def test_an_empty_period_has_no_levers(caches):
    assert "No task" in caches.tieout("savings", "--from", "2030-01-01").out


def test_savings_are_at_each_kind_of_tokens_billed_rate_and_a_month_is_of_days_with_data(team):
    talk(team, "coder", [(0, 100), (100, 10), (0, 120)])
    team.bill("0.92", component="cache_write", quantity=230_000)  # $4 a million
    team.bill("0.01", component="cache_read", quantity=100_000)  # $0.10
    team.task("later", "0.01", day=DAY + timedelta(days=9))
    team.run()
    found, by_name = levers(team)
    misses = by_name["cache_misses"]
    assert (misses["saving_usd"], found["days"], misses["monthly_usd"]) == (usd("0.429"), 2, usd("6.435"))


def test_a_cap_needs_a_gain_beyond_chance_whatever_becomes_of_open_tasks(team):
    for role, stuck, outcome in (("sure", 30, "failed"), ("few", 2, "failed"), ("waiting", 30, None)):
        for number in range(100):
            team.task(f"{role}-{number}", "1", role=role)
        for number in range(stuck):
            for attempt in (1, 2, 3):
                team.task(f"{role}-stuck-{number}", "1", outcome, role=role, attempt=attempt)
    for attempt in (1, 2):
        team.task("sure-late", "1", role="sure", attempt=attempt)
    team.run()
    found, _ = levers(team)
    caps = {lever["role"]: lever for lever in found["levers"]}
    assert {role: cap["is_recommended"] for role, cap in caps.items()} == {"sure": True, "few": False}
    assert (caps["sure"]["cap"], found["saving_usd"], found["accepted_lost"]) == (1, 61, 1)


def test_the_bill_falls_by_what_was_predicted():
    habits = {name: benchmark.HABITS[name] for name in ("off", "expired", "together")}
    assert [trial for trial in benchmark.trials(7, 100, habits) if not trial.is_met] == []


def test_a_sound_fleet_gets_no_recommendation():
    assert benchmark.false_alarms(7, 60) == []
