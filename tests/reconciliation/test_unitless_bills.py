"""Bills with no units: which rate the logs show, and the range where they show none."""

from itertools import product

import pytest
from reconciliation.test_certainty import OTHER_SOURCE, bounds, day, elsewhere, figures, line
from reconciliation.test_evidence import totals
from scenario import DAY, MILLION, OPUS, SONNET, usd
from stories import shares_runs


def mixed(task, input, cached, output, on=DAY):
    counts = {"cache_read_tokens": int(cached * MILLION), "output_tokens": int(output * MILLION)}
    return line(task, input, on=on) | counts


def unitless(scenario, input, cached, output, on=DAY, paid="0.85", model=OPUS):
    for component, listed in (
        ("input", 4 * input),
        ("cache_read", usd("0.2") * cached),
        ("output", 20 * output),
    ):
        scenario.bill(usd(listed) * usd(paid), component=component, day=on, model=model)


def test_a_discount_shows_through_another_accounts_calls_and_holds_on_nearby_days(scenario):
    scenario.configure(OTHER_SOURCE)
    unitless(scenario, 9, 50, 2, day(2))
    scenario.write(mixed("beside others", 5, 25, 0.5, day(2)))
    assert totals(scenario) == {"beside others": 35}
    unitless(scenario, 5, 50, 1)
    scenario.write(mixed("ours", 5, 50, 1))
    elsewhere(scenario, "other.jsonl", mixed("theirs", 1, 0, 1))
    found = figures(scenario)
    assert found["ours"] == (usd("42.5"), usd("42.5"), "inferred_units")
    assert found["theirs"] == (0, usd("20.4"), "another_account")
    assert found["beside others"] == (usd("29.75"), usd("29.75"), "inferred_units")


def test_a_stale_price_is_mended_in_estimates_too(scenario):
    scenario.configure(OTHER_SOURCE + f'[[prices]]\nmodel = "{OPUS}"\noutput = 30')
    for component, listed in (("input", 20), ("cache_read", 10), ("output", 20)):
        scenario.bill(listed, list_usd=listed, component=component)
    scenario.write(mixed("ours", 5, 50, 1))
    elsewhere(scenario, "other.jsonl", mixed("theirs", 1, 0, 1))
    assert totals(scenario) == pytest.approx({"ours": 50, "theirs": 24})


@shares_runs
def test_two_discounts_that_give_the_same_logs_and_bill_are_both_in_range(story):
    """The bill is 15% off (6, 60, 1.2) million tokens, or 25% off (6.8, 68, 1.36). The logs have lost some."""
    unitless(story, 6, 60, usd("1.2"))
    story.write(mixed("task", 5.5, 52, 1.15))
    yield
    assert "inferred_units" in figures(story)["task"]
    low, high = bounds(story, "task")
    assert low <= usd("55.4") * usd("0.75") < usd("55.4") * usd("0.85") <= high


@shares_runs
def test_a_discount_and_another_accounts_share_that_give_the_same_bill_are_both_in_range(story):
    """Twenty like tasks list at $7 each. The bill is for 12 at list price, or for 16 at 25% off."""
    unitless(story, 12, 60, usd("1.2"), paid=1)
    story.write(*(mixed(f"T-{number}", 1, 5, 0.1) for number in range(20)))
    yield
    assert "inferred_units" in figures(story)["T-0"]
    low, high = bounds(story, "T-0")
    assert low <= usd("5.25") and high >= 7


@shares_runs
def test_the_tasks_that_a_bill_is_for_show_its_discount_and_invent_none(story):
    """Each day's bill is for the first two of three tasks: 20% off at first, and at list price a week later."""
    for first, paid in ((0, "0.8"), (7, 1)):
        for number in range(first, first + 3):
            unitless(story, 3 + number, 30, 3, day(number), paid)
            sizes = {"a": (1, 10, 2), "b": (2 + number, 20, 1), "theirs": (5, 7, 0.5)}
            story.write(*(mixed(f"{task}-{number}", *size, day(number)) for task, size in sizes.items()))
    yield
    found = totals(story)
    assert [found["a-1"], found["a-8"]] == pytest.approx([usd("36.8"), 46], rel=usd("0.002"))
    assert bounds(story, "theirs-1")[1] >= usd("31.4")


@shares_runs
def test_a_discount_does_not_reach_back_to_a_day_whose_logs_equal_the_bill(story):
    """From day 1 the bill is 20% off, and not for `theirs`. Sonnet's prices are half of Opus's."""
    for number, (model, price) in product(range(4), [(OPUS, 1), (SONNET, usd("0.5"))]):
        unitless(story, 3 + number, 30, 3, day(number), price * usd("0.8" if number else 1), model)
        sizes = {"a": (1, 10, 2), "b": (2 + number, 20, 1)} | ({"theirs": (5, 7, 0.5)} if number else {})
        for task, size in sizes.items():
            story.write(mixed(f"{task}-{number}", *size, day(number)) | {"model": model})
    yield
    assert figures(story)["a-0"] == (69, 69)
    assert totals(story)["a-2"] == pytest.approx(usd("55.2"), rel=usd("0.002"))


