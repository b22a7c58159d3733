"""The Claude Console's cost and token downloads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial

from tieout.connectors.amounts import to_twelve_places
from tieout.connectors.bill import Connector
from tieout.connectors.bill_files.console import ConsoleFiles
from tieout.connectors.bill_files.downloads import Download, Lines, cost_entries, usage_entries
from tieout.connectors.bill_files.sheets import Cells, Sheet, required
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.connectors.days import end_of, start_of
from tieout.connectors.providers.anthropic_rows import UNCHARGED_TIERS, context_band, region
from tieout.connectors.rows import dimensions, ledger_row, usage_rows
from tieout.schemas.project import Project
from tieout.schemas.table import Row

DATE = "usage_date_utc"
MONEY = ("cost_usd", "list_price_usd")
COUNTS = {
    "usage_input_tokens_no_cache": "input",
    "usage_input_tokens_cache_read": "cache_read",
    "usage_input_tokens_cache_write_5m": "cache_write",
    "usage_input_tokens_cache_write_1h": "cache_write_1h",
    "usage_output_tokens": "output",
    "web_search_count": "web_search",
}
LABELS = (
    *("model", "model_version", "workspace", "api_key", "api_key_id", "usage_type"),
    *("context_window", "token_type", "cost_type", "inference_geo", "speed"),
)
TOKEN_TYPES = {
    "input_no_cache": "input",
    "input_cache_read": "cache_read",
    "input_cache_write_5m": "cache_write",
    "input_cache_write_1h": "cache_write_1h",
    "output": "output",
}
HALF_A_CENT = Decimal("0.005")


def connect(name: str, project: Project, now: datetime) -> Connector:
    return Claude(name, project, now)


class Claude(ConsoleFiles):
    time_columns = (DATE,)
    uncharged_tiers = UNCHARGED_TIERS

    def read(self, sheet: Sheet) -> Download:
        is_cost = sheet.has("cost_usd", otherwise="usage_input_tokens_no_cache")
        times = read_times(sheet, [DATE])
        numbers = read_numbers(sheet, MONEY if is_cost else list(COUNTS), are_counts=not is_cost)
        bounds, rows = sheet.worked_out(
            sheet.each(partial(bounds_of, times), DATE),
            (cost_lines if is_cost else token_usage)(sheet, numbers),
        )
        audits = sheet.as_json(DATE, *LABELS, *(MONEY if is_cost else COUNTS))
        lines = Lines(sheet.label, "name", audits, bounds, organizations=[None] * len(rows))
        entries = cost_entries(lines, rows) if is_cost else usage_entries(lines, rows)
        return Download(is_cost, entries, sorted(each.date() for each in times.values()))


def bounds_of(times: Mapping[str, datetime], cells: Cells) -> tuple[datetime, datetime]:
    day = times[required(cells.get(DATE), DATE)].date()
    return start_of(day), end_of(day)


def cost_lines(sheet: Sheet, numbers: Mapping[str, Decimal]) -> Iterator[Row]:
    is_in_cents = all((value * 100) == (value * 100).to_integral_value() for value in numbers.values())
    blanks = sheet.each(partial(blank_line, HALF_A_CENT if is_in_cents else None), *LABELS)
    for blank, billed, listed in zip(blanks, *map(sheet.texts, MONEY), strict=True):
        billed_usd = to_twelve_places(numbers[required(billed, "cost_usd")])
        list_usd = to_twelve_places(numbers[listed]) if listed else None
        yield dict(blank, billed_usd=billed_usd, list_usd=list_usd)


def blank_line(rounding_usd: Decimal | None, cells: Cells) -> Row:
    """A ledger row with all but its amounts."""
    words = [cells.get("model"), cells.get("token_type") or cells.get("cost_type")]
    what = dimensions(component_of(cells), **dimensions_of(cells))
    line = ledger_row(what, ", ".join(filter(None, words)) or None, Decimal(0))
    return {**line, "rounding_usd": rounding_usd}


def token_usage(sheet: Sheet, numbers: Mapping[str, Decimal]) -> Iterator[Sequence[Row]]:
    for known, cells in zip(
        sheet.each(dimensions_of, *LABELS), sheet.each(dict, "model_version", *COUNTS), strict=True
    ):
        yield usage_rows(counts_of(cells, numbers), None, **known)


def counts_of(cells: Cells, numbers: Mapping[str, Decimal]) -> dict[str, int]:
    if cells.get("model_version"):
        for name in ("usage_input_tokens_no_cache", "usage_output_tokens"):
            required(cells.get(name), name)
    return {component: int(numbers[text]) for name, component in COUNTS.items() if (text := cells.get(name))}


def component_of(cells: Cells) -> str:
    cost_type, token_type = keyword(cells, "cost_type"), keyword(cells, "token_type")
    if cost_type in ("web_search", "code_execution"):
        return cost_type
    if cost_type not in (None, "token", "tokens"):
        return "other"
    if token_type:
        return TOKEN_TYPES.get(token_type, "other")
    return "tokens" if cost_type else "total"


def dimensions_of(cells: Cells) -> dict[str, str | None]:
    model, usage_type = cells.get("model") or cells.get("model_version"), keyword(cells, "usage_type")
    return {
        "scope_id": cells.get("workspace"),
        "scope_name": cells.get("workspace"),
        "api_key_id": cells.get("api_key_id") or cells.get("api_key"),
        "api_key_name": cells.get("api_key"),
        "model": model and model_id(model),
        "service_tier": tier_of(usage_type),
        "speed": keyword(cells, "speed") or ("standard" if "speed" in cells else None),
        "inference_geo": region(cells.get("inference_geo")),
        "context_window": context_band(cells.get("context_window")),
    }


def tier_of(usage_type: str | None) -> str | None:
    """The cost file's `message` says nothing of the tier."""
    if usage_type is None or usage_type == "message":
        return None
    return "batch" if "batch" in usage_type else usage_type


def model_id(name: str) -> str:
    """Claude Haiku 4.5 is claude-haiku-4-5. Until Claude 4, ids put the version first."""
    if " " not in name:
        return name
    words = re.sub(r"^claude ([a-z]+) (3(?:\.\d)?)\b", r"claude \2 \1", name.lower())
    return re.sub(r"[ .]+", "-", words)


def keyword(cells: Cells, column: str) -> str | None:
    text = cells.get(column)
    return text and text.lower()
