"""The stages that load the changed days from the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import date
from functools import cache
from typing import Any

import polars as pl

from tieout.connectors.models import bare_name, family_name
from tieout.connectors.prices import Purchase, price_rows
from tieout.pipelines.database import view_parquet
from tieout.pipelines.store.lines import view_lines
from tieout.pipelines.store.sources import known_sources, totalling_sources
from tieout.pipelines.warehouse.routing import route, sole_sellers, source_accounts
from tieout.pipelines.warehouse.stage import Work
from tieout.schemas.bills import Ledger, Usage
from tieout.schemas.config import PriceOverride
from tieout.schemas.reconciliation import Prices, Restatements
from tieout.schemas.table import Row, dtypes

USD = pl.Decimal(38, 12)
BILL_DAY_COLUMNS = {
    "provider": pl.String,
    "day": pl.Date,
    "billed_usd": USD,
    "is_final": pl.Boolean,
    "is_presumed": pl.Boolean,
    "covers_until": pl.Datetime,
    "uncharged_tiers": pl.List(pl.String),
    "is_collapsed": pl.Boolean,
    "problem": pl.String,
    "has_failed": pl.Boolean,
    "notes": pl.List(pl.String),
    "discount": pl.Float64,
    "is_from_api": pl.Boolean,
}


def price_columns() -> dict[str, Any]:
    return dtypes(Prices) | {
        "logged_provider": pl.String,
        "logged_tier": pl.String,
        "since_minute": pl.Int64,
        "until_minute": pl.Int64,
    }


def load_plan(work: Work) -> None:
    for name, days in asdict(work.plan).items():
        work.load_days(name, days)


def load_bills(work: Work) -> None:
    inputs, changed = work.inputs, work.plan.changed_days
    terms = {
        name: {"provider": name, "discount": float(provider.discount), "is_from_api": not provider.files}
        for name, provider in inputs.config.providers.items()
    }
    days = (vars(bill) | terms[name] | {"day": day} for (name, day), bill in inputs.bills.items())
    work.load("bill_days", BILL_DAY_COLUMNS, days)
    restatements = (
        {"provider": name, "day": day} | vars(change)
        for (name, day), bill in inputs.bills.items()
        for change in bill.restatements
    )
    work.load("stored_restatements", dtypes(Restatements), restatements)
    view_parquet(work.connection, "stored_ledger", inputs.bill_files("ledger", changed), Ledger)
    view_parquet(work.connection, "stored_usage", inputs.bill_files("usage", changed), Usage)
    work.make("ledger", "provider_usage", "restatements", "billed_purchases", "billed_names")


def load_logs(work: Work) -> None:
    config, manifest = work.inputs.config, work.inputs.manifest
    accounts = (
        {"log_source": source.name, "seller": seller, "account": account}
        for source in known_sources(config, manifest).values()
        for seller, account in source_accounts(config, source).items()
    )
    work.load("source_accounts", dict.fromkeys(("log_source", "seller", "account"), pl.String), accounts)
    tool_prices = ({"tool": tool, "price_usd": price} for tool, price in config.tool_prices.items())
    work.load("tool_prices", {"tool": pl.String, "price_usd": USD}, tool_prices)

    prices: list[Row] = []
    counts: list[Row] = []
    for days in manifest.batches("work", work.plan.changed_days):
        names = manifest.stored_names("work", manifest.with_linked(days))
        view_lines(work.connection, work.inputs.store, manifest, names)
        work.load_days("batch_days", set(days))
        work.make("repeated_lines", "disputed_lines", "merged_lines")
        work.view("distinct_lines")
        purchases = work.fetch("logged_purchases")
        counts += [{"day": row[1], "calls": row[-2], "steps": row[-1]} for row in purchases]
        new_prices = list(priced(work, (row[:-2] for row in purchases)))
        prices += new_prices
        work.load("new_prices", price_columns(), new_prices)
        work.make("call_prices", "other_lines", "activity", "tool_calls")
        work.view("priced_calls")
        work.make("call_groups", "call_counts")
        if totalling := totalling_sources(config, manifest):
            work.make("doubled_sessions", totalling=totalling)
            work.amend(
                "call_groups",
                "usage_doubt = 'it adds up a session whose calls another source has too'",
                "is_among(day, 'batch_days') and (log_source, run_id) in (from doubled_sessions)",
            )
    work.load("logged_prices", price_columns(), prices)
    work.load("loaded_lines", {"day": pl.Date, "calls": pl.Int64, "steps": pl.Int64}, counts)


def load_outcomes(work: Work) -> None:
    manifest, days = work.inputs.manifest, work.plan.outcome_days
    if not days:
        return
    names = [name for category in ("outcome", "rejected") for name in manifest.stored_names(category, days)]
    view_lines(work.connection, work.inputs.store, manifest, names)
    results = ({"result": result, "outcome": name} for result, name in work.inputs.config.outcomes.items())
    work.load("outcome_names", {"result": pl.String, "outcome": pl.String}, results)
    problems = (
        {"file": name, "line": file.problem[0], "reason": file.problem[1]}
        for name, file in manifest.files.items()
        if file.problem
    )
    work.load("file_problems", {"file": pl.String, "line": pl.Int64, "reason": pl.String}, problems)
    places = (
        {"log_id": log_id, "from_line": line, "place": place}
        for log_id in {log_id for name in names for log_id in manifest.stored[name].log_ids}
        for line, place in manifest.places_of(log_id)
    )
    work.load("places", dict.fromkeys(("log_id", "from_line", "place"), pl.Int64), places)
    work.make("outcomes", "rejected_lines")


def load_prices(work: Work) -> None:
    work.load("new_prices", price_columns(), priced(work, work.rows("billed_purchases")))
    work.make("prices", "model_keys")


def priced(work: Work, purchases: Iterable[tuple[Any, ...]]) -> Iterator[Row]:
    """Each kind of purchase is routed and priced once. SQL applies the prices to the calls."""
    config = work.inputs.config
    sellers = sole_sellers(work.rows("billed_purchases"))
    aliases = config.model_aliases
    second_names: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
    for biller, day, line_item, billed_model in work.rows("billed_names"):
        second_names[biller, day][bare_name(line_item)] = billed_model

    @cache
    def overrides(provider: str | None, day: date | None) -> list[PriceOverride]:
        names = second_names[provider, day]
        return [
            entry.model_copy(update={"model": as_billed(aliases.get(entry.model, entry.model), names)})
            for entry in config.prices
        ]

    for logged_provider, day, spelling, *terms in purchases:
        model = aliases.get(spelling, spelling)
        provider = route(config, logged_provider, model) or sellers.get((day, family_name(model or "")))
        model = model and as_billed(model, second_names[provider, day])
        seller = config.providers[provider].type if provider in config.providers else provider
        purchase = Purchase(provider, seller, day or work.inputs.undated_price_day, model, *terms)
        identity = purchase._asdict() | {"day": day, "model": spelling}
        identity |= {"logged_provider": logged_provider, "logged_tier": purchase.service_tier}
        yield from (identity | dict(price) for price in price_rows(purchase, overrides(provider, day)))


def as_billed(model: str, second_names: dict[str, str]) -> str:
    """A variant, such as :online, is kept, since it bears on the price."""
    name = bare_name(model)
    return second_names[name] + model.lower().partition(name)[2] if name in second_names else model
