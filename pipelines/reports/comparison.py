"""Two releases or periods side by side, and what a volume of tasks would cost."""

from collections.abc import Mapping
from decimal import Decimal
from math import sqrt
from typing import Any

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.report import RANGED, Record, ends, overall, records
from tieout.pipelines.reports.selection import Selection, suggest
from tieout.schemas.errors import ConfigError

COMPARED = (
    *(
        "n",
        "accepted",
        "open",
        "total_usd",
        "cost_per_accepted",
        "mean",
        "median",
        "p90",
        "p95",
        "p99",
        "max",
    ),
    *("skew_ratio", "retry_share", "cache_hit_rate", "estimated", "approximate", "incomplete"),
)
Z_90 = 1.645  # standard deviations either side that hold 90% of a normal distribution


def compare(warehouse: DuckDBPyConnection, a: Selection, b: Selection, top: int) -> Record:
    before, after = overall(warehouse, a), overall(warehouse, b)
    change = {name: minus(after[name], before[name]) for name in COMPARED}
    baseline = {f"a_{name}": value for name, value in vars(a).items()}
    [(mix,)] = (row.values() for row in records(warehouse, "mix", b, **baseline))
    return {
        "a": {"name": str(a), **before},
        "b": {"name": str(b), **after},
        "change": change,
        "change_low": {name: minus(ends(after, name)[0], ends(before, name)[1]) for name in RANGED},
        "change_high": {name: minus(ends(after, name)[1], ends(before, name)[0]) for name in RANGED},
        "mean_change_from_mix_usd": mix,
        "mean_change_like_for_like_usd": None if mix is None else change["mean"] - mix,
        "movers": records(warehouse, "movers", b, top=top, **baseline),
    }


def minus(after: Any, before: Any) -> Any:
    return None if None in (before, after) else after - before


def forecast(
    warehouse: DuckDBPyConnection, basis: Selection, tasks: int, mix: Mapping[str, Decimal]
) -> Record:
    """`mix` weighs variants. With none, the mix is that of the basis."""
    seen = {row["name"]: row for row in records(warehouse, "metrics", basis, field="variant")}
    if not seen:
        raise ConfigError(f"There are no tasks to forecast from ({basis}).")
    for name in sorted(mix.keys() - seen.keys()):
        hint = suggest(name, list(filter(None, seen)), "variant")
        raise ConfigError(f"No task has the variant {name!r} ({basis}). {hint}")
    weights = mix or {name: Decimal(row["n"]) for name, row in seen.items()}
    whole = sum(weights.values())
    variants = [project(seen[name], tasks * weight / whole) for name, weight in weights.items() if weight]
    total = sum(variant["total_usd"] for variant in variants)
    accepted = sum(variant["accepted"] for variant in variants)
    variances = [variant.pop("variance") for variant in variants]
    margin = None if None in variances else Decimal(f"{Z_90 * sqrt(sum(variances)):.6f}")
    low = sum(variant["low_usd"] for variant in variants)
    highs = [variant["high_usd"] for variant in variants]
    return {
        "basis": str(basis),
        "tasks": tasks,
        "total_usd": total,
        "low_usd": None if margin is None else max(low - margin, Decimal(0)),
        "high_usd": None if margin is None or None in highs else sum(highs) + margin,
        "doubts": sorted({code for variant in variants for code in seen[variant["variant"]]["doubts"]}),
        "accepted": accepted,
        "cost_per_accepted": round(total / Decimal(accepted), 6) if accepted else None,
        "variants": variants,
    }


def project(past: Record, tasks: Decimal) -> Record:
    """The variance is that of the tasks to come, plus that of a mean taken from a sample."""
    return {
        "variant": past["name"],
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
