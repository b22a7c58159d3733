"""A CSV log, such as a sheet of outcomes, as the JSON Lines that it stands for. Line numbers are kept.

How far a log has been read is stored as a checksum of its lines as written, so keep their spelling as it is.
"""

import io
import json
from collections.abc import Collection, Iterator
from typing import BinaryIO

from tieout.connectors.csv_rows import BLANKS, UnevenRow, column_name, read_header, read_rows
from tieout.schemas.config.logs import LOG_FIELDS

MAX_BYTES = 128 << 20
RAGGED = "\0ragged"  # stands in for a row that does not fit the header; found.sql rejects it by name


def as_json_lines(stream: BinaryIO) -> tuple[bytes, list[bytes]]:
    """The lines as written, where only an empty cell is null, and each line as it is meant, where any blank is."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise OSError(f"a CSV file may be at most {MAX_BYTES >> 20} MB. Split it, or use JSON Lines")
    try:
        text = content.decode("utf-8-sig")
        written, meant = ("".join(json_lines(text, blanks)).encode() for blanks in ({""}, BLANKS))
        return written, meant.splitlines(keepends=True)
    except UnicodeDecodeError:
        raise OSError("it is not UTF-8 text. Save it as CSV UTF-8") from None
    except UnevenRow as error:
        raise OSError(str(error)) from None


def json_lines(text: str, blanks: Collection[str]) -> Iterator[str]:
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
        if row.cells:
            yield json.dumps({name: row.cells[place] for name, place in places.items()})
        yield RAGGED * row.is_ragged + "\n" * row.height
