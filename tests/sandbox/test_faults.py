"""What the warehouse holds after a provider misbehaves. tests/connectors has each request's details."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from fleet_project import FleetProject

from tieout.connectors.days import days_from
from tieout.sandbox.faults import rate_limited
from tieout.sandbox.fleet import FLEET_KEY, Call, Fleet, midnight
from tieout.sandbox.server import Sandbox

pytestmark = pytest.mark.usefixtures("waits")

DAYS = days_from(date(2026, 12, 1), date(2026, 12, 25))
NOW = datetime(2026, 12, 26, 5, tzinfo=UTC)
MODELS = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5"}
BOTH = [(provider, day) for provider in MODELS for day in DAYS]
# Either model lists a call at $0.20 + $2.80, and the bill is 20% off.
CALL_USD = Decimal("2.40")

OUTAGES = ("rate_limit", "retry_after", "server_error", "overloaded", "html", "reset", "cut_short")
BAD_PAGING = ("expired_cursor", "repeated_cursor", "no_cursor", "page_twice")
BAD_AMOUNTS = ("nan_amount", "null_amount")


def calls_on(provider, day):
    """A task's call in the morning, and one like it in the evening that no log has."""
    same = {
        "provider": provider,
        "model": MODELS[provider],
        "input_tokens": 100_000,
        "output_tokens": 280_000,
    }
    yield Call(task_id=f"{provider} {day}", started_at=midnight(day) + timedelta(hours=9), **same)
    yield Call(task_id=None, started_at=midnight(day) + timedelta(hours=21), **same)


@pytest.fixture
def sandbox():
    with Sandbox(Fleet([call for each in BOTH for call in calls_on(*each)]), "0.2", NOW) as sandbox:
        yield sandbox


@pytest.fixture(params=["analytics", "legacy"])
def project(request, tmp_path, sandbox):
    return FleetProject(tmp_path, sandbox, api=request.param)


def right_days(project):
    """The provider-days whose bill, task and unattributed spend are all the true ones."""
    tasks = dict(project.rows("select task_id, reconciled_usd from task_costs"))
    days = project.rows("select provider, day, billed_usd, unattributed_usd from daily_reconciliation")
    return {
        (provider, day)
        for provider, day, billed, unattributed in days
        if (billed, tasks.get(f"{provider} {day}"), unattributed) == (2 * CALL_USD, CALL_USD, CALL_USD)
    }


def days_where(project, condition):
    return set(project.rows(f"select provider, day from daily_reconciliation where {condition}"))


def strike(sandbox, kinds, path):
    """Give each fault a day of its own at both providers, from the second day on."""
    days = DAYS[1 : len(kinds) + 1]
    for kind, day in zip(kinds, days, strict=True):
        sandbox.faults.add(kind, day=day, path=path)
    return {(provider, day) for provider in MODELS for day in days}


def test_passing_faults_leave_no_trace(project, sandbox):
    times = dict.fromkeys(OUTAGES, 3) | dict.fromkeys(BAD_PAGING, 2) | dict.fromkeys(BAD_AMOUNTS, 1)
    days = DAYS[::2][: len(times)]  # apart, so that each is a request of its own
    faults = [
        sandbox.faults.add(kind, provider, day, times[kind])
        for provider in MODELS
        for kind, day in zip(times, days, strict=True)
    ]
    assert project.run(days).failures == {}
    assert all(fault.hits == fault.times for fault in faults)
    assert right_days(project) == {(provider, day) for provider in MODELS for day in days}


def test_lasting_faults_fail_their_days_alone_until_they_are_lifted(project, sandbox):
    struck = strike(sandbox, (*OUTAGES, *BAD_PAGING, *BAD_AMOUNTS), "cost")
    assert set(project.run(DAYS).failures) == struck
    assert right_days(project) == set(BOTH) - struck
    assert days_where(project, "status = 'missing' and billed_usd is null and problem <> ''") == struck
    assert set(project.rows("select provider, day from coverage_gaps where cause = 'missing_bill'")) >= struck
    estimated = "select count(*) from task_costs where reconciled_usd = 0 and estimated_usd = 3"
    assert project.rows(estimated) == [(len(struck),)]

    sandbox.faults.lift()
    assert project.run().failures == {}
    assert right_days(project) == set(BOTH)
    assert project.rows("from restatements") == []


@pytest.mark.parametrize("kind", ["hang", "drip"])
def test_a_reply_that_never_ends_fails_its_day_alone(tmp_path, sandbox, monkeypatch, kind):
    monkeypatch.setattr("tieout.connectors.retries.RETRY_SECONDS", 1)
    project = FleetProject(tmp_path, sandbox, provider="timeout_seconds = 1")
    struck = strike(sandbox, [kind], "usage")
    failures = project.run(DAYS[:3]).failures
    assert set(failures) == struck
    assert all("timed out" in reason for reason in failures.values())
    assert right_days(project) == {(provider, day) for provider in MODELS for day in (DAYS[0], DAYS[2])}


