"""What commands print: tables for people, JSON and CSV for programs. Text from logs and bills stays text."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import typer
from rich.cells import cell_len

from tieout.pipelines.reports.formats import exact, to_json, write_csv
from tieout.pipelines.reports.queries import BATCH_ROWS, Rows
from tieout.schemas.errors import ConfigError
from tieout.schemas.wording import figure, printable

Format = Literal["table", "json", "csv"]

NUMBER = re.compile(r"[-+<>]?\$?[\d,.]*[%*]?|NULL|unknown")
WIDEST_PADDING = 60  # one very long value does not widen every row
WIDEST_PROSE = 110


def choose_format(as_json: bool, as_csv: bool) -> Format:
    if as_json and as_csv:
        raise ConfigError("Give --json or --csv, not both.")
    return "json" if as_json else "csv" if as_csv else "table"


def print_rows(rows: Rows, form: Format) -> None:
    """Rows in full, printed as they are fetched."""
    if form == "csv":
        write_csv(rows, sys.stdout)
    elif form == "json":
        sys.stdout.write("[")
        sys.stdout.writelines(
            f"{',' * (number > 0)}\n{to_json(record)}" for number, record in enumerate(rows.records())
        )
        print("\n]")
    else:
        print_table(rows, cell=lambda _, value: "NULL" if value is None else printable(exact(value)))


def print_json(document: Mapping[str, Any]) -> None:
    """One object, a key to a line. `Rows` in it become lists of objects."""
    members = (f"  {to_json(key)}: {to_json(value)}" for key, value in document.items())
    print("{", ",\n".join(members), "}", sep="\n")


def print_heading(text: str) -> None:
    typer.secho(f"\n{printable(text)}", bold=True)


def print_text(text: str, indent: str = "") -> None:
    """A paragraph. It is wrapped only for a terminal, so that a search of a file finds whole sentences."""
    line = indent + printable(text)
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, WIDEST_PROSE)
        line = textwrap.fill(
            line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
    print(line)


def print_table(rows: Rows, title: str = "", cell: Callable[[str, Any], str] = figure) -> None:
    """Aligned columns, with numbers on the right. Nothing is cut short. The first rows set the widths."""
    if title:
        print_heading(title)
    remaining = iter(rows.values)
    first = list(islice(remaining, BATCH_ROWS))
    header = [printable(name) for name in rows.columns]
    texts = [list(map(cell, rows.columns, row)) for row in first]
    widths = [min(max(map(cell_len, column)), WIDEST_PADDING) for column in zip(header, *texts, strict=True)]
    is_number = [all(map(NUMBER.fullmatch, column[1:])) for column in zip(header, *texts, strict=True)]

    def line(cells: Iterable[str]) -> str:
        return "  ".join(map(pad, cells, widths, is_number)).rstrip()

    typer.secho(line(header), dim=True)
    sys.stdout.writelines(f"{line(row)}\n" for row in texts)
    sys.stdout.writelines(f"{line(map(cell, rows.columns, row))}\n" for row in remaining)


def print_records(records: Iterable[Mapping[str, Any]], columns: Sequence[str], title: str = "") -> None:
    """A table of some of the records' fields."""
    print_table(Rows(columns, ([record[name] for name in columns] for record in records)), title)


def pad(text: str, width: int, is_number: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if is_number else text + space


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ConfigError(f"{path} is not a file. Name a file to write.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".tieout-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
