from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.connectors.providers.openai_rows import completions_usage, cost_lines
from tieout.schemas.bills import COMPONENTS

from .wire import KEY, Response, billed, columns, december, page, usual


def line(line_item, **fields):
    (row,) = cost_lines({"amount": {"value": "1.5", "currency": "usd"}, "line_item": line_item, **fields})
    return row


@pytest.mark.parametrize(
    ("line_item", "expected"),
    [
        ("gpt-6-luna, input", ("gpt-6-luna", "input", "standard", "short")),
        ("gpt-6.3-astra, input_tokens", ("gpt-6.3-astra", "input", "standard", "short")),
        ("gpt-5.4, cached input, long context", ("gpt-5.4", "cache_read", "standard", "long")),
        ("gpt-5.6-luna, cache writes", ("gpt-5.6-luna", "cache_write", "standard", "short")),
        ("flex | gpt-6-luna, cache writes - 12hr", ("gpt-6-luna", "cache_write_1h", "flex", "short")),
        ("fast | gpt-5-mini, output", ("gpt-5-mini", "output", "priority", "short")),
        ("batch api | gpt-5_1-2025-11-13, input", ("gpt-5.1-2025-11-13", "input", "batch", "short")),
        ("ft-gpt-4o-2024-08-06, output", ("ft-gpt-4o-2024-08-06", "output", "standard", "short")),
        ("text-embedding-3-small", ("text-embedding-3-small", "input", "standard", "short")),
        ("gpt-image-1 text, input", ("gpt-image-1", "input", "standard", "short")),
        (
            "gpt-realtime-2.1 audio, cached input",
            ("gpt-realtime-2.1", "cache_read_audio", "standard", "short"),
        ),
        ("evals | gpt-4o-mini, input", ("gpt-4o-mini", "other", None, None)),
        ("gpt-5, daydreams", ("gpt-5", "other", None, None)),
        ("web search tool calls", (None, "web_search", None, None)),
        ("assistants api | file search", (None, "other", None, None)),
        ("whisper", (None, "other", None, None)),
        (None, (None, "total", None, None)),
    ],
)
def test_line_items(line_item, expected):
    assert columns([line(line_item)], "model", "component", "service_tier", "context_window") == [expected]


@pytest.mark.parametrize(
    ("line_item", "token_type", "component"),
    [
        ("gpt-5, reworded", "input_cache_write_30m", "cache_write"),
        ("gpt-5, input", "input_telepathic", "other"),
        ("gpt-5", "total", "tokens"),
        ("gpt-5, training", "total", "other"),
        ("text-embedding-3-small", "total", "input"),
        ("gpt-image-1 image, output", "output", "output_image"),
        ("Scale Tier capacity", "input", "other"),
    ],
)
def test_token_types(line_item, token_type, component):
    assert line(line_item, token_type=token_type)["component"] == component


@given(
    st.lists(
        st.sampled_from(["gpt-5", "flex", "|", ",", " ", "input", "audio", "long context"])
        | st.text(max_size=3)
    )
)
def test_no_line_item_loses_its_money(words):
    row = line("".join(words))
    assert row["billed_usd"] == Decimal("1.5")
    assert row["component"] in COMPONENTS


@pytest.mark.parametrize(
    ("unit", "tokens"), [("tokens", 12), ("1000_tokens", 12000), ("images", None), (None, None)]
)
def test_quantities_are_single_tokens(unit, tokens):
    assert line("gpt-5, input", quantity=12, quantity_unit=unit)["quantity"] == tokens


def test_usage_is_in_parts_that_do_not_overlap():
    inputs = {"input_tokens": 1000, "input_cached_tokens": 400, "input_audio_tokens": 60}
    cache = {
        "input_cached_image_tokens": 50,
        "input_cache_write_tokens": 100,
        "input_cache_write_12h_tokens": 30,
    }
    rows = completions_usage({**inputs, **cache, "output_tokens": 90, "output_audio_tokens": 10})
    assert dict(columns(rows, "component", "quantity")) == {
        "input": 440,
        "cache_read": 350,
        "cache_write": 70,
        "cache_write_1h": 30,
        "output": 80,
        "input_audio": 60,
        "cache_read_image": 50,
        "output_audio": 10,
    }
    with pytest.raises(ValueError, match="exceed"):
        completions_usage({"input_tokens": 1, "input_cached_tokens": 2, "output_tokens": 0})


@pytest.mark.parametrize(
    ("batch", "tier", "expected"),
    [
        (False, "default", "standard"),
        (False, None, "standard"),
        (True, "default", "batch"),
        (False, "flex-tier", "flex"),
        (None, None, None),
    ],
)
def test_usage_tiers(batch, tier, expected):
    (row,) = completions_usage({"input_tokens": 1, "output_tokens": 0, "batch": batch, "service_tier": tier})
    assert row["service_tier"] == expected


def test_today_is_partial_and_a_day_is_final_after_a_week(connect, server):
    *bills, tomorrow = connect("openai").pull(december(12, 21))
    assert [bill.is_final for bill in bills] == [True] + [False] * 8
    assert [bill.covers_until for bill in bills] == [None] * 8 + [datetime(2026, 12, 20, 11, 45, tzinfo=UTC)]
    assert not tomorrow.is_failure
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_just_after_midnight_yesterday_is_still_unfinished(connect):
    yesterday, today = connect("openai", now=datetime(2026, 12, 20, 0, 5, tzinfo=UTC)).pull(december(19, 20))
    assert yesterday.covers_until == datetime(2026, 12, 19, 23, 50, tzinfo=UTC)
    assert not today.is_failure


def test_costs_are_not_grouped_by_key_before_openai_could(connect):
    bills = connect("openai").pull([date(2025, 12, 5), date(2025, 12, 6)])
    assert [bill.lines[0]["api_key_id"] for bill in bills] == [None, "key_1"]


@pytest.mark.parametrize("message", ["Earliest supported start date: 2026-12-10 (UTC).", "Too far back."])
def test_days_past_the_history_are_findings(connect, server, message):
    too_old = Response(400, {"error": {"code": "reporting_lookback_exceeded", "message": message}})
    server.script = lambda request: request.is_cost and request.span[0].day < 10 and too_old
    results = list(connect("openai").pull(december(1, 11)))
    assert [each.is_failure for each in results[:9]] == [False] * 9
    assert [billed(each) for each in results[9:]] == [10, 11]


@pytest.mark.parametrize(("status", "searches"), [(None, [3]), (404, [])])
def test_other_usage_is_read_only_for_the_days_that_bill_it(connect, server, status, searches):
    def script(request):
        if request.is_cost:
            body = usual(request)
            body["data"][0]["results"].append({"amount": {"value": 1}, "line_item": "web search tool calls"})
            return body
        return status and "web_search" in request.path and Response(status)

    server.script = script
    bills = connect("openai").pull(december(1, 2))
    counted = [[row["quantity"] for row in bill.usage if row["component"] == "web_search"] for bill in bills]
    assert counted == [searches, []]
    assert not any("embeddings" in request.path for request in server.requests)


def test_listings_are_paged_and_include_the_archived(connect, server):
    def script(request):
        if request.path.endswith("/projects") and "after" not in request.query:
            assert request.query["include_archived"] == ["true"]
            return page([{"id": "proj_0", "name": "Old"}]) | {"has_more": True, "last_id": "proj_0"}
        return None

    server.script = script
    (bill,) = connect("openai").pull(december(1))
    assert bill.lines[0]["scope_name"] == "Fleet"