@shares_runs
def test_a_prefix_that_subagents_share_is_no_sign_of_lost_lines(story):
    """The bill is 20% off, and not for `theirs`. Two calls go on from 9M cached tokens that no logged call left."""
    for number in range(3):
        on = day(number)
        unitless(story, 3 + number, 70, 3, on, "0.8")
        story.bill("40.00", component="cache_write", day=on)
        for read, written in [(0, 8), (8, 0), (8, 0), (8, 0), (8, 0), (9, 0.5), (9, 1.5)]:
            story.write(mixed(f"a-{number}", 0, read, 0, on) | {"cache_write_tokens": int(written * MILLION)})
        story.write(mixed(f"b-{number}", 3 + number, 20, 3, on), mixed(f"theirs-{number}", 5, 7, 0.5, on))
    yield
    assert totals(story)["b-1"] == pytest.approx(usd("0.8") * (16 + 4 + 60), rel=usd("0.002"))


def test_calls_that_a_bill_with_no_units_leaves_out_may_have_a_stale_price(scenario):
    """The config's price is half as much again, and no line of the bill is for that model."""
    scenario.configure(f'[[prices]]\nmodel = "{SONNET}"\noutput = 15')
    unitless(scenario, 5, 50, 1, paid=1)
    scenario.write(mixed("morning", 5, 50, 1), mixed("evening", 0, 0, 1) | {"model": SONNET})
    assert figures(scenario)["morning"] == (50, 50)
    low, high = bounds(scenario, "evening")
    assert low <= 10 <= high


@shares_runs
def test_a_doubled_cache_count_is_no_work_though_most_calls_are_on_no_bill(story):
    for component, tokens, billed in (("input", 0.01, "0.04"), ("cache_read", 10, 2), ("output", 1, 20)):
        story.bill(billed, quantity=int(tokens * MILLION), component=component)
    story.write(mixed("task", 40.04, 40, 4))
    yield
    assert totals(story) == {"task": pytest.approx(usd("88.16"), abs=usd("0.15"))}


@shares_runs
def test_a_download_can_fall_between_the_calls_of_one_minute(story):
    for component, millions, billed in (("input", 1.05, "4.20"), ("cache_read", 10, 2), ("output", 1, 20)):
        story.bill(billed, quantity=int(millions * MILLION), component=component)
    story.write(mixed("morning", 1, 10, 1), line("noon", 0.05, "12:00:10"), line("noon", 0.05, "12:00:50"))
    story.write(line("evening", 9, "20:00"))
    yield
    found = figures(story)
    assert found["evening"] == (0, 36, "partial_bill")
    assert found["morning"][1] == pytest.approx(26)


@shares_runs
def test_a_step_may_have_cost_what_a_hidden_discount_gave_to_counted_calls(story):
    """At 20% off, the counted call cost $3.20 and the step $1."""
    story.bill("4.20")
    story.write(line("counted", 1))
    story.call("step", clock="12:00")
    yield
    assert "inferred_units" in figures(story)["step"]
    low, high = bounds(story, "step")
    assert low <= 1 <= high


@shares_runs
def test_a_proportion_to_the_cent_is_a_sure_discount_only_if_another_day_has_it_too(story):
    """Each bill is 90% of the logs' $28. It could as well be 15% off, with a like task that is in no log."""
    for number in (0, 5, 6):
        for component, billed in (("input", "7.20"), ("cache_read", "9.00"), ("output", "9.00")):
            story.bill(billed, component=component, day=day(number), rounding_usd="0.005")
        story.write(mixed(f"T{number}", 2, 50, 0.5, day(number)))
    yield
    assert bounds(story, "T0")[0] <= 28 * usd("0.85")
    assert 25 < bounds(story, "T5")[0] <= usd("25.2")
    assert "inferred from the logs" in story.evidence("rate_difference")
    assert story.rows("select distinct likely_setting from coverage_gaps") == [(None,)]


@shares_runs
def test_a_read_of_less_than_the_last_call_left_is_an_edited_context_and_no_lost_line(story):
    """The bill is 20% off, and not for `theirs`. The last call keeps 9M of the 10M tokens that were cached."""
    for number in range(3):
        on = day(number)
        unitless(story, 3 + number, 65, 3, on, "0.8")
        story.bill("48.00", component="cache_write", day=on)
        for minute, (read, written) in enumerate([(0, 8), (8, 0), (8, 2), (10, 0), (10, 0), (9, 2)]):
            counts = {"cache_read_tokens": read * MILLION, "cache_write_tokens": written * MILLION}
            story.write(line(f"a-{number}", 0, f"09:0{minute}", on) | counts)
        story.write(mixed(f"b-{number}", 3 + number, 20, 3, on), mixed(f"theirs-{number}", 5, 7, 0.5, on))
    yield
    assert totals(story)["b-1"] == pytest.approx(usd("0.8") * (16 + 4 + 60), rel=usd("0.002"))


@shares_runs
def test_output_that_a_failed_call_did_not_log_may_be_what_looks_like_a_higher_price(story):
    """The failed call cost $4 of input and $4 of output, and the other $50."""
    unitless(story, 6, 50, usd("1.2"), paid=1)
    story.write(mixed("fine", 5, 50, 1), line("failed", 1) | {"output_tokens": 0, "error": "timeout"})
    yield
    assert bounds(story, "failed")[1] >= 8
    assert bounds(story, "fine")[0] <= 50


@shares_runs
def test_a_bill_with_no_units_that_the_logs_exceed_may_be_at_a_regional_rate(story):
    """Four like tasks list at $4 each. The bill is for three of them, at a tenth more."""
    story.bill("13.20")
    story.write(*(line(f"T-{number}", 1) for number in range(4)))
    yield
    assert bounds(story, "T-0")[1] >= usd("4.4")
