"""The official SDKs read the sandbox, and hold its replies to their own types."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import anthropic
import openai
import pytest
import requests

from tieout.sandbox.anthropic import DEFAULT_WORKSPACE
from tieout.sandbox.fleet import Call, Charge, Fleet
from tieout.sandbox.server import Sandbox

START = datetime(2026, 12, 18, tzinfo=UTC)
NOW = datetime(2026, 12, 28, 12, tzinfo=UTC)
SINCE = int(START.timestamp())
TOKENS = {
    "input_tokens": 1000,
    "cache_read_tokens": 100_000,
    "cache_write_tokens": 4000,
    "output_tokens": 2000,
}
# Either model costs 0.2 + 1 + 1 + 2 cents for these, and a cent for the search: 4.68 cents at 10% off.
MODELS = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5"}


@pytest.fixture(scope="module")
def sandbox():
    """One call a day to each provider, but for a quiet second day."""
    calls = [
        Call(
            task_id="T",
            provider=provider,
            model=model,
            started_at=START + timedelta(days=offset, hours=9, minutes=30),
            scope_id=DEFAULT_WORKSPACE if provider == "anthropic" else "proj_old",
            web_search_requests=1,
            **TOKENS,
        )
        for provider, model in MODELS.items()
        for offset in (0, *range(2, 11))
    ]
    charges = [Charge("anthropic", date(2026, 12, 20), "Code Execution Usage", Decimal(3))]
    with Sandbox(Fleet(calls, charges, archived={"proj_old"}), "0.1", NOW) as sandbox:
        yield sandbox


def openai_admin(sandbox, key=None):
    return openai.OpenAI(
        admin_api_key=key or sandbox.env["OPENAI_ADMIN_KEY"],
        base_url=f"{sandbox.base_url}/v1",
        _strict_response_validation=True,
    ).admin.organization


def anthropic_admin(sandbox, key=None):
    return anthropic.Anthropic(
        api_key=key or sandbox.env["ANTHROPIC_ADMIN_KEY"],
        base_url=sandbox.base_url,
        _strict_response_validation=True,
    ).beta.organization


def test_openai_costs_are_seven_ungrouped_days_unless_asked(sandbox):
    costs = openai_admin(sandbox).usage.costs
    first = costs(start_time=SINCE)
    rest = costs(start_time=SINCE, page=first.next_page)
    assert (len(first.data), len(rest.data), rest.has_more) == (7, 4, False)
    assert [(each.line_item, each.amount.value) for each in first.data[0].results] == [(None, 0.0468)]
    assert first.data[1].results == []
    with pytest.raises(openai.BadRequestError, match="does not match"):
        costs(start_time=SINCE + 1, page=first.next_page)


def test_openai_line_items_mix_numbers_and_strings(sandbox):
    costs = openai_admin(sandbox).usage.with_raw_response.costs(start_time=SINCE, group_by=["line_item"])
    assert {each.line_item: (each.amount.value, each.quantity) for each in costs.parse().data[0].results} == {
        "gpt-6.1-sol, input": (0.0018, 1000),
        "gpt-6.1-sol, cached input": (0.009, 100_000),
        "gpt-6.1-sol, cache writes": (0.009, 4000),
        "gpt-6.1-sol, output": (0.018, 2000),
        "web search tool calls": (0.009, 1),
    }
    assert '"value": 0.009,' in costs.text
    assert '"value": "0.009000' in costs.text


@pytest.mark.parametrize(("width", "limit", "busy"), [("1d", 31, 0), ("1h", 168, 9), ("1m", 1440, 570)])
def test_openai_usage_counts_the_cache_in_its_input(sandbox, width, limit, busy):
    usage = openai_admin(sandbox).usage
    query = {"start_time": SINCE, "bucket_width": width, "group_by": ["model"]}
    (result,) = usage.completions(**query, limit=limit).data[busy].results
    assert (result.model, result.api_key_id, result.num_model_requests) == ("gpt-6.1-sol", None, 1)
    assert (result.input_tokens, result.input_cached_tokens, result.output_tokens) == (105_000, 100_000, 2000)
    assert usage.web_search_calls(**query, limit=limit).data[busy].results[0].num_requests == 1
    with pytest.raises(openai.BadRequestError):
        usage.completions(**query, limit=limit + 1)


def test_openai_hides_archived_projects_unless_asked(sandbox):
    projects = openai_admin(sandbox).projects
    assert list(projects.list()) == []
    assert [each.id for each in projects.list(include_archived=True)] == ["proj_old"]
    assert [each.name for each in projects.api_keys.list("proj_old")] == ["agent-fleet"]


def test_an_ordinary_key_is_refused(sandbox):
    with pytest.raises(openai.PermissionDeniedError, match="Missing scopes"):
        openai_admin(sandbox, "sk-proj-ordinary").usage.costs(start_time=SINCE)
    with pytest.raises(anthropic.AuthenticationError):
        anthropic_admin(sandbox, "sk-ant-api03-ordinary").analytics.cost.list(starting_at=START)


def test_anthropic_analytics_total_the_range_in_cents_unless_asked(sandbox):
    page = anthropic_admin(sandbox).analytics.cost.list(starting_at=START)
    (row,) = page.data
    assert (row.cost.amount, row.cost.list_amount, row.cost.requests) == ("346.800000", "352.000000", 10)
    assert row.group.model is None
    assert page.data_refreshed_at == NOW - timedelta(minutes=15)


def test_anthropic_analytics_pages_count_rows_before_their_splits(sandbox):
    page = anthropic_admin(sandbox).analytics.cost.list(
        starting_at=START,
        ending_at=NOW,
        time_bucket_width="1d",
        group_by=["cost_type", "token_type"],
        limit=2,
    )
    assert len(page.data) == 2 * 8
    assert page.data[0].starting_at.day == 20  # the largest comes first
    assert {row.starting_at.day for row in page} == {18, *range(20, 28)}
    assert sum(Decimal(row.cost.amount) for row in page) == 300 + 9 * Decimal("4.68")


def test_anthropic_usage_counts_the_cache_apart(sandbox):
    usage = anthropic_admin(sandbox).analytics.usage
    query = {"starting_at": START, "time_bucket_width": "1m", "group_by": ["api_key_id"]}
    (row,) = usage.list(**query, ending_at=START + timedelta(days=1))
    assert (row.starting_at.minute, row.group.api_key_id) == (30, "key_fleet")
    assert (row.usage.uncached_input_tokens, row.usage.cache_read_input_tokens) == (1000, 100_000)
    with pytest.raises(anthropic.BadRequestError):
        usage.list(**query, ending_at=START + timedelta(days=2))


def test_anthropic_hides_the_default_workspace_unless_asked(sandbox):
    admin = anthropic_admin(sandbox)
    assert [each.name for each in admin.workspaces.list()] == ["Agents"]
    assert [each.name for each in admin.workspaces.list(include_default=True)] == ["Agents", "Default"]
    assert [each.name for each in admin.api_keys.list()] == ["agent-fleet"]


def test_the_legacy_cost_report_which_no_sdk_wraps(sandbox):
    def ask(**query):
        headers = {"x-api-key": sandbox.env["ANTHROPIC_ADMIN_KEY"], "anthropic-version": "2023-06-01"}
        url = f"{sandbox.base_url}/v1/organizations/cost_report"
        return requests.get(url, {"starting_at": START.isoformat(), **query}, headers=headers, timeout=30)

    buckets = ask(**{"group_by[]": "workspace_id"}).json()["data"]
    assert len(buckets) == 7
    assert [(each["workspace_id"], each["amount"]) for each in buckets[0]["results"]] == [(None, "4.680000")]
    assert ask(limit=31).json()["data"][-1]["starting_at"] == "2026-12-27T00:00:00Z"
    assert ask(starting_at="2026-12-28T00:00:00Z").status_code == 400
    assert ask(**{"group_by[]": "api_key_id"}).status_code == 400
