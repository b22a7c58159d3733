"""A cost that is judged, with the range that it may truly be in."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from tieout.pipelines.reports.queries import Record
from tieout.pipelines.reports.ranges import RANGED, ends, stated
from tieout.schemas.wording import dollars, plural


def is_at_list_price(metrics: Record | None) -> bool:
    return bool(metrics and not metrics["reconciled_usd"] and metrics["high_usd"] is not None)


def at_face_value(metrics: Record) -> Record:
    """The same metrics, with no range."""
    points = {f"{name}_{end}": metrics[name] for name in RANGED for end in ("low", "high")}
    return metrics | points | dict.fromkeys(("low_usd", "high_usd"), metrics["total_usd"])


@dataclass(frozen=True)
class Reading:
    value: Decimal | None = None
    low: Decimal = Decimal(0)
    high: Decimal | None = None  # None is no bound
    notes: tuple[str, ...] = ()
    absence: str = ""  # why there is no value

    @classmethod
    def of(cls, metrics: Record, metric: str) -> Self:
        notes = []
        if metrics["incomplete"]:
            notes.append(f"{plural(metrics['incomplete'], 'task')} had a call of unknown cost.")
        if metrics[metric] is not None:
            low, high = ends(metrics, metric)
            if low != high and metrics["doubts"]:
                notes.append(f"In doubt: {', '.join(metrics['doubts'])}.")
            return cls(metrics[metric], low, high, tuple(notes))
        # The next task to be accepted would carry all the spend so far.
        low = metrics["low_usd"] if metrics["rejected"] + metrics["failed"] else Decimal(0)
        return cls(low=low, absence=f"{dollars(metrics['total_usd'])} was spent, and no task was accepted.")

    def with_waiting(self, every: Record, waiting: int) -> Self:
        """Failures are often known sooner than successes, so the low end allows for all that wait being accepted."""
        if not waiting:
            return self
        accepted = every["accepted"] + waiting
        low = min(self.low, round(every["low_usd"] / accepted, 12))
        high = None
        if self.high is not None and every["high_usd"] is not None:
            high = max(self.high, round(every["high_usd"] / accepted, 12))
        note = f"That leaves out {plural(waiting, 'task')} still waiting for a verdict."
        return replace(self, low=low, high=high, notes=(*self.notes, note))

    def rise_from(self, before: "Reading") -> "Reading":
        """At least from the baseline's high end to this low end, and at most from its low end to this high end."""

        def rise(new: Decimal | None, old: Decimal | None) -> Decimal | None:
            return round(new / old - 1, 12) if new is not None and old else None

        least = rise(self.low, before.high)
        notes = (*self.notes, *(f"In the baseline: {note}" for note in before.notes))
        return Reading(
            rise(self.value, before.value),
            Decimal(-1) if least is None else least,
            rise(self.high, before.low),
            notes,
        )


@dataclass(frozen=True)
class Change:
    """In cost per accepted task. It is sure if its sign holds across both ranges, however the open tasks end."""

    share: Decimal
    impact_usd: Decimal
    is_exact: bool
    is_sure: bool


def weekly_change(before: Record | None, after: Record | None) -> Change | None:
    """None unless both weeks have an accepted task and a cost with a bound."""
    if not (before and after and before["cost_per_accepted"]):
        return None
    if any(week["cost_per_accepted_high"] is None for week in (before, after)):
        return None
    low, high = (
        ("total_usd",) * 2
        if is_at_list_price(before) and is_at_list_price(after)
        else ("low_usd", "high_usd")
    )
    old, new = before["cost_per_accepted"], after["cost_per_accepted"]
    return Change(
        new / old - 1,
        (new - old) * after["accepted"],
        is_exact=not any("≈" in stated(week, "cost_per_accepted") for week in (before, after)),
        is_sure=any(
            one[low] / (one["accepted"] + one["open"]) > other[high] / other["accepted"]
            for one, other in ((before, after), (after, before))
        ),
    )
