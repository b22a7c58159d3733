"""JSON and CSV for programs. Decimals keep every digit, and text stays text."""

import csv
import json
import math
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, TextIO

from tieout.pipelines.reports.queries import Rows
from tieout.schemas.wording import printable

FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def exact(value: Any) -> str:
    """A value in full. A decimal has neither an exponent nor trailing zeros."""
    match value:
        case str():
            return value
        case Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case datetime():
            return value.isoformat() if value.tzinfo else f"{value.isoformat()}Z"
        case bool() | list() | dict():
            return to_json(value)
    return str(value)


def to_json(value: Any) -> str:
    """The standard encoder can write a decimal only as a string or by way of a float."""
    match value:
        case float() if not math.isfinite(value):
            return "null"
        case None | str() | int() | float():
            return json.dumps(value)
        case Decimal():
            return exact(value)
        case Rows():
            return to_json(list(value.records()))
        case Mapping():
            return f"{{{', '.join(f'{json.dumps(exact(key))}: {to_json(item)}' for key, item in value.items())}}}"
        case list() | tuple():
            return f"[{', '.join(map(to_json, value))}]"
    return json.dumps(exact(value))


def write_csv(rows: Rows, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(csv_cell, rows.columns))
    writer.writerows(map(csv_cell, row) for row in rows.values)


def csv_cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    if isinstance(value, str):
        return "'" * value.lstrip().startswith(FORMULA_STARTS) + printable(value)
    return "" if value is None else exact(value)
