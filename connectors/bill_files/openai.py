"""The OpenAI dashboard's cost and completions downloads, whose columns are the API's fields."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import PurePath

from tieout.connectors.amounts import MAX_UNITS, to_twelve_places
from tieout.connectors.bill import Connector
from tieout.connectors.bill_files.console import ConsoleFiles
from tieout.connectors.bill_files.downloads import Download, Lines, cost_entries, usage_entries
from tieout.connectors.bill_files.sheets import Cells, Sheet, UnreadableFile, required
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.connectors.days import end_of
from tieout.connectors.providers import openai_rows
from tieout.schemas.project import Project
from tieout.schemas.table import Row

UNIX_TIMES = ("start_time", "end_time")
ISO_TIMES = ("start_time_iso", "end_time_iso")
AMOUNTS = ("amount_value", "list_amount_value", "quantity")
LABELS = (
    *("organization_id", "project_id", "project_name", "api_key_id", "model", "batch", "service_tier"),
    *("line_item", "token_type", "quantity_unit", "amount_currency"),
)
BATCH = {"true": True, "1": True, "false": False, "0": False}


def connect(name: str, project: Project, now: datetime) -> Connector:
    return Dashboard(name, project, now)


class Dashboard(ConsoleFiles):
    time_columns = (UNIX_TIMES[0], ISO_TIMES[0])

    def read(self, sheet: Sheet) -> Download:
        if set(sheet.columns) <= {*UNIX_TIMES, *ISO_TIMES, ""}:
            # A range with no use has only its times, and only the name tells cost from tokens.
            is_cost = "cost" in PurePath(sheet.label).name.lower()
        else:
            is_cost = sheet.has("amount_value", otherwise="input_tokens")
        counts = [name for name in sheet.columns if name.endswith("_tokens") or name == "num_model_requests"]
        numeric = AMOUNTS if is_cost else counts
        numbers = read_numbers(sheet, numeric, are_counts=not is_cost)
        (start, end), times = times_of(sheet)
        signs_of_use = zip(
            *map(sheet.texts, (*numeric, "line_item", "model", "amount_currency")), strict=True
        )
        used = list(map(any, signs_of_use))  # a day with no use has a line too
        bounds, rows = sheet.worked_out(
            sheet.each(partial(bounds_of, times, start, end), start, end),
            cost_lines(sheet, used, numbers) if is_cost else token_usage(sheet, used, numbers, counts),
        )
        audits = sheet.as_json(start, end, *LABELS, *numeric)
        lines = Lines(sheet.label, "id", audits, bounds, sheet.texts("organization_id"))
        entries = cost_entries(lines, rows) if is_cost else usage_entries(lines, rows)
        return Download(is_cost, entries, sorted({starts_at.date() for starts_at, _ in set(bounds)}))


def times_of(sheet: Sheet) -> tuple[tuple[str, str], dict[str, datetime]]:
    """Each time is given twice, and a spreadsheet seldom spoils both."""
    pairs = [pair for pair in (UNIX_TIMES, ISO_TIMES) if pair[0] in sheet.columns]
    with suppress(UnreadableFile):
        return pairs[0], read_times(sheet, pairs[0])
    return pairs[-1], read_times(sheet, pairs[-1])


def bounds_of(times: Mapping[str, datetime], start: str, end: str, cells: Cells) -> tuple[datetime, datetime]:
    starts_at = times[required(cells.get(start), start)]
    ends_at = times[text] if (text := cells.get(end)) else end_of(starts_at.date())
    if not starts_at < ends_at <= end_of(starts_at.date()):
        raise ValueError("the row is not within one UTC day")
    return starts_at, ends_at


def cost_lines(sheet: Sheet, used: Sequence[bool], numbers: Mapping[str, Decimal]) -> Iterator[Row | None]:
    columns = used, sheet.each(blank_line, *LABELS), *map(sheet.texts, AMOUNTS)
    for is_used, (blank, power), billed, listed, units in zip(*columns, strict=True):
        if not is_used:
            yield None
            continue
        amount = numbers[required(billed, "amount_value")]
        list_usd = to_twelve_places(numbers[listed]) if listed else None
        quantity = to_twelve_places(numbers[units], power, MAX_UNITS) if units and power is not None else None
        yield dict(blank, billed_usd=to_twelve_places(amount), list_usd=list_usd, quantity=quantity)


def blank_line(cells: Cells) -> tuple[Row, int | None]:
    """A ledger row with all but its amounts, and the power of ten of its quantity."""
    [line] = openai_rows.cost_lines(
        {**cells, "amount": {"value": 0, "currency": cells.get("amount_currency")}}
    )
    return {**line, **scope_of(cells)}, openai_rows.unit_power(openai_rows.unit_of(cells), line["component"])


def token_usage(
    sheet: Sheet, used: Sequence[bool], numbers: Mapping[str, Decimal], counts: Sequence[str]
) -> Iterator[Sequence[Row]]:
    for is_used, labels, cells in zip(
        used, sheet.each(dict, *LABELS), sheet.each(dict, *counts), strict=True
    ):
        if not is_used:
            yield ()
            continue
        for name in ("input_tokens", "output_tokens"):
            required(cells.get(name), name)
        is_batch = BATCH.get((labels.get("batch") or "").lower())
        result = {
            **labels,
            **{name: text and numbers[text] for name, text in cells.items()},
            "batch": is_batch,
        }
        yield [{**row, **scope_of(labels)} for row in openai_rows.completions_usage(result)]


def scope_of(cells: Cells) -> Row:
    return {"scope_name": cells.get("project_name") if cells.get("project_id") else None}
