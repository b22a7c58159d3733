"""The OpenAI dashboard's cost and completions downloads, whose columns are the API's fields."""

from contextlib import suppress
from datetime import datetime
from pathlib import PurePath

from tieout.connectors.bill import Connector
from tieout.connectors.bill_files.console import Console, ConsoleFiles
from tieout.connectors.bill_files.downloads import Download, Entry, with_stand_ins
from tieout.connectors.bill_files.sheets import Cells, Sheet, UnreadableFile, required
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.connectors.days import end_of
from tieout.connectors.providers import openai_rows
from tieout.connectors.rows import during
from tieout.schemas.project import Project
from tieout.schemas.table import Row

UNIX_TIMES = ("start_time", "end_time")
ISO_TIMES = ("start_time_iso", "end_time_iso")
AMOUNTS = ("amount_value", "list_amount_value", "quantity")
LABELS = (
    *("organization_id", "project_id", "project_name", "api_key_id", "model", "batch", "service_tier"),
    *("line_item", "token_type", "quantity_unit", "amount_currency"),
)


def connect(name: str, project: Project, now: datetime) -> Connector:
    return ConsoleFiles(Console([UNIX_TIMES[0], ISO_TIMES[0]], read_download), name, project, now)


def read_download(sheet: Sheet) -> Download:
    if set(sheet.columns) <= {*UNIX_TIMES, *ISO_TIMES, ""}:
        # A range with no use has only its times, and only the name tells cost from tokens.
        is_cost = "cost" in PurePath(sheet.label).name.lower()
    else:
        is_cost = sheet.has("amount_value", otherwise="input_tokens")
    counts = [name for name in sheet.columns if name.endswith("_tokens") or name == "num_model_requests"]
    numeric = AMOUNTS if is_cost else counts
    numbers = read_numbers(sheet, numeric, are_counts=not is_cost)
    (start, end), times = times_of(sheet)
    entries, days = [], set()
    for line, cells in sheet.only(start, end, *LABELS, *numeric):
        with sheet.blaming(line):
            starts_at = times[required(cells, start)]
            ends_at = times[text] if (text := cells.get(end)) else end_of(starts_at.date())
            if not starts_at < ends_at <= end_of(starts_at.date()):
                raise ValueError("the row is not within one UTC day")
            days.add(starts_at.date())
            if not any(cells.get(name) for name in (*numeric, "line_item", "model", "amount_currency")):
                continue  # a day with no use
            result = {**cells, **{name: numbers[text] for name in numeric if (text := cells.get(name))}}
            rows = (
                cost_lines(cells, result)
                if is_cost
                else during(token_usage(cells, result), starts_at, ends_at)
            )
        named = ({**row, **scope_of(cells)} for row in rows)
        entries += [Entry(sheet.label, line, cells, starts_at, ends_at, row, known_by="id") for row in named]
    return Download(sheet.label, is_cost, with_stand_ins(entries), sorted(days))


def times_of(sheet: Sheet) -> tuple[tuple[str, str], dict[str, datetime]]:
    """Each time is given twice, and a spreadsheet seldom spoils both."""
    pairs = [pair for pair in (UNIX_TIMES, ISO_TIMES) if pair[0] in sheet.columns]
    with suppress(UnreadableFile):
        return pairs[0], read_times(sheet, pairs[0])
    return pairs[-1], read_times(sheet, pairs[-1])


def cost_lines(cells: Cells, result: Row) -> list[Row]:
    required(cells, "amount_value")
    amount = {"value": result["amount_value"], "currency": cells.get("amount_currency")}
    list_amount = {"value": result["list_amount_value"]} if cells.get("list_amount_value") else None
    return openai_rows.cost_lines({**result, "amount": amount, "list_amount": list_amount})


def token_usage(cells: Cells, result: Row) -> list[Row]:
    required(cells, "input_tokens")
    required(cells, "output_tokens")
    is_batch = {"true": True, "1": True, "false": False, "0": False}.get((cells.get("batch") or "").lower())
    return openai_rows.completions_usage({**result, "batch": is_batch})


def scope_of(cells: Cells) -> Row:
    return {"scope_name": cells.get("project_name") if cells.get("project_id") else None}