def test_a_worse_reply_never_replaces_a_good_bill(project, sandbox):
    spoiled = [
        ("server_error", "cost", "HTTP 500"),
        ("empty", "cost", "came back empty"),
        ("collapsed", "cost", "one total"),
        ("empty", "usage", "no usage"),
        ("collapsed", "usage", "no usage"),
    ]
    days = DAYS[1::2][: len(spoiled)]  # apart, so that each is a request of its own
    project.run(days)
    for day, (kind, path, _) in zip(days, spoiled, strict=True):
        sandbox.faults.add(kind, day=day, path=path)
    failures = project.run(days).failures
    assert right_days(project) == {(provider, day) for provider in MODELS for day in days}
    for provider in MODELS:
        for day, (_, _, words) in zip(days, spoiled, strict=True):
            assert words in failures[provider, day]
    assert project.rows("from restatements") == []


def test_part_of_a_day_says_so_and_never_replaces_the_whole(tmp_path, sandbox):
    project = FleetProject(tmp_path, sandbox)

    def last_day_with_a_lag_of(hours):
        sandbox.lag = timedelta(hours=hours)
        assert project.run(DAYS[-1:]).failures == {}
        return project.rows(
            "select billed_usd, hour(covers_until) from daily_reconciliation "
            f"where provider = 'anthropic' and day = '{DAYS[-1]}'"
        )

    assert last_day_with_a_lag_of(16) == [(CALL_USD, 13)]
    assert last_day_with_a_lag_of(1) == [(2 * CALL_USD, None)]
    assert last_day_with_a_lag_of(16) == [(2 * CALL_USD, None)]
    assert project.rows("from restatements where provider = 'anthropic'") == []


def test_odd_but_whole_replies_give_the_true_costs(project, sandbox):
    days = DAYS[:5:2]
    for kind, day in zip(("split_day", "default_limit", "unknown_field"), days, strict=True):
        sandbox.faults.add(kind, day=day)
    sandbox.faults.add("unknown_token_type", day=DAYS[6])
    assert project.run([*days, DAYS[6]]).failures == {}
    assert right_days(project) == {(provider, day) for provider in MODELS for day in days}

    # The output's $4.48 has a type that no log can claim. It stays on the bill, and on no task.
    unknown = f"select sum(unattributed_usd) from coverage_gaps where day = '{DAYS[6]}' and cause = 'no_usage_detail'"
    assert project.rows(f"{unknown} group by provider") == [(Decimal("4.48"),)] * 2
    assert days_where(project, f"day = '{DAYS[6]}' and billed_usd = 4.8 and attributed_usd = 0.16") == {
        (provider, DAYS[6]) for provider in MODELS
    }


def test_days_past_a_providers_history_keep_their_bills_or_are_missing(tmp_path, sandbox):
    project = FleetProject(tmp_path, sandbox)
    project.run(DAYS[:2])
    sandbox.now = midnight(DAYS[3]) + timedelta(days=365)  # OpenAI has forgotten the first three
    assert project.run(DAYS[:5]).failures == {}
    assert {day for provider, day in right_days(project) if provider == "openai"} == {*DAYS[:2], *DAYS[3:5]}
    assert days_where(project, "billed_usd is null and problem like '%older than%'") == {("openai", DAYS[2])}


def test_a_day_is_not_published_without_the_names_that_its_tags_need(tmp_path, sandbox):
    sandbox.fleet.names[FLEET_KEY] = "task-evals"
    tags = "".join(f'[[tags]]\nprovider = "{provider}"\npattern = "task-(.+)"\n' for provider in MODELS)
    project = FleetProject(tmp_path, sandbox, extra=tags)
    sandbox.faults.add("server_error", path="api_keys")
    failures = project.run(DAYS[:1]).failures
    assert [provider for (provider, _), reason in sorted(failures.items()) if "[[tags]]" in reason] == sorted(
        MODELS
    )

    sandbox.faults.lift()
    project.run(DAYS[:1])
    # The key's logged calls keep their own dollars, and the tag has the other half.
    assert project.rows("select tag_usd from task_costs where task_id = 'evals'") == [(2 * CALL_USD,)]


def test_minutes_wait_for_the_rate_limit_that_the_days_used_up(tmp_path, sandbox, waits):
    project = FleetProject(tmp_path, sandbox, detail="timestamps")
    sandbox.faults.add(rate_limited(1, lambda: sum(waits)), "anthropic")
    assert project.run(DAYS[:2]).failures == {}
    assert sum(waits) >= 2 * 60
    assert {day for provider, day in right_days(project) if provider == "anthropic"} == set(DAYS[:2])


def test_faults_at_both_ends_pass_for_an_outage(tmp_path, sandbox):
    project = FleetProject(tmp_path, sandbox)
    for day in (*DAYS[:7], DAYS[9]):
        sandbox.faults.add("server_error", "openai", day)
    assert set(project.run(DAYS[:10]).failures) == {("openai", day) for day in DAYS[:10]}
    assert project.run(DAYS[7:9]).failures == {}
