"""Whether the bill falls by what `tieout savings` predicts, and what the command costs to run.

    python benchmarks/savings.py [--seeds N ...] [--tasks N] [--habits NAME ...] [--speed TASKS]

Each fleet has a 15% discount that nobody is told of. tieout reads its logs and bills. Then the same tasks are run again
with the advice taken, and the sandbox prices both. The exit status is 1 if a row misses its target.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from timing import measure
from workload import workload

from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.savings.summary import find_savings
from tieout.sandbox.agents import Agent, run_task
from tieout.sandbox.fleet import Fleet, midnight
from tieout.sandbox.server import Sandbox
from tieout.schemas.project import load_project

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fleet_project import FleetProject

DISCOUNT = "0.15"
DAY = date(2026, 12, 1)
NOW = datetime(2026, 12, 20, tzinfo=UTC)
# Its cache works, its retries succeed as often as first tries, and length says nothing of a task's fate.
SOUND = Agent(
    "sound",
    "anthropic",
    "claude-opus-5-5",
    steps=12,
    steps_spread=0.5,
    miss_rate=0,
    helper_model="claude-haiku-4-5",
)
PLAIN = replace(SOUND, helper_model=None)
OPENAI = replace(PLAIN, provider="openai", model="gpt-6.1-sol")
HABITS = {
    "off": replace(SOUND, role="off", has_cache=False),
    "off, long prompts": replace(
        PLAIN,
        role="long",
        model="claude-sonnet-4-5",
        has_cache=False,
        tokens_a_step=14_000,
        max_context=400_000,
    ),
    "expired": replace(SOUND, role="expired", pause_rate=0.3),
    "changed": replace(OPENAI, role="changed", miss_rate=0.3, steps=30, max_context=80_000),
    "attempt_cap": replace(SOUND, role="retrying", hopeless_rate=0.25, max_attempts=6),
    "step_cap": replace(SOUND, role="looping", loop_rate=0.2, tokens_a_step=600),
    "batch": replace(OPENAI, role="patient"),
    "together": replace(
        SOUND,
        role="all",
        has_cache=False,
        miss_rate=0,
        pause_rate=0.1,
        loop_rate=0.15,
        hopeless_rate=0.25,
        max_attempts=6,
        tokens_a_step=600,
    ),
}
SOUND_FLEETS = [
    SOUND,
    replace(OPENAI, role="other", steps=30, max_context=80_000),
    replace(PLAIN, role="compacting", max_context=20_000),  # a summary can be longer than the last prompt
]
CURES = {"off": {"has_cache": True}, "expired": {"has_long_cache": True}, "changed": {"miss_rate": 0}}
CAPS = {"attempt_cap": "max_attempts", "step_cap": "step_cap"}
BARE = """
import duckdb
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.savings.summary import find_savings
import time
class Timed:
    seconds = 0
    def __init__(self, connection): self.connection = connection
    def __getattr__(self, name): return getattr(self.connection, name)
    def execute(self, *arguments):
        start = time.process_time()
        result = self.connection.execute(*arguments)
        Timed.seconds += time.process_time() - start
        return result
find_savings(Timed(duckdb.connect("data/warehouse.duckdb", read_only=True)), Selection())
open("bare", "w").write(str(Timed.seconds))
"""


class Trial(NamedTuple):
    habit: str
    predicted_usd: float
    fall_usd: float
    predicted_lost: int
    lost: int

    @property
    def error(self):
        return self.predicted_usd / self.fall_usd - 1 if self.fall_usd else float("inf")

    @property
    def is_met(self):
        limit = 0.05 if self.habit.split(",")[0] in CURES else 0.10
        return abs(self.error) <= limit and self.predicted_lost == self.lost


def fleet_of(agents, seed, tasks):
    """Each task has its own dice, so that a change to one leaves the others as they were."""

    def events():
        for agent in agents:
            for number in range(tasks):
                random = Random(f"{seed} {agent.role} {number}")
                at = midnight(DAY) + timedelta(seconds=random.randrange(86_400))
                yield from run_task(random, agent, f"{agent.role}-{number}", at)

    return Fleet.of(events(), until=NOW)


def advice_for(agents, seed, tasks):
    """What `tieout savings --where role=...` says of each agent."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox(fleet_of(agents, seed, tasks), DISCOUNT, NOW) as sandbox,
    ):
        project = FleetProject(Path(folder), sandbox, stamp="end")
        if failures := project.run().failures:
            raise RuntimeError(failures)
        with open_warehouse(load_project(project.config)) as warehouse:
            return [find_savings(warehouse, Selection(where=(("role", agent.role),))) for agent in agents]


