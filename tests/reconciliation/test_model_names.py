"""Names on bills meet names in logs."""

import pytest
from scenario import MILLION, SONNET, usd
from stories import shares_runs

from tieout.connectors.models import seller_of
from tieout.connectors.prices import find_model, model_key
from tieout.connectors.providers.openrouter_rows import token_line


@pytest.mark.parametrize(
    ("seller", "logged", "billed", "another"),
    [
        ("openai", "gpt-4", "gpt-4-0613", "gpt-4-turbo"),
        ("openai", "openai:o4-mini", "o4-mini-2025-04-16", "o4"),
        ("anthropic", "anthropic:claude-haiku-4-5", "claude-haiku-4-5-20251001", "claude-haiku-4"),
        ("openrouter", "qwen/qwen3-32b", "qwen/qwen3-32b-04-28", "qwen/qwen3-14b"),
        (
            "openrouter",
            "deepseek/deepseek-v4-flash-0731",
            "deepseek/deepseek-v4-flash-20260731",
            "deepseek/deepseek-v4-flash",
        ),
        (None, "mistral:7b", "MISTRAL:7B", "gemma:7b"),
    ],
)
def test_spellings_of_one_model_meet_and_others_do_not(seller, logged, billed, another):
    assert model_key(seller, logged) == model_key(seller, billed) != model_key(seller, another)


def test_an_id_can_name_the_seller_and_so_the_price_list():
    assert seller_of("openrouter:anthropic/claude-haiku-4.5") == "openrouter"
    regional = find_model("focus", "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0")
    assert regional.id.startswith("regional.")


def test_unmatched_models_with_the_same_units_are_found_and_an_alias_joins_them(scenario):
    scenario.call("T", model="prod-chat", provider="anthropic", input_tokens=MILLION)
    scenario.bill(4, quantity=MILLION)
    scenario.bill(6, model=SONNET, quantity=3 * MILLION)
    assert scenario.cost_by_task() == {None: 10}
    assert scenario.rows("select action, impact_usd from coverage_gaps where cause = 'unmatched_model'") == [
        ('If they are one model, add "prod-chat" = "claude-opus-5-5" under [model_aliases].', 4)
    ]
    scenario.configure('[model_aliases]\n"prod-chat" = "claude-opus-5-5"')
    assert scenario.cost_by_task() == {"T": 4, None: 6}
    assert scenario.rows("select model, list_usd from calls") == [("prod-chat", 4)]
    assert set(scenario.gaps()) == {"unlogged_usage"}


@shares_runs
def test_a_line_that_is_regional_throughout_charges_logged_tokens_its_own_rate(story):
    story.call("T", input_tokens=MILLION)
    story.bill("13.2", quantity=3 * MILLION, list_usd="13.2")
    yield
    assert story.cost_by_task() == {"T": usd("4.4"), None: usd("8.8")}


def test_logs_and_prices_may_have_a_permaslug_or_the_id_that_its_bill_was_given(scenario):
    name, permaslug = "acme/swift", "acme/swift-chat-v3-20260801"
    scenario.configure(
        f'[providers.openrouter]\nbase_url = "http://127.0.0.1:9"\n[[prices]]\nmodel = "{permaslug}"\ninput = 2'
    )
    line = token_line(permaslug, None, usd(12), 6 * MILLION)
    scenario.other_bills["openrouter"] = line | {"model": name}
    for millions, model in enumerate([name, permaslug, f"openrouter/{permaslug}:nitro"], 1):
        scenario.call(str(millions), model=model, input_tokens=millions * MILLION)
    assert scenario.cost_by_task() == {"1": 2, "2": 4, "3": 6}
    assert dict(scenario.rows("select task_id, list_usd from calls")) == {"1": 2, "2": 4, "3": 6}


@shares_runs
def test_a_listed_name_with_an_unknown_suffix_has_no_price(story):
    unknown = [
        "claude-opus-4-1-custom",
        "claude-opus-4-10",
        "claude-opus-4-1-20250805-acme",
        "gemini-2.5-pro-acme",
    ]
    known = ["claude-opus-4-1-20250805", "claude-opus-4-1[1m]", "gemini-2.5-pro-preview-05-06"]
    known += ["us.anthropic.claude-opus-4-1-20250805-v1:0", "ft:gpt-4o-mini-2024-07-18:acme::a1"]
    for model in unknown + known:
        story.call(model, model=model, input_tokens=1000)
    yield
    rows = story.rows("select task_id from task_costs where certainty = 'unknown' and high_usd is null")
    assert {task for (task,) in rows} == set(unknown)
    assert find_model("azure", "gpt-4.1-2025-04-14.ft-a1") is None
