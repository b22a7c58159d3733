"""Names on bills meet names in logs."""

import pytest
from scenario import MILLION, SONNET, usd

from tieout.connectors.models import seller_of
from tieout.connectors.prices import find_model, model_key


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


def test_a_line_that_is_regional_throughout_charges_logged_tokens_its_own_rate(scenario):
    scenario.call("T", input_tokens=MILLION)
    scenario.bill("13.2", quantity=3 * MILLION, list_usd="13.2")
    assert scenario.cost_by_task() == {"T": usd("4.4"), None: usd("8.8")}
