from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tieout.connectors.providers.anthropic_rows import analytics_lines, legacy_lines, legacy_usage

from .wire import KEY, Response, billed, columns, december, page, usual


def analytics_line(amount="41280.000000", **group):
    cost = {"amount": amount, "list_amount": "51600.000000", "currency": "USD"}
    (row,) = analytics_lines({"group": {"model": "claude-opus-5", **group}, "cost": cost})
    return row


def test_amounts_are_cents():
    assert columns([analytics_line()], "billed_usd", "list_usd") == [(Decimal("412.80"), 516)]


@pytest.mark.parametrize(
    ("cost_type", "token_type", "expected"),
    [
        (
            "tokens",
            "cache_creation.ephemeral_1h_input_tokens",
            ("cache_write_1h", "claude-opus-5", "standard"),
        ),
        ("tokens", None, ("tokens", "claude-opus-5", "standard")),
        ("tokens", "dream_tokens", ("other", "claude-opus-5", None)),
        ("web_search", None, ("web_search", None, None)),
        ("session_usage", None, ("other", "claude-opus-5", None)),
    ],
)
def test_components(cost_type, token_type, expected):
    row = analytics_line(cost_type=cost_type, token_type=token_type)
    assert columns([row], "component", "model", "speed") == [expected]


@pytest.mark.parametrize(
    ("description", "window", "geo", "expected"),
    [
        ("Claude Opus 5 - Input Tokens", "0-200k", "not_available", ("standard", "short", None)),
        ("Claude Opus 5 - Fast - Input Tokens", "200k-1M", "us", ("fast", "long", "us")),
    ],
)
def test_legacy_dimensions(description, window, geo, expected):
    result = {"amount": "1", "currency": "USD", "cost_type": "tokens", "token_type": "uncached_input_tokens"}
    rows = legacy_lines(result | {"description": description, "context_window": window, "inference_geo": geo})
    assert columns(rows, "speed", "context_window", "inference_geo") == [expected]


def test_usage_has_a_row_for_each_component_that_was_used():
    writes = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 3}
    usage = {
        "uncached_input_tokens": 1,
        "cache_read_input_tokens": 2,
        "cache_creation": writes,
        "output_tokens": 4,
    }
    rows = legacy_usage(usage | {"server_tool_use": {"web_search_requests": 5}})
    expected = {"input": 1, "cache_read": 2, "cache_write_1h": 3, "output": 4, "web_search": 5}
    assert dict(columns(rows, "component", "quantity")) == expected


def test_the_earlier_watermark_ends_the_bill(connect, server):
    server.script = lambda request: (
        request.path.endswith("usage") and usual(request) | {"data_refreshed_at": "2026-12-19T22:30:00Z"}
    )
    whole, partial, unserved = connect("analytics").pull(december(18, 20))
    assert (whole.covers_until, partial.covers_until) == (None, datetime(2026, 12, 19, 22, 30, tzinfo=UTC))
    assert not unserved.is_failure


def test_no_rows_is_zero_only_before_a_watermark(connect, server):
    server.script = lambda _: page([], data_refreshed_at="2026-12-20T08:00:00Z")
    assert [billed(bill) for bill in connect("analytics").pull(december(1))] == [0]
    server.script = lambda _: page([], data_refreshed_at=None)
    assert [result.is_failure for result in connect("analytics").pull(december(1))] == [False]


def test_filler_rows_are_dropped(connect, server):
    def script(request):
        body = usual(request)
        if request.is_cost:
            filler = {"group": {"cost_type": "web_search"}, "cost": {"amount": "0.000000", "currency": "USD"}}
            body["data"].append(body["data"][0] | filler)
        return body

    server.script = script
    (bill,) = connect("analytics").pull(december(1))
    assert columns(bill.lines, "component") == [("input",)]


@pytest.mark.parametrize("api", ["analytics", "legacy"])
@pytest.mark.parametrize(("today", "is_final"), [(7, False), (8, True)])
def test_a_month_is_final_a_week_after_it_ends(connect, server, api, today, is_final):
    bills = list(
        connect(api, now=datetime(2026, 12, today, tzinfo=UTC)).pull([date(2026, 11, 1), date(2026, 11, 30)])
    )
    assert [(bill.is_final, list(bill.uncharged_tiers)) for bill in bills] == [(is_final, ["priority"])] * 2
    assert server.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize(("api", "day"), [("analytics", date(2025, 12, 31)), ("legacy", date(2026, 12, 20))])
def test_days_out_of_reach_are_not_asked_for(connect, server, api, day):
    assert [result.is_failure for result in connect(api).pull([day])] == [False]
    assert server.requests == []


def test_the_legacy_default_workspace_is_a_value(connect, server):
    def script(request):
        body = usual(request)
        for result in (result for bucket in body["data"] for result in bucket.get("results", ())):
            result["workspace_id"] = None
        return body

    server.script = script
    (bill,) = connect("legacy").pull(december(1))
    assert columns([*bill.lines, *bill.usage], "scope_id", "scope_name", "api_key_id") == [
        ("default", "default", None),
        ("default", "default", "key_1"),
    ]


def test_an_organization_without_analytics_is_pointed_to_legacy(connect, server):
    server.script = lambda _: Response(400, {"error": {"message": "Not available with HIPAA readiness"}})
    (result,) = connect("analytics").pull(december(1))
    assert 'api = "legacy"' in result.reason
