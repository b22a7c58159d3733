from datetime import timedelta

from scenario import DAY, MILLION, NEXT_DAY, OPUS, SONNET, UNATTRIBUTED, at, usd
from stories import shares_runs


@shares_runs
def test_a_line_is_split_by_what_each_task_used(story):
    story.bill("12.00", quantity=3 * MILLION)
    story.call("small", input_tokens=MILLION)
    story.call("large", input_tokens=2 * MILLION)
    yield
    assert story.cost_by_task() == {"small": 4, "large": 8}
    assert story.gaps() == {}


@shares_runs
def test_spend_with_no_logged_calls_is_not_spread(story):
    story.bill("4.00", quantity=MILLION)
    story.bill("7.00", model=SONNET, quantity=3.5 * MILLION)
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"triage": 4, UNATTRIBUTED: 7}
    assert story.gaps() == {"unlogged_usage": (7, None)}


@shares_runs
def test_an_unmentioned_discount_reaches_tasks_through_the_usage_report(story):
    story.bill("13.60")
    story.count(4 * MILLION)
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"triage": usd("3.40"), UNATTRIBUTED: usd("10.20")}


def test_with_no_units_the_configured_discount_gives_them(scenario):
    scenario.configure(provider="discount = 0.25")
    scenario.bill("9.00")
    scenario.call("triage", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"triage": 3, UNATTRIBUTED: 6}
    assert "inferred" in scenario.evidence("unlogged_usage")


@shares_runs
def test_a_stale_list_price_does_not_look_like_unlogged_spend(story):
    story.bill("10.00", quantity=MILLION, list_usd="10.00")
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"triage": 10}


@shares_runs
def test_a_stale_list_price_does_not_hide_unlogged_spend(story):
    story.bill("4.00", quantity=2 * MILLION, list_usd="4.00")
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"triage": 2, UNATTRIBUTED: 2}


@shares_runs
def test_a_line_that_mixes_speeds_is_compared_at_list_price(story):
    story.bill("12.00", quantity=2 * MILLION, list_usd="12.00")
    story.call("hurried", input_tokens=MILLION, speed="fast")
    yield
    assert story.cost_by_task() == {"hurried": 8, UNATTRIBUTED: 4}


@shares_runs
def test_each_token_type_claims_its_own_line(story):
    for component, amount in {
        "cache_read": "0.20",
        "cache_write": "5",
        "cache_write_1h": "8",
        "output": "20",
    }.items():
        story.bill(amount, component=component, quantity=MILLION)
    story.call("reader", input_tokens=0, cache_read_tokens=MILLION)
    story.call("writer", input_tokens=0, cache_write_tokens=2 * MILLION, cache_write_1h_tokens=MILLION)
    story.call("talker", output_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"reader": usd("0.20"), "writer": 13, "talker": 20}


@shares_runs
def test_cache_writes_of_unstated_life_may_be_the_long_lived_ones(story):
    story.bill("8.00", component="cache_write_1h", quantity=MILLION)
    story.call("writer", input_tokens=0, cache_write_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"writer": 8}


@shares_runs
def test_batch_calls_pay_the_batch_line(story):
    story.bill("4.00", quantity=MILLION, service_tier="standard")
    story.bill("2.00", quantity=MILLION, service_tier="batch")
    story.call("now", input_tokens=MILLION)
    story.call("later", input_tokens=MILLION, service_tier="batch")
    yield
    assert story.cost_by_task() == {"now": 4, "later": 2}


@shares_runs
def test_logs_that_omit_the_tier_still_find_the_batch_line(story):
    story.bill("2.00", service_tier="batch", list_usd="2.00")
    story.call("later", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"later": 2}


