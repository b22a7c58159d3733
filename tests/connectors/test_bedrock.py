"""Bedrock's part of an AWS bill, through boto3."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tieout.connectors.days import days_from

from .wire import Response, billed, columns, december, outcomes, validate
from .wire_queries import OPUS_SERVICE, charge, cost_explorer_reply

NOVA = {"service": "Amazon Bedrock", "usage_type": "USE1-NovaMicro-output-tokens-batch"}


@pytest.fixture
def pull(connect, server):
    def pull(*charges, spoil=lambda request: None, days=(5,), **settings):
        server.script = lambda request: spoil(request) or cost_explorer_reply(request, charges)
        return next(iter(connect("bedrock", **settings).pull(december(*days))))

    return pull


def groups_by(request, key):
    return any(each["Key"] == key for each in request.body["GroupBy"])


def test_claude_is_sold_by_the_million_and_nova_by_the_thousand(pull):
    bill = pull(charge(11, quantity=2), charge(7, quantity=100_000, **NOVA))
    assert sorted(columns(bill.lines, "model", "component", "service_tier", "quantity", "billed_usd")) == [
        ("claude-opus-4-7", "input", "standard", 2_000_000, 11),
        ("nova-micro", "output", "batch", 100_000_000, 7),
    ]
    validate(bill)


def test_reserved_capacity_is_not_tokens(pull):
    bill = pull(charge(9, usage_type="USE1-MP:USE1_Reserved_1Month_InputTPM_Geo-Units"))
    assert columns(bill.lines, "component", "quantity", "billed_usd") == [("other", None, 9)]


def test_credits_and_tax_do_not_hide_in_usage(pull):
    bill = pull(charge(10), charge(-10, record_type="Credit"), charge(2, record_type="Tax"))
    assert columns(bill.lines, "component", "billed_usd") == [
        ("input", 10),
        ("account_charge", -10),
        ("account_charge", 2),
    ]


def test_other_services_are_left_out_aloud_unless_chosen(pull):
    charges = (
        charge(10),
        charge(40, service="Amazon EC2", usage_type="Box"),
        charge(5, "Tax", record_type="Tax"),
    )
    bill = pull(*charges)
    assert billed(bill) == 10
    assert "Left out 45.00 USD of other spend (Amazon EC2, Tax)" in bill.notes[0]
    assert billed(pull(*charges, services=["*bedrock*", "Tax"])) == 15


def test_a_cost_allocation_tag_names_the_task(pull):
    bill = pull(charge(3, task="T$1"), charge(4), charge(5, **NOVA))
    assert columns(bill.lines, "task_tag", "billed_usd") == [("T$1", 3), (None, 4), (None, 5)]


def test_a_tag_that_is_not_active_costs_no_bill(pull):
    bill = pull(charge(3), spoil=lambda request: groups_by(request, "task_id") and Response(400))
    assert billed(bill) == 3
    assert "Activate it" in bill.notes[0]


def test_meters_that_fall_short_of_their_service_fail_the_day(pull):
    result = pull(
        charge(3),
        spoil=lambda request: groups_by(request, "USAGE_TYPE") and cost_explorer_reply(request, [charge(2)]),
    )
    assert f"parts of {OPUS_SERVICE} that add up to 2.000000, but a total of 3.000000" in result.reason


@pytest.mark.parametrize(("task_tag", "requests"), [("task_id", 3), (False, 2)])
def test_three_months_cost_a_few_cents(connect, server, task_tag, requests):
    days = days_from(date(2026, 9, 1), date(2026, 11, 30))
    assert outcomes(connect("bedrock", task_tag=task_tag).pull(days)) == [day.day for day in days]
    assert len(server.requests) == requests


@pytest.mark.parametrize(("days_later", "expected"), [(1, [True, False, False]), (10, [True, True, False])])
def test_a_day_is_final_once_its_month_is_closed_and_it_has_settled(connect, days_later, expected):
    now = datetime(2026, 12, 2, 12, tzinfo=UTC) + timedelta(days=days_later)
    bills = connect("bedrock", now=now).pull([date(2026, 11, 20), date(2026, 11, 30), date(2026, 12, 1)])
    assert [bill.is_final for bill in bills] == expected


def test_yesterday_with_no_lines_is_not_yet_a_zero(pull):
    assert outcomes([pull(days=(19,)), pull(days=(18,))]) == ["absent", Decimal(0)]


def test_missing_credentials_are_named(connect, server, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    (result,) = connect("bedrock").pull(december(5))
    assert "No AWS credentials were found" in result.reason
    assert server.requests == []
