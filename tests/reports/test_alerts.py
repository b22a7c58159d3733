"""Whole runs, through Dagster, with a webhook on loopback."""

from datetime import UTC, datetime

import dagster as dg
import pytest
from webhook import ALERTS

from tieout.connectors import webhook as poster
from tieout.connectors.faults import Fault
from tieout.pipelines.definitions import tieout_definitions

LOUD_NAME = "<!channel> @here <https://a.example|b>\n&"


def configure(team, extra):
    team.configure(extra)
    config = team.folder / "tieout.toml"
    _, _, logs_on = config.read_text().partition("[[logs]]")
    config.write_text(f"start = {datetime.now(UTC).date()}\n[[logs]]{logs_on}")


def night(team):
    return tieout_definitions(team.project.config_path).resolve_job_def("tieout_refresh").execute_in_process()


def test_gates_are_dagster_checks(team):
    roles = "".join(f"[[budgets]]\nrole = '{role}'\nmax_task_usd = 3\n" for role in ("a-b", "a_b"))
    configure(team, f"{roles}[[budgets]]\nmax_unattributed_share = 0.1")
    team.task("dear", 5, role="a-b")
    team.task("cheap", 1, role="a_b")
    result = night(team)
    _, dear, cheap, unbilled = result.get_asset_check_evaluations()
    assert result.success
    assert (dear.passed, dear.severity, dear.metadata["value"].value) == (
        False,
        dg.AssetCheckSeverity.ERROR,
        5,
    )
    assert "dear ($5.00)" in dear.metadata["reason"].value
    assert (cheap.check_name, cheap.passed) == ("a_b_max_task_usd", True)
    assert (unbilled.passed, unbilled.severity) == (False, dg.AssetCheckSeverity.WARN)


def test_a_run_with_too_little_memory_for_its_budgets_publishes_and_says_so(team, monkeypatch):
    configure(team, "[[budgets]]\nmax_task_usd = 3")
    team.task("dear", 5)
    monkeypatch.setattr("tieout.pipelines.reports.queries.MEMORY_LIMIT", "4MB")
    run = team.tieout("run")
    assert run.status == 0 and "Budget not judged, max_task_usd" in run.err
    assert team.tieout("check").status == 1


def test_a_tripped_gate_is_posted_once_and_again_only_for_news(team, hook):
    configure(team, f"{ALERTS}[[budgets]]\nmax_task_usd = 3\nmax_cost_per_accepted_usd = 4.5")
    team.task("first", 7)
    hook.statuses = [404]
    undelivered = team.tieout("run")
    assert (undelivered.status, hook.messages) == (0, [])
    assert "Budget tripped" in undelivered.err and "HTTP 404" in undelivered.err
    assert "s3cr3t" not in undelivered.err

    hook.statuses = [503]
    night(team)
    night(team)
    [message] = hook.messages
    assert "first ($7.00)" in message and "Cost per accepted task is $7.00" in message

    team.task(LOUD_NAME, 5)
    team.task("cheap", 1)  # which brings the cost per accepted task within its limit
    night(team)
    for number in range(4):
        team.task(f"wasted-{number}", 2, "failed")
    night(team)
    _, second, third = hook.messages
    assert "first" not in second and "Cost per accepted" not in second
    assert "&lt;!channel&gt; @\u200bhere &lt;https://a.example|b&gt;\\n&amp; ($5.00)" in second
    assert "Cost per accepted task is $7.00" in third and "max_task_usd" not in third
    assert not any(b"s3cr3t" in path.read_bytes() for path in team.folder.rglob("*") if path.is_file())


def test_a_failed_night_is_posted_once(team, hook, monkeypatch):
    configure(team, f'{ALERTS}[providers.anthropic]\nbase_url = "{hook.origin}"')
    assert [team.tieout("run").status for _ in range(2)] == [2, 2]
    monkeypatch.setenv("ANTHROPIC_ADMIN_KEY", "sk-ant-admin-wrong-key")
    assert [team.tieout("run").status for _ in range(2)] == [1, 1]
    no_key, refused = hook.messages
    assert "The run failed" in no_key and "ANTHROPIC_ADMIN_KEY is not set" in no_key
    assert "The pull failed for anthropic" in refused and "401" in refused
    assert "wrong-key" not in refused


def test_a_data_directory_that_cannot_be_used_is_still_posted(team, hook):
    configure(team, ALERTS)
    team.project.data_dir.write_text("a file is in the way")
    assert team.tieout("run").status == 1
    [message] = hook.messages
    assert "The run failed" in message and "could not be used" in message


@pytest.mark.parametrize("address", ["", "s3cr3t", "http://hooks.example/s3cr3t", "https://[s3cr3t"])
def test_an_unsafe_or_broken_address_is_refused_without_being_shown(monkeypatch, address):
    monkeypatch.setenv("TIEOUT_WEBHOOK_URL", address)
    with pytest.raises(Fault, match="TIEOUT_WEBHOOK_URL") as caught:
        poster.webhook_url("TIEOUT_WEBHOOK_URL")
    assert "s3cr3t" not in str(caught.value)