@shares_runs
def test_long_prompts_pay_the_long_context_line(story):
    haiku = "claude-haiku-5-5"  # $0.10 per million, or $0.50 past 100,000 tokens
    story.bill("0.01", model=haiku, context_window="short")
    story.bill("0.10", model=haiku, context_window="long")
    story.count(300_000, model=haiku)
    story.call("short", model=haiku, input_tokens=100_000)
    story.call("long", model=haiku, input_tokens=200_000)
    yield
    assert story.cost_by_task() == {"short": usd("0.01"), "long": usd("0.10")}


@shares_runs
def test_a_call_that_names_a_key_claims_only_there(story):
    story.bill("4.00", quantity=MILLION, api_key_id="key_fleet")
    story.bill("8.00", quantity=2 * MILLION, api_key_id="key_other", api_key_name="notebooks")
    story.call("triage", input_tokens=2 * MILLION, api_key_id="key_fleet")
    yield
    assert story.cost_by_task() == {"triage": 4, UNATTRIBUTED: 8}
    assert "notebooks" in story.evidence("unlogged_usage")


@shares_runs
def test_key_ids_in_logs_do_not_rule_out_a_bill_that_only_names_keys(story):
    story.bill("4.00", quantity=MILLION, api_key_id="Fleet", api_key_name="Fleet")
    story.call("triage", input_tokens=MILLION, api_key_id="apikey_01")
    yield
    assert story.cost_by_task() == {"triage": 4}


@shares_runs
def test_keyless_logs_are_matched_to_the_key_that_they_equal(story):
    story.bill("16.00")
    story.count(MILLION, api_key_id="key_fleet")
    story.count(3 * MILLION, api_key_id="key_other", start="02:00")
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"triage": 4, UNATTRIBUTED: 12}
    assert story.evidence("unlogged_usage") == (
        f"No log holds 3,000,000 tokens of {OPUS} on key key_other, "
        "between 02:00 and 03:00 UTC and most in the hour from 02:00."
    )


