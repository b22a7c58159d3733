"""Lookup sheets: CSV files that give labels to the values of another."""

from dataclasses import dataclass
from pathlib import Path

from tieout.connectors.csv_rows import UnevenRow, bare_name, column_name, read_header, read_rows
from tieout.schemas.config.labels import MAX_LABELS, MAX_VALUE_LENGTH, Lookup, check_name
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project

MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class Sheet:
    on: str
    labels: dict[str, dict[str, str]]  # by the value of `on`


def read_sheets(project: Project) -> list[Sheet]:
    sheets = []
    for lookup in project.config.lookups:
        try:
            sheets.append(read_sheet(project.root / Path(lookup.file).expanduser(), lookup))
        except UnicodeDecodeError:
            raise ConfigError(f"The lookup {lookup.file} is not UTF-8 text. Save it as CSV UTF-8.") from None
        except (OSError, ValueError, UnevenRow) as error:
            problem = getattr(error, "strerror", error)
            raise ConfigError(f"The lookup {lookup.file} cannot be used: {problem}.") from None
    return sheets


def read_sheet(path: Path, lookup: Lookup) -> Sheet:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
    with path.open(encoding="utf-8-sig") as file:
        if not (header := read_header(file, [lookup.on])):
            raise ValueError(f"it has no column {lookup.on!r} with another beside it")
        names = [
            lookup.on if bare_name(name) == bare_name(lookup.on) else column_name(name)
            for name in header.names
        ]
        named = list(filter(None, names))
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f"two of its columns are named {twice[0]!r}")
        if len(named) > MAX_LABELS:
            raise ValueError(f"it has more than {MAX_LABELS} columns")
        for name in set(named) - {lookup.on}:
            check_name(name)

        labels: dict[str, dict[str, str]] = {}
        lines: dict[str, int] = {}
        for row in read_rows(file, header):
            if row.is_ragged or row.holds_rows:
                raise UnevenRow(row.line, header)
            if not (
                cells := {name: cell for name, cell in zip(names, row.cells, strict=False) if name and cell}
            ):
                continue
            if max(map(len, cells.values())) > MAX_VALUE_LENGTH:
                raise ValueError(f"line {row.line} has a value of over {MAX_VALUE_LENGTH:,} characters")
            if (key := cells.pop(lookup.on, None)) is None:
                raise ValueError(f"line {row.line} has no {lookup.on}")
            if key in labels:
                raise ValueError(f"lines {lines[key]} and {row.line} are both for {key!r}. Keep one")
            labels[key], lines[key] = cells, row.line
    return Sheet(lookup.on, labels)
