"""Which bill a call claims, where there are several accounts and sellers."""

import json
from decimal import Decimal

import pytest
from scenario import DAY, MILLION, NOW, OPUS, at, query_warehouse

from tieout.connectors.bill import Bill
from tieout.pipelines.refresh import refresh
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store
from tieout.pipelines.warehouse.routing import could_bill, route, source_accounts
from tieout.schemas.config import Config
from tieout.schemas.project import load_project

TWO_ACCOUNTS = "prod:anthropic research:anthropic"
EVERY_SELLER = "anthropic openai openrouter aws:bedrock azure:focus gcp-prod:focus"


def settings(providers):
    """From words such as `openai` and `prod:anthropic`."""
    types = {word.partition(":")[0]: word.rpartition(":")[2] for word in providers.split()}
    return {
        name: {"type": kind}
        | ({"files": "bills/*"} if kind == "focus" else {"base_url": "http://127.0.0.1:9"})
        for name, kind in types.items()
    }


def config(providers, **source):
    return Config.model_validate(
        {"start": DAY, "providers": settings(providers), "logs": [{"paths": "logs/*", **source}]}
    )


@pytest.mark.parametrize(
    ("providers", "logged", "model", "expected"),
    [
        (EVERY_SELLER, None, OPUS, "anthropic"),
        (EVERY_SELLER, None, "gpt-6.1-sol", "openai"),
        (EVERY_SELLER, None, "anthropic/claude-opus-5.5", "openrouter"),
        (EVERY_SELLER, None, "google/gemini-3-pro-preview", "openrouter"),
        (EVERY_SELLER, None, "us.anthropic.claude-opus-5-5-v1:0", "aws"),
        (EVERY_SELLER, None, "arn:aws:bedrock:us-east-1:1:application-inference-profile/x", "aws"),
        (EVERY_SELLER, None, "claude-opus-5-5@20260901", "gcp-prod"),
        (EVERY_SELLER, None, "gemini-3-pro-preview", "gcp-prod"),
        (EVERY_SELLER, None, "azure/gpt-6.1-sol", "azure"),
        (EVERY_SELLER, None, "house-model", None),
        (EVERY_SELLER, "aws.bedrock", OPUS, "aws"),
        (EVERY_SELLER, "vertex_ai", OPUS, "gcp-prod"),
        (EVERY_SELLER, "OpenAI", "anthropic/claude-opus-5.5", "openai"),
        ("anthropic", None, "anthropic/claude-opus-5-5", "anthropic"),
        ("anthropic", None, "us.anthropic.claude-opus-5-5-v1:0", "bedrock"),
        ("aws:bedrock", None, OPUS, "anthropic"),
        ("prod:anthropic", "anthropic", OPUS, "prod"),
        ("anthropic research:anthropic", None, OPUS, "anthropic"),
        (TWO_ACCOUNTS, "research", OPUS, "research"),
        (TWO_ACCOUNTS, None, OPUS, "anthropic"),
        ("cloud:focus", "azure", "gpt-6.1-sol", "cloud"),
        ("azure-eu:focus azure-us:focus", "azure", "gpt-6.1-sol", "azure"),
        ("prod:bedrock aws-research:focus", "bedrock", OPUS, "bedrock"),
    ],
)
def test_a_call_has_one_route(providers, logged, model, expected):
    assert route(config(providers), logged, model) == expected


@pytest.mark.parametrize(
    ("providers", "log_format", "expected"),
    [
        (TWO_ACCOUNTS, "native", {"anthropic": "research"}),
        ("anthropic research:anthropic", "otel", {"anthropic": "research"}),
        ("anthropic research:anthropic", "native", {}),
        ("anthropic research:openai", "otel", {}),
    ],
)
def test_a_source_chooses_among_its_sellers_accounts(providers, log_format, expected):
    given = config(providers, provider="research", format=log_format)
    assert source_accounts(given, given.logs[0]) == expected
    assert could_bill(given, "research", "anthropic", OPUS) == bool(expected)


