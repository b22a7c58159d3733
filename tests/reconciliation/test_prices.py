"""The SQL's list prices, against genai-prices' own arithmetic and against figures worked by hand."""

import random
from datetime import date

from genai_prices import Usage, calc_price
from scenario import MILLION, OPUS, at, usd

CONTEXTS = {
    None: {},
    "batch": {"processing": "batch"},
    "flex": {"service_tier": "flex"},
    "priority": {"service_tier": "priority"},
}


def prices_by_task(scenario):
    scenario.run()
    return dict(scenario.rows("select task_id, list_usd from calls"))


def test_sql_agrees_with_calc_price(scenario):
    draw = random.Random(7)
    expected = {}
    for number in range(400):
        model = draw.choice(
            [OPUS, "claude-haiku-5-5", "claude-sonnet-4-5-20250929", "gpt-6-luna", "gpt-5-mini"]
        )
        tier = draw.choice([None, "batch"] if model.startswith("claude") else list(CONTEXTS))
        fresh, read, write, output = (draw.choice([0, 100_000, draw.randrange(150_000)]) for _ in range(4))
        long_write, searches = draw.randint(0, write), draw.choice([0, 0, 3])
        usage = Usage(
            input_tokens=fresh + read + write,
            cache_read_tokens=read,
            cache_write_tokens=write,
            cache_write_1h_tokens=long_write,
            output_tokens=output,
            web_searches=searches,
        )
        price = calc_price(usage, model, genai_request_timestamp=at("09:30"), price_context=CONTEXTS[tier])
        expected[str(number)] = price.total_price
        scenario.call(
            number,
            model=model,
            service_tier=tier,
            input_tokens=fresh,
            cache_read_tokens=read,
            cache_write_tokens=write,
            cache_write_1h_tokens=long_write,
            output_tokens=output,
            web_search_requests=searches,
        )
    assert prices_by_task(scenario) == expected


def test_a_price_that_may_be_wrong_puts_its_task_in_doubt(scenario):
    sonnet = "claude-sonnet-4-5"  # $3 a million, and $6 for prompts of over 200,000 tokens
    for task, requests, tokens in [("one", 1, 400_000), ("four", 4, 400_000), ("short", 4, 100_000)]:
        scenario.call(
            task, model=sonnet, usage={"requests": requests, "input_tokens": tokens, "output_tokens": 0}
        )
    for model in ("sonar", "sonar-deep-research"):
        scenario.call(model, model=model, provider="perplexity", input_tokens=MILLION)
    for model in ("gpt-4o-audio-preview", "gpt-4o:online", "deepseek/deepseek-r1:free", "ollama/deepseek-r1"):
        scenario.call(model, model=model, input_tokens=MILLION)
    scenario.run()
    rows = scenario.rows(
        "select task_id, list_usd, list_contains(doubts, 'untied_usage') from calls join task_costs using (task_id)"
    )
    assert {task: tuple(rest) for task, *rest in rows} == {
        "one": (usd("2.40"), False),
        "four": (usd("1.20"), True),
        "short": (usd("0.30"), False),
        "sonar": (1, True),
        "sonar-deep-research": (2, True),
        "gpt-4o-audio-preview": (usd("2.50"), True),
        "gpt-4o:online": (usd("2.50"), True),
        "deepseek/deepseek-r1:free": (0, False),
        "ollama/deepseek-r1": (None, False),
    }


def test_what_genai_prices_leaves_out(scenario):
    scenario.call(
        "early batch",
        day=date(2026, 6, 1),
        model="claude-opus-4-8",
        input_tokens=MILLION,
        service_tier="batch",
    )
    scenario.call("us", input_tokens=MILLION, inference_geo="us")
    scenario.call("fast", input_tokens=MILLION, speed="fast")
    scenario.call("suffix", model=f"anthropic/{OPUS}[1m]", input_tokens=MILLION)
    scenario.call("routed", model="google/gemini-3-pro-preview", provider="openrouter", input_tokens=100_000)
    assert prices_by_task(scenario) == {
        "early batch": usd("2.50"),
        "us": usd("4.40"),
        "fast": 8,
        "suffix": 4,
        "routed": usd("0.20"),
    }


def test_an_override_holds_on_its_days_and_moves_the_batch_price(scenario):
    scenario.configure(f'[[prices]]\nmodel = "{OPUS}"\nfrom = 2026-12-02\nto = 2026-12-02\ninput = 3')
    for day in (1, 2, 3):
        scenario.call(f"day {day}", day=date(2026, 12, day), input_tokens=MILLION, output_tokens=MILLION)
    scenario.call("batch", day=date(2026, 12, 2), input_tokens=MILLION, service_tier="batch")
    assert prices_by_task(scenario) == {"day 1": 24, "day 2": 23, "day 3": 24, "batch": usd("1.50")}


def test_a_model_with_no_price_is_unknown_until_it_has_one(scenario):
    scenario.call("T", model="in-house-7b", input_tokens=MILLION)
    assert prices_by_task(scenario) == {"T": None}
    assert scenario.rows("select is_complete from task_costs") == [(False,)]
    assert "in-house-7b" in scenario.evidence("unpriced_model")
    scenario.configure('[[prices]]\nmodel = "in-house-7b"\ninput = 0.1')
    assert prices_by_task(scenario) == {"T": usd("0.10")}
    assert scenario.rows("select total_usd, is_complete from task_costs") == [(usd("0.10"), True)]


def test_counts_that_do_not_tie_are_a_doubt_that_only_a_bill_bounds(scenario):
    usage = {"prompt_tokens": MILLION, "completion_tokens": 0, "total_tokens": MILLION + 777}
    scenario.call("billed", usage=usage)
    scenario.bill(6, quantity=1_500_000)
    scenario.call("unbilled", model="gpt-5-mini", usage=usage)
    scenario.run()
    assert scenario.rows(
        "select task_id, total_usd, low_usd, high_usd from task_costs where 'untied_usage' in doubts order by all"
    ) == [("billed", 4, 0, 6), ("unbilled", usd("0.25"), 0, None)]
