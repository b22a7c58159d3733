"""What every API connector does, whatever its provider throws at it."""

import json
import random
import re
from datetime import date, timedelta
from decimal import Decimal
from itertools import product

import pytest

from tieout.connectors.bill import Bill
from tieout.schemas.errors import ConfigError

from .conftest import APIS
from .wire import KEY, Response, columns, december, one_entry_a_page, outcomes, page, usual, validate
from .wire_queries import analytics

BAD_DAY = date(2026, 12, 3)


def test_each_day_has_its_bill(connect, server, api):
    connector, days = connect(api), december(1, 9) + december(12)
    assert server.requests == []
    bills = list(connector.pull(days))
    assert [bill.day for bill in bills] == days
    assert outcomes(bills) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 12]
    assert bills[0].replies
    validate(bills[0])


def test_today_is_never_final_and_tomorrow_is_no_failure(connect, api):
    today, tomorrow = connect(api).pull(december(20, 21))
    assert not (today.is_final if isinstance(today, Bill) else today.is_failure)
    assert outcomes([tomorrow]) == ["absent"]


def with_amount(amount):
    """In place of the bad day's $3."""
    amounts = r'"(value|amount|Amount|credits_usage|total_usage)": "?3[0.]*"?'
    return lambda body: Response(body=re.sub(amounts, rf'"\1": {amount}', json.dumps(body)).encode())


def test_amounts_may_be_strings_and_keep_every_digit(connect, server, api):
    server.script = lambda request: request.is_cost and with_amount('"1234567.0123456789"')(usual(request))
    in_cents = api in ("analytics", "legacy")
    assert outcomes(connect(api).pull([BAD_DAY])) == [
        Decimal("1234567.0123456789") / (100 if in_cents else 1)
    ]


LASTING_FAULTS = {
    "HTTP 500": lambda body: Response(500),
    "HTTP 429": lambda body: Response(429),
    "HTTP 400": lambda body: Response(400),
    "not a whole JSON": lambda body: Response(body=b"<html></html>"),
    "'NaN' is not a number": with_amount('"NaN"'),
    "number is empty": with_amount("null"),
    "too large": with_amount('"1e30"'),
}
PAGING_FAULTS = {
    "HTTP 410": lambda body: Response(410),
    "no new cursor": lambda body: body | {"has_more": True},
    "same rows twice": lambda body: body | {"has_more": True, "next_page": "again"},
    "lacks the field 'has_more'": lambda body: {"data": body["data"]},
    "data is not a list": lambda body: body | {"data": None},
    "results is not a list": lambda body: body | {"data": [each | {"results": {}} for each in body["data"]]},
}


@pytest.mark.parametrize(
    ("api", "cause"),
    [*product(APIS, LASTING_FAULTS), *product(["openai", "analytics", "legacy"], PAGING_FAULTS)],
)
def test_a_lasting_fault_fails_its_day_alone(connect, server, api, cause):
    spoil = (LASTING_FAULTS | PAGING_FAULTS)[cause]
    server.script = lambda request: request.is_cost and request.covers(BAD_DAY) and spoil(usual(request))
    results = list(connect(api).pull(december(2, 4)))
    assert outcomes(results) == [2, "failed", 4]
    assert cause in results[1].reason


@pytest.mark.parametrize("api", ["openai", "analytics", "legacy", "bedrock"])
def test_another_currency_needs_a_rate(connect, server, api):
    server.script = lambda request: json.loads(re.sub('(?i)"usd"', '"EUR"', json.dumps(usual(request))))
    (refused,) = connect(api).pull(december(5))
    assert refused.is_failure
    assert "currency is 'EUR'" in refused.reason
    (bill,) = connect(api, exchange_rates={"EUR": "1.1"}).pull(december(5))
    assert columns(bill.lines, "billed_usd", "original_amount", "original_currency") == [
        (Decimal("5.5"), 5, "EUR")
    ]


def test_throttling_is_waited_out(connect, server, api, waits):
    throttled = Response(400, {"__type": "LimitExceededException"}) if api == "bedrock" else Response(429)
    server.play(throttled, None, throttled, throttled)
    assert outcomes(connect(api).pull(december(2, 3))) == [2, 3]
    assert waits == [0.5, 0.5, 1]


