"""A CSV log, such as a sheet of outcomes, as the JSON Lines that it stands for. Line numbers are kept.

How far a log has been read is stored as a checksum of its lines as written, so keep their spelling as it is.
"""

import io
import json
from collections.abc import Iterator
from typing import BinaryIO

from tieout.connectors.csv_rows import BLANKS, UnevenRow, column_name, read_header, read_rows
from tieout.schemas.config.logs import LOG_FIELDS

Row = dict[str, str | None]
MAX_BYTES = 128 << 20
RAGGED = "\0ragged"  # stands in for a row that does not fit the header; found.sql rejects it by name


def as_json_lines(stream: BinaryIO) -> tuple[bytes, list[bytes]]:
    """The lines as written, where only an empty cell is null, and each line as it is meant, where any blank is
    and a cell can hold JSON, but not other rows.
    """
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise OSError(f"a CSV file may be at most {MAX_BYTES >> 20} MB. Split it, or use JSON Lines")
    try:
        text = content.decode("utf-8-sig")
        written = "".join(json_lines(text, as_meant=False)).encode()
        # Only a cell of several lines can hold rows.
        is_plain = b"\\n" not in written and not any(sign in text for sign in ("{", "[", *BLANKS - {""}))
        meant = written if is_plain else "".join(json_lines(text, as_meant=True)).encode()
        return written, meant.splitlines(keepends=True)
    except UnicodeDecodeError:
        raise OSError("it is not UTF-8 text. Save it as CSV UTF-8") from None
    except UnevenRow as error:
        raise OSError(str(error)) from None


def with_nested(row: Row) -> str:
    """A cell that holds a JSON object or array becomes that object or array."""
    return json.dumps(
        {name: nested(cell) if cell and cell[0] in "{[" else cell for name, cell in row.items()}
    )


def nested(cell: str) -> object:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell


def json_lines(text: str, *, as_meant: bool) -> Iterator[str]:
    blanks, spell = (BLANKS, with_nested) if as_meant else ({""}, json.dumps)
    file = io.StringIO(text, newline=None)
    if not (header := read_header(file)):
        if text.strip():
            raise OSError("it has no header. Name two columns or more in its first line")
        return
    names = [column_name(name) for name in header.names]
    # Issue trackers export a column of that name for each of a ticket's tags.
    if twice := [name for name in LOG_FIELDS if name != "labels" and names.count(name) > 1]:
        raise OSError(f"two of its columns are named {twice[0]}. Rename or remove one")
    yield "\n" * header.line
    # A column answers to its own name, and to ours for it.
    places = {name: place for place, name in enumerate(names)}
    places |= {name: place for place, name in enumerate(header.names)}
    for row in read_rows(file, header, blanks):
        if as_meant and row.holds_rows:
            yield f"{RAGGED}\n" * row.height
            continue
        if row.cells:
            yield spell({name: row.cells[place] for name, place in places.items()})
        yield RAGGED * row.is_ragged + "\n" * row.height
