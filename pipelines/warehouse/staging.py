"""Loading the changed days from the store into the warehouse, priced."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from tieout.connectors.models import family_name
from tieout.connectors.prices import Purchase, price_rows
from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import view_parquet
from tieout.pipelines.store.bills import day_folder
from tieout.pipelines.store.logs import view_lines
from tieout.pipelines.store.manifest import UNDATED
from tieout.pipelines.warehouse.plan import Inputs, Plan
from tieout.pipelines.warehouse.routing import Sellers, disputed_sellers, route, sole_sellers, source_accounts
from tieout.schemas.bills import Ledger, Usage
from tieout.schemas.reconciliation import Prices, Restatements
from tieout.schemas.table import Row, dtypes

SQL = SqlFolder(__file__)
USD = pl.Decimal(38, 12)
BILL_COLUMNS = {
    "provider": pl.String,
    "day": pl.Date,
    "billed_usd": USD,
    "is_final": pl.Boolean,
    "covers_until": pl.Datetime,
    "uncharged_tiers": pl.List(pl.String),
    "is_collapsed": pl.Boolean,
    "problem": pl.String,
    "notes": pl.List(pl.String),
    "discount": pl.Float64,
    "is_from_api": pl.Boolean,
}


def load_rows(
    connection: DuckDBPyConnection, name: str, columns: dict[str, Any], rows: Iterable[Row]
) -> None:
    """A small temporary table, for SQL to join to."""
    connection.register("given_rows", pl.DataFrame(list(rows), schema=columns).to_arrow())
    connection.execute(f"create or replace temp table {name} as from given_rows")


def load_settings(connection: DuckDBPyConnection, inputs: Inputs, plan: Plan) -> None:
    config = inputs.config
    for name, days in asdict(plan).items():
        load_rows(connection, name, {"day": pl.Date}, ({"day": day} for day in days))
    bills = [
        vars(bill)
        | {"provider": name, "day": day}
        | {
            "discount": float(config.providers[name].discount),
            "is_from_api": not config.providers[name].files,
        }
        for (name, day), bill in inputs.bills.items()
    ]
    load_rows(connection, "bills", BILL_COLUMNS, bills)
    restatements = (
        {"provider": name, "day": day} | vars(change)
        for (name, day), bill in inputs.bills.items()
        for change in bill.restatements
    )
    load_rows(connection, "stored_restatements", dtypes(Restatements), restatements)
    accounts = (
        {"log_source": source.name, "seller": seller, "account": account}
        for source in {source.name: source for source in reversed(config.logs)}.values()
        for seller, account in source_accounts(config, source).items()
    )
    load_rows(
        connection, "source_accounts", dict.fromkeys(("log_source", "seller", "account"), pl.String), accounts
    )
    disputed = ({"provider": seller, "accounts": names} for seller, names in disputed_sellers(config))
    load_rows(
        connection, "disputed_sellers", {"provider": pl.String, "accounts": pl.List(pl.String)}, disputed
    )
    tool_prices = ({"tool": tool, "price_usd": price} for tool, price in config.tool_prices.items())
    load_rows(connection, "tool_prices", {"tool": pl.String, "price_usd": USD}, tool_prices)
    outcomes = ({"result": result, "outcome": outcome} for result, outcome in config.outcomes.items())
    load_rows(connection, "outcome_names", {"result": pl.String, "outcome": pl.String}, outcomes)


def load_days(connection: DuckDBPyConnection, inputs: Inputs, plan: Plan) -> None:
    manifest = inputs.manifest
    SQL.run(connection, "staging/clear_days")

    view_parquet(connection, "stored_ledger", bill_files(inputs, "ledger", plan.changed_days), Ledger)
    view_parquet(connection, "stored_usage", bill_files(inputs, "usage", plan.changed_days), Usage)
    billed = SQL.run(connection, "staging/bills").fetchall()
    sellers = sole_sellers(billed)
    load_prices(connection, inputs, billed, sellers)

    for days in manifest.batches("work", plan.changed_days):
        view_lines(
            connection, inputs.store, manifest, manifest.stored_names("work", manifest.with_linked(days))
        )
        logged = SQL.run(connection, "staging/distinct_lines", days=days).fetchall()
        load_prices(connection, inputs, logged, sellers)
        SQL.run(connection, "staging/calls", first_day=days[0], has_undated=UNDATED in days)

    notes = [
        name
        for category in ("outcome", "rejected")
        for name in manifest.stored_names(category, plan.note_days)
    ]
    view_lines(connection, inputs.store, manifest, notes)
    problems = (
        {"file": name, "line": file.problem[0], "reason": file.problem[1]}
        for name, file in manifest.files.items()
        if file.problem
    )
    load_rows(
        connection, "file_problems", {"file": pl.String, "line": pl.Int64, "reason": pl.String}, problems
    )
    SQL.run(connection, "staging/notes")


def bill_files(inputs: Inputs, table: str, days: set[date]) -> list[Path]:
    return [
        day_folder(inputs.store, provider, day) / bill.files[table]
        for (provider, day), bill in inputs.bills.items()
        if day in days and table in bill.files
    ]


def load_prices(
    connection: DuckDBPyConnection, inputs: Inputs, wanted: Iterable[tuple[Any, ...]], sellers: Sellers
) -> None:
    """Resolve each distinct purchase once. SQL applies the prices to the calls."""
    config = inputs.config
    rows = []
    for logged_provider, day, model, *terms in wanted:
        provider = route(config, logged_provider, model) or sellers.get((day, family_name(model or "")))
        seller = config.providers[provider].type if provider in config.providers else provider
        purchase = Purchase(provider, seller, day or inputs.undated_price_day, model, *terms)
        identity = purchase._asdict() | {"day": day, "logged_provider": logged_provider}
        rows += [identity | dict(price) for price in price_rows(purchase, config.prices)]
    load_rows(connection, "new_prices", dtypes(Prices) | {"logged_provider": pl.String}, rows)
    SQL.run(connection, "staging/prices")
