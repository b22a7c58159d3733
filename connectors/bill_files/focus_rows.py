"""FOCUS charges as ledger rows."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tieout.connectors import amounts
from tieout.connectors.bill_files.console import with_standard_tier
from tieout.connectors.meters import block_size, model_in, read_meter
from tieout.connectors.rows import dimensions, ledger_row
from tieout.schemas.bills import TOKEN_COMPONENTS
from tieout.schemas.table import Row

MAX_PERIOD_DAYS = 31
CACHE_ACTIONS = {"uncached": "input", "read": "cache_read", "write": "cache_write"}
SINGLE_UNITS = ("token", "tokens", "count", "requests", "units")  # the last three are Google's and Azure's
SUMMED = ("billed_usd", "list_usd", "quantity")
PREPAID = "Paid for in advance"


def ledger_lines(charges: Iterable[Row], task_tag: str | None) -> list[Row]:
    return list(with_standard_tier(netted(line for charge in charges for line in lines_of(charge, task_tag))))


def lines_of(charge: Row, task_tag: str | None) -> Iterator[Row]:
    owners = {
        "scope_id": charge["scope_id"],
        "scope_name": charge["scope_name"],
        "api_key_id": charge["key"],
        "api_key_name": charge["key"],
    }
    words = charge["description"] or charge["meter"] or charge["service"] or None
    cost, currency = (
        amounts.usd(charge["effective" if charge["is_prepaid"] else "billed"]),
        charge["currency"],
    )
    if charge["is_prepaid"]:
        # Tasks bear what the usage was worth, and this keeps the day equal to the invoice.
        yield ledger_row(dimensions("account_charge"), PREPAID, -cost, currency=currency)

    what = metered(charge, owners) if charge["is_usage"] else None
    is_bare_correction = charge["is_correction"] and what and what["component"] == "other"
    if not what or charge["is_unused"] or charge["is_moved"] or is_bare_correction:
        kind = "Correction" if charge["is_correction"] else charge["category"]
        day = f" (for {charge['day']})" if charge["is_moved"] else ""
        line_item = ": ".join(filter(None, (kind, words))) + day
        yield ledger_row(dimensions("account_charge", **owners), line_item, cost, currency=currency)
        return

    # Azure gives 0 where it has no list price.
    listed = amounts.usd(charge["listed"]) if charge["listed"] else None
    quantity = None if what["component"] == "other" else tokens_in(charge)
    yield {
        **ledger_row(what, words, cost, listed, quantity, currency),
        "task_tag": task_in(charge["tags"], task_tag) if charge["tags"] and task_tag else None,
        "last_day": charge["last_day"] if 0 < period_days(charge) - 1 < MAX_PERIOD_DAYS else None,
        "is_correction": charge["is_correction"],
    }


def period_days(charge: Row) -> int:
    return int((charge["last_day"] - charge["day"]).days) + 1


def metered(charge: Row, owners: Row) -> Row:
    names = [name for name in (charge["meter"], charge["description"]) if name]
    units = f"{charge['consumed_unit']} {charge['pricing_unit']}".lower()
    meter = read_meter(" | ".join([*names, "tokens" if "token" in units else ""]))
    details = json_object(charge["details"] or "{}", "SkuPriceDetails")
    context = f"{charge['service']} {charge['meter_group']}"
    models = (model_in(name, context) for name in (*names, charge["service"]))
    model = str(details.get("ModelId") or "") or next(filter(None, models), None)
    component = stated_component(details, meter.component)
    return dimensions(
        "other" if period_days(charge) > MAX_PERIOD_DAYS else component,
        model=model,
        service_tier=meter.service_tier,
        inference_geo="global" if meter.is_global else None,
        context_window=meter.context_window,
        **owners,
    )


def stated_component(details: Row, named: str) -> str:
    """From 1.5 a row can state its type of token. Its name still tells how long a cache write lives."""
    direction, action = (
        str(details.get(key) or "").lower() for key in ("TokenDirection", "TokenCacheAction")
    )
    if direction == "output":
        return "output"
    if direction != "input":
        return named
    if not action:
        return named if named in TOKEN_COMPONENTS and named != "output" else "tokens"
    return named if (action, named) == ("write", "cache_write_1h") else CACHE_ACTIONS.get(action, "tokens")


def tokens_in(charge: Row) -> Decimal | None:
    """Single tokens, where a unit says how many. Azure's consumed quantity can ignore its own unit."""
    consumed, unit = charge["consumed"], (charge["consumed_unit"] or "").lower()
    names = f"{charge['service']} {charge['meter']} {charge['description']}"
    if re.search(r"\bccus?\b|consumption unit", f"{names} {unit}", re.I):
        return None
    if consumed is not None and unit in ("token", "tokens"):
        return amounts.quantity(consumed)
    for quantity, label in ((charge["priced"], charge["pricing_unit"]), (consumed, unit)):
        if quantity is not None and (block := block_size(label)):
            return amounts.quantity(quantity * block)
    if consumed is None or unit not in SINGLE_UNITS:
        return None
    is_aws_marketplace = re.search(r"MP:|Bedrock Edition|AWS Marketplace", names)
    return amounts.quantity(consumed * (1_000_000 if is_aws_marketplace else 1))


@lru_cache(maxsize=4096)
def task_in(tags: str, key: str) -> str | None:
    """A key may carry a prefix, as in user:task_id or resourceTags/task_id. A tag with no value is `true`."""
    if key.lower() not in tags.lower():
        return None
    values = {name.strip().lower(): value for name, value in json_object(tags, "Tags").items()}
    names = sorted(
        (name for name in values if re.fullmatch(rf"(.*[:/])?{re.escape(key.lower())}", name)), key=len
    )
    return next((values[name].strip() or None for name in names if isinstance(values[name], str)), None)


@lru_cache(maxsize=4096)
def json_object(text: str, column: str) -> dict[str, Any]:
    """Azure can leave off the braces, and Google writes a list of keys and values."""
    try:
        value = json.loads(text if text[0] in "{[" else f"{{{text}}}", parse_int=str, parse_float=str)
        return value if isinstance(value, dict) else {str(pair["key"]): pair["value"] for pair in value}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ValueError(f"{column} is not a JSON object") from None


def netted(lines: Iterable[Row]) -> list[Row]:
    """One line for all that a log cannot tell apart, so that a refund comes off the charge that it corrects."""
    totals: dict[Any, dict[str, Any]] = {}
    for line in sorted(lines, key=lambda line: (line.get("is_correction", False), line["billed_usd"] < 0)):
        own = {name: value for name, value in line.items() if name != "is_correction"}
        is_typed = line["model"] and line["component"] in TOKEN_COMPONENTS
        apart = (*SUMMED, "line_item") if is_typed else SUMMED
        total = totals.setdefault(tuple(item for item in own.items() if item[0] not in apart), own)
        if total is own:
            continue
        for name in SUMMED:
            if line[name] is not None and total[name] is not None:
                total[name] += line[name]
            elif not (line.get("is_correction") or line["billed_usd"] < 0):  # which can change a price alone
                total[name] = None
    return [line for line in totals.values() if line["billed_usd"] or line["quantity"]]
