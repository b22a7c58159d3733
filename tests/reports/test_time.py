"""Metrics that time does not fool."""

from datetime import UTC, datetime, timedelta

import pytest
from scenario import DAY, all_tables, at, usd

TODAY = datetime.now(UTC).date()


def verdict(task, result="accepted", moment=None):
    return {"task_id": task, "event": "outcome", "result": result, "timestamp": moment and moment.isoformat()}


@pytest.fixture(scope="module")
def reviewed(new_team):
    """For two weeks, each role did two $1 tasks a day."""
    team = new_team()
    for age in range(1, 15):
        day = TODAY - timedelta(days=age)
        team.bill(10, day=day, model="flat", component="output", quantity=10**7)
        for number in range(2):
            name = f"{age}-{number}"
            team.task(f"u{name}", 1, "accepted" if age > 3 else None, role="undated", day=day)
            team.task(
                f"f{name}",
                1,
                "failed" if number else "accepted" if age > 4 else None,
                role="fails_fast",
                day=day,
            )
            team.task(f"n{name}", 1, "accepted" if number or age > 6 else None, role="neglected", day=day)
            team.task(f"s{name}", 1, None, role="slow", day=day)
            if age > 5:
                team.write(verdict(f"s{name}", moment=at("10:00", day + timedelta(days=5))))
            team.task(f"q{name}", 1, None, role="quick", day=day)
            if number or age > 6:
                team.write(verdict(f"q{name}", moment=at("10:00", day)))
    team.configure(source='provider = "anthropic"')
    team.run(datetime.now(UTC))
    return team


@pytest.mark.parametrize(
    ("role", "setting", "limit", "status", "value"),
    [
        ("undated", "", 1.25, "passed", 1),
        ("slow", "", 1.25, "passed", 1),
        ("undated", "verdict_days = 0", 1.25, "tripped", 2),
        ("fails_fast", "", 2.5, "unknown", 4),  # $2 once the four that wait are accepted
        ("neglected", "", 1.25, "tripped", "1.5"),  # three were passed over
        ("quick", "", 1.25, "tripped", "1.83"),  # five are overdue
    ],
)
def test_waiting_tasks_trip_no_gate_and_abandoned_ones_count(reviewed, role, setting, limit, status, value):
    rise = limit / (2 if role == "fails_fast" else 1) - 1
    reviewed.configure(
        f"[[budgets]]\nrole = '{role}'\ndays = 7\n{setting}\n"
        f"max_cost_per_accepted_usd = {limit}\nmax_cost_per_accepted_rise = {rise}"
    )
    level, growth = reviewed.tieout("check", "--json").json["gates"]
    assert (level["status"], growth["status"], round(level["value"], 2)) == (status, status, usd(value))


def test_a_trickle_does_not_make_a_task_a_standing_workload(team):
    spends = {
        "cents": {0: 900, 6: "0.02"},
        "early-test": {0: "0.02", 6: 300, 7: 300, 8: 300},
        "long-tail": {0: 900} | dict.fromkeys(range(1, 10), 20),
        "retried": {0: 450, 7: 450},
        "week": dict.fromkeys(range(7), 3),
        "weekdays": {0: 5, 1: 9, 2: 4, 3: 7, 6: 6, 7: 2},
    }
    for name, days in spends.items():
        for offset, amount in days.items():
            team.bill(amount, day=DAY + timedelta(days=offset), task_tag=name)
    team.configure("[[budgets]]\nmax_task_usd = 5")
    team.run()
    assert team.rows("select task_id from task_costs where is_standing order by all") == [
        ("week",),
        ("weekdays",),
    ]
    assert "4 tasks cost more than $5.00" in team.tieout("check").out


def test_reused_ids_and_outcomes_that_just_miss_are_findings(team):
    for offset in (0, 7, 14):
        team.task("weekly", 1, None, day=DAY + timedelta(days=offset))
        team.task("retried", 1, None, day=DAY + timedelta(days=offset), attempt=offset + 1)
    for offset in range(2):
        day = DAY + timedelta(days=offset)
        team.task("nightly", 1, day=day)
        team.task("reopened", 1, None, day=day)
        team.task("long", 1, None, day=day)
        team.task("suite", 1, day=day, release=f"v{offset}")
    team.write(verdict("reopened", moment=at("10:00")), verdict("long", moment=at("00:00", day)))
    misses = {
        "PR-1": "pr-1",
        "job 2": "job\u00a02",
        "T-3": "T-\u200b3",
        "caf\u00e9": "cafe\u0301",
        "T4": "\uff344",
    }
    team.write(*map(verdict, [*misses.values(), "unrelated", "late"]))
    for name in ("LATE", "a", "A"):
        team.task(name, 1, "accepted" if name == "a" else None)
    team.run()
    assert "LATE" in team.tieout("gaps", "--cause", "unmatched_outcome").out

    for name in (*misses, "late"):
        team.task(name, 1, None, day=DAY + timedelta(days=10))
    team.run()
    found = team.tieout("report", "--json").json["findings"]
    assert {finding["task_id"]: finding["kind"] for finding in found} == (
        dict.fromkeys(misses, "unmatched_outcome")
        | dict.fromkeys(["weekly", "nightly", "reopened"], "reused_task_id")
    )
    for command in ("report", "gaps"):
        first_day = team.tieout(command, "--to", DAY).out
        assert '"weekly" seems to be reused' in first_day
        assert "its own task_id" in first_day
    patched = all_tables(team.folder)
    team.project.warehouse.unlink()
    team.run()
    assert all_tables(team.folder) == patched
