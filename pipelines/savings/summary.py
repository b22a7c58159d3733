"""Every lever for a selection, and what the recommended ones save together."""

from functools import partial

from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.reports.queries import Record
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.reports.words import NO_TASKS
from tieout.pipelines.savings import caching
from tieout.pipelines.savings.caps import ATTEMPT_CAPS, STEP_CAPS, cap_levers
from tieout.pipelines.savings.levers import Amount, Lever, money
from tieout.pipelines.savings.routing import Advice, advise
from tieout.pipelines.savings.routing_lever import routing_lever
from tieout.schemas.wording import between, dollars, percent, plural

SQL = SqlFolder(__file__)
BATCH_CALLS = 500_000
MONTH_DAYS = 30
LEVERS = {
    "cache_misses": "Cache misses",
    "attempt_cap": "Attempt cap",
    "step_cap": "Step cap",
    "batch": "Batch or flex prices",
    "routing": "Routing",
}


def find_savings(warehouse: DuckDBPyConnection, selection: Selection, advice: Advice | None = None) -> Record:
    """What `tieout savings --json` prints. It reads every call of the selection, whose `advice` may be at hand."""
    records = partial(
        SQL.records, warehouse, **vars(selection), attempt_caps=ATTEMPT_CAPS, step_caps=STEP_CAPS
    )
    route = routing_lever(advice or advise(warehouse, selection))
    routes = [route] if route and route.is_recommended else []
    routes_lone = any(each.details["extrapolated_tasks"] for each in routes)
    for batch in records("chosen", batch_calls=BATCH_CALLS, routes_lone=routes_lone):
        records("replay", **batch)
    [extent], fixes = records("extent"), records("fixes")
    misses, caps = caching.cache_misses(fixes, extent["usd"]), list(cap_levers(records("caps")))
    levers = [lever for lever in (misses, *caps, caching.batch(fixes), route) if lever]
    [together] = records(
        "together",
        caps=[
            {"role": cap.details["role"], "lever": cap.lever, "cap": cap.details["cap"]}
            for cap in caps
            if cap.is_recommended
        ],
        fixes=[
            {name: fix[name] for name in ("fix", "role", "provider", "model")}
            for fix in caching.firm_fixes(fixes)
            if misses and misses.is_recommended
        ],
        routed_usd=sum(each.amount.usd for each in routes),
    )

    def figures(amount: Amount) -> Record:
        monthly = money(amount.usd * MONTH_DAYS / extent["days"]) if extent["days"] else None
        return amount.record() | {"monthly_usd": monthly}

    def record(lever: Lever) -> Record:
        own = {
            name: getattr(lever, name) for name in ("accepted_lost", "is_recommended", "evidence", "action")
        }
        return {"lever": lever.lever, "role": None} | figures(lever.amount) | own | lever.details

    return {
        "from": selection.first,
        "to": selection.last,
        "days": round(extent["days"] or 0, 2),
        **{name: extent[name] for name in ("n", "accepted", "inexact", "incomplete")},
        "total_usd": money(extent["usd"]),
        **figures(Amount.of([together, *(each.amount._asdict() for each in routes)])),
        "accepted_lost": together["lost"] + sum(each.accepted_lost for each in routes),
        "levers": sorted(map(record, levers), key=lambda lever: -lever["saving_usd"]),
    }


def title(lever: Record) -> str:
    return LEVERS[lever["lever"]] + (f" for {lever['role']}" if lever["role"] else "")


def saving_span(saving: Record) -> str:
    """The range in words. Empty where there is none."""
    low, high = saving["low_usd"], saving["high_usd"]
    return "" if dollars(low) == dollars(high) else between(low, high)


def describe_savings(savings: Record) -> str:
    if not savings["n"]:
        return NO_TASKS
    tasks = plural(savings["n"], "task")
    if savings["incomplete"] and not savings["total_usd"]:
        return f"The cost of {tasks} is unknown, and so is what could be saved."
    left_out = ", leaving out calls of unknown cost" * bool(savings["incomplete"])
    sentences = [f"{tasks} cost {dollars(savings['total_usd'])}{left_out}."]
    if savings["inexact"]:
        sentences.append(
            f"For {plural(savings['inexact'], 'task')}, neither the cost nor the saving is exact."
        )
    if not any(lever["is_recommended"] for lever in savings["levers"]):
        return " ".join([*sentences, "No change is recommended."])
    saved = dollars(savings["saving_usd"]) + (f" ({span})" if (span := saving_span(savings)) else "")
    sentences.append(
        f"Together, the recommended changes would have saved {saved}, "
        f"which is {percent(savings['saving_usd'] / savings['total_usd'])}, and lost "
        f"{plural(savings['accepted_lost'], 'accepted task')}."
    )
    if savings["monthly_usd"] is not None:
        days = f"{savings['days']:g} day{'s' * (savings['days'] != 1)}"
        sentences.append(
            f"That is {dollars(savings['monthly_usd'])} a month, at the pace of the {days} with data."
        )
    return " ".join(sentences)
