"""Anthropic's Managed Agents run on its side, so the bill may be the only record of a session."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from fleet_project import FleetProject

from tieout.sandbox.faults import editing, refusing
from tieout.sandbox.fleet import Call, Charge, Fleet, midnight
from tieout.sandbox.server import Sandbox
from tieout.schemas.config.providers import Provider

DAY = date(2026, 12, 1)
NOW = datetime(2026, 12, 3, 5, tzinfo=UTC)
BY_SESSION = 'task_tag = "session_id"'


def call(task, session, dollars, **fields):
    at = midnight(DAY) + timedelta(hours=9)
    fields |= {"provider": "anthropic", "model": "claude-sonnet-5-5", "output_tokens": dollars * 100_000}
    return Call(task_id=task, task_tag=session, started_at=at, **fields)


@pytest.fixture
def sandbox():
    """Two sessions, one of them logged, share a key with a plain task. Another workspace has no sessions."""
    calls = [call(None, "sesn_a", 1), call("sesn_b", "sesn_b", 2), call("plain", None, 4)]
    calls.append(call("apart", None, 8, scope_id="other", api_key_id="key_other"))
    time = [
        Charge(
            "anthropic", DAY, "Session Usage", Decimal("0.08"), cost_type="session_usage", task_tag=session
        )
        for session in ("sesn_a", "sesn_b")
    ]
    with Sandbox(Fleet(calls, charges=time), now=NOW) as sandbox:
        yield sandbox


def costs(project):
    return dict(project.rows("select task_id, total_usd::double from task_costs"))


def spoil_sessions(sandbox, spoil):
    sandbox.faults.add(
        lambda each: spoil(each) if "session_id" in each.request.query.get("group_by", ()) else each.usual
    )


def test_a_session_is_a_task_that_bears_its_tokens_and_running_time(tmp_path, sandbox):
    project = FleetProject(tmp_path, sandbox, provider=BY_SESSION)
    assert project.run([DAY]).failures == {}
    assert costs(project) == pytest.approx({"sesn_a": 1.08, "sesn_b": 2.08, "plain": 4, "apart": 8})
    assert project.rows("select sum(billed_usd) from ledger") == [(Decimal("15.16"),)]
    assert sum(request.path.endswith("cost") for request in sandbox.requests) == 2


@pytest.mark.parametrize(("setting", "is_noted"), [("task_tag = false", False), (BY_SESSION, True)])
def test_without_sessions_the_bill_is_split_by_usage(tmp_path, sandbox, setting, is_noted):
    spoil_sessions(sandbox, refusing(400, "Invalid group_by[]"))
    project = FleetProject(tmp_path, sandbox, provider=setting)
    assert ("would not group costs by session" in " ".join(project.run([DAY]).warnings)) == is_noted
    assert costs(project) == pytest.approx({"sesn_b": 2, "plain": 4, "apart": 8})


def test_by_default_a_session_stays_with_the_task_that_its_logs_or_its_key_give(tmp_path):
    calls = [call("ticket-1", "sesn_a", 1), call(None, "sesn_b", 2, api_key_id="key_2")]
    time = Charge(
        "anthropic", DAY, "Session Usage", Decimal("0.08"), cost_type="session_usage", task_tag="sesn_a"
    )
    tag = '[[tags]]\nprovider = "anthropic"\napi_key_id = "key_2"\ntask_id = "ticket-2"'
    with Sandbox(Fleet(calls, charges=[time]), now=NOW) as sandbox:
        project = FleetProject(tmp_path, sandbox, extra=tag)
        warnings = project.run([DAY]).warnings
    assert costs(project) == pytest.approx({"ticket-1": 1, "ticket-2": 2})
    assert project.unattributed_usd() == Decimal("0.08")
    assert BY_SESSION in " ".join(warnings)


@pytest.mark.parametrize(
    "settings",
    [
        {"task_tag": "task_id"},
        {"task_tag": "session_id", "api": "legacy"},
        {"task_tag": "session_id", "files": ["bills/*.csv"]},
    ],
)
def test_a_tag_that_would_do_nothing_is_refused(settings):
    with pytest.raises(ValueError, match="only its analytics reports"):
        Provider(type="anthropic", **settings)


def test_sessions_that_fall_short_of_the_bill_fail_the_day(tmp_path, sandbox):
    def lose_one(body):
        return body | {"data": [row for row in body["data"] if row["group"]["session_id"] != "sesn_a"]}

    spoil_sessions(sandbox, editing(lose_one))
    (reason,) = FleetProject(tmp_path, sandbox, provider=BY_SESSION).run([DAY]).failures.values()
    assert "$1.08 off their total" in reason
