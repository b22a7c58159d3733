"""Pulls stay within what each provider's documentation allows, and say what they went without."""

from datetime import UTC, date, datetime, timedelta

import pytest
from fleet_project import FleetProject

from tieout.connectors.bill import Bill
from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.pipelines.refresh import due_days
from tieout.sandbox.faults import refusing, stated_limits
from tieout.sandbox.fleet import FLEET_KEY, Call, Fleet, midnight
from tieout.sandbox.server import Sandbox
from tieout.schemas.project import load_project

DAY = date(2026, 11, 20)
NOW = datetime(2026, 12, 10, 5, tzinfo=UTC)
MODELS = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5", "openrouter": "openai/gpt-6.1-sol"}


def call(provider, task="T", minute=0, output_tokens=10_000):
    """Each model lists 10,000 output tokens at $0.10."""
    at = midnight(DAY) + timedelta(hours=9, minutes=minute, seconds=10)
    return Call(
        task_id=task, provider=provider, model=MODELS[provider], started_at=at, output_tokens=output_tokens
    )


def small_and_large(provider):
    return Fleet([call(provider, "small", 5), call(provider, "large", 40, 1_000_000)])


def due(project):
    return {day for days in due_days(load_project(project.config), NOW).values() for day in days}


@pytest.fixture
def clock(monkeypatch, waits):
    """Time passes only while the connector waits."""

    def now():
        return 1_000_000 + sum(waits)

    monkeypatch.setattr("tieout.connectors.pacing.sleep", waits.append)
    monkeypatch.setattr("tieout.connectors.pacing.monotonic", now)
    monkeypatch.setattr("tieout.connectors.retries.time", now)
    return now


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with Sandbox(Fleet([]), now=NOW) as sandbox:
        for name, key in sandbox.env.items():
            monkeypatch.setenv(name, key)

        def serve(fleet, **options):
            sandbox.fleet = fleet
            return FleetProject(tmp_path, sandbox, **options)

        yield serve


def pull(project, provider, days):
    return [
        isinstance(each, Bill) for each in connect(provider, load_project(project.config), NOW).pull(days)
    ]


def test_openrouter_gives_its_minutes_three_hours_at_a_time(serve):
    project = serve(small_and_large("openrouter"), detail="timestamps")
    assert project.run([DAY]).failures == {}
    costs = dict(project.rows("select task_id, reconciled_usd::double from task_costs"))
    assert costs == pytest.approx({"small": 0.1, "large": 10})


def test_a_fall_back_from_minutes_is_noted_and_stays_noted(serve):
    project = serve(small_and_large("anthropic"), detail="timestamps")
    refuse = refusing(400, "No such width.")
    project.sandbox.faults.add(
        lambda each: refuse(each) if each.request.one("time_bucket_width") == "1m" else each.usual
    )
    for _ in range(2):
        assert "no usage by the minute" in " ".join(project.run([DAY]).warnings)
    assert "no usage by the minute" in str(
        project.rows(f"select notes from daily_reconciliation where day = '{DAY}'")
    )
    assert sum(each.one("time_bucket_width") == "1m" for each in project.sandbox.requests) == 1


@pytest.mark.parametrize(("provider", "days_allowed"), [("openrouter", 32), ("anthropic", 30)])
@pytest.mark.parametrize("more_days", [0, 1])
def test_requests_wait_only_at_the_stated_limit(serve, clock, waits, provider, days_allowed, more_days):
    project = serve(Fleet([call(provider)]))
    project.sandbox.faults.add(stated_limits(clock))
    days = days_from(date(2026, 6, 1), DAY)[::2][: days_allowed + more_days]  # quiet, and two requests each
    assert all(pull(project, provider, days))
    assert (len(project.sandbox.requests), sum(waits)) == (2 * len(days), 60 * more_days)


def test_a_limit_that_an_earlier_run_used_up_lifts_when_openrouter_says(serve, clock, waits):
    project = serve(Fleet([call("openrouter")]))
    project.sandbox.faults.add(stated_limits(clock))
    days = days_from(date(2026, 6, 1), date(2026, 7, 2))
    assert all(pull(project, "openrouter", days) + pull(project, "openrouter", days[:1]))
    assert waits == [60]


def test_days_already_read_outlast_a_long_wait(serve):
    project = serve(Fleet([call("openrouter")]))
    project.sandbox.faults.add(refusing(429, "Come back in an hour.", {"Retry-After": "3600"}), day=DAY)
    days = days_from(DAY - timedelta(days=2), DAY + timedelta(days=1))
    assert pull(project, "openrouter", days) == [True, True, False, False]


@pytest.mark.usefixtures("waits")
def test_a_final_day_is_due_for_its_names_but_not_for_a_new_timeout(serve):
    fleet = Fleet([call("openai"), call("anthropic")], names={FLEET_KEY: "nightly"})
    project = serve(fleet)
    project.sandbox.faults.add("server_error", path="api_keys")
    assert "The next run asks again" in " ".join(project.run([DAY]).warnings)
    assert DAY in due(project)

    project.sandbox.faults.lift()
    project.run([DAY])
    assert project.rows("select distinct api_key_name from ledger") == [("nightly",)]
    assert DAY not in due(serve(fleet, provider="timeout_seconds = 300"))


@pytest.mark.usefixtures("waits")
def test_minutes_that_come_later_keep_the_names_that_the_bill_has(serve):
    fleet = Fleet([call("anthropic")], names={FLEET_KEY: "nightly"})
    serve(fleet).run([DAY])
    project = serve(fleet, detail="timestamps")
    project.sandbox.faults.add("server_error", path="api_keys")
    assert project.run([]).failures == {}
    minutes = project.folder / "data" / "store" / "bills" / "anthropic" / str(DAY) / "minutes-*.parquet"
    assert project.rows(f"select api_key_name from '{minutes}'") == [("nightly",)]