def without_bad_day(request):
    body = usual(request)
    if "time_range" in request.body:
        return analytics([]) if request.covers(BAD_DAY) and "dimensions" in request.body else body
    if "TimePeriod" in request.body:
        return {
            "ResultsByTime": [
                day for day in body["ResultsByTime"] if day["TimePeriod"]["Start"] != str(BAD_DAY)
            ]
        }
    if "data_refreshed_at" in body:
        return body | {"data_refreshed_at": f"{BAD_DAY}T00:00:00Z"}
    return request.is_cost and page(
        [
            each
            for each, (start, _) in zip(body["data"], request.buckets(), strict=True)
            if start.date() != BAD_DAY
        ]
    )


def test_a_reply_that_falls_short_is_never_a_zero(connect, server, api):
    server.script = without_bad_day
    assert outcomes(connect(api).pull(december(2, 3))) == [2, "absent" if api == "analytics" else "failed"]


def test_a_collapsed_reply_is_a_total(connect, server, api):
    dimension = r'"(\w+_id|line_item|description|model|\w+_type|service_tier)": "[^"]*"'

    def script(request):
        text = re.sub(dimension, r'"\1": null', json.dumps(usual(request)))
        return request.is_cost and json.loads(re.sub(r', "USE1[^"]*"', "", text))

    server.script = script
    (bill,) = connect(api).pull(december(5))
    assert columns(bill.lines, "component", "scope_id", "api_key_id", "billed_usd") == [
        ("total", None, None, 5)
    ]


def in_small_pieces(request):
    body = usual(request)
    if "time_range" in request.body:
        return (
            analytics([], truncated=True) if request.span[1] - request.span[0] > timedelta(hours=6) else body
        )
    if "TimePeriod" in request.body:
        index, days = int(request.body.get("NextPageToken", 0)), body["ResultsByTime"]
        return {
            "ResultsByTime": [days[index]],
            **({"NextPageToken": str(index + 1)} if days[index + 1 :] else {}),
        }
    return request.is_cost and one_entry_a_page(request)


def test_reports_are_read_to_the_end(connect, server, api):
    server.script = in_small_pieces
    assert outcomes(connect(api).pull(december(1, 4))) == [1, 2, 3, 4]


def test_a_report_that_never_ends_is_a_failure(connect, server, api):
    endless = {"has_more": True, "next_page": "again", "NextPageToken": "again"}
    server.script = lambda request: (
        analytics([], truncated=True) if api == "openrouter" else usual(request) | endless
    )
    assert outcomes(connect(api).pull(december(5))) == ["failed"]
    assert len(server.requests) < 30


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_is_tried_once(connect, server, api, status):
    words = {"message": f"Bad key {KEY}"}
    server.script = lambda _: Response(status, {"error": words, **words})
    results = list(connect(api).pull(december(1, 19)))
    assert outcomes(results) == ["failed"] * 19
    assert len(server.requests) == 1
    advice = r"(admin|management) key.*https://.*ADMIN_KEY|ce:GetCostAndUsage"
    assert all(re.search(advice, each.reason) for each in results)
    assert KEY not in repr(results)


@pytest.mark.parametrize("api", ["analytics", "bedrock"])
def test_a_day_that_hangs_fails_alone(connect, server, api, monkeypatch):
    monkeypatch.setattr("tieout.connectors.retries.RETRY_SECONDS", 0.5)
    server.script = lambda request: request.covers(BAD_DAY) and (lambda _: server.closing.wait())
    results = list(connect(api, timeout_seconds=0.5).pull(december(3, 5)))
    assert outcomes(results) == ["failed", 4, 5]
    assert "raise its `timeout_seconds`" in results[0].reason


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


@pytest.mark.parametrize("api", ["openai", "analytics", "openrouter"])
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
        if request.is_cost == is_in_cost or (request.is_query and len(server.requests) % 2):
            parent, name = choose(list(fields_in(body))[:40])
            parent[name] = junk
        return body

    server.script = script
    for is_in_cost in (True, False, True):  # noqa: B007
        (result,) = connect(api).pull(december(5))
        if isinstance(result, Bill):
            validate(result)
        else:
            assert result.reason
