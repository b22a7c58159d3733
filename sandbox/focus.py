"""A cloud's FOCUS export of a fleet, worded as Azure or Google words its meters."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa

from tieout.sandbox.books import WIDTHS, Books, bucket_starts
from tieout.sandbox.fleet import midnight
from tieout.sandbox.prices import COMPONENTS, discounted, dollars
from tieout.sandbox.web import Json

CLOUDS = {"azure": "Foundry Models", "google": "Vertex AI"}  # a provider's name, and its service
AZURE_METERS = {"input": "inp", "cache_read": "cd inp", "cache_write": "cache wr", "output": "opt"}
GOOGLE_METERS = {
    "input": "Text Input - Predictions",
    "cache_read": "Text Input Cached - Predictions",
    "cache_write": "Text Input Cache Write - Predictions",
    "output": "Text Output - Predictions",
}
MACHINE_USD = Decimal("3.10")  # each day


def write_export(books: Books, path: Path, first_day: date) -> None:
    """Every charge from `first_day` to the watermark. The path ends in .csv, .csv.gz or .parquet."""
    days = bucket_starts(midnight(first_day), books.watermark, WIDTHS["1d"])
    rows = [{**periods(books, day.date()), **row} for day in days for row in charges(books, day.date())]
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [text(row.get(name)) for row in rows] for name in names})
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as connection:
        export = connection.from_arrow(table)
        if path.suffix == ".parquet":
            export.select(
                "* replace (BilledCost::decimal(38, 12) as BilledCost, Tags::json::map(varchar, varchar) as Tags, "
                "ChargePeriodStart::timestamp as ChargePeriodStart, ChargePeriodEnd::timestamp as ChargePeriodEnd)"
            ).write_parquet(str(path))
        else:
            export.write_csv(str(path))


def text(value: object) -> str | None:
    return None if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


def periods(books: Books, day: date) -> Json:
    month = day.replace(day=1)
    edges = {
        "BillingPeriodStart": month,
        "BillingPeriodEnd": (month + timedelta(days=31)).replace(day=1),
        "ChargePeriodStart": day,
        "ChargePeriodEnd": day + timedelta(days=1),
    }
    account = {"BillingAccountId": f"{books.accounts.provider}-0001", "BillingCurrency": "USD"}
    return account | {name: f"{edge}T00:00:00Z" for name, edge in edges.items()}


def charges(books: Books, day: date) -> Iterator[Json]:
    cloud = books.accounts.provider
    service = {"ServiceName": CLOUDS[cloud], "ServiceCategory": "AI and Machine Learning"}
    machine = {"ServiceName": "Machine Learning", "ChargeDescription": "D4s v5", "Tags": '{"team": "ml"}'}
    yield service | machine | {"ChargeCategory": "Usage", "BilledCost": MACHINE_USD}
    for charge in books.charges(midnight(day)):
        words = {"ChargeCategory": charge.cost_type, "ChargeDescription": charge.line_item}
        yield service | words | {"BilledCost": charge.usd}

    totals: dict[tuple[str, str, str | None], Counter[str]] = defaultdict(Counter)
    for call in books.calls(day):
        for component, units, listed in zip(COMPONENTS, call.units, call.listed, strict=True):
            if units:
                billed = discounted(listed, books.accounts.discount)
                what = meter(cloud, call.model, component), call.scope_id, call.task_tag
                totals[what].update(units=units, listed=listed, billed=billed)
    for (name, scope, tag), numbers in totals.items():
        yield service | {
            "ChargeCategory": "Usage",
            "ChargeDescription": name,
            "SubAccountId": scope,
            "SubAccountName": books.name(scope),
            "BilledCost": dollars(numbers["billed"]),
            "EffectiveCost": dollars(numbers["billed"]),
            "ListCost": dollars(numbers["listed"]),
            "ConsumedQuantity": numbers["units"],
            "ConsumedUnit": "Units" if cloud == "azure" else "count",
            "PricingQuantity": Decimal(numbers["units"]) / 10**6,
            "PricingUnit": "1000000 Units" if cloud == "azure" else "1000000 count",
            "Tags": tag and json.dumps({"task_id": tag}),
        }


def meter(cloud: str, model: str, component: str) -> str:
    words = re.sub(r"^gpt-|-preview$", "", model).replace("-", " ")
    if cloud == "azure":
        return f"{'GPT ' * model.startswith('gpt')}{words} {AZURE_METERS[component]} Gl 1M Tokens"
    return f"{words.title()} Global {GOOGLE_METERS[component]}"
