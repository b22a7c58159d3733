"""Two releases or periods side by side, and what a volume of tasks would cost."""

from collections.abc import Mapping
from decimal import Decimal
from math import sqrt
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import Record, records
from tieout.pipelines.reports.ranges import RANGED, ends, high_end
from tieout.pipelines.reports.report import groups, overall
from tieout.pipelines.reports.selection import Selection, suggest
from tieout.schemas.errors import ConfigError

COMPARED = (
    *("n", "accepted", "open", *RANGED),
    *("skew_ratio", "retry_share", "cache_hit_rate", "estimated", "approximate", "incomplete"),
)
Z_90 = 1.645  # standard deviations either side that hold 90% of a normal distribution


def compare(
    warehouse: DuckDBPyConnection, a: Selection, b: Selection, top: int, by: str | None = None
) -> Record:
    """`by` adds the two sides' figures for each value of a label."""
    before, after = overall(warehouse, a), overall(warehouse, b)
    change = {name: minus(after[name], before[name]) for name in COMPARED}
    baseline = {f"a_{name}": value for name, value in vars(a).items()}
    kinds = {f"by_{name}": a.labels.get(name) == b.labels.get(name) for name in ("role", "variant")}
    [(mix,)] = (row.values() for row in records(warehouse, "mix", b, **baseline, **kinds))
    return {
        "a": {"name": str(a), **before},
        "b": {"name": str(b), **after},
        "change": change,
        "change_low": {name: minus(ends(after, name)[0], ends(before, name)[1]) for name in RANGED},
        "change_high": {name: minus(ends(after, name)[1], ends(before, name)[0]) for name in RANGED},
        "mean_change_from_mix_usd": mix,
        "mean_change_like_for_like_usd": None if mix is None else change["mean"] - mix,
        "movers": records(warehouse, "movers", b, top=top, **baseline),
        **({f"by_{by}": side_by_side(warehouse, a, b, by)} if by else {}),
    }


def side_by_side(warehouse: DuckDBPyConnection, a: Selection, b: Selection, by: str) -> list[Record]:
    """A row per value, with the dearest of B first. A side with no such tasks is None."""
    before, after = ({group["name"]: group for group in groups(warehouse, side, by)} for side in (a, b))
    return [{"name": name, "a": before.get(name), "b": after.get(name)} for name in after | before]


def minus(after: Any, before: Any) -> Any:
    return None if None in (before, after) else after - before


def forecast(
    warehouse: DuckDBPyConnection,
    basis: Selection,
    tasks: int,
    mix: Mapping[str, Decimal],
    by: str = "variant",
) -> Record:
    """`mix` weighs the values of the label `by`. With none, the mix is that of the basis."""
    seen = {row["name"]: row for row in groups(warehouse, basis, by)}
    if not seen:
        raise ConfigError(f"There are no tasks to forecast from ({basis}).")
    for name in sorted(mix.keys() - seen.keys()):
        hint = suggest(name, list(filter(None, seen)), by)
        raise ConfigError(f"No task has the {by} {name!r} ({basis}). {hint}")
    every = overall(warehouse, basis)
    weights = mix or {name: Decimal(row["n"]) for name, row in seen.items()}
    whole = sum(mix.values()) or every["n"]
    shares = {name: project(seen[name], tasks * weight / whole) for name, weight in weights.items() if weight}
    # Where values share tasks, their accepted tasks and their variances do not add up.
    parts = list(shares.values()) if sum(weights.values()) == whole else [project(every, Decimal(tasks))]
    total = sum(part["total_usd"] for part in parts)
    accepted = sum(part["accepted"] for part in parts)
    variances = [part["variance"] for part in parts]
    margin = None if None in variances else Decimal(f"{Z_90 * sqrt(sum(variances)):.6f}")
    low = sum(part["low_usd"] for part in parts)
    high = high_end([part["high_usd"] for part in parts])
    for share in shares.values():
        del share["variance"]
    listed, key = forecast_keys(by)
    return {
        "basis": str(basis),
        "tasks": tasks,
        "total_usd": total,
        "low_usd": None if margin is None else max(low - margin, Decimal(0)),
        "high_usd": None if margin is None or high is None else high + margin,
        "doubts": sorted({code for name in shares for code in seen[name]["doubts"]}),
        "accepted": accepted,
        "cost_per_accepted": round(total / Decimal(accepted), 6) if accepted else None,
        listed: [{key: name, **share} for name, share in shares.items()],
    }


def forecast_keys(by: str) -> tuple[str, str]:
    """Where a forecast lists the label's values, and what it calls each."""
    return ("variants", "variant") if by == "variant" else (f"by_{by}", "name")


def project(past: Record, tasks: Decimal) -> Record:
    """The variance is that of the tasks to come, plus that of a mean taken from a sample."""
    return {
        "tasks": float(tasks),
        "accepted": float(tasks * past["accepted"] / past["n"]),
        "mean": past["mean"],
        "total_usd": round(tasks * past["total_usd"] / past["n"], 6),
        "past_tasks": past["n"],
        "past_incomplete": past["incomplete"],
        "past_approximate": past["approximate"],
        "low_usd": round(tasks * past["low_usd"] / past["n"], 6),
        "high_usd": past["high_usd"] and round(tasks * past["high_usd"] / past["n"], 6),
        "variance": None
        if past["stdev"] is None
        else past["stdev"] ** 2 * float(tasks + tasks**2 / past["n"]),
    }
