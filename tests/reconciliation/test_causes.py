"""Each cause, planted in a day that otherwise ties out: $4 of input and $2 of output on task `a`."""

from datetime import timedelta

import pytest
from scenario import DAY, MILLION, NEXT_DAY, NOW, SONNET, at, usd

HAIKU = "claude-haiku-4-5"  # $1 a million in, $0.10 from the cache, $5 out


def clean(scenario):
    scenario.bill("4.00", api_key_id="key_fleet")
    scenario.bill("2.00", api_key_id="key_fleet", component="output")
    scenario.count(MILLION, api_key_id="key_fleet")
    scenario.count(100_000, api_key_id="key_fleet", component="output")
    scenario.call("a", input_tokens=MILLION, output_tokens=100_000)


def missing_bill(scenario):
    scenario.call("late", day=DAY + timedelta(days=9), input_tokens=MILLION)
    return 0, 4, "has not been pulled"


def collapsed_grouping(scenario):
    scenario.bill("30.00", day=NEXT_DAY, model=None, component="total")
    scenario.call("b", day=NEXT_DAY, input_tokens=MILLION)
    return 30, None, "one total"


def unlogged_usage(scenario):
    scenario.bill("12.00", api_key_id="key_7", api_key_name="laptop")
    scenario.count(3 * MILLION, api_key_id="key_7", api_key_name="laptop", start="22:00")
    return 12, None, "3,000,000 tokens of claude-opus-5-5 on key laptop (key_7), between 22:00 and 23:00"


def untagged_calls(scenario):
    scenario.bill("1.00", component="cache_read", quantity=5 * MILLION)
    scenario.call(None, clock="13:05", cache_read_tokens=5 * MILLION)
    return 1, None, "logs/agent.jsonl have no task_id, from 13:05:00"


def no_usage_detail(scenario):
    scenario.bill("0.75", model=None, component="code_execution", line_item="Code Execution")
    return usd("0.75"), None, "Code Execution"


def unbilled_usage(scenario):
    scenario.bill("2.00", model=SONNET, quantity=MILLION)
    scenario.call("either", model=SONNET, input_tokens=MILLION)
    scenario.call("or", model=SONNET, input_tokens=MILLION)
    return 0, 2, "1,000,000 units of claude-sonnet-5-5"


def cache_double_count(scenario):
    scenario.bill("0.01", model=HAIKU, quantity=10_000)
    scenario.bill("0.01", model=HAIKU, component="cache_read", quantity=100_000)
    scenario.call("b", model=HAIKU, input_tokens=110_000, cache_read_tokens=100_000)
    return 0, usd("0.10"), "by 100,000 tokens"


def rate_difference(scenario):
    scenario.bill("8.50", model=SONNET, component="output", quantity=MILLION)
    scenario.call("b", model=SONNET, output_tokens=MILLION)
    return 0, usd("1.50"), "15.0% less"


def account_charge(scenario):
    scenario.bill("-5.00", model=None, component="account_charge", line_item="Promotional credit")
    return -5, None, "Promotional credit"


def unpriced_model(scenario):
    scenario.bill("3.00", model="claude-new")
    scenario.call("b", model="claude-new", input_tokens=MILLION)
    return 3, None, "no list price for claude-new"


def unknown_usage(scenario):
    scenario.lines.setdefault(NEXT_DAY, [])
    scenario.bill("0", day=DAY + timedelta(days=2))
    scenario.call("a", day=DAY + timedelta(days=2))
    return 0, None, "1 call in logs/agent.jsonl came with no token counts (a)"


def undated_calls(scenario):
    scenario.write({"task_id": "b", "model": SONNET, "input_tokens": MILLION})
    return 0, 2, "1 call in logs/agent.jsonl came with no timestamp"


def rejected_lines(scenario):
    scenario.write("{not json")
    return 0, None, "1 line of logs/agent.jsonl could not be read"


def restated(scenario):
    scenario.run(NOW - timedelta(days=1))
    scenario.bill("5.00", component="cache_write", quantity=MILLION)
    scenario.call("a", cache_write_tokens=MILLION)
    return 0, 5, "from $6.00 to $11.00"


def rounding(scenario):
    scenario.bill("0.51", model="claude-sonnet-4-5", component="output", rounding_usd="0.005")
    scenario.call("b", model="claude-sonnet-4-5", output_tokens=33_500)  # $0.5025
    return usd("0.0075"), None, "rounds each line"


def unexplained(scenario):
    scenario.bill("0.20", model=None, component="cache_write", line_item="Mystery")
    return usd("0.20"), None, "Mystery"


PLANTS = [
    *(
        restated,
        missing_bill,
        collapsed_grouping,
        unlogged_usage,
        untagged_calls,
        no_usage_detail,
        unbilled_usage,
    ),
    *(cache_double_count, rate_difference, account_charge, unpriced_model, unknown_usage, undated_calls),
    *(rejected_lines, rounding, unexplained),
]


@pytest.fixture
def day(scenario):
    clean(scenario)
    return scenario


def test_a_clean_day_has_no_finding(day):
    day.run()
    assert day.gaps() == {}


@pytest.mark.parametrize("plant", PLANTS)
def test_a_cause_planted_alone_is_found_alone(day, plant):
    unattributed, impact, evidence = plant(day)
    day.run()
    assert day.gaps() == {plant.__name__: (unattributed, impact)}
    assert evidence in day.evidence(plant.__name__)


def test_causes_planted_together_keep_their_dollars(day):
    planted = {plant.__name__: plant(day)[0] for plant in PLANTS}
    day.run()
    assert {cause: dollars for cause, (dollars, _) in day.gaps().items()} == planted


def test_input_that_includes_unlogged_cache_reads_is_one_fault(day):
    day.bill("0.01", model=HAIKU, quantity=10_000)
    day.bill("0.01", model=HAIKU, component="cache_read", quantity=100_000)
    day.call("b", model=HAIKU, input_tokens=110_000)
    day.run()
    assert day.gaps() == {"cache_double_count": (usd("0.01"), usd("0.10"))}


@pytest.mark.parametrize(("excess", "terms"), [(200, {}), (2000, {"covers_until": at("12:00")})])
def test_a_small_excess_beside_unlogged_writes_is_no_doubled_cache(scenario, excess, terms):
    scenario.terms[DAY] = terms
    scenario.bill("0.01", model=HAIKU, quantity=10_000)
    scenario.bill("0.01625", model=HAIKU, component="cache_write", quantity=13_000)
    scenario.call("b", model=HAIKU, input_tokens=10_000 + excess, cache_write_tokens=10_000)
    scenario.run()
    assert scenario.gaps().keys() == {"unbilled_usage", "unlogged_usage"}


def test_a_configured_discount_is_no_finding(scenario):
    scenario.configure(provider="discount = 0.15")
    scenario.bill("3.40", quantity=MILLION)
    scenario.call("a", input_tokens=MILLION)
    scenario.run()
    assert scenario.gaps() == {}


def test_an_uncharged_tier_is_unbilled_once_though_logged_and_counted(day):
    day.terms[DAY] = {"uncharged_tiers": ["priority"]}
    day.count(MILLION, service_tier="priority")
    day.call("b", service_tier="priority", input_tokens=MILLION)
    day.run()
    assert day.gaps() == {"unbilled_usage": (0, 4)}
