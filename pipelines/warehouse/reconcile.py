"""The allocation ladder and the tables that follow from it, in the order that their SQL runs."""

import polars as pl
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder, execute
from tieout.pipelines.database import view_parquet
from tieout.pipelines.warehouse.metrics import build_task_tables
from tieout.pipelines.warehouse.plan import Inputs, Plan
from tieout.pipelines.warehouse.routing import tagged_task
from tieout.pipelines.warehouse.staging import bill_files, load_rows
from tieout.schemas.bills import Usage

SQL = SqlFolder(__file__)
PAYER_COLUMNS = ("provider", "scope_id", "scope_name", "api_key_id", "api_key_name")
MOST_OFFERS = 4  # in a round: what a full part turns down is offered again to the others
FITTING_ROUNDS = 8  # more fit the noise


def reconcile(connection: DuckDBPyConnection, inputs: Inputs, plan: Plan) -> None:
    values = {"providers": list(inputs.config.providers), "start": inputs.config.start}
    load_tags(connection, inputs)
    for step in ("rates", "parts", "by_request", "pool", "claims", "handles"):
        SQL.run(connection, f"reconcile/{step}")
    match_calls(connection)
    for step in ("coverage", "pay_out", "by_tag", "by_usage"):
        SQL.run(connection, f"reconcile/{step}")
    allocate_by_time(connection, inputs)
    for step in ("doubled_cache", "unattributed", "unpool", "estimates"):
        SQL.run(connection, f"reconcile/{step}")

    SQL.run(connection, "marts/daily_reconciliation", **values)
    for gap in (f"gaps/{name}" for name in SqlFolder(__file__, "sql/gaps").names()):
        execute(connection, f"insert into coverage_gaps by name {SQL.text(gap)}", **values)
    order = (
        {"source_file": name, "last_log_id": file.log_id} for name, file in inputs.manifest.files.items()
    )
    load_rows(connection, "log_order", {"source_file": pl.String, "last_log_id": pl.Int64}, order)
    build_task_tables(connection)


def match_calls(connection: DuckDBPyConnection) -> None:
    for is_first_pass in (True, False):
        for (number,) in SQL.run(connection, "reconcile/edges", is_first_pass=is_first_pass).fetchall():
            for _ in range(MOST_OFFERS):
                [(takes,)] = SQL.run(connection, "reconcile/round", round=number).fetchall()
                if not takes:
                    break


def allocate_by_time(connection: DuckDBPyConnection, inputs: Inputs) -> None:
    for (day,) in SQL.run(connection, "by_time/begin").fetchall():
        [(steps,)] = SQL.run(connection, "by_time/steps", day=day).fetchall()
        if steps:
            view_parquet(connection, "stored_minutes", bill_files(inputs, "minutes", {day}), Usage)
            for step in ("buckets", "access", "links", *["fit"] * FITTING_ROUNDS, "place"):
                SQL.run(connection, f"by_time/{step}", day=day)


def load_tags(connection: DuckDBPyConnection, inputs: Inputs) -> None:
    payers = SQL.run(connection, "reconcile/payers").fetchall() if inputs.config.tags else []
    tagged = (
        dict(zip(PAYER_COLUMNS, payer, strict=True)) | {"task_id": task_id}
        for payer in payers
        if (task_id := tagged_task(inputs.config, *payer))
    )
    load_rows(connection, "tagged", dict.fromkeys([*PAYER_COLUMNS, "task_id"], pl.String), tagged)
