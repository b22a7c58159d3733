"""Logs that do not meet the bill: each task is right, or marked with a range that holds the truth."""

from datetime import timedelta

import pytest
from scenario import DAY, MILLION, OPUS, Scenario, all_tables, at, usd
from stories import shares_runs

HAIKU = "claude-haiku-5-5"
CLAUDE_CODE = '[[logs]]\npaths = ["cc.jsonl"]\nformat = "claude-code"\n'
OTHER_SOURCE = '[[logs]]\npaths = ["other.jsonl"]\n'
EVALS = '[[tags]]\nprovider = "anthropic"\napi_key_id = "evals"\ntask_id = "evals"\n'


def day(number):
    return DAY + timedelta(days=number)


def figures(scenario):
    """Each task's billed dollars, its total, and its doubts."""
    scenario.run()
    rows = scenario.rows("select task_id, reconciled_usd, total_usd, doubts from task_costs")
    return {task: (billed, total, *doubts) for task, billed, total, doubts in rows}


def bounds(scenario, task):
    [row] = scenario.rows(f"select low_usd, high_usd from task_costs where task_id = '{task}'")
    return row


def elsewhere(scenario, file, *lines):
    with (scenario.folder / file).open("a") as log:
        log.writelines(scenario.text_of(line) + "\n" for line in lines)


def line(task, millions, clock="09:30", on=DAY):
    return {
        "timestamp": at(clock, on).isoformat(),
        "task_id": task,
        "model": OPUS,
        "input_tokens": int(millions * MILLION),
    }


def session(name, millions, on=DAY):
    message = {
        "id": f"msg_{name}",
        "model": OPUS,
        "usage": {"input_tokens": millions * MILLION, "output_tokens": 0},
    }
    return {
        "type": "assistant",
        "timestamp": at("12:00", on).isoformat(),
        "sessionId": name,
        "message": message,
    }


def bill(scenario, millions, key="fleet", on=DAY, rate=4, **fields):
    scenario.bill(millions * rate, quantity=millions * MILLION, api_key_id=key, day=on, **fields)


def test_transcripts_claim_only_where_the_counts_or_the_config_bear_them_out(scenario):
    scenario.configure(CLAUDE_CODE)
    for on, own in ((DAY, "plan"), (day(1), "paid")):
        bill(scenario, 1, on=on)
        scenario.write(line(f"task-{own}", 1, on=on))
        elsewhere(scenario, "cc.jsonl", session(own, 3, on))
    bill(scenario, 4, "notebook")  # by chance, what the task and the session come to
    bill(scenario, 3, "laptops", day(1))
    assert figures(scenario) == {
        "task-plan": (4, 4),
        "plan": (0, 12, "subscription"),
        "task-paid": (4, 4),
        "paid": (12, 12),
    }
    assert scenario.gaps() == {"unlogged_usage": (16, None), "unbilled_usage": (0, 12)}
    assert "subscription" in scenario.evidence("unbilled_usage")

    scenario.configure(CLAUDE_CODE + "subscription = false")
    assert figures(scenario)["plan"] == (12, 12)


@shares_runs
def test_a_source_or_a_key_of_another_account_is_estimated_at_the_billed_rate(story):
    for on in (DAY, day(1)):
        bill(story, 2, on=on, rate=3, api_key_name="fleet")
    story.write(line("ours", 2))
    elsewhere(story, "other.jsonl", line("theirs", 1, "08:00"))
    story.write(line("our-key", 2, on=day(1)) | {"api_key_id": "key_1"})
    story.write(line("their-key", 1, on=day(1)) | {"api_key_id": "key_2"})
    yield
    assert figures(story) == {
        "ours": (6, 6),
        "theirs": (0, 3, "another_account"),
        "our-key": (6, 6),
        "their-key": (0, 3, "another_account"),
    }
    low, high = bounds(story, "theirs")
    assert low <= 3 and high >= 4  # that account may have no discount
    assert "another account" in story.evidence("unbilled_usage")


@shares_runs
def test_two_sources_that_could_each_be_the_billed_one_are_both_in_doubt(story):
    bill(story, 2)
    story.write(line("one", 2))
    elsewhere(story, "other.jsonl", line("other", 0.5), line("other", 1.5))
    yield
    assert figures(story) == {"one": (4, 8, "exceeds_bill"), "other": (4, 8, "exceeds_bill")}


