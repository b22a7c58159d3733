"""A fleet that can try a task under several models, on which a hard task is hard and dear for them all."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from math import exp
from random import Random

from tieout.sandbox.events import Call, Outcome
from tieout.sandbox.fleet import Fleet, midnight

MODELS = {"small": "claude-haiku-4-5", "medium": "claude-sonnet-5-5", "large": "claude-opus-5-5"}
# The difficulty at which a variant passes half of the time. Difficulty is normal, about 0 with a spread of 1.
SKILLS = {"small": 0.6, "medium": 0.8, "large": 1.0}


def simulate_ladder(
    seed: int,
    day: date,
    tasks: int,
    ladder: Sequence[str],
    *,
    trial_share: float = 0.0,
    skills: Mapping[str, float] = SKILLS,
) -> Fleet:
    """Each task climbs the ladder until it passes. A random `trial_share` of them run under every variant instead."""

    def events() -> Iterator[Call | Outcome]:
        for number in range(tasks):
            random, task_id = Random(f"{seed} {number}"), f"task-{number}"
            difficulty, is_trial = random.gauss(), random.random() < trial_share
            at = midnight(day) + timedelta(seconds=random.randrange(80_000))
            for attempt, variant in enumerate(dict.fromkeys([*ladder, *skills]) if is_trial else ladder, 1):
                luck = Random(f"{seed} {number} {variant}")
                length = exp(0.5 * difficulty + luck.gauss(0, 0.3))
                yield Call(
                    task_id=task_id,
                    provider="anthropic",
                    model=MODELS[variant],
                    variant=variant,
                    attempt=attempt,
                    started_at=at + timedelta(minutes=2 * attempt),
                    input_tokens=round(30_000 * length),
                    output_tokens=round(4_000 * length),
                )
                passes = difficulty + luck.gauss(0, 0.5) < skills[variant]
                yield Outcome(
                    task_id, at + timedelta(minutes=2 * attempt + 1), "accepted" if passes else "rejected"
                )
                if passes and not is_trial:
                    break

    return Fleet.of(events(), until=midnight(day + timedelta(days=1)))
