"""Numbers and dates as spreadsheets rewrite them.

A spelling must fit every cell of its columns. Where two fit and disagree, the file is refused.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import TypeVar

from tieout.connectors import amounts
from tieout.connectors.bill_files.sheets import Sheet
from tieout.connectors.days import in_utc

Value = TypeVar("Value")

YEARS = range(2020, 2100)
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"),
)
TIME_OF_DAY = re.compile(
    r"[ T](\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([AP]M))?(?: ?(?:Z|UTC|\+00:00))?$", re.I
)


def read_numbers(sheet: Sheet, columns: Sequence[str], *, are_counts: bool = False) -> dict[str, Decimal]:
    """The value of each text in these columns."""
    with_point, with_comma = (partial(number, mark, are_counts) for mark in ".,")
    texts = distinct_texts(sheet, columns)
    # In a file that is still separated by commas, 1.234 is as the provider wrote it.
    is_as_written = sheet.separator == "," and "," not in "".join(texts)
    if is_as_written and not are_counts and (values := amounts.numbers(texts)):
        return dict(zip(texts, values, strict=True))
    spellings = [with_point] if is_as_written else [with_point, with_comma]
    fix = "Write counts as plain whole numbers" if are_counts else "Write numbers like 1234.50"
    return read_cells(sheet, columns, spellings, "a count" if are_counts else "a number", fix)


def read_times(sheet: Sheet, columns: Sequence[str]) -> dict[str, datetime]:
    spellings: list[Callable[[str], datetime]] = [iso_time, unix_time, serial_time]
    spellings += [partial(local_time, each) for each in DATE_FORMATS]
    return read_cells(
        sheet,
        columns,
        [partial(plausible, each) for each in spellings],
        "a date",
        "Write dates as YYYY-MM-DD",
    )


def read_cells(
    sheet: Sheet, columns: Sequence[str], spellings: Sequence[Callable[[str], Value]], kind: str, fix: str
) -> dict[str, Value]:
    texts = distinct_texts(sheet, columns)
    readings = [read_while_possible(spelling, texts) for spelling in spellings]
    best = max(readings, key=len)
    rivals = [reading for reading in readings if len(reading) == len(texts) and reading is not best]
    for text in texts:
        if text not in best:
            problem = (
                f"is not {kind}, or not written like those above. {fix}, and delete any totals or notes."
            )
        elif rivals and any(rival[text] != best[text] for rival in rivals):
            problem = (
                f"is ambiguous: it can be read as {kind} in two ways. {fix}, or download the file again."
            )
        else:
            continue
        row, column = divmod(list(texts_in(sheet, columns)).index(text), len(columns))
        raise sheet.error(sheet.lines[row], f"{columns[column]} {text[:40]!r} {problem}")
    return best


def distinct_texts(sheet: Sheet, columns: Sequence[str]) -> list[str]:
    return list(
        filter(None, dict.fromkeys(texts_in(sheet, [name for name in columns if name in sheet.cells])))
    )


def texts_in(sheet: Sheet, columns: Sequence[str]) -> Iterator[str | None]:
    """In reading order."""
    return chain.from_iterable(zip(*map(sheet.texts, columns), strict=True))


def read_while_possible(spelling: Callable[[str], Value], texts: Sequence[str]) -> dict[str, Value]:
    values = {}
    for text in texts:
        try:
            values[text] = spelling(text)
        except (ValueError, OverflowError):
            break
    return values


def number(decimal_mark: str, is_count: bool, text: str) -> Decimal:
    is_plain = decimal_mark == "." and amounts.NUMBER.fullmatch(text)
    value = amounts.number(text if is_plain else undressed(decimal_mark, text))
    return Decimal(amounts.count(value)) if is_count else value


def undressed(decimal_mark: str, text: str) -> str:
    """Without a currency sign, grouping or an accountant's minus."""
    signed = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text.replace("\N{MINUS SIGN}", "-"))
    bare = re.sub(r"^(-?)(?:US)?\$ ?| ?(?:\$|USD)$", r"\1", signed)
    whole, mark, fraction = bare.partition(decimal_mark)
    if re.fullmatch(r"-?[1-9]\d{0,2}([,.'\s]\d{3})+", whole):
        whole = re.sub(r"[,.'\s]", "", whole)
    if "." in whole:
        raise ValueError(text)
    return whole + (mark and ".") + fraction


def plausible(spelling: Callable[[str], datetime], text: str) -> datetime:
    moment = spelling(text)
    if moment.year not in YEARS:
        raise ValueError(text)
    return moment


def iso_time(text: str) -> datetime:
    return in_utc(datetime.fromisoformat(text))


def unix_time(text: str) -> datetime:
    """Not 1.78554E+09, which is how a spreadsheet loses the last digits."""
    if not (digits := re.fullmatch(r"(\d{10})([.,]0+)?", re.sub(r"[,.' ](?=\d{3})", "", text))):
        raise ValueError(text)
    return datetime.fromtimestamp(int(digits[1]), UTC)


def serial_time(text: str) -> datetime:
    return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))


def local_time(date_format: str, text: str) -> datetime:
    day = datetime.strptime(re.sub(r"[-/., ]+", " ", TIME_OF_DAY.sub("", text)).strip(), date_format)  # noqa: DTZ007
    if not (clock := TIME_OF_DAY.search(text)):
        return in_utc(day)
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if half := clock[4]:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    return in_utc(day.replace(hour=hour, minute=minute, second=second))