@pytest.fixture
def allocate(tmp_path):
    """Each provider bills $4 for a million tokens, used from 09:00 to 10:00."""

    def allocate(providers, *lines, source="", model=OPUS):
        sections = "".join(
            f"[providers.{name}]\n" + "".join(f'{key} = "{value}"\n' for key, value in given.items())
            for name, given in settings(providers).items()
        )
        (tmp_path / "tieout.toml").write_text(
            f'start = {DAY}\n{sections}[[logs]]\npaths = "*.jsonl"\n{source}'
        )
        dated = (json.dumps({"timestamp": at("09:30").isoformat(), **line}) + "\n" for line in lines)
        (tmp_path / "agent.jsonl").write_text("".join(dated))
        project = load_project(tmp_path / "tieout.toml")
        what = {"model": model, "component": "input", "quantity": Decimal(MILLION)}
        usage = [what | {"starts_at": at("09:00"), "ends_at": at("10:00")}]
        for name in project.config.providers:
            save_pull(
                open_store(project.data_dir), name, Bill(DAY, [what | {"billed_usd": 4}], usage), "", NOW
            )
        refresh(project, {}, NOW, lambda _: None)
        return query_warehouse(
            tmp_path,
            "select provider, task_id, sum(allocated_usd) from allocations group by all order by all",
        )

    return allocate


def call(task, **fields):
    return {"task_id": task, "model": OPUS, "input_tokens": MILLION, "output_tokens": 0, **fields}


def missing_bills(folder):
    return query_warehouse(
        folder, "select impact_usd, evidence, action from coverage_gaps where cause = 'missing_bill'"
    )


def test_an_ambiguous_call_claims_no_bill_and_the_gap_says_what_to_set(allocate, tmp_path):
    assert allocate(TWO_ACCOUNTS, call("T-1")) == [("prod", None, 4), ("research", None, 4)]
    assert query_warehouse(tmp_path, "select reconciled_usd, estimated_usd from task_costs") == [(0, 4)]
    [(impact, evidence, action)] = missing_bills(tmp_path)
    assert impact == 4
    assert "which account they used: prod or research" in evidence
    assert action == 'Set `provider` on the log source, or on each line, to "prod" or "research".'


def test_setting_the_sources_provider_settles_it(allocate, tmp_path):
    lines = call("T-1", provider="anthropic"), call("T-2", provider="prod")
    assert allocate(TWO_ACCOUNTS, *lines) == [("prod", "T-2", 4), ("research", None, 4)]
    settled = allocate(TWO_ACCOUNTS, *lines, source='provider = "research"')
    assert settled == [("prod", "T-2", 4), ("research", "T-1", 4)]
    assert missing_bills(tmp_path) == []


def test_a_model_of_no_known_seller_claims_no_bill(allocate, tmp_path):
    prices = '[[prices]]\nmodel = "house-model"\ninput = 3\noutput = 3'
    assert allocate("anthropic", call("T-1", model="house-model"), source=prices) == [("anthropic", None, 4)]
    [(impact, evidence, action)] = missing_bills(tmp_path)
    assert impact == 3
    assert "house-model" in evidence
    assert "Set `provider`" in action


def test_a_model_of_no_known_seller_goes_to_the_one_bill_that_has_it(allocate):
    line = call("T-1", model="house-model")
    assert allocate("openai", line, model="house-model") == [("openai", "T-1", 4)]
    found = allocate("openai openrouter", line, model="house-model")
    assert found == [("openai", None, 4), ("openrouter", None, 4)]


@pytest.mark.parametrize("fields", [{"model": OPUS}, {"provider": "anthropic"}], ids=str)
def test_an_ambiguous_step_is_not_charged_to_two_bills(allocate, tmp_path, fields):
    found = allocate(TWO_ACCOUNTS, {"task_id": "T-1", "action": "llm_call", **fields})
    assert found == [("prod", None, 4), ("research", None, 4)]
    assert "prod or research" in missing_bills(tmp_path)[0][1]
