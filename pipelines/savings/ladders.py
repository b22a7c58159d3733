"""Replaying ladders on real trials, and choosing among them. A ladder is variants, tried until one is accepted."""

import math
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from itertools import permutations
from typing import NamedTuple, Self

from tieout.pipelines.savings.trials import BLOCKS, Cohort

Ladder = tuple[str, ...]

LONGEST = 3
MOST_VARIANTS = 10
MOST_UNSEEN = 0.05  # of the tasks that reach a later rung
FOLDS = 10
# A ladder holds up if it is within a point of the acceptance to keep, in 19 resamples of the tasks out of 20.
TOLERANCE = 0.01
SURE = 1.645


class Score(NamedTuple):
    tasks: int = 0
    accepted: int = 0
    unseen: int = 0  # tasks that reached a rung and were never tried under it. They gain nothing there
    usd: Decimal = Decimal(0)
    low_usd: Decimal = Decimal(0)
    high_usd: Decimal = Decimal(0)

    @classmethod
    def total(cls, scores: Iterable[Self]) -> Self:
        return cls._make(map(sum, zip(cls(), *scores, strict=True)))

    @property
    def price(self) -> Decimal:
        """The cost per accepted task."""
        return self.usd / self.accepted if self.accepted else Decimal("inf")


class Replays:
    """Ladders on one sample of tasks. A rung is replayed once for each set of variants that can fail before it."""

    def __init__(self, sample: Sequence[Cohort]) -> None:
        self.sample = sample
        self.rungs: dict[tuple[frozenset[str], str], list[Score]] = {}

    def failing(self, names: Iterable[str]) -> Sequence[Cohort]:
        left = self.sample
        for name in names:
            left = [
                cohort for cohort in left if not (name in cohort.trials and cohort.trials[name].is_accepted)
            ]
        return left

    def rung(self, before: Ladder, name: str) -> list[Score]:
        """For each block, what `name` does with the tasks that the variants `before` it leave."""
        if (key := (frozenset(before), name)) not in self.rungs:
            blocks: list[list[Score]] = [[] for _ in range(BLOCKS)]
            for cohort in self.failing(before):
                tasks, trial = cohort.tasks, cohort.trials.get(name)
                blocks[cohort.block].append(
                    Score(tasks, tasks * trial.is_accepted, 0, trial.usd, trial.low_usd, trial.high_usd)
                    if trial
                    else Score(tasks, unseen=tasks)
                )
            self.rungs[key] = [Score.total(block) for block in blocks]
        return self.rungs[key]

    def unseen_rung(self, ladder: Ladder) -> str | None:
        """The first variant that was not tried on the tasks that would reach it."""
        for place, name in enumerate(ladder):
            score = Score.total(self.rung(ladder[:place], name))
            if score.unseen > (MOST_UNSEEN * score.tasks if place else 0):
                return name
        return None

    def blocks(self, ladder: Ladder) -> list[Score]:
        rungs = [self.rung(ladder[:place], name) for place, name in enumerate(ladder)]
        return [Score.total(block)._replace(tasks=block[0].tasks) for block in zip(*rungs, strict=True)]

    def score(self, ladder: Ladder) -> Score:
        return Score.total(self.blocks(ladder))

    def candidates(self, names: Collection[str]) -> list[Ladder]:
        """Every ladder that can be replayed. Of many variants, only those that few others beat on both counts."""
        alone = {name: self.score((name,)) for name in names}
        beaten = {
            name: sum(other.accepted >= own.accepted and other.usd < own.usd for other in alone.values())
            for name, own in alone.items()
        }
        best = sorted(names, key=lambda name: (beaten[name], -alone[name].accepted, name))
        cheapest = sorted(names, key=lambda name: (alone[name].price, name))
        short = sorted(list(dict.fromkeys([*cheapest[:2], *best]))[:MOST_VARIANTS])
        ladders = (ladder for length in range(LONGEST) for ladder in permutations(short, length + 1))
        return [ladder for ladder in ladders if self.unseen_rung(ladder) is None]


class Contest:
    """Ladders against the one whose acceptance is to be kept, on any of the folds of the tasks."""

    def __init__(self, replays: Replays, ladders: Sequence[Ladder], standard: Ladder) -> None:
        self.replays, self.standard = replays, standard
        self.folds = {ladder: by_fold(replays.blocks(ladder)) for ladder in ladders}
        self.lost: dict[frozenset[str], list[int]] = {}

    def losses(self, ladder: Ladder) -> list[int]:
        """For each fold, the tasks that the standard gets accepted and the ladder does not."""
        if (key := frozenset(ladder)) not in self.lost:
            rescues = (
                self.replays.rung((*ladder, *self.standard[:place]), name)
                for place, name in enumerate(self.standard)
            )
            self.lost[key] = [Score.total(fold).accepted for fold in zip(*map(by_fold, rescues), strict=True)]
        return self.lost[key]

    def holds_up(self, ladder: Ladder, folds: Sequence[int] = range(FOLDS)) -> bool:
        """The spread of the net gain over resampled tasks follows from the counts of tasks won and lost."""
        own, kept = (Score.total(self.folds[one][fold] for fold in folds) for one in (ladder, self.standard))
        gain = own.accepted - kept.accepted
        changed = gain + 2 * sum(self.losses(ladder)[fold] for fold in folds)
        spread = math.sqrt(changed - gain**2 / max(own.tasks, 1))
        return gain - SURE * spread >= -TOLERANCE * own.tasks

    def winner(self, folds: Sequence[int] = range(FOLDS)) -> Ladder:
        """The ladder that costs least per accepted task, of those that hold up. The standard always does."""
        prices = {
            ladder: Score.total(scores[fold] for fold in folds).price for ladder, scores in self.folds.items()
        }
        ranked = sorted(
            prices, key=lambda ladder: (prices[ladder], ladder != self.standard, len(ladder), ladder)
        )
        return next(ladder for ladder in ranked if self.holds_up(ladder, folds))

    def held_out(self) -> list[Score]:
        """Each block's score under the winner of the folds that it is not in."""
        winners = [
            self.replays.blocks(self.winner([fold for fold in range(FOLDS) if fold != held]))
            for held in range(FOLDS)
        ]
        return [winners[block % FOLDS][block] for block in range(BLOCKS)]


def by_fold(blocks: Sequence[Score]) -> list[Score]:
    return [Score.total(blocks[fold::FOLDS]) for fold in range(FOLDS)]
