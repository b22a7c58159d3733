"""Recorded replies and real downloads, against the totals published with them."""

import json
from datetime import date
from decimal import Decimal

import pytest

from tieout.connectors.bill import Bill
from tieout.connectors.days import days_from
from tieout.connectors.providers import anthropic_rows, openai_rows

from .wire import billed, columns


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
        ("openai/usage_completions.docs.json", openai_rows.completions_usage, [400, 300, 100, 400]),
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
