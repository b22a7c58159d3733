"""A fleet of agents whose true costs are known, and the logs that it writes."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from random import Random
from typing import Any, Literal

from tieout.sandbox.agents import AGENTS, Agent, run_task
from tieout.sandbox.events import FLEET_KEY, FLEET_SCOPE, OTHER_KEY, Call, Charge, Outcome, ToolCall
from tieout.sandbox.prices import Discount

__all__ = ["FLEET_KEY", "FLEET_SCOPE", "OTHER_KEY", "Agent", "Call", "Charge", "Fleet", "simulate_fleet"]

NAMES = {FLEET_SCOPE: "Agents", FLEET_KEY: "agent-fleet", OTHER_KEY: "research-notebooks"}
LABELS = ("task_id", "attempt", "role", "variant", "release", "labels", "provider")
USAGE = (
    *("model", "request_id", "service_tier", "input_tokens", "cache_read_tokens", "cache_write_tokens"),
    *("cache_write_1h_tokens", "output_tokens", "web_search_requests"),
)


@dataclass(frozen=True)
class Fleet:
    calls: Sequence[Call] = ()
    charges: Sequence[Charge] = ()
    tool_calls: Sequence[ToolCall] = ()
    outcomes: Sequence[Outcome] = ()
    names: Mapping[str, str] = field(default_factory=NAMES.copy)  # of scopes and keys, by id
    archived: Collection[str] = ()  # scopes and keys that listings hide unless asked

    @classmethod
    def of(cls, events: Iterable[Call | Charge | ToolCall | Outcome], until: datetime) -> "Fleet":
        """The fleet as it stood at a time."""
        kinds: dict[type, list[Any]] = defaultdict(list)
        for event in events:
            if time_of(event) < until:
                kinds[type(event)].append(event)
        return cls(kinds[Call], kinds[Charge], kinds[ToolCall], kinds[Outcome])

    def true_costs(self, discount: Discount = 0) -> dict[str, Decimal]:
        """What providers bill for each task. Tool fees are not part of it."""
        costs: dict[str, Decimal] = defaultdict(Decimal)
        for call in self.calls:
            if call.task_id is not None:
                costs[call.task_id] += call.usd(discount)
        return dict(costs)

    def unlogged_usd(self, discount: Discount = 0) -> Decimal:
        """What providers bill for calls with no task. Charges are not part of it."""
        return sum((call.usd(discount) for call in self.calls if call.task_id is None), Decimal(0))

    def write_logs(
        self,
        path: Path,
        detail: Literal["full", "timestamps"] = "full",
        lose: float = 0.0,
        clock_skew_s: float = 0,
        name_keys: bool = False,
        stamp: Literal["start", "end"] = "start",
        name_models: bool = False,
    ) -> list[Call]:
        """Write one native log in time order, without a share `lose` of its calls. Returns those."""
        fields = (
            *LABELS,
            *(USAGE if detail == "full" else ("model",) if name_models else ()),
            *(("scope_id", "api_key_id") if name_keys else ()),
        )

        def line(event: Call | ToolCall | Outcome) -> dict[str, object]:
            if isinstance(event, Outcome):
                return {"task_id": event.task_id, "event": "outcome", "result": event.result}
            if isinstance(event, ToolCall):
                fee = {"tool": event.tool, "tool_fees_usd": float(event.fee_usd)}
                return {"task_id": event.task_id, "attempt": event.attempt, **fee}
            known = {name: value for name in fields if (value := getattr(event, name)) is not None}
            return known if detail == "full" else known | {"action": "llm_call"}

        random = Random(0)
        lost = []
        events: list[tuple[datetime, Call | ToolCall | Outcome]] = []
        for call in (call for call in self.calls if call.task_id is not None):
            if random.random() < lose:
                lost.append(call)
            else:
                events.append((time_of(call) if stamp == "end" else call.started_at, call))
        events += [(each.at, each) for each in self.tool_calls] + [(each.at, each) for each in self.outcomes]
        events.sort(key=itemgetter(0))

        skew = timedelta(seconds=clock_skew_s)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as log:
            for at, event in events:
                log.write(json.dumps({"timestamp": (at + skew).isoformat(), **line(event)}) + "\n")
        return lost


def simulate_fleet(
    seed: int,
    first_day: date,
    days: int,
    tasks_per_day: int,
    *,
    agents: Sequence[Agent] = AGENTS,
    providers: Collection[str] | None = None,
    models: Collection[str] | None = None,
    unlogged_share: float = 0.0,
    unlogged_key: str = OTHER_KEY,
) -> Fleet:
    """Tasks run across midnight, but stop when the last day ends.

    `providers` and `models` choose among the agents. For each task there are `unlogged_share` more,
    by the same agents on `unlogged_key`, that write no log.
    """
    agents = [each for each in agents if providers is None or each.provider in providers]
    agents = [each for each in agents if models is None or each.model in models]
    unlogged = [replace(agent, api_key_id=unlogged_key) for agent in agents]
    unlogged_per_day = round(tasks_per_day * unlogged_share)

    def events() -> Iterator[Call | ToolCall | Outcome]:
        # Seeded by the day, so that a longer or busier fleet holds the same tasks.
        for day in (first_day + timedelta(days=offset) for offset in range(days)):
            yield from run_day(Random(f"{seed} {day}"), agents, day, tasks_per_day)
            yield from run_day(Random(f"{seed} {day} unlogged"), unlogged, day, unlogged_per_day, False)

    return Fleet.of(events(), until=midnight(first_day + timedelta(days=days)))


def run_day(
    random: Random, agents: Sequence[Agent], day: date, tasks: int, is_logged: bool = True
) -> Iterator[Call | ToolCall | Outcome]:
    """Half of the tasks start around the clock, and half in an afternoon peak."""
    weights = [agent.weight for agent in agents]
    for number in range(1, tasks + 1):
        (agent,) = random.choices(agents, weights)
        hour = random.uniform(0, 24) if random.random() < 0.5 else random.gauss(15, 3) % 24
        task_id = f"{agent.role}-{day:%y%m%d}-{number}" if is_logged else None
        yield from run_task(random, agent, task_id, midnight(day) + timedelta(seconds=int(hour * 3600)))


def time_of(event: Call | Charge | ToolCall | Outcome) -> datetime:
    """When it was over."""
    if isinstance(event, Call):
        return event.ended_at or event.started_at
    return midnight(event.day) if isinstance(event, Charge) else event.at


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