def test_calls_that_equal_the_bill_of_a_second_account_do_not_take_the_firsts(scenario):
    scenario.configure(
        OTHER_SOURCE + '[providers.research]\ntype = "anthropic"\nbase_url = "http://127.0.0.1:9"'
    )
    bill(scenario, 1)
    bill(scenario, 7, "notebook")
    scenario.write(line("ours", 1))
    elsewhere(scenario, "other.jsonl", line("theirs", 2))
    scenario.other_bills["research"] = {
        "model": OPUS,
        "component": "input",
        "quantity": usd(2 * MILLION),
        "billed_usd": usd(8),
    }
    assert figures(scenario) == {"ours": (4, 4), "theirs": (0, 8, "another_account")}


@shares_runs
def test_a_bill_for_part_of_a_day(story):
    bill(story, 1)
    story.terms[DAY] = {"is_final": True}
    story.write(line("morning", 1, "11:58"), line("afternoon", 3, "12:03"))
    story.bill("8.00", day=day(5))
    story.count(2 * MILLION, day=day(5), start="14:00")
    story.write(
        *(line(f"at-{hour}", size, f"{hour}:30", day(5)) for hour, size in ((10, 5), (14, 2), (20, 7)))
    )
    yield
    assert figures(story) == {
        "morning": (4, 4),
        "afternoon": (0, 12, "partial_bill"),
        "at-10": (0, 20, "partial_bill"),
        "at-14": (8, 8),
        "at-20": (0, 28, "partial_bill"),
    }
    assert story.rows(f"select status from daily_reconciliation where day = '{DAY}'") == [("provisional",)]


@pytest.mark.parametrize(("offset", "local_clock"), [(-8, "18:00"), (9, "03:00")])
@shares_runs
def test_local_times_are_matched_and_their_zone_is_named(story, offset, local_clock):
    for number, millions in enumerate((1, 2, 5), 1):
        made = at(local_clock, day(number)) - timedelta(hours=offset)
        story.write(line(f"T{number}", millions, local_clock, day(number)))
        story.bill(4 * millions, day=made.date())
        story.count(millions * MILLION, day=made.date(), start=f"{made:%H:%M}")
    yield
    assert figures(story) == {"T1": (4, 4), "T2": (8, 8), "T3": (20, 20)}
    assert story.gaps().keys() - {"missing_bill"} == {"time_zone"}
    assert f"UTC{offset:+03d}:00" in story.evidence("time_zone")


def test_equal_batches_that_are_each_billed_a_day_late_in_any_order_of_runs(tmp_path):
    def nights(scenario, numbers):
        for number in numbers:
            if number < 9:
                scenario.write(line(f"batch-{number}", 5, "22:00", day(number)) | {"service_tier": "batch"})
            if number:
                bill(scenario, 5, on=day(number), rate=2, service_tier="batch")
            else:
                scenario.lines[DAY] = []
        return figures(scenario)

    at_once, late_start = Scenario(tmp_path / "at once"), Scenario(tmp_path / "late start")
    assert nights(at_once, range(10)) == {f"batch-{number}": (10, 10) for number in range(9)}
    assert at_once.gaps() == {}
    nights(late_start, range(1, 10))
    nights(late_start, [0])
    assert late_start.rows("from allocations order by all") == at_once.rows("from allocations order by all")
    assert all_tables(late_start.folder)["corrections"] == all_tables(at_once.folder)["corrections"]


@shares_runs
def test_copies_add_to_no_task_once_the_bill_shows_them(story):
    bill(story, 3)
    story.write(line("twice", 1), line("twice", 1), line("once", 2))
    bill(story, 3, on=day(1))
    bill(story, 30, on=day(2))
    for name, on in (("shown", day(1)), ("unshown", day(2))):
        story.write(line(name, 3, on=on))
        elsewhere(story, "other.jsonl", line(name, 3, "09:31", on))
    yield
    assert figures(story) == {
        "twice": (4, 4),
        "once": (8, 8),
        "shown": (12, 12),
        "unshown": (24, 24, "possible_copies"),
    }
    assert bounds(story, "unshown") == (12, 24)
    assert story.rows("select model_calls, input_tokens from task_costs where task_id = 'shown'") == [
        (1, 3 * MILLION)
    ]


def test_a_call_keeps_its_dollars_on_a_tagged_key_and_the_tag_gets_the_rest(scenario):
    scenario.configure(EVALS)
    for number, key in enumerate(({"api_key_id": "evals"}, {})):
        bill(scenario, 1, on=day(number))
        bill(scenario, 10, "evals", day(number))
        scenario.write(
            line(f"case-{number}", 6, on=day(number)) | key, line(f"own-{number}", 1, on=day(number))
        )
    scenario.write(line(None, 2) | {"api_key_id": "evals"})
    assert figures(scenario) == {
        **{
            f"{name}-{number}": cost
            for name, cost in (("case", (24, 24)), ("own", (4, 4)))
            for number in (0, 1)
        },
        "evals": (32, 32, "shared_tag"),
    }
    assert bounds(scenario, "evals") == (28, 56)


