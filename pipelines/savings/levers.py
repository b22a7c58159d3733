"""What every lever says: the dollars, their range, the price in accepted tasks, and the change to make."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from tieout.pipelines.reports.queries import Record

LEAST_SHARE = 0.01  # of the selection's cost: a smaller saving is within what a task's cost may be off by


class Amount(NamedTuple):
    """A saving and its range. Replays are forecasts, so they are worked in floating point and rounded once."""

    usd: float
    low_usd: float
    high_usd: float | None

    @classmethod
    def of(cls, rows: Iterable[Record]) -> "Amount":
        rows = list(rows)
        usd, highs = sum(row["usd"] for row in rows), [row["high_usd"] for row in rows]
        low = min(usd, sum(row["low_usd"] for row in rows))
        return cls(usd, max(low, min(usd, 0)), None if None in highs else max(usd, sum(highs)))

    def record(self) -> Record:
        high = None if self.high_usd is None else money(self.high_usd)
        return {"saving_usd": money(self.usd), "low_usd": money(self.low_usd), "high_usd": high}


@dataclass(frozen=True)
class Lever:
    lever: str
    amount: Amount
    accepted_lost: int
    is_recommended: bool
    evidence: str
    action: str
    details: Record = field(default_factory=dict)


def money(usd: float) -> Decimal:
    return Decimal(f"{usd:.6f}") + 0
