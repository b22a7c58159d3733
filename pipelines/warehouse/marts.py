"""The stages that add the split bills up by day and by task, and explain their gaps."""

import json
from typing import Any
from unicodedata import normalize

import polars as pl

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.warehouse.routing import disputed_sellers, looked_up
from tieout.pipelines.warehouse.stage import Work

BATCH_TASKS = 245_000


def settings(work: Work) -> dict[str, Any]:
    return {"providers": list(work.inputs.config.providers), "start": work.inputs.config.start}


def add_up_days(work: Work) -> None:
    disputed = ({"provider": name, "accounts": names} for name, names in disputed_sellers(work.inputs.config))
    work.load("disputed_sellers", {"provider": pl.String, "accounts": pl.List(pl.String)}, disputed)
    work.make("day_totals", **settings(work))
    work.forget("daily_reconciliation")
    work.make("daily_reconciliation")


def find_gaps(work: Work) -> None:
    tables = ("unmatched_model", "rate_difference", "coverage_gaps")
    for file in sorted(set(work.sql.names()) - {"setup", *tables}):
        work.add("found_gaps", file, **settings(work))
    work.make(*tables)


def load_sheets(work: Work) -> None:
    sheet_rows = (
        {"sheet": number, "key": key, "text": json.dumps(labels)}
        for number, sheet in enumerate(work.inputs.sheets)
        for key, labels in sheet.labels.items()
    )
    work.load("sheet_rows", {"sheet": pl.Int64, "key": pl.String, "text": pl.String}, sheet_rows)


def add_up_tasks(work: Work) -> None:
    load_sheets(work)
    work.view("task_spend")
    work.make("stale_tasks", batch_tasks=BATCH_TASKS)
    for table in work.stage.writes:
        work.forget(table, "task_id in (select task_id from stale_tasks)")

    for batch, since_day, until_day in work.fetch("batches"):
        work.connection.execute("set variable since_day = ?", [since_day])
        work.connection.execute("set variable until_day = ?", [until_day])
        work.make("tasks", batch=batch)
        work.view("task_work", "task_amounts", "task_outcomes", "priced_groups")
        work.keep("costs", "task_costs", work="task_work", amounts="task_amounts", outcomes="task_outcomes")
        publish_labelled(work, "task_costs", "costs")
        work.make("tries")
        work.keep("parts", "spend")
        publish_labelled(work, "spend", "parts")
        price_cold_tasks(work)
        work.make("long_runs", "rerun_tasks")
        if work.has_rows("rerun_tasks"):
            work.make("rerun_work", "release_amounts", "release_work", "release_outcomes")
            by_release = {name: f"release_{name}" for name in ("work", "amounts", "outcomes")}
            work.keep("release_costs", "task_costs", **by_release)
            work.keep("parts", "task_releases")
            publish_labelled(work, "task_releases", "parts")


def price_cold_tasks(work: Work) -> None:
    work.make("maybe_cold")
    if work.has_rows("maybe_cold"):
        SqlFolder(__file__).run(work.connection, "call_waste")  # again, to read this stage's tables
        work.make("cold_tasks")
    else:
        work.load("cold_tasks", {"task_id": pl.String, "saved_usd": pl.Decimal(38, 12)}, [])


def add_up_untagged(work: Work) -> None:
    work.forget("untagged_spend", "is_among(day, 'target_days')")
    work.make("untagged_parts")
    if work.has_rows("untagged_parts"):
        load_sheets(work)
        publish_labelled(work, "untagged_spend", "untagged_parts")
    owners = (
        {
            "provider": owner.provider,
            "owner_labels": json.dumps(
                looked_up(owner.labels, work.inputs.sheets, {"provider": owner.provider})
            ),
        }
        for owner in work.inputs.config.owners
    )
    work.load("configured_owners", {"provider": pl.String, "owner_labels": pl.String}, owners)
    work.forget("owners")
    work.make("owners")


def publish_labelled(work: Work, table: str, rows: str) -> None:
    for number, sheet in enumerate(work.inputs.sheets):
        work.keep("looked_up", "../looked_up", rows=rows, sheet=number, name=sheet.on)
        rows = "looked_up"
    work.add(table, "../labelled_rows", rows=rows)


def find_id_faults(work: Work) -> None:
    """Over all history, since a change to one task can mend or break another's outcome."""
    work.forget("id_faults")
    work.add("id_faults", "reused_task_id")
    work.make("stray_outcomes")
    if work.has_rows("stray_outcomes"):
        # DuckDB has no compatibility forms, and no case folding.
        plain = (
            {"task_id": task_id, "plain": normalize("NFKC", normalize("NFKC", task_id).casefold())}
            for (task_id,) in work.fetch("unicode_ids")
        )
        work.load("plain_ids", {"task_id": pl.String, "plain": pl.String}, plain)
        work.add("id_faults", "unmatched_outcome")
