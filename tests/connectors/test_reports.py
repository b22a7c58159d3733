"""The APIs that pair a cost report with a usage report, in time buckets and with a cursor."""

import json
from datetime import date, timedelta

import pytest

from tieout.connectors.providers import paging
from tieout.schemas.errors import TieoutError

from .wire import Response, columns, december, one_entry_a_page, outcomes, page, usual, validate

BAD_DAY = date(2026, 12, 3)


@pytest.fixture(params=["openai", "analytics", "legacy"])
def api(request):
    return request.param


def test_each_day_has_its_bill_and_its_usage(connect, api):
    days = december(1, 9) + december(12)
    bills = list(connect(api).pull(days))
    assert [bill.day for bill in bills] == days
    assert outcomes(bills) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 12]
    bill = bills[0]
    assert columns(bill.lines, "scope_name", "component", "service_tier") == [("Fleet", "input", "standard")]
    assert columns(bill.usage, "api_key_name", "component", "quantity") == [("nightly", "input", 1000)]
    assert bill.usage[0]["ends_at"] - bill.usage[0]["starts_at"] == timedelta(hours=1)
    assert len(bill.replies) == 2
    validate(bill)


def test_a_week_costs_two_requests_and_names_are_listed_once(connect, server, api):
    connector = connect(api)
    assert server.requests == []
    list(connector.pull(december(1, 14)))
    assert len(server.requests) == 2 * 2 + 2
    assert all("limit" in request.query for request in server.requests)


def test_a_day_without_its_usage_fails(connect, server, api):
    server.script = lambda request: not request.is_cost and request.covers(BAD_DAY) and Response(500)
    assert outcomes(connect(api).pull(december(2, 4))) == [2, "failed", 4]


@pytest.mark.parametrize("mishap", ["expired cursor", "page served twice"])
def test_a_mishap_between_pages_restarts_the_report(connect, server, api, mishap):
    def script(request):
        if len(server.requests) != 2:
            return request.is_cost and one_entry_a_page(request)
        first_page = one_entry_a_page(server.requests[0])
        return Response(410) if mishap == "expired cursor" else first_page | {"next_page": "2"}

    server.script = script
    assert outcomes(connect(api).pull(december(1, 3))) == [1, 2, 3]
    assert server.requests[2].query == server.requests[0].query


def test_a_day_split_over_pages_is_added_up(connect, server, api):
    def script(request):
        if "page" in request.query:
            return json.loads(json.dumps(usual(request)).replace('_1"', '_2"'))
        return request.is_cost and usual(request) | {"has_more": True, "next_page": "rest"}

    server.script = script
    assert outcomes(connect(api).pull(december(5))) == [10]


def test_endless_paging_is_cut_off(connect, server, api, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGES", 3)
    server.script = lambda _: page([], f"page-{len(server.requests)}")
    (result,) = connect(api).pull(december(5))
    assert "more than 3 pages" in result.reason


@pytest.mark.parametrize("api", ["openai", "legacy"])
@pytest.mark.parametrize("is_cost", [True, False])
def test_a_bucket_left_out_is_a_failure_and_an_empty_one_is_not(connect, server, api, is_cost):
    def script(request):
        if request.is_cost != is_cost or "group_by[]" not in request.query:
            return None
        buckets = zip(request.buckets(), usual(request)["data"], strict=True)
        return page([entry | {"results": []} for (_, end), entry in buckets if (end.day, end.hour) != (4, 0)])

    server.script = script
    assert outcomes(connect(api).pull(december(2, 4))) == ([0, "failed", 0] if is_cost else [2, "failed", 4])


def test_a_total_for_several_days_is_not_put_on_one(connect, server, api):
    def script(request):
        if not request.is_cost:
            return None
        body = usual(request)
        ends = {name: value for name, value in body["data"][-1].items() if name.startswith("end")}
        return body | {"data": [body["data"][0] | ends]}

    server.script = script
    assert outcomes(connect(api).pull(december(2, 4))) == [2, 3, 4]


@pytest.mark.parametrize("api", ["openai", "analytics"])
@pytest.mark.parametrize(("usage_too", "key"), [(True, "no key"), (False, None)])
def test_a_null_key_is_a_value_unless_the_grouping_was_ignored(connect, server, api, usage_too, key):
    server.script = lambda request: (
        (request.is_cost or usage_too) and json.loads(json.dumps(usual(request)).replace('"key_1"', "null"))
    )
    (bill,) = connect(api).pull(december(5))
    assert columns(bill.lines, "api_key_id", "api_key_name") == [(key, key)]


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_bill_does_not_need_its_names(connect, server, api, status):
    server.script = lambda request: "group_by[]" not in request.query and Response(status)
    bills = list(connect(api).pull(december(1, 8)))
    assert outcomes(bills) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert columns(bills[0].usage, "scope_name", "api_key_id", "api_key_name") == [(None, "key_1", None)]
    assert {(bill.awaits_names, len(bill.notes)) for bill in bills} == {(status == 500, int(status != 404))}


def test_minutes_are_the_same_rows_in_narrower_buckets(connect, api):
    (row,) = connect(api).pull_minutes(BAD_DAY)
    assert (row["api_key_name"], row["quantity"]) == ("nightly", 1000)
    assert row["ends_at"] - row["starts_at"] == timedelta(minutes=1)


def test_minutes_may_be_refused_but_an_outage_is_an_error(connect, server, api):
    server.script = lambda request: not request.is_cost and Response(400)
    assert connect(api).pull_minutes(BAD_DAY) is None
    server.script = lambda request: Response(500)
    with pytest.raises(TieoutError, match="HTTP 500"):
        connect(api).pull_minutes(BAD_DAY)
