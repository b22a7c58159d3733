"""Recorded replies and real downloads, against the totals published with them."""

import csv
import json
from datetime import date
from decimal import Decimal

import pytest

from tieout.connectors.bill import Bill
from tieout.connectors.days import days_from
from tieout.connectors.providers import anthropic_rows, openai_rows

from .wire import billed, columns
from .wire_queries import analytics, charge, cost_explorer_reply


def rows_of(samples, name, read):
    body = json.loads((samples / "responses" / name).read_text(), parse_float=Decimal)
    return [row for entry in body["data"] for result in entry.get("results", [entry]) for row in read(result)]


@pytest.mark.parametrize(
    ("name", "read", "total"),
    [
        ("openai/costs_31_days.real.json", openai_rows.cost_lines, "284.93943937274981134156"),
        ("openai/costs_line_items.rebuilt.json", openai_rows.cost_lines, "0.130804"),
        ("openai/costs_string_amounts.rebuilt.json", openai_rows.cost_lines, "12.5036275"),
        ("openai/costs.docs.json", openai_rows.cost_lines, "0.06"),
        ("anthropic/cost_report_grouped.rebuilt.json", anthropic_rows.legacy_lines, "21.05230585"),
        ("anthropic/cost_report.docs.json", anthropic_rows.legacy_lines, "1.2378912"),
        ("anthropic/analytics_cost.docs.json", anthropic_rows.analytics_lines, "412.8"),
    ],
)
def test_cost_replies(samples, name, read, total):
    assert abs(sum(row["billed_usd"] for row in rows_of(samples, name, read)) - Decimal(total)) < Decimal(
        "1e-9"
    )


@pytest.mark.parametrize(
    ("name", "read", "units"),
    [
        (
            "openai/usage_completions.docs.json",
            openai_rows.completions_usage,
            [400, 300, 100, 400, *[50] * 6],
        ),
        ("openai/usage_completions_last3.real.json", openai_rows.completions_usage, [1993, 12, 332, 1509]),
        ("anthropic/usage_messages.docs.json", anthropic_rows.legacy_usage, [1500, 200, 500, 1000, 500, 10]),
        (
            "anthropic/analytics_usage.docs.json",
            anthropic_rows.analytics_usage,
            [1284500, 3200000, 215300, 891000, 12],
        ),
    ],
)
def test_usage_replies(samples, name, read, units):
    assert [row["quantity"] for row in rows_of(samples, name, read)] == units


def bills_in(connect, api, *paths):
    results = connect(api, files=[str(path) for path in paths]).pull(
        days_from(date(2025, 10, 1), date(2026, 9, 30))
    )
    return {each.day: each for each in results if isinstance(each, Bill)}


def test_the_anthropic_download(connect, samples):
    bills = bills_in(connect, "analytics", samples / "bills/anthropic-cost-2026-06.csv")
    assert sum(map(billed, bills.values())) == Decimal("190.34")
    assert sum(len(bill.lines) for bill in bills.values()) == 62
    assert billed(bills[date(2026, 6, 28)]) == Decimal("10.01")


def test_the_openai_downloads(connect, samples):
    bills = bills_in(connect, "openai", samples / "bills/openai-*.csv")
    assert [billed(bill) for bill in bills.values()] == [0] * 30 + [Decimal("0.0034")]
    last = bills[date(2026, 8, 31)]
    assert columns(last.lines, "component") == [("total",)]
    assert columns(last.usage, "component", "quantity", "requests") == [
        ("input", 31422, 4),
        ("output", 29, 4),
    ]


def test_the_joined_openai_export(connect, samples):
    bills = bills_in(connect, "openai", samples / "responses/openai/export_cost_and_usage.real.csv")
    assert sum(map(billed, bills.values())) == Decimal("0.982742")


def test_the_openrouter_download(connect, samples):
    (bill,) = bills_in(connect, "openrouter", samples / "bills/openrouter-requests-2026-08.csv").values()
    assert (len(bill.lines), billed(bill)) == (6, Decimal("0.060987"))


def test_the_openrouter_reply(connect, server, samples):
    recorded = json.loads((samples / "bills/openrouter-analytics-hour.json").read_text())
    server.script = lambda request: analytics([]) if "generation_id" in str(request.body) else recorded
    (bill,) = connect("openrouter").pull([date(2026, 7, 31)])
    assert billed(bill) == Decimal("0.012887")
    assert [row["quantity"] for row in bill.usage] == [6278 - 4131, 4131, 4522]


def test_the_cost_explorer_reply(connect, server, samples):
    recorded = json.loads((samples / "bills/aws-ce-daily-by-service.json").read_text())
    days = [date.fromisoformat(each["TimePeriod"]["Start"]) for each in recorded["ResultsByTime"]]
    server.script = lambda _: recorded
    bills = list(connect("bedrock", services="*").pull(days))
    assert sum(map(billed, bills)) == Decimal("67.2540521894")
    assert sum(billed(bill) for bill in bills if not bill.is_final) == Decimal("45.8375553882")
    lines = [line for bill in bills for line in bill.lines]
    assert sum(line["billed_usd"] for line in lines if line["component"] == "account_charge") == Decimal(
        "13.46"
    )
    assert sum(map(billed, connect("bedrock").pull(days))) == 0


def test_each_bedrock_usage_type_is_read_at_its_listed_price(connect, server, samples):
    with (samples / "bills/aws-bedrock-usage-types.csv").open() as file:
        entries = [each for each in csv.DictReader(file) if "Sonnet 4.6" in each["service_name"]]
    charges = [
        charge(Decimal(each["usd_per_unit"]), each["service_name"], each["usage_type"]) for each in entries
    ]
    server.script = lambda request: cost_explorer_reply(request, charges)
    (bill,) = connect("bedrock").pull([date(2026, 12, 1)])
    per_million = {"input": 3, "output": 15, "cache_read": "0.3", "cache_write": "3.75", "cache_write_1h": 6}
    tokens = [line for line in bill.lines if "Reserved" not in line["line_item"]]
    assert len(tokens) == 14
    for line in tokens:
        factor = Decimal("1" if line["inference_geo"] else "1.1") / (
            2 if line["service_tier"] == "batch" else 1
        )
        assert (
            line["billed_usd"] / line["quantity"] * 10**6 == Decimal(per_million[line["component"]]) * factor
        )


@pytest.mark.parametrize(
    ("name", "services", "total"),
    [
        ("focus-1.0-sample.csv", "*", "20.52022672899"),
        ("focus-1.0-sample.csv", [], "0"),
        ("focus-1.5-cached-tokens.csv", [], "47.50"),
        ("focus-1.5-prepaid.csv", [], "500000"),
    ],
)
def test_the_focus_exports(connect, samples, name, services, total):
    days = days_from(date(2024, 8, 1), date(2025, 6, 30))
    results = list(connect("focus", files=str(samples / "bills" / name), services=services).pull(days))
    bills = [each for each in results if isinstance(each, Bill)]
    assert bills
    assert sum(map(billed, bills)) == Decimal(total)
    assert "acmecorp.example" not in repr(bills)
