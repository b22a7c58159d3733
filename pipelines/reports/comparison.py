"""Two releases or periods side by side, and what a volume of tasks would cost."""

from collections.abc import Mapping
from decimal import Decimal
from math import sqrt

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.report import Record, overall, records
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
    *("skew_ratio", "retry_share", "cache_hit_rate", "estimated", "incomplete"),
)
Z_90 = 1.645  # standard deviations either side that hold 90% of a normal distribution


def compare(warehouse: DuckDBPyConnection, a: Selection, b: Selection, top: int) -> Record:
    before, after = overall(warehouse, a), overall(warehouse, b)
    change = {
        name: None if None in (before[name], after[name]) else after[name] - before[name] for name in COMPARED
    }
    baseline = {f"a_{name}": value for name, value in vars(a).items()}
    [(mix,)] = (row.values() for row in records(warehouse, "mix", b, **baseline))
    return {
        "a": {"name": str(a), **before},
        "b": {"name": str(b), **after},
        "change": change,
        "mean_change_from_mix_usd": mix,
        "mean_change_like_for_like_usd": None if mix is None else change["mean"] - mix,
        "movers": records(warehouse, "movers", b, top=top, **baseline),
    }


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
    return {
        "basis": str(basis),
        "tasks": tasks,
        "total_usd": total,
        "low_usd": None if margin is None else max(total - margin, Decimal(0)),
        "high_usd": None if margin is None else total + margin,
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
        "variance": None
        if past["stdev"] is None
        else past["stdev"] ** 2 * float(tasks + tasks**2 / past["n"]),
    }