def test_a_call_before_midnight_goes_to_its_own_tag_before_others_spend(scenario):
    scenario.configure(EVALS)
    bill(scenario, 5, "notebook")
    bill(scenario, 1, "evals", day(1))
    scenario.write(line("evals", 1, "23:59:58"))
    assert scenario.cost_by_task() == {"evals": 4, None: 20}


def test_a_bill_with_no_units_is_a_doubt_unless_the_logs_meet_it(scenario):
    for number, (billed, millions) in enumerate([(8, 2), (8, 1.5), (8, 3)]):
        scenario.bill(billed, api_key_id="fleet", day=day(5 * number))
        scenario.write(line(f"logged-{millions}", millions, on=day(5 * number)))
    for key, billed in (("fleet", 4), ("notebook", 8)):
        scenario.bill(billed, api_key_id=key, day=day(15))
    scenario.write(line("by-chance", 3, on=day(15)))
    scenario.configure(provider='files = ["none.csv"]')
    found = figures(scenario)
    assert found.pop("logged-2") == (8, 8)
    for task, truth in {"logged-1.5": 8, "logged-3": 8, "by-chance": 4}.items():
        low, high = bounds(scenario, task)
        assert "inferred_units" in found[task] and low <= truth <= high


def test_long_and_short_calls_on_one_line_keep_their_own_prices(scenario):
    price = '[[prices]]\nmodel = "claude-haiku-5-5"\ninput = 0.3'
    scenario.configure(price)
    scenario.call("short", model=HAIKU, input_tokens=80_000)
    scenario.call("long", model=HAIKU, input_tokens=150_000)
    scenario.run()
    listed = dict(scenario.rows("select task_id, list_usd from calls"))
    assert listed["short"] == usd("0.024") and listed["long"] > usd("0.06")
    scenario.bill(sum(listed.values()), model=HAIKU, context_window="short")
    scenario.count(230_000, model=HAIKU, context_window="short")
    assert figures(scenario) == {task: (cost, cost) for task, cost in listed.items()}
    assert scenario.gaps() == {}


def test_a_doubled_cache_count_is_no_work_and_moves_no_prompt_into_the_long_band(scenario):
    scenario.configure('[[prices]]\nmodel = "claude-haiku-5-5"\ninput = 1\ncache_read = 0.1')
    scenario.bill("0.05", model=HAIKU, quantity=50_000)
    scenario.bill("0.007", model=HAIKU, component="cache_read", quantity=70_000)
    scenario.call("cached", model=HAIKU, input_tokens=80_000, cache_read_tokens=70_000)
    scenario.call("plain", model=HAIKU, input_tokens=40_000)
    assert figures(scenario) == {"cached": (usd("0.017"),) * 2, "plain": (usd("0.04"),) * 2}
    assert scenario.gaps().keys() == {"cache_double_count"}


@shares_runs
def test_a_bill_with_no_units_that_is_in_exact_proportion_to_the_logs_has_a_discount(story):
    for component, billed in (("input", "3.40"), ("cache_read", "0.17"), ("output", "17.00")):
        story.bill(billed, component=component)
    story.call("a", input_tokens=MILLION, cache_read_tokens=MILLION, output_tokens=MILLION)
    yield
    assert figures(story) == {"a": (usd("20.57"), usd("20.57"), "inferred_units")}
    assert bounds(story, "a") == pytest.approx((usd("20.57") * usd("0.998"), usd("24.20")))
    assert "15.0% less" in story.evidence("rate_difference")


def test_a_little_subscription_work_does_not_hide_in_a_large_bill(scenario):
    scenario.configure(CLAUDE_CODE)
    bill(scenario, 100)
    scenario.write(line("fleet", 96))
    elsewhere(scenario, "cc.jsonl", session("plan", 2))
    assert figures(scenario) == {"fleet": (384, 384), "plan": (0, 8, "subscription")}


@shares_runs
def test_a_steady_excess_is_not_taken_for_a_bill_that_stops_early(story):
    bill(story, 900.4)
    story.write(
        *(
            line(f"hour-{minute // 60}", 1, f"{minute // 60:02}:{minute % 60:02}")
            for minute in range(20, 1420)
        )
    )
    yield
    assert {tuple(doubts) for _, _, *doubts in figures(story).values()} == {("exceeds_bill",)}


