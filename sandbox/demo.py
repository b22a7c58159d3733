"""The fleet that `tieout demo` reconciles: two ordinary weeks, and a few things worth finding."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

from tieout.sandbox.agents import AGENTS, Agent, run_task
from tieout.sandbox.events import OTHER_KEY, Call, Charge, Outcome, ToolCall
from tieout.sandbox.fleet import Fleet, midnight, run_day

DAYS = 14
TASKS_PER_DAY = 45
RELEASES = ("v1.4", "v1.5")
STORM_TASKS = 12
RUNAWAY_TASK = "coder-runaway"


def demo_fleet(today: date) -> Fleet:
    """The DAYS days that end today, as far as the clock has got."""
    first_day = today - timedelta(days=DAYS - 1)
    until = min(datetime.now(UTC), midnight(today + timedelta(days=1)))
    return Fleet.of((event for offset in range(DAYS) for event in demo_day(first_day, offset)), until)


def demo_day(first_day: date, offset: int) -> Iterator[Call | Charge | ToolCall | Outcome]:
    day = first_day + timedelta(days=offset)
    random = Random(offset)
    agents = team(RELEASES[offset >= DAYS // 2])
    coder, support = agents["coder"], agents["support"]
    yield from run_day(random, list(agents.values()), day, TASKS_PER_DAY)

    if offset == 4:  # a service that the agents need is down, and each task tries again and again
        stuck = replace(support, retry_rate=0.95, max_attempts=9, steps=18, steps_spread=0.3)
        for number in range(1, STORM_TASKS + 1):
            at = midnight(day) + timedelta(hours=14, minutes=2 * number)
            yield from run_task(random, stuck, f"support-storm-{number}", at)
    if offset == 10:  # one task loops until it reaches its step limit
        looping = replace(coder, steps=400, steps_spread=0, retry_rate=1, max_attempts=1)
        yield from run_task(random, looping, RUNAWAY_TASK, midnight(day) + timedelta(hours=2))
    if offset in (2, 8, 9):  # someone experiments on another key, and logs nothing
        notebook = replace(coder, api_key_id=OTHER_KEY, helper_model=None, steps=30, steps_spread=0.3)
        for hour in range(9, 13):
            yield from run_task(random, notebook, None, midnight(day) + timedelta(hours=hour))
    if offset == 6:
        yield Charge("anthropic", day, "Code Execution Usage", Decimal("4.35"))


def team(release: str) -> dict[str, Agent]:
    """The second release gives the reviewer far more to read, and makes the coder a little leaner."""
    agents = {agent.role: replace(agent, release=release) for agent in AGENTS}
    agents["triage"] = replace(agents["triage"], variant="small-model")
    agents["triage-large"] = replace(
        agents["triage"], model="gpt-6.1-sol", variant="large-model", acceptance_rate=0.9
    )
    if release == RELEASES[1]:
        agents["reviewer"] = replace(agents["reviewer"], tokens_a_step=6500)
        agents["coder"] = replace(agents["coder"], tokens_a_step=1300)
    return agents
