"""Trials, and which tasks they can fairly be compared on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.reports.selection import Selection

SQL = SqlFolder(__file__)
BLOCKS = 50  # tasks are dealt into these by a hash of their ids, to be held out and resampled
PART_ROWS = 600_000  # of `spend`, read at once
FEWEST_TASKS = 40
MOST_UNKNOWN = 0.2  # of a variant's trials


class Trial(NamedTuple):
    """A cohort's work under one variant. Dollars are for all its tasks, verification included."""

    is_accepted: bool
    is_known: bool  # it has an outcome and a cost
    is_first: bool
    reruns: int
    maybe_reruns: int
    usd: Decimal
    low_usd: Decimal
    high_usd: Decimal  # infinite where there is no bound


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    """The tasks of one block that had the same trials with the same results, and so replay alike."""

    block: int
    tasks: int
    trials: dict[str, Trial]


def load_cohorts(
    warehouse: DuckDBPyConnection, selection: Selection, by: str, verify_usd: Decimal
) -> list[Cohort]:
    values = vars(selection) | {"field": by, "blocks": BLOCKS}
    parts = 1 + warehouse.table("spend").shape[0] // PART_ROWS
    results = (SQL.run(warehouse, "cohorts", **values, part=part, parts=parts) for part in range(parts))
    return [cohort for result in results for cohort in read_cohorts(result.fetchall(), verify_usd)]


def count_cut_off(warehouse: DuckDBPyConnection, selection: Selection, by: str) -> int:
    if not selection.last:
        return 0
    values = {"last": selection.last, "release": selection.release, "where": selection.where, "field": by}
    [(count,)] = SQL.run(warehouse, "cut_off_tasks", **values).fetchall()
    return int(count)


def read_cohorts(rows: list[tuple[Any, ...]], verify_usd: Decimal) -> Iterator[Cohort]:
    for (_, block, tasks), group in groupby(rows, key=lambda row: row[:3]):
        trials = {}
        for _, _, _, name, *facts, usd, low, high, attempts in group:
            ends = (usd, low, Decimal("inf") if high is None else high)
            trials[name] = Trial._make([*facts, *(end + attempts * verify_usd for end in ends)])
        yield Cohort(block, tasks, trials)


def size(cohorts: Sequence[Cohort]) -> int:
    return sum(cohort.tasks for cohort in cohorts)


def tally(cohorts: Sequence[Cohort]) -> tuple[Counter[str], Counter[str]]:
    """Each variant's trials, and how many of them were accepted."""
    tried, accepted = Counter[str](), Counter[str]()
    for cohort in cohorts:
        for name, trial in cohort.trials.items():
            tried[name] += cohort.tasks
            accepted[name] += cohort.tasks * trial.is_accepted
    return tried, accepted


def keep_known(cohorts: Sequence[Cohort]) -> tuple[list[Cohort], list[str]]:
    """The tasks whose trials all have an outcome and a cost, and the variants that lack one too often to count."""
    tried, _ = tally(cohorts)
    unknown = Counter[str]()
    for cohort in cohorts:
        unknown.update({name: cohort.tasks for name, trial in cohort.trials.items() if not trial.is_known})
    unusable = sorted(name for name in unknown if unknown[name] > max(1, MOST_UNKNOWN * tried[name]))
    known = [
        cohort
        for cohort in cohorts
        if all(trial.is_known or name in unusable for name, trial in cohort.trials.items())
    ]
    return known, unusable


def differ(these: Sequence[Cohort], those: Sequence[Cohort]) -> bool:
    """Whether some variant fares better on one set of tasks than on the other, by more than chance."""
    (tried, passed), (tried_too, passed_too) = tally(these), tally(those)
    for name in tried.keys() & tried_too.keys():
        rate, other = passed[name] / tried[name], passed_too[name] / tried_too[name]
        pooled = (passed[name] + passed_too[name]) / (tried[name] + tried_too[name])
        variance = pooled * (1 - pooled) * (1 / tried[name] + 1 / tried_too[name])
        if (rate - other) ** 2 > 9 * variance or rate == 0 < other:
            return True
    return False


def narrow(sample: list[Cohort], name: str, fewest: int) -> list[Cohort]:
    """The tasks that have a variant, unless they are too few or were picked by their outcomes.

    In a fleet that escalates they were: the tasks that have the dear variant are those that the cheap one failed.
    """
    having = [cohort for cohort in sample if name in cohort.trials]
    later = [cohort for cohort in having if not cohort.trials[name].is_first]
    others = [cohort for cohort in sample if name not in cohort.trials]
    return sample if size(having) < fewest or differ(later, others) else having


def fair_sample(cohorts: list[Cohort], names: Sequence[str], needed: Sequence[str] = ()) -> list[Cohort]:
    """The tasks on which to judge every ladder: those that have the `needed` variants, as far as that is fair.

    With none needed, the first two of `names` are. Each other one is worth only so many of the tasks.
    """
    sample = cohorts
    for name in needed or names[:2]:
        sample = narrow(sample, name, 1)
    fewest = max(FEWEST_TASKS, size(sample) * (9 if needed else 5) // 10)
    for name in names:
        sample = narrow(sample, name, fewest)
    return sample