@shares_runs
def test_a_dear_call_near_midnight_does_not_hide_copies(story):
    bill(story, 7)
    story.write(line("copied", 2), line("late", 5, "23:55"))
    elsewhere(story, "other.jsonl", line("copied", 2, "09:31"))
    yield
    assert figures(story) == {"copied": (8, 8), "late": (20, 20)}


@shares_runs
def test_of_two_copies_the_one_that_names_a_task_is_kept(story):
    bill(story, 6)
    story.write(line("a", 1), line("b", 2), line(None, 3))
    elsewhere(story, "other.jsonl", line("a", 1), line(None, 2), line("c", 3))
    yield
    assert figures(story) == {"a": (4, 4), "b": (8, 8), "c": (12, 12)}


@shares_runs
def test_a_discount_on_a_bill_with_no_units_is_not_taken_for_part_of_a_day(story):
    story.bill("4.00")
    story.write(line("morning", 1), line("evening", 1, "20:00"))
    yield
    assert {task: found[0] for task, found in figures(story).items()} == {"morning": 2, "evening": 2}
    assert bounds(story, "morning")[0] <= 2


@shares_runs
def test_calls_that_state_no_tier_on_lines_of_two_tiers_are_in_doubt(story):
    bill(story, 1, service_tier="standard")
    bill(story, 2, rate=2, service_tier="batch")
    story.write(line("standard", 1), line("batch", 2))
    yield
    assert all("mixed_rates" in found for found in figures(story).values())
    assert [round(usd) for task in ("standard", "batch") for usd in bounds(story, task)] == [2, 4, 4, 8]


@shares_runs
def test_an_export_that_overlaps_the_last_counts_once_though_the_bill_has_room(story):
    bill(story, 10)
    story.write(line("a", 1), line("a", 2, "10:00"), file="monday.jsonl")
    story.write(line("a", 2, "10:00"), line("a", 3, "11:00"), file="tuesday.jsonl")
    yield
    assert figures(story) == {"a": (24, 24)}


def test_a_tags_task_is_in_doubt_where_calls_may_be_on_either_side_of_the_tag(scenario):
    scenario.configure(EVALS)
    bill(scenario, 10, "evals")
    bill(scenario, 3)
    scenario.write(line("evals", 2), line("other", 1))  # both on the fleet's key, in truth
    bill(scenario, 5, "evals", day(5))
    scenario.call("guest", day=day(5), api_key_id="evals")
    assert figures(scenario) == {
        "evals": (60, 60, "shared_tag"),
        "other": (4, 4),
        "guest": (0, 0, "unknown_usage"),
    }
    assert bounds(scenario, "evals") == (36, 68)


@shares_runs
def test_a_call_on_a_line_that_rounds_to_nothing_is_not_exactly_free(story):
    story.bill("0.00", quantity=1000, rounding_usd="0.005")
    story.call("tiny", input_tokens=1000)
    yield
    assert figures(story) == {"tiny": (0, 0, "rounded_bill")}
    assert bounds(story, "tiny") == (0, usd("0.004"))


@shares_runs
def test_steps_that_a_gateway_has_counted_claim_nothing_more(story):
    bill(story, 5)
    for clock in ("09:30", "09:31", "09:32"):
        story.call("a", clock=clock)
        story.write(line("a", 1, clock), file="gateway.jsonl")
    yield
    assert figures(story) == {"a": (12, 12)}


def test_a_zone_that_a_day_with_no_bill_borrowed_is_no_evidence_on_a_later_night(scenario):
    """The logs are at UTC-8 and the first bill is day 1's. Another account's calls have their own source and key."""
    scenario.configure(OTHER_SOURCE)
    for number, millions in enumerate((1, 5, 2)):
        scenario.write(line(f"T{number}", millions, "18:00", day(number)))
        bill(scenario, millions, on=day(number + 1))
        scenario.count(millions * MILLION, day=day(number + 1), start="02:00", api_key_id="fleet")
    elsewhere(scenario, "other.jsonl", line("theirs", 3, on=day(1)) | {"api_key_id": "key_9"})
    scenario.run()
    before = all_tables(scenario.folder)["corrections"]
    assert scenario.rows(f"select shift_hours from corrections where day = '{DAY}' and shift_hours <> 0") == [
        (8,)
    ]
    for number in (4, 5):  # screening starts again a few days before each
        bill(scenario, 1, on=day(number))
        scenario.run()
        assert all_tables(scenario.folder)["corrections"] == before
