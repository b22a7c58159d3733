"""What every API connector does, whatever its provider throws at it."""

import json
import random
import re
from datetime import date, timedelta

import pytest

from tieout.connectors import http
from tieout.connectors.bill import Bill
from tieout.connectors.providers import paging
from tieout.schemas.bills import Ledger, Usage
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.table import frame

from .wire import KEY, Response, billed, columns, december, page, usual

BAD_DAY = date(2026, 12, 3)


def outcomes(results):
    return [
        billed(each) if isinstance(each, Bill) else "failed" if each.is_failure else "absent"
        for each in results
    ]


def validate(bill):
    keys = {"provider": "acme", "day": bill.day}
    Ledger.validate(frame(Ledger, [{**line, **keys, "line_id": 1} for line in bill.lines]))
    Usage.validate(frame(Usage, [{**row, **keys} for row in bill.usage]))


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


def with_amount(amount):
    return lambda body: Response(
        body=re.sub(r'"(value|amount)": "?[\d.]+"?', rf'"\1": {amount}', json.dumps(body)).encode()
    )


LASTING_FAULTS = {
    "HTTP 500": lambda body: Response(500),
    "HTTP 429": lambda body: Response(429),
    "HTTP 400": lambda body: Response(400),
    "HTTP 410": lambda body: Response(410),
    "not a whole JSON": lambda body: Response(body=b"<html></html>"),
    "no new cursor": lambda body: body | {"has_more": True},
    "same rows twice": lambda body: body | {"has_more": True, "next_page": "again"},
    "lacks the field 'has_more'": lambda body: {"data": body["data"]},
    "data is not a list": lambda body: body | {"data": None},
    "results is not a list": lambda body: body | {"data": [each | {"results": {}} for each in body["data"]]},
    "'NaN' is not a number": with_amount("NaN"),
    "number is empty": with_amount("null"),
    "too large": with_amount("1e30"),
}


@pytest.mark.parametrize("cause", LASTING_FAULTS)
def test_a_lasting_fault_fails_its_day_alone(connect, server, api, cause):
    server.script = lambda request: (
        request.is_cost and request.covers(BAD_DAY) and LASTING_FAULTS[cause](usual(request))
    )
    results = list(connect(api).pull(december(2, 4)))
    assert outcomes(results) == [2, "failed", 4]
    assert cause in results[1].reason


def test_another_currency_needs_a_rate(connect, server, api):
    server.script = lambda request: json.loads(re.sub("(?i)usd", "eur", json.dumps(usual(request))))
    (result,) = connect(api).pull(december(4))
    assert "currency is 'EUR'" in result.reason
    assert outcomes(connect(api, exchange_rates={"EUR": "1.25"}).pull(december(4))) == [5]


def test_a_day_without_its_usage_fails(connect, server, api):
    server.script = lambda request: not request.is_cost and request.covers(BAD_DAY) and Response(500)
    assert outcomes(connect(api).pull(december(2, 4))) == [2, "failed", 4]


def test_a_day_that_hangs_fails_alone(connect, server, monkeypatch):
    monkeypatch.setattr(http, "DEADLINE_SECONDS", 0.5)
    monkeypatch.setattr("tieout.connectors.retries.RETRY_SECONDS", 0.5)
    server.script = lambda request: request.covers(BAD_DAY) and (lambda _: server.closing.wait())
    assert outcomes(connect("analytics").pull(december(3, 5))) == ["failed", 4, 5]


def test_a_long_run_of_bad_days_spares_the_rest(connect, server, api):
    server.script = lambda request: any(map(request.covers, december(1, 10))) and Response(400)
    assert outcomes(connect(api).pull(december(1, 12))) == ["failed"] * 10 + [11, 12]


def test_an_outage_costs_no_more_for_a_longer_range(connect, server, api):
    server.script = lambda _: Response(503)
    requests = []
    for length in (14, 300):
        days = [date(2026, 1, 1) + timedelta(days=offset) for offset in range(length)]
        assert outcomes(connect(api).pull(days)) == ["failed"] * length
        requests.append(len(server.requests))
        server.requests.clear()
    assert requests[0] == requests[1]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_is_tried_once(connect, server, api, status):
    server.script = lambda _: Response(status, {"error": {"message": f"Bad key {KEY}"}})
    results = list(connect(api).pull(december(1, 19)))
    assert outcomes(results) == ["failed"] * 19
    assert len(server.requests) == 1
    assert all(re.search(r"admin key.*https://.*ADMIN_KEY", each.reason) for each in results)
    assert KEY not in repr(results)


def one_entry_a_page(request):
    body, index = usual(request), int(request.query.get("page", [0])[0])
    is_last = index + 1 == len(body["data"])
    return body | page(body["data"][index : index + 1], None if is_last else str(index + 1))


def test_reports_are_paged_to_the_end(connect, server, api):
    server.script = lambda request: request.is_cost and one_entry_a_page(request)
    assert outcomes(connect(api).pull(december(1, 4))) == [1, 2, 3, 4]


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


def test_a_collapsed_reply_is_a_total(connect, server, api):
    dimension = r'"(\w+_id|line_item|description|model|\w+_type|service_tier)": "[^"]*"'
    server.script = lambda request: (
        request.is_cost and json.loads(re.sub(dimension, r'"\1": null', json.dumps(usual(request))))
    )
    (bill,) = connect(api).pull(december(5))
    assert columns(bill.lines, "component", "scope_id", "api_key_id", "billed_usd") == [
        ("total", None, None, 5)
    ]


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


@pytest.mark.parametrize(
    "value", ["", " ", '"sk-admin-secret"', "sk-admin-secret\nX-Other: 1", "sk-admin-secret…"]
)
def test_a_missing_or_malformed_key_is_a_config_error(connect, api, monkeypatch, value):
    monkeypatch.setenv("ADMIN_KEY", value)
    with pytest.raises(ConfigError, match="ADMIN_KEY") as raised:
        connect(api)
    assert "secret" not in str(raised.value)


def fields_in(value):
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, name
        if isinstance(item, dict | list):
            yield from fields_in(item)


@pytest.mark.parametrize("junk", [None, True, -1, 10**30, "x", "\ud800", [], [1], {}, {"x": 1}], ids=ascii)
def test_junk_in_any_field_gives_valid_rows_or_no_bill(connect, server, api, junk):
    choose = random.Random(ascii(junk)).choice

    def script(request):
        body = usual(request)
        if request.is_cost == is_in_cost:
            parent, name = choose(list(fields_in(body["data"][:1])) + [(body, each) for each in body])
            parent[name] = junk
        return body

    server.script = script
    for is_in_cost in (True, False, True):  # noqa: B007
        (result,) = connect(api).pull(december(5))
        if isinstance(result, Bill):
            validate(result)
        else:
            assert result.reason