@shares_runs
def test_model_names_match_across_spellings(story):
    story.bill("1.00", model="claude-haiku-4-5", quantity=MILLION)
    story.call("dated", model="claude-haiku-4-5-20251001", input_tokens=MILLION // 2)
    story.call("prefixed", model="anthropic/claude-haiku-4.5", input_tokens=MILLION // 2)
    yield
    assert story.cost_by_task() == {"dated": usd("0.50"), "prefixed": usd("0.50")}


@shares_runs
def test_logs_above_the_bill_share_it_and_keep_their_worth(story):
    story.bill("3.00", quantity=MILLION)
    story.call("noon", input_tokens=2 * MILLION)
    story.call("midnight", input_tokens=2 * MILLION, clock="23:59")
    yield
    assert story.rows("select task_id, reconciled_usd, total_usd from task_costs order by all") == [
        ("midnight", 1.5, 6),
        ("noon", 1.5, 6),
    ]


@shares_runs
def test_a_call_billed_just_across_midnight_is_matched(story):
    story.bill("4.00", quantity=MILLION)
    story.bill("12.00", quantity=3 * MILLION, day=NEXT_DAY)
    story.call("morning", input_tokens=MILLION)
    story.call("midnight", input_tokens=2 * MILLION, clock="23:59:58")
    story.call("tomorrow", input_tokens=MILLION, day=NEXT_DAY)
    yield
    assert story.cost_by_task() == {"morning": 4, "midnight": 8, "tomorrow": 4}
    assert story.gaps() == {}


@shares_runs
def test_calls_with_no_bill_are_estimated_and_the_day_is_missing_not_zero(story):
    story.call("triage", input_tokens=MILLION)
    yield
    assert story.rows("select reconciled_usd, estimated_usd, total_usd from task_costs") == [(0, 4, 4)]
    assert story.rows("select day, status, billed_usd from daily_reconciliation") == [(DAY, "missing", None)]
    assert story.gaps() == {"missing_bill": (0, 4)}


@shares_runs
def test_a_quiet_day_is_zero_and_a_skipped_day_is_missing(story):
    story.lines[NEXT_DAY] = []
    yield
    assert story.rows("select status, billed_usd from daily_reconciliation order by day") == [
        ("missing", None),
        ("provisional", 0),
    ]


@shares_runs
def test_calls_past_the_watermark_are_estimated(story):
    story.bill("8.00", quantity=2 * MILLION)
    story.terms[DAY]["covers_until"] = at("12:00")
    story.call("early", input_tokens=MILLION)
    story.call("late", input_tokens=MILLION, clock="15:00")
    yield
    assert story.cost_by_task() == {"early": 4, UNATTRIBUTED: 4}
    assert story.rows("select task_id, estimated_usd from task_costs order by all") == [
        ("early", 0),
        ("late", 4),
    ]


@shares_runs
def test_calls_on_an_uncharged_tier_are_estimated(story):
    story.bill("4.00")
    story.count(MILLION, service_tier="standard")
    story.count(MILLION, service_tier="priority")
    story.terms[DAY]["uncharged_tiers"] = ["priority"]
    story.call("plain", input_tokens=MILLION)
    story.call("committed", input_tokens=MILLION, service_tier="priority")
    yield
    assert story.cost_by_task() == {"plain": 4}
    assert story.rows("select task_id from task_costs where estimated_usd = 4") == [("committed",)]


@shares_runs
def test_an_unpriced_model_is_reconciled_by_units(story):
    story.bill("9.00", model="claude-unheard-of", quantity=300)
    story.call("one", model="claude-unheard-of", input_tokens=100)
    story.call("two", model="claude-unheard-of", input_tokens=200)
    yield
    assert story.cost_by_task() == {"one": 3, "two": 6}
    assert story.rows("select distinct list_usd from calls") == [(None,)]


@shares_runs
def test_a_fee_for_the_providers_own_tool_is_not_counted_twice(story):
    story.bill("4.00", quantity=MILLION)
    story.bill("0.03", model=None, component="web_search", quantity=3)
    story.call("search", input_tokens=MILLION, tool_fees_usd=0.05)
    story.write(
        {"timestamp": "2026-12-01T09:31:00Z", "task_id": "search", "tool": "maps", "tool_fees_usd": 0.5}
    )
    yield
    assert story.rows("select reconciled_usd, tool_fees_usd, total_usd from task_costs") == [
        (usd("4.03"), usd("0.52"), usd("4.55"))
    ]


@shares_runs
def test_searches_logged_as_a_count_and_as_a_fee_are_paid_once(story):
    story.call("search", input_tokens=0, web_search_requests=3, tool_fees_usd=0.03)
    yield
    assert story.rows("select estimated_usd, tool_fees_usd from task_costs") == [(usd("0.03"), 0)]


def test_a_task_adds_up_over_days_and_attempts(scenario):
    scenario.configure('[tool_prices]\nmaps = 0.25\n[outcomes]\nmerged = "accepted"')
    scenario.bill("4.00", quantity=MILLION)
    scenario.call("T", input_tokens=MILLION, agent="triage", release="v1")
    scenario.write({"timestamp": "2026-12-01T09:31:00Z", "task_id": "T", "tool": "maps"})
    scenario.write(
        {"timestamp": "2026-12-01T09:32:00Z", "task_id": "T", "event": "outcome", "result": "failed"}
    )
    scenario.call("T", input_tokens=2 * MILLION, attempt=2, day=NEXT_DAY, release="v2")
    scenario.write({"task_id": "T", "event": "outcome", "result": "merged"})
    scenario.write({"task_id": "T", "event": "outcome", "result": "done"})
    scenario.run()
    assert scenario.rows(
        "select role, release, outcome, attempts, model_calls, reconciled_usd, estimated_usd, tool_fees_usd, "
        "total_usd, retry_usd, is_complete from task_costs"
    ) == [("triage", "v2", "accepted", 2, 2, 4, 8, usd("0.25"), usd("12.25"), usd("4.25"), True)]


@shares_runs
def test_a_line_for_a_month_is_claimed_by_the_calls_of_all_its_days(story):
    days = [DAY + timedelta(days=offset) for offset in range(10)]
    story.lines.update({day: [] for day in days})
    story.bill("12.00", quantity=3 * MILLION, last_day=days[-1])
    story.call("a", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"a": 4, UNATTRIBUTED: 8}
    story.call("b", day=days[8], input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"a": 4, "b": 4, UNATTRIBUTED: 4}
    assert story.gaps().keys() == {"unlogged_usage"}


@shares_runs
def test_typed_lines_fill_first_and_a_line_with_no_model_last(story):
    story.bill("4.00", quantity=MILLION)
    story.bill("8.00", component="tokens")
    story.bill("6.00", component="tokens", model=None)
    story.call("opus", input_tokens=2 * MILLION)
    story.call("sonnet", model=SONNET, input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"opus": 8, "sonnet": 2, UNATTRIBUTED: 8}


def test_sources_with_a_key_in_common_each_find_their_own_spend(scenario):
    second = '[[logs]]\npaths = "other.jsonl"\napi_key_ids = ["key_b", "key_c"]'
    scenario.configure(second, source='api_key_ids = ["key_a", "key_b"]')
    for key in ("key_a", "key_b", "key_c"):
        scenario.bill("8.00", api_key_id=key, quantity=2 * MILLION)
    scenario.call("a", input_tokens=3 * MILLION)
    scenario.log = scenario.folder / "other.jsonl"
    scenario.call("b", input_tokens=3 * MILLION)
    assert scenario.cost_by_task() == {"a": 12, "b": 12}


@shares_runs
def test_a_credit_with_no_units_does_not_look_like_unlogged_spend(story):
    story.bill("4.00", quantity=MILLION)
    story.bill("-1.00")
    story.count(MILLION)
    story.call("a", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"a": 4, UNATTRIBUTED: -1}
    assert story.gaps() == {"account_charge": (-1, None)}


@shares_runs
def test_calls_that_state_their_cache_life_claim_before_those_that_might_be_either(story):
    story.bill("10.00", component="cache_write", quantity=2 * MILLION)
    story.bill("16.00", component="cache_write_1h", quantity=2 * MILLION)
    story.call("long", input_tokens=0, cache_write_tokens=MILLION, cache_write_1h_tokens=MILLION)
    story.call("short", input_tokens=0, cache_write_tokens=MILLION, cache_write_1h_tokens=0)
    story.call("unstated", input_tokens=0, cache_write_tokens=2 * MILLION)
    yield
    assert story.cost_by_task() == {"long": 8, "short": 5, "unstated": 13}


@shares_runs
def test_a_batch_gives_back_the_day_befores_spend_once_its_own_bill_arrives(story):
    story.bill("2.00", service_tier="batch", quantity=MILLION)
    story.bill("1.00", day=NEXT_DAY, component="account_charge", model=None)
    story.call("a", day=NEXT_DAY, service_tier="batch", input_tokens=MILLION)
    yield
    assert story.cost_by_task() == {"a": 2, UNATTRIBUTED: 1}
    story.bill("2.00", day=NEXT_DAY + timedelta(days=1), service_tier="batch", quantity=MILLION)
    yield
    assert story.cost_by_task() == {"a": 2, UNATTRIBUTED: 3}


def test_a_watermark_that_moves_on_an_idle_day_publishes_nothing(scenario):
    scenario.lines[DAY] = []
    scenario.terms[DAY]["covers_until"] = at("05:00")
    assert scenario.run().is_new
    scenario.terms[DAY]["covers_until"] = at("06:00")
    assert not scenario.run().is_new
    scenario.call("a", clock="07:00", input_tokens=MILLION)
    scenario.run()
    assert "stops at 06:00" in scenario.evidence("missing_bill")
