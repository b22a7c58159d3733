"""The fleet that `tieout demo` reconciles: a quiet month, and then two busy weeks with things worth finding."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain
from random import Random

from tieout.sandbox.agents import AGENTS, Agent, run_attempt, run_task
from tieout.sandbox.events import OTHER_KEY, Call, Charge, Outcome, ToolCall
from tieout.sandbox.fleet import Fleet, midnight, run_day, time_of

DAYS = 14
TASKS_PER_DAY = 45
WASTEFUL_TASKS_PER_DAY = 18
TRIALS_PER_DAY = 10
QUIET_TASKS_PER_DAY = 8
QUIET_RELEASE = "v1.3"
RELEASES = ("v1.4", "v1.5")
STORM_TASKS = 12
RUNAWAY_TASK = "coder-runaway"
CUSTOMERS = {"acme": 5, "globex": 3, "initech": 2, "umbrella": 1}  # and how often each asks for a task
EVALS_KEY = "key_evals"

Event = Call | Charge | ToolCall | Outcome


def demo_fleet(start: date, today: date) -> Fleet:
    """Quiet from `start`, and busy in the DAYS days that end today, as far as the clock has got."""
    first_day = today - timedelta(days=DAYS - 1)
    days = [start + timedelta(days=offset) for offset in range((today - start).days + 1)]
    events = (
        event
        for day in days
        for event in chain(
            quiet_day(day) if day < first_day else busy_day(first_day, (day - first_day).days), every_day(day)
        )
    )
    until = min(datetime.now(UTC), midnight(today + timedelta(days=1)))
    fleet = Fleet.of(events, until)
    return replace(
        fleet,
        calls=[replace(call, labels=labels_of(call.task_id)) for call in fleet.calls],
        names={**fleet.names, EVALS_KEY: "nightly-evals"},
    )


@cache
def labels_of(task_id: str | None) -> dict[str, str]:
    [customer] = Random(task_id).choices(list(CUSTOMERS), list(CUSTOMERS.values()))
    return {"customer": customer} if task_id else {}


def quiet_day(day: date) -> Iterator[Event]:
    return run_day(Random(str(day)), list(team(QUIET_RELEASE).values()), day, QUIET_TASKS_PER_DAY)


def every_day(day: date) -> Iterator[Event]:
    """A task that a researcher hands to a coder, and a team's evaluations, on a key that logs nothing."""
    random = Random(f"every {day}")
    agents = {agent.role: replace(agent, max_attempts=1, steps_spread=0.3) for agent in AGENTS}
    task_id = f"feature-{day:%y%m%d}"
    *research, handed_over = run_task(
        random, agents["researcher"], task_id, midnight(day) + timedelta(hours=8)
    )
    yield from research
    yield from run_task(random, agents["coder"], task_id, time_of(handed_over))
    evals = replace(agents["reviewer"], api_key_id=EVALS_KEY, steps=20)
    yield from run_task(random, evals, None, midnight(day) + timedelta(hours=1))


def busy_day(first_day: date, offset: int) -> Iterator[Event]:
    day = first_day + timedelta(days=offset)
    random = Random(offset)
    agents = team(RELEASES[offset >= DAYS // 2])
    coder, support = agents["coder"], agents["support"]
    yield from run_day(random, list(agents.values()), day, TASKS_PER_DAY)

    yield from wasteful_day(Random(f"waste {offset}"), agents, day)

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


def wasteful_day(random: Random, agents: dict[str, Agent], day: date) -> Iterator[Event]:
    """Something for each lever of `tieout savings`."""
    coder = replace(agents["coder"], model="claude-sonnet-5-5", helper_model=None, steps=8, steps_spread=0.4)
    habits = (
        replace(coder, role="summarizer", has_cache=False, weight=1),
        replace(coder, role="approver", pause_rate=0.4, weight=1),
        replace(coder, role="migrator", loop_rate=0.35, tokens_a_step=500, weight=2),
        replace(coder, role="tester", hopeless_rate=0.35, retry_rate=0.05, max_attempts=4, weight=2),
    )
    yield from run_day(random, habits, day, WASTEFUL_TASKS_PER_DAY)

    for number in range(TRIALS_PER_DAY):  # the same ticket under both models, and hard ones are hard for both
        task_id, difficulty = f"triage-trial-{day:%y%m%d}-{number}", random.random()
        at = midnight(day) + timedelta(hours=3, minutes=20 * number)
        for attempt, agent in enumerate((agents["triage"], agents["triage-large"]), 1):
            calls = list(run_attempt(random, agent, task_id, attempt, agent.tokens_a_step, at))
            yield from calls
            at = time_of(calls[-1]) + timedelta(seconds=10)
            result = "accepted" if difficulty < agent.acceptance_rate else "rejected"
            yield Outcome(task_id, at - timedelta(seconds=5), result)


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
