"""A year of days through each connector."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest

from tieout.connectors.bill import Bill
from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.sandbox.faults import rate_limited
from tieout.sandbox.fleet import Call, Fleet, midnight
from tieout.sandbox.server import Sandbox
from tieout.schemas.config import Config
from tieout.schemas.project import Project

YEAR = days_from(date(2026, 1, 1), date(2026, 12, 31))
NOW = datetime(2027, 1, 1, 5, tzinfo=UTC)
MODELS = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5"}
FLEET = Fleet(
    [
        Call(task_id="T", provider=provider, model=model, started_at=at, output_tokens=1000 + number)
        for provider, model in MODELS.items()
        for number, at in enumerate(midnight(day) + timedelta(hours=9) for day in YEAR)
    ]
)


@pytest.fixture
def sandbox(monkeypatch):
    with Sandbox(FLEET, now=NOW) as sandbox:
        for name, key in sandbox.env.items():
            monkeypatch.setenv(name, key)
        yield sandbox


@pytest.fixture
def wrong_days(sandbox, tmp_path):
    def pull(provider, days, **settings):
        providers = {provider: {"base_url": sandbox.base_url, **settings}}
        project = Project(tmp_path / "tieout.toml", Config(start=YEAR[0], providers=providers))
        return [
            day
            for day, result in zip(days, connect(provider, project, NOW).pull(days), strict=True)
            if not isinstance(result, Bill)
            or sum(line["billed_usd"] for line in result.lines) != sandbox.billed_usd(provider, day)
        ]

    return pull


@pytest.mark.parametrize(
    ("provider", "settings", "requests"),
    [
        # 14 windows of 28 days. A page holds a week of hourly buckets, or 1,000 analytics rows.
        ("openai", {}, {"costs": 14, "completions": 53, "projects": 1, "api_keys": 1}),
        ("anthropic", {}, {"cost": 14, "usage": 14, "workspaces": 1, "api_keys": 1}),
        ("anthropic", {"api": "legacy"}, {"cost_report": 14, "messages": 53, "workspaces": 1, "api_keys": 1}),
    ],
    ids=["openai", "analytics", "legacy"],
)
def test_a_year_takes_few_requests(sandbox, wrong_days, provider, settings, requests):
    assert wrong_days(provider, YEAR, **settings) == []
    assert Counter(request.path.rpartition("/")[2] for request in sandbox.requests) == requests


def test_a_year_gets_through_ten_requests_a_minute(sandbox, wrong_days, waits):
    sandbox.faults.add(rate_limited(10, lambda: sum(waits)))
    assert wrong_days("openai", YEAR) == []
    assert 5 * 60 <= sum(waits) < 7 * 60  # 53 pages cannot be had in less than five minutes


@pytest.mark.usefixtures("waits")
def test_a_bad_day_in_a_backfill_splits_only_its_own_week(sandbox, wrong_days):
    sandbox.faults.add("bad_request", day=YEAR[40])
    assert wrong_days("anthropic", YEAR[:84]) == [YEAR[40]]
    # Three wide windows, the four weeks of the second, and the seven days of one week.
    assert sum(request.path.endswith("cost") for request in sandbox.requests) == 3 + 4 + 7