def take_advice(agent, levers):
    for lever in levers:
        if lever["lever"] == "batch":
            agent = replace(agent, service_tier="flex")
        elif lever["lever"] in CAPS:
            agent = replace(agent, **{CAPS[lever["lever"]]: lever["cap"]})
        for cause in lever.get("causes", ()):
            agent = replace(agent, **CURES[cause["cause"]])
    return agent


def trials(seed, tasks, habits=HABITS):
    for (habit, agent), advice in zip(
        habits.items(), advice_for(list(habits.values()), seed, tasks), strict=True
    ):
        name = "cache_misses" if habit.split(",")[0] in CURES else habit
        levers = [
            lever
            for lever in advice["levers"]
            if (name in (lever["lever"], "together") and lever["is_recommended"])
            or name == lever["lever"] == "batch"
        ]
        said = advice if habit == "together" or not levers else levers[0]
        before, after = (fleet_of([each], seed, tasks) for each in (agent, take_advice(agent, levers)))
        fall = sum(before.true_costs(DISCOUNT).values()) - sum(after.true_costs(DISCOUNT).values())
        yield Trial(
            habit,
            float(said["saving_usd"]),
            float(fall),
            said["accepted_lost"],
            accepted(before) - accepted(after),
        )


def accepted(fleet):
    return sum(outcome.result == "accepted" for outcome in fleet.outcomes)


def false_alarms(seed, tasks):
    advice = advice_for(SOUND_FLEETS, seed, tasks)
    return [lever["evidence"] for each in advice for lever in each["levers"] if lever["is_recommended"]]


def speed(tasks):
    with workload(seed=1, days=10, calls_a_day=2 * tasks) as project:
        project.run(name_days=True)
        cost = project.tieout("savings")
        measure(project.folder, sys.executable, "-c", BARE)
        bare = float((project.folder / "bare").read_text())
    print(
        f"{tasks:,} tasks: {cost.cpu_seconds:.1f} s of CPU, {bare:.1f} s of it in queries, and {cost.megabytes} MB"
    )
    return cost.cpu_seconds <= 3 * bare and cost.megabytes < 2000


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[301, 302, 303, 304, 305])
    parser.add_argument("--habits", nargs="+", choices=HABITS, help="only these, and no sound fleets")
    parser.add_argument("--tasks", type=int, default=200, help="for each habit")
    parser.add_argument(
        "--speed", type=int, metavar="TASKS", help="only time the command, on this many tasks"
    )
    options = parser.parse_args()
    if options.speed:
        return speed(options.speed)
    habits = {name: HABITS[name] for name in options.habits or HABITS}
    results = [trial for seed in options.seeds for trial in trials(seed, options.tasks, habits)]
    print(
        "| Habit | Predicted | The bill fell by | Worst error | Accepted lost: predicted, true |\n|---|--:|--:|--:|--:|"
    )
    for habit in habits:
        own = [trial for trial in results if trial.habit == habit]
        predicted, fall, predicted_lost, lost = map(sum, zip(*(trial[1:] for trial in own), strict=True))
        worst = max((trial.error for trial in own), key=abs)
        print(f"| {habit} | ${predicted:,.2f} | ${fall:,.2f} | {worst:+.1%} | {predicted_lost}, {lost} |")
    seeds = [] if options.habits else options.seeds
    alarms = [alarm for seed in seeds for alarm in false_alarms(seed, options.tasks)]
    print(
        f"\nRecommendations for {len(SOUND_FLEETS) * len(seeds)} sound fleets: {len(alarms)}",
        *alarms,
        sep="\n",
    )
    return all(trial.is_met for trial in results) and not alarms


if __name__ == "__main__":
    sys.exit(not main())
