"""How a simulated agent spends: it sends its whole history again at each step, mostly from the cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

from tieout.sandbox.events import FLEET_KEY, FLEET_SCOPE, Call, Outcome, ToolCall

MAX_STEPS = 400
LOOP_STEPS = 120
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
    has_cache: bool = True
    has_long_cache: bool = False  # it lasts an hour, not five minutes
    miss_rate: float = 0.03  # how often the start of the prompt changes
    pause_rate: float = 0  # how often a step waits for somebody, for up to 80 minutes
    loop_rate: float = 0  # how often an attempt goes round in circles, which ends its task
    hopeless_rate: float = 0  # how often a task fails however often it is tried
    step_cap: int | None = None  # a task whose attempt needs more steps fails there and then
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
    is_hopeless = happens(random, agent.hopeless_rate)
    for attempt in range(1, agent.max_attempts + 1):
        is_looping = happens(random, agent.loop_rate)
        worker = replace(agent, steps=LOOP_STEPS, steps_spread=0.2) if is_looping else agent
        for step, call in enumerate(run_attempt(random, worker, task_id, attempt, scale, at)):
            if step == agent.step_cap:
                yield from [Outcome(task_id, at, "failed")] if task_id else []
                return
            yield call
            at = call.ended_at or at
            if task_id and agent.tool and random.random() < TOOL_RATE:
                yield ToolCall(task_id, attempt, at, *agent.tool)
        at += timedelta(seconds=random.randint(5, 120))
        has_failed = random.random() < agent.retry_rate or is_hopeless or is_looping
        if not has_failed or is_looping:
            break
    if task_id:
        verdict = "accepted" if random.random() < agent.acceptance_rate else "rejected"
        yield Outcome(task_id, at, "failed" if has_failed else verdict)


def happens(random: Random, rate: float) -> bool:
    """A habit that an agent lacks takes no draw, so it leaves the rest of a seeded fleet as it was."""
    return rate > 0 and random.random() < rate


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
    history, added, cached_until = 0, opening, at
    steps = round(agent.steps * random.lognormvariate(0, agent.steps_spread))
    for _ in range(min(max(steps, 1), MAX_STEPS)):
        if history + added > agent.max_context:
            history, added = 0, 3 * opening
        if history and agent.helper_model and random.random() < HELPER_RATE:
            step = call(agent.helper_model, added, 0, 0, 0)
        else:
            read = 0 if random.random() < agent.miss_rate or at > cached_until else history
            cached_until = at + timedelta(minutes=60 if agent.has_long_cache else 5)
            history += added
            searches = int(random.random() < agent.search_rate)
            last_words = 3 + random.getrandbits(6)
            prompt = (last_words, read, history - read) if agent.has_cache else (last_words + history, 0, 0)
            step = call(agent.model, *prompt, searches)
            added = step.output_tokens + int(scale / 2 * random.lognormvariate(0, 0.9))
        yield step
        at = (step.ended_at or at) + timedelta(0, 0, 1000 * int(random.expovariate(1 / 4000)))
        if happens(random, agent.pause_rate):
            at += timedelta(seconds=random.randint(60, 4800))
