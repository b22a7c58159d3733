"""Fleets that buy through OpenRouter and the clouds, as well as from the models' makers."""

import gzip
import json
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from fleet_project import FleetProject

from tieout.sandbox.fleet import FLEET_KEY, OTHER_KEY, Agent, Call, Charge, Fleet, simulate_fleet
from tieout.sandbox.focus import write_export
from tieout.sandbox.server import Sandbox

FIRST_DAY = date(2026, 11, 28)
NOW = datetime(2026, 12, 8, 3, tzinfo=UTC)
DISCOUNT = Decimal("0.15")
# Opus comes from three sellers and Sol from two.
AGENTS = (
    Agent("coder", "anthropic", "claude-opus-5-5"),
    Agent("support", "openai", "gpt-6.1-sol"),
    Agent("planner", "openrouter", "anthropic/claude-opus-5.5", helper_model="openai/gpt-6.1-terra"),
    Agent("reviewer", "bedrock", "global.anthropic.claude-opus-5-5", has_long_cache=True),
    Agent("sorter", "bedrock", "us.amazon.nova-micro-v1:0"),
    Agent("writer", "azure", "gpt-6.1-sol"),
    Agent("reader", "google", "gemini-3-pro-preview"),
)
CHARGES = (
    Charge("bedrock", FIRST_DAY, "Amazon Bedrock", Decimal("-5"), cost_type="Credit"),
    Charge("azure", FIRST_DAY, "VAT", Decimal("2"), cost_type="Tax"),
)


def reconciled(folder, fleet, edit_log=None, now=NOW):
    with Sandbox(fleet, DISCOUNT, now) as sandbox:
        project = FleetProject(folder, sandbox)
        for cloud, name in {"azure": "export.csv.gz", "google": "export.parquet"}.items():
            write_export(sandbox.books(cloud), folder / "bills" / cloud / name, FIRST_DAY)
        if edit_log:
            lines = [edit_log(json.loads(line)) for line in project.log.read_text().splitlines()]
            project.log.write_text("".join(json.dumps(line) + "\n" for line in lines if line))
        assert project.run([FIRST_DAY + timedelta(days=offset) for offset in range(5)]).failures == {}
    return project


def methods(project):
    return dict(
        project.rows(
            "select provider, list(distinct method) from allocations where task_id is not null group by all"
        )
    )


def test_a_fleet_over_every_source_has_its_true_costs(tmp_path):
    fleet = simulate_fleet(1, FIRST_DAY, 5, 40, agents=AGENTS, unlogged_share=0.2)
    project = reconciled(tmp_path, replace(fleet, charges=CHARGES))

    bills = project.rows("select provider, day, billed_usd from daily_reconciliation where billed_usd <> 0")
    assert len(bills) == 6 * 5
    assert all(billed == project.sandbox.billed_usd(provider, day) for provider, day, billed in bills)
    assert project.misplaced_share() < Decimal("0.0001")
    assert project.unattributed_usd() == pytest.approx(
        fleet.unlogged_usd(DISCOUNT) - 3, abs=Decimal("0.0001")
    )
    assert project.rows("select sum(estimated_usd), bool_and(is_complete) from task_costs") == [(0, True)]
    assert methods(project) == {agent.provider: ["usage"] for agent in AGENTS} | {"openrouter": ["request"]}


def test_model_ids_alone_tell_the_sellers_apart(tmp_path):
    fleet = simulate_fleet(2, FIRST_DAY, 2, 30, agents=[each for each in AGENTS if each.provider != "azure"])
    project = reconciled(tmp_path, fleet, lambda line: line | {"provider": None, "request_id": None})
    assert project.misplaced_share() < Decimal("0.0001")


@pytest.mark.parametrize(("unlogged_key", "limit"), [(OTHER_KEY, "0.0001"), (FLEET_KEY, "0.005")])
def test_openrouter_calls_with_no_ids_leave_unlogged_spend_alone(tmp_path, unlogged_key, limit):
    """Its counts hide cache writes, which cost more than input. On a shared key, their share is an estimate."""
    fleet = simulate_fleet(
        2, FIRST_DAY, 2, 20, agents=AGENTS[2:3], unlogged_share=0.5, unlogged_key=unlogged_key
    )
    project = reconciled(tmp_path, fleet, lambda line: line | {"request_id": None})
    assert project.misplaced_share() < Decimal(limit)


@pytest.mark.parametrize(("is_logged", "days_later"), [(False, 0), (True, 60)])
def test_tags_on_the_bill_name_the_task_with_or_without_logs(tmp_path, is_logged, days_later):
    fleet = simulate_fleet(3, FIRST_DAY, 2, 20, agents=AGENTS[2:])
    fleet = replace(fleet, calls=[replace(call, task_tag=call.task_id) for call in fleet.calls])
    project = reconciled(tmp_path, fleet, lambda line: is_logged and line, NOW + timedelta(days=days_later))
    assert project.misplaced_share() == 0
    assert methods(project) == {agent.provider: ["tag"] for agent in AGENTS[2:]}
    assert project.rows("select sum(estimated_usd) from task_costs") == [(0,)]


def test_swebench_tasks_reconcile_to_their_published_costs(tmp_path, samples):
    folder = samples / "logs" / "swebench"
    logs = sorted(folder.glob("calls-*.jsonl.gz"))
    lines = [json.loads(line) for path in logs for line in gzip.decompress(path.read_bytes()).splitlines()]
    calls = [
        Call(
            provider="openrouter",
            started_at=datetime.fromisoformat(line["timestamp"]),
            request_id=f"gen-{number}",
            **{name: line[name] for name in line if name in ("task_id", "model") or name.endswith("_tokens")},
        )
        for number, line in enumerate(lines)
        if line.get("model") == "google/gemini-3-pro-preview"  # the other 16 tasks ran through Portkey
    ]
    with Sandbox(Fleet(calls), now=datetime(2025, 11, 25, tzinfo=UTC)) as sandbox:
        project = FleetProject(tmp_path, sandbox)
        project.log.unlink()
        for path in logs:
            shutil.copy(path, project.log.parent)
        assert project.run().failures == {}

    published = json.loads((folder / "expected-per-task.json").read_text(), parse_float=Decimal)
    tasks = {call.task_id for call in calls}
    expected = {each["task_id"]: each["published_cost_usd"] for each in published if each["task_id"] in tasks}
    found = dict(project.rows("select task_id, reconciled_usd from task_costs where reconciled_usd > 0"))
    assert len(found) == 484
    assert sum(found.values()) == Decimal("224.4892046")
    assert found == pytest.approx(expected, abs=Decimal("1e-8"))
