"""The rate behind a bill with no units, where the logs are in proportion to none of it.

The bill may be for more than the logs, which lost lines, or for only some of their tasks. Each such reading of a
model's day allows a few rates. The real one holds from day to day, and those that fit by chance do not.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from math import sqrt
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl

from tieout.connectors.days import DAY
from tieout.schemas.table import Row

MOST_TASKS = 18  # on a model's day. Among more, some set of them fits any rate.
PAR = 1000  # rates are counted in thousandths of the expected one
NEAR = 20  # a rate that is this close is no rival
Price = tuple[str, str] | None  # a model's component, or None for a discount on everything
Ballot = dict[Price, list[range]]  # the rates that one model's day allows


class Line(NamedTuple):
    """A bill line beside the logged calls: the end of a row of unmet_tasks.sql."""

    component: str
    usd: float
    rounding: float
    listed_usd: float
    task_tokens: list[float]  # each task's. Empty where the tasks are many
    unevenness: float  # 1 if one call has all the tokens, and 1 / sqrt(n) for n equal calls
    kept_share: float  # of the calls, the share that the logs seem not to have lost

    @property
    def has_lost_calls(self) -> bool:
        """Logs that seem to have lost most use the cache in some other way."""
        return 0.5 < self.kept_share < 0.995

    def readings(self) -> tuple[pl.Series, float]:
        """What the line may have been for, at the expected rate, and how far its dollars may be from that."""
        if self.has_lost_calls:
            # It is luck which calls were lost, but less so for the reads, on which the loss is measured.
            deviation = self.unevenness * sqrt(1 - self.kept_share)
            luck = (1.2 if self.component == "cache_read" else 3) * deviation + 0.005
            return pl.Series([self.listed_usd / self.kept_share]), self.rounding + luck * self.usd
        sums = pl.Series([1e-9])  # of each set of tasks
        for tokens in self.task_tokens:
            sums = pl.concat([sums, sums + tokens], rechunk=True)
        return sums * (self.listed_usd / sum(self.task_tokens)), self.rounding + 1e-4 * self.usd


def allowed_rates(model: str, lines: list[Line]) -> Iterator[tuple[Price, range]]:
    """One unknown must fit every line: a discount, or one stale price beside others that are as expected."""
    lows, highs = {}, {}
    for line in lines:
        amounts, error = line.readings()
        lows[line.component] = (line.usd - error) * PAR / amounts
        highs[line.component] = (line.usd + error) * PAR / amounts
    low, high = pl.DataFrame(lows), pl.DataFrame(highs)

    def spans(least: pl.Series, most: pl.Series, is_wanted: pl.Series) -> Iterator[range]:
        is_wanted &= (least <= most) & (least > 0.3 * PAR)
        ends = pl.DataFrame({"least": least.round(), "most": most.round()}).filter(is_wanted).unique()
        return (range(int(one), int(other) + 1) for one, other in sorted(ends.rows()))  # so that runs repeat

    least = low.max_horizontal()
    yield from ((None, span) for span in spans(least, high.min_horizontal(), least <= PAR))
    is_off = {name: (low[name] > PAR) | (high[name] < PAR) for name in lows}
    others_off = pl.DataFrame(is_off).sum_horizontal()
    for name in (line.component for line in lines if line.usd > 20 * line.rounding):
        is_alone = (others_off == is_off[name]) & (high[name] < 5 * PAR)
        yield from (((model, name), span) for span in spans(low[name], high[name], is_alone))


def middle(span: range) -> float:
    return (span[0] + span[-1]) / 2


def elect(ballots: list[list[range]], least_votes: int) -> float | None:
    """The rate that most ballots allow, and two more than allow any other."""

    def leader(ballots: Iterable[Iterable[range]]) -> tuple[int, int]:
        votes = Counter(rate for spans in ballots for rate in set().union(*spans))
        rate = min(votes, key=lambda rate: (-votes[rate], rate), default=PAR)
        return votes[rate], rate

    votes, rate = leader(ballots)
    rivals, _ = leader(
        [span for span in spans if not span[0] - NEAR <= rate <= span[-1] + NEAR] for spans in ballots
    )
    # Other keys' traffic can only make a rate look higher, so each ballot's lowest reading is its best.
    backing = [min(own, key=middle) for spans in ballots if (own := [span for span in spans if rate in span])]
    if votes < max(least_votes, rivals + 2, len(ballots) // 2 + 1) or all(PAR in span for span in backing):
        return None
    return round(fmean(map(middle, backing), [len(span) ** -2 for span in backing]) / PAR, 4)


def hidden_rates(rows: list[tuple[Any, ...]]) -> Iterator[Row]:
    """From the rows of unmet_tasks.sql, each day's discount or stale prices, going by two days on either side."""
    ballots: dict[tuple[str, date], dict[str, Ballot]] = defaultdict(dict)
    for (provider, day, model, _pairing), group in groupby(rows, lambda row: row[:4]):
        lines = [Line(*row[4:]) for row in group]
        if lines[0].task_tokens or lines[0].has_lost_calls:
            ballot = ballots[provider, day].setdefault(model, defaultdict(list))
            for price, span in allowed_rates(model, lines):
                ballot[price].append(span)

    steps = [step * DAY for step in range(-2, 3)]
    for provider, day in {(provider, day + step) for provider, day in ballots for step in steps}:
        where = {"provider": provider, "day": day}
        near = [each for step in steps for each in ballots.get((provider, day + step), {}).items()]
        if discount := elect([ballot.get(None, []) for _, ballot in near], least_votes=3):
            yield where | {"rate": discount}
            continue
        for model, component in {price for _, ballot in near for price in ballot if price}:
            own = [ballot.get((model, component), []) for other, ballot in near if other == model]
            if rate := elect(own, least_votes=2):
                yield where | {"model_key": model, "component": component, "rate": rate}
