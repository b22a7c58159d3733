"""Stating a figure with its range: what is unknown is never $0.00, and what is rough is marked."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from tieout.pipelines.reports.queries import Record
from tieout.schemas.wording import between, dollars

UNKNOWN = "unknown"
PERCENTILES = ("median", "p90", "p95", "p99")
RANGED = ("total_usd", "cost_per_accepted", "mean", *PERCENTILES, "max")


def ends(figures: Mapping[str, Any], name: str = "total_usd") -> tuple[Any, Any]:
    """The low and high ends of a task's cost, or of a group's metric."""
    low, high = ("low_usd", "high_usd") if name == "total_usd" else (f"{name}_low", f"{name}_high")
    return figures[low], figures[high]


def high_end(highs: Sequence[Decimal | None]) -> Decimal | None:
    """Of a sum, which has no bound if one of its parts has none."""
    return None if None in highs else sum(filter(None, highs), Decimal(0))


def is_unknown(figures: Mapping[str, Any], name: str = "total_usd") -> bool:
    """Whether the figure is zero only because nothing is known of it."""
    return bool(figures[name] == 0 and ends(figures, name)[1] != 0)


def is_rough(figures: Record) -> bool:
    """Whether a task is approximate, or over 1% of a group's tasks or dollars are, however narrow the range."""
    if "certainty" in figures:
        return bool(figures["certainty"] != "exact")
    return bool(
        100 * figures["approximate"] > figures["n"]
        or 100 * figures["estimated_usd"] > abs(figures["total_usd"])
    )


def margin(figures: Record, name: str = "total_usd") -> str:
    """The figure's range, where that says more than `stated` does."""
    low, high = ends(figures, name)
    if low is None or dollars(low) == dollars(high) or (high is None and is_floor(figures, name)):
        return ""
    return between(low, high)


def is_floor(figures: Record, name: str) -> bool:
    low, high = ends(figures, name)
    return high is None and abs(low - figures[name]) <= Decimal("0.005") * min(1, abs(low))


def stated(figures: Record, name: str = "total_usd") -> str:
    """Dollars, marked ≥ for a floor and ≈ for what is estimated or fitted."""
    if figures[name] is None:
        return no_cost_per_accepted(figures) if name == "cost_per_accepted" else "-"
    if is_unknown(figures, name):
        return UNKNOWN
    if is_floor(figures, name):
        return f"≥ {dollars(figures[name])}"
    return "≈ " * bool(margin(figures, name) or is_rough(figures)) + dollars(figures[name])


def in_words(figures: Record, name: str = "total_usd") -> str:
    return stated(figures, name).replace("≥", "at least").replace("≈", "about")


def together(tasks: list[Record]) -> Record:
    """Several tasks' costs as one figure, with its range."""
    return {name: sum(task[name] for task in tasks) for name in ("total_usd", "low_usd")} | {
        "high_usd": high_end([task["high_usd"] for task in tasks]),
        "certainty": "exact" if all(task["certainty"] == "exact" for task in tasks) else "approximate",
    }


def no_cost_per_accepted(metrics: Record) -> str:
    if not metrics["n"]:
        return "no tasks"
    return "no outcomes" if metrics["open"] == metrics["n"] else "none accepted"


def is_blind(report: Record) -> bool:
    """Whether no task's whole cost is known, so that even a floor may be far off."""
    return bool(report["n"] and report["incomplete"] == report["n"]) or is_unknown(report)


def marked(metrics: Mapping[str, Any], name: str) -> str:
    """Dollars, with a star on a percentile that few tasks reach."""
    if metrics[name] is None:
        return "-"
    return (
        UNKNOWN
        if is_unknown(metrics, name)
        else dollars(metrics[name]) + "*" * (name in metrics["thin_percentiles"])
    )


def span(figures: Record, name: str = "total_usd") -> str:
    """The range in words. Empty where the figure is exact, or there is none."""
    low, high = ends(figures, name)
    return "" if low is None or (low == high and not figures["doubts"]) else between(low, high)
