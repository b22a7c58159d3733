"""The conventions that ledger and usage rows follow, whoever sent them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from tieout.connectors import amounts
from tieout.schemas.bills import TOKEN_COMPONENTS, TOOL_COMPONENTS
from tieout.schemas.table import Row

OWNERS = ("scope_id", "scope_name", "api_key_id", "api_key_name")
VARIANTS = ("service_tier", "speed", "inference_geo", "context_window")


def text(fields: Mapping[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{name} is not text")
    return value or None


def optional_count(fields: Mapping[str, Any], name: str) -> int:
    return 0 if fields.get(name) is None else amounts.count(fields[name])


def dimensions(component: str, **known: str | None) -> Row:
    """Tiers and the like describe tokens alone, and a tool costs the same whichever model calls it."""
    row = dict.fromkeys((*OWNERS, "model", *VARIANTS)) | known | {"component": component}
    if component not in (*TOKEN_COMPONENTS, "tokens"):
        row |= dict.fromkeys(VARIANTS)
    if component in TOOL_COMPONENTS:
        row["model"] = None
    return row


def ledger_row(
    what: Row,
    line_item: str | None,
    billed_usd: Decimal,
    list_usd: Decimal | None = None,
    quantity: Decimal | None = None,
    currency: object = "USD",
) -> Row:
    """Amounts in another currency are left as they are, for `currencies.InDollars` to convert."""
    money = {"billed_usd": billed_usd, "list_usd": list_usd, "rounding_usd": None}
    if (code := str(currency).upper()[:40]) != "USD":
        return {**what, "line_item": line_item, "quantity": quantity, **money, "original_currency": code}
    return {**what, "line_item": line_item, "quantity": quantity, **money}


def usage_rows(counts: Mapping[str, int], requests: int | None, **known: str | None) -> list[Row]:
    """A row for each component that was used."""
    if any(units < 0 for units in counts.values()):
        raise ValueError("the parts of a token count exceed its total")
    return [
        {**dimensions(component, **known), "quantity": Decimal(units), "requests": requests}
        for component, units in counts.items()
        if units
    ]


def during(rows: Iterable[Row], starts_at: datetime, ends_at: datetime) -> list[Row]:
    return [{**row, "starts_at": starts_at, "ends_at": ends_at} for row in rows]


def summed(usage: Iterable[Row]) -> list[Row]:
    """One row for each bucket, component and set of dimensions."""
    totals: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in usage:
        identity = tuple(
            row[name] for name in ("starts_at", "ends_at", "component", "model", *OWNERS, *VARIANTS)
        )
        if total := totals.get(identity):
            total["quantity"] += row["quantity"]
            requests = (total["requests"], row["requests"])
            total["requests"] = None if None in requests else sum(requests)
        else:
            totals[identity] = dict(row)
    return list(totals.values())


def unset_as(rows: Iterable[Row], owner: str, value: str) -> list[Row]:
    """Give rows with no `scope` or `api_key` a stand-in. An aggregate with no detail keeps its nulls."""
    id_column = f"{owner}_id"
    stand_in = {id_column: value, f"{owner}_name": value}
    return [{**row, **stand_in} if row[id_column] is None and not is_aggregate(row) else row for row in rows]


def is_aggregate(row: Row) -> bool:
    return row["component"] == "total" or (row["component"] in TOKEN_COMPONENTS and row["model"] is None)
