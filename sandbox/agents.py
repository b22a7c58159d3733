"""How a simulated agent spends: it sends its whole history again at each step, mostly from the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

from tieout.sandbox.events import FLEET_KEY, FLEET_SCOPE, Call, Outcome, ToolCall

MAX_STEPS = 400
CACHE_MISS_RATE = 0.03
HELPER_RATE = 0.1
TOOL_RATE = 0.2
TOKENS_A_SECOND = 70


@dataclass(frozen=True)
class Agent:
    role: str
    provider: str
    model: str
    weight: float = 1  # how often it gets a task, against the other agents
    steps: int = 10  # the median in an attempt
    steps_spread: float = 0.9  # the sigma of their logarithm
    tokens_a_step: int = 1500  # that a typical step adds to the history
    max_context: int = 180_000  # past this, the history is summarized
    helper_model: str | None = None  # takes the odd side question, with no history
    retry_rate: float = 0.12
    max_attempts: int = 3
    acceptance_rate: float = 0.85
    search_rate: float = 0
    has_long_cache: bool = False
    tool: tuple[str, Decimal] | None = None  # its name and fee
    service_tier: str = "standard"
    variant: str | None = None
    release: str | None = None
    scope_id: str = FLEET_SCOPE
    api_key_id: str = FLEET_KEY


AGENTS = (
    Agent("coder", "anthropic", "claude-opus-5-5", 2, 20, helper_model="claude-haiku-4-5"),
    Agent("reviewer", "anthropic", "claude-sonnet-5-5", 2, 9, tokens_a_step=2500, has_long_cache=True),
    Agent("researcher", "anthropic", "claude-sonnet-5-5", 1, 12, search_rate=0.2),
    Agent("support", "openai", "gpt-6.1-sol", 3, 10, search_rate=0.05, tool=("crm_lookup", Decimal("0.004"))),
    Agent("triage", "openai", "gpt-6.1-terra", 2, 4, tokens_a_step=800),
)


def run_task(
    random: Random, agent: Agent, task_id: str | None, at: datetime
) -> Iterator[Call | ToolCall | Outcome]:
    """All of a task's events, in order. With no id, it leaves only calls."""
    scale = agent.tokens_a_step * random.lognormvariate(0, 0.5)
    for attempt in range(1, agent.max_attempts + 1):
        for call in run_attempt(random, agent, task_id, attempt, scale, at):
            yield call
            at = call.ended_at or at
            if task_id and agent.tool and random.random() < TOOL_RATE:
                yield ToolCall(task_id, attempt, at, *agent.tool)
        at += timedelta(seconds=random.randint(5, 120))
        has_failed = random.random() < agent.retry_rate
        if not has_failed:
            break
    if task_id:
        verdict = "accepted" if random.random() < agent.acceptance_rate else "rejected"
        yield Outcome(task_id, at, "failed" if has_failed else verdict)


def run_attempt(
    random: Random, agent: Agent, task_id: str | None, attempt: int, scale: float, at: datetime
) -> Iterator[Call]:
    def call(model: str, uncached: int, read: int, written: int, searches: int) -> Call:
        output = 1 + int(scale / 4 * random.lognormvariate(0, 0.7))
        return Call(
            task_id=task_id,
            attempt=attempt,
            role=agent.role,
            variant=agent.variant,
            release=agent.release,
            provider=agent.provider,
            model=model,
            scope_id=agent.scope_id,
            api_key_id=agent.api_key_id,
            request_id=f"req_{random.getrandbits(96):024x}",
            service_tier=agent.service_tier,
            started_at=at,
            ended_at=at + timedelta(0, 1, 1000 * (1000 * output // TOKENS_A_SECOND)),
            input_tokens=uncached,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=written if agent.has_long_cache else 0,
            output_tokens=output,
            web_search_requests=searches,
        )

    opening = 3000 + int(2 * scale)
    history, added = 0, opening
    steps = round(agent.steps * random.lognormvariate(0, agent.steps_spread))
    for _ in range(min(max(steps, 1), MAX_STEPS)):
        if history + added > agent.max_context:
            history, added = 0, 3 * opening
        if history and agent.helper_model and random.random() < HELPER_RATE:
            step = call(agent.helper_model, added, 0, 0, 0)
        else:
            read = 0 if random.random() < CACHE_MISS_RATE else history
            history += added
            searches = int(random.random() < agent.search_rate)
            step = call(agent.model, 3 + random.getrandbits(6), read, history - read, searches)
            added = step.output_tokens + int(scale / 2 * random.lognormvariate(0, 0.9))
        yield step
        at = (step.ended_at or at) + timedelta(0, 0, 1000 * int(random.expovariate(1 / 4000)))
