"""Logs with times but no tokens."""

from datetime import timedelta
from random import Random

import pytest
from scenario import DAY, MILLION, NEXT_DAY, OPUS, SONNET, UNATTRIBUTED, at, usd
from stories import shares_runs


def spend(scenario, by_minute, **fields):
    """Bill these dollars of input, at $4 a million, counted in these minutes."""
    day = {name: fields[name] for name in ("day",) if name in fields}
    scenario.bill(sum(by_minute.values()), **day, **{k: v for k, v in fields.items() if k == "model"})
    for start, dollars in by_minute.items():
        scenario.count(dollars * MILLION // 4, start=start, **{"minutes": 1} | fields)


def step(scenario, task, *clocks, **fields):
    for clock in clocks:
        scenario.call(task, clock=clock, **{"model": None, "action": "llm_call"} | fields)


def about(costs):
    return pytest.approx({task: usd(cost) for task, cost in costs.items()}, abs=usd("1e-6"))


@shares_runs
def test_each_minute_goes_to_its_steps_and_an_idle_one_to_nobody(story):
    spend(story, {"09:00": 1, "09:01": 3, "09:02": 5, "14:00": 40})
    step(story, "a", "09:00:00", "09:00:30")
    step(story, "b", "09:01:00")
    yield
    assert story.cost_by_task() == about({"a": 1, "b": 3, UNATTRIBUTED: 45})
    assert story.gaps().keys() == {"unlogged_usage"}
    assert story.rows("select distinct method from allocations where task_id is not null") == [("timestamp",)]


@shares_runs
def test_a_later_step_weighs_more_and_the_range_holds_the_share(story):
    spend(story, {"09:00": 10}, minutes=60)
    step(story, "long", *(f"09:{minute}:00" for minute in range(10, 30)))
    for number in range(20):
        step(story, f"short-{number}", "09:40:00")
    yield
    assert story.cost_by_task()["long"] > 7
    [(low, placed, high)] = story.rows(
        "select timestamp_low_usd, timestamp_usd, timestamp_high_usd from task_costs where task_id = 'long'"
    )
    assert 0 < low < placed < high <= 10


@shares_runs
def test_a_slow_step_is_taken_for_a_long_reply(story):
    story.bill("10.00", component="output")
    step(story, "quick", "09:00:00", "09:00:02", "09:00:04")
    step(story, "slow", "10:00:00", "10:00:50", "10:01:40")
    yield
    costs = story.cost_by_task()
    assert costs["slow"] > 2 * costs["quick"]


@shares_runs
def test_a_bill_with_no_usage_report_is_one_bucket(story):
    story.bill("6.00", component="output")
    step(story, "a", "01:00:00", "02:00:00")
    step(story, "b", "20:00:00")
    yield
    assert story.cost_by_task() == about({"a": 4, "b": 2})


@shares_runs
def test_a_call_may_be_billed_over_the_edge_or_over_midnight(story):
    spend(story, {"09:01": 2})
    spend(story, {"00:00": 3}, day=NEXT_DAY)
    step(story, "edge", "09:00:50")
    step(story, "night", "23:59:55")
    yield
    assert story.cost_by_task() == about({"edge": 2, "night": 3})
    assert story.gaps() == {}


@shares_runs
def test_a_skewed_clock_is_measured(story):
    minutes = [60 + 5 * number + number * number % 3 for number in range(40)]
    spend(story, {f"{minute // 60:02}:{minute % 60:02}": 1 + minute % 7 for minute in minutes})
    for minute in minutes:
        step(story, str(minute), f"{(minute + 2) // 60:02}:{(minute + 2) % 60:02}:30")
    yield
    assert story.cost_by_task() == about({str(minute): 1 + minute % 7 for minute in minutes})


@pytest.mark.parametrize("source", ["", 'api_key_ids = ["fleet"]'])
def test_a_key_that_runs_regardless_is_not_claimed(scenario, source):
    scenario.configure(source=source)
    spend(scenario, {"09:05": 2}, api_key_id="fleet")
    spend(scenario, {f"09:{minute:02}": 4 for minute in range(15)}, api_key_id="cron")
    step(scenario, "a", "09:05:30")
    assert scenario.cost_by_task() == about({"a": 2, UNATTRIBUTED: 60})


@shares_runs
def test_a_step_claims_only_its_own_model(story):
    spend(story, {"09:00": 2})
    spend(story, {"09:00": 5}, model=SONNET)
    step(story, "a", "09:00:30", model=SONNET)
    yield
    assert story.cost_by_task() == about({"a": 5, UNATTRIBUTED: 2})


@shares_runs
def test_what_logged_tokens_took_is_gone_from_their_own_minute(story):
    spend(story, {"09:00": 12, "10:00": 8, "11:00": 4})
    story.call("counted", clock="09:00:20", input_tokens=2 * MILLION)
    story.call("counted", clock="10:00:20", input_tokens=2 * MILLION)
    step(story, "timed", "09:00:30", "09:00:35", "09:00:40")
    yield
    assert story.cost_by_task() == about({"counted": 16, "timed": 4, UNATTRIBUTED: 4})


@pytest.mark.parametrize(("left", "claimed"), [(6, 6), (400, 4)])
@shares_runs
def test_a_call_that_lost_its_usage_claims_only_what_is_plausible(story, left, claimed):
    spend(story, {"09:00": 4, "09:10": left})
    story.call("a", clock="09:00:30", input_tokens=MILLION)
    story.call("a", clock="09:10:30")
    yield
    assert story.cost_by_task()["a"] == pytest.approx(4 + claimed)


@shares_runs
def test_other_actions_of_a_task_with_counted_calls_claim_nothing(story):
    spend(story, {"09:00": 4, "09:10": 4})
    story.call("a", clock="09:00:30", input_tokens=MILLION)
    step(story, "a", "09:10:30", action="read_file")
    yield
    assert story.cost_by_task() == {"a": 4, UNATTRIBUTED: 4}
    assert story.rows("select is_complete from task_costs") == [(True,)]


def test_a_tagged_task_claims_nothing_more_by_time(scenario):
    scenario.configure('[[tags]]\nprovider = "anthropic"\napi_key_id = "evals"\ntask_id = "a"')
    spend(scenario, {"09:00": 4}, api_key_id="evals")
    spend(scenario, {"09:00": 4}, api_key_id="other")
    step(scenario, "a", "09:00:30")
    assert scenario.cost_by_task() == {"a": 4, UNATTRIBUTED: 4}
    assert scenario.rows("select is_complete from task_costs") == [(True,)]


@shares_runs
def test_a_step_with_no_spend_near_it_is_unknown_not_free(story):
    spend(story, {"09:00": 4})
    step(story, "a", "15:00:00")
    yield
    assert story.cost_by_task() == {UNATTRIBUTED: 4}
    assert story.rows("select total_usd, is_complete from task_costs") == [(0, False)]


@shares_runs
def test_calls_past_the_watermark_leave_the_minutes_before_it_alone(story):
    story.terms[DAY] = {"covers_until": at("12:00")}
    story.bill("8.00", quantity=2 * MILLION)
    for start in ("09:00", "10:00"):
        story.count(MILLION, start=start, minutes=1)
    story.call("counted", clock="09:00:30", input_tokens=MILLION)
    story.call("late", clock="13:00", input_tokens=MILLION)
    story.call("late-step", clock="14:00")
    yield
    assert story.cost_by_task() == {"counted": 4, UNATTRIBUTED: 4}
    assert story.rows("select task_id from task_costs where not is_complete") == [("late-step",)]


@shares_runs
def test_keyless_calls_leave_a_key_that_was_idle_then_to_the_steps_that_used_it(story):
    for key, start in (("key_a", "06:00"), ("key_b", "15:00")):
        story.bill("4.00", api_key_id=key, quantity=MILLION)
        story.count(MILLION, api_key_id=key, start=start, minutes=1)
    story.call("counted", clock="06:00:30", input_tokens=MILLION)
    story.write(
        {"timestamp": at("15:00:30").isoformat(), "task_id": "step", "action": "llm_call"}, file="steps"
    )
    yield
    assert story.cost_by_task() == {"counted": 4, "step": 4}


@shares_runs
def test_a_fee_on_a_call_with_no_counts_is_not_counted_twice(story):
    search = {"model": None, "component": "web_search"}
    story.bill("1.00", quantity=100, **search)
    story.count(100, **search)
    story.call("a", service_tier="batch", tool_fees_usd=1.25)
    yield
    assert story.rows("select reconciled_usd, tool_fees_usd from task_costs") == [(1, usd("0.25"))]


@pytest.mark.parametrize("provider", [None, "unrouted"])
def test_a_fee_on_an_action_is_not_counted_twice(scenario, provider):
    if provider:
        scenario.configure('[providers.openai]\nbase_url = "http://127.0.0.1:9"')
    search = {"model": None, "component": "web_search"}
    scenario.bill("1.00", quantity=100, **search)
    scenario.count(100, **search)
    step(scenario, "a", "09:30:00", action="search", tool_fees_usd=1.25)
    scenario.run()
    assert scenario.rows("select total_usd from task_costs") == [(usd("1.25"),)]


@shares_runs
def test_stray_lines_take_nothing_from_a_coarse_bill(story):
    days = [DAY + timedelta(days=3 * number) for number in range(4)]
    for day, dollars in zip(days, (3, 500, 3, 3), strict=True):
        story.bill(dollars, day=day, api_key_id="theirs")
    for day in (days[0], *days[2:]):
        story.bill(4, day=day, api_key_id="ours", quantity=MILLION)
        story.call("counted", day=day, api_key_id="ours", input_tokens=MILLION)
    story.count(750_000, day=days[2], start="11:00", api_key_id="theirs")
    step(story, "beside another key", "11:00:00", action="queued")
    story.write(
        *[
            {"timestamp": at(f"11:0{n}", days[1]).isoformat(), "task_id": "failed", "model": OPUS}
            for n in range(3)
        ],
        file="failed",
    )
    step(story, "in the same hour", "11:30:00", day=days[2], action="queued")
    story.call("counted", day=days[3], clock="11:00")
    yield
    assert story.cost_by_task() == {"counted": 12, UNATTRIBUTED: 509}
    assert story.rows("select count(*) from task_costs where is_complete") == [(0,)]


@shares_runs
def test_a_line_that_meets_one_of_a_keys_few_calls_does_not_claim_it(story):
    for key, by_minute in {"theirs": {"09:00": 3, "14:00": 4}, "others": {"11:00": 4}}.items():
        story.bill(sum(by_minute.values()), api_key_id=key)
        for start, dollars in by_minute.items():
            story.count(dollars * MILLION // 4, start=start, minutes=1, api_key_id=key)
    step(story, "waiting", "09:00:10", action="queued")
    yield
    assert story.cost_by_task() == {UNATTRIBUTED: 11}


@shares_runs
def test_a_minutes_cents_do_not_let_an_action_take_from_a_daily_line(story):
    story.bill(5, quantity=1_250_000)
    story.bill("0.04", model=SONNET)
    story.count(20_000, start="11:00", minutes=1, model=SONNET)
    story.call("counted", input_tokens=MILLION)
    step(story, "waiting", "11:00:10", action="queued")
    yield
    assert story.cost_by_task().get("waiting", 0) <= usd("0.04")


@pytest.mark.parametrize(("setting", "kind"), [("api_key_ids", "api_key"), ("scope_ids", "scope")])
def test_what_a_source_declares_holds_on_a_day_when_it_is_idle(scenario, setting, kind):
    scenario.configure(source=f'{setting} = ["prod_1"]')
    for day, name, dollars in ((DAY, "prod_1", 10), (DAY, "staging", 8), (NEXT_DAY, "staging", 8)):
        scenario.bill(
            dollars, day=day, quantity=dollars * MILLION // 4, **{f"{kind}_id": name, f"{kind}_name": name}
        )
    step(scenario, "first", "09:00:00")
    step(scenario, "second", "09:00:00", day=NEXT_DAY)
    scenario.call("counted", day=NEXT_DAY, input_tokens=MILLION)
    scenario.call("by id", day=NEXT_DAY, input_tokens=MILLION // 2, **{f"{kind}_id": "id_01"})
    assert scenario.cost_by_task() == {"first": 10, UNATTRIBUTED: 16}


def test_what_others_spend_on_the_same_key_stays_unattributed(scenario):
    scenario.configure(source='api_key_ids = ["shared"]')
    minutes = {f"{hour:02}:{minute:02}": 1 for hour in (8, 9, 10) for minute in range(60)}
    spend(scenario, minutes | {"09:20": 3, "09:40": 3}, api_key_id="shared")
    step(scenario, "a", "09:20:30")
    step(scenario, "b", "09:40:30")
    assert scenario.cost_by_task() == about({"a": 2, "b": 2, UNATTRIBUTED: 180})


@shares_runs
def test_a_clock_that_is_hours_off_is_recognized_and_named(story):
    minutes = Random(1).sample(range(600, 1200, 3), 40)
    spend(story, {f"{minute // 60:02}:{minute % 60:02}": 1 + minute % 7 for minute in minutes})
    for minute in minutes:
        step(story, str(minute), f"{minute // 60 - 8:02}:{minute % 60:02}:30")
    yield
    assert story.cost_by_task() == about({str(minute): 1 + minute % 7 for minute in minutes})
    assert "+8 hours" in story.evidence("unknown_usage")


@shares_runs
def test_a_range_allows_for_a_refused_key_when_the_chosen_one_leaves_steps_over(story):
    """The steps were on the busy key, at up to $4 each. The quiet one's only minute falls in with them by chance."""
    spend(story, {f"09:{minute:02}": 4 for minute in range(60)}, api_key_id="busy")
    spend(story, {"09:20": 1}, api_key_id="quiet")
    step(story, "a", "09:20:30")
    step(story, "b", "09:40:30")
    yield
    assert story.cost_by_task() == about({"a": 1, UNATTRIBUTED: 240})
    assert story.rows("select low_usd, high_usd from task_costs where task_id = 'a'") == [(0, 5)]
