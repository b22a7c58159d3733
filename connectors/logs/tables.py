"""A CSV log, such as a sheet of outcomes, as the JSON Lines that it stands for. Line numbers are kept."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

MAX_BYTES = 128 << 20
SEPARATORS = ",;\t|"
RAGGED = "\0ragged"  # stands in for a row that does not fit the header; found.sql rejects it by name


def as_json_lines(stream: BinaryIO) -> bytes:
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise OSError(f"a CSV file may be at most {MAX_BYTES >> 20} MB. Split it, or use JSON Lines")
    try:
        return "".join(json_lines(io.StringIO(content.decode("utf-8-sig"), newline=None))).encode()
    except UnicodeDecodeError:
        raise OSError("it is not UTF-8 text. Save it as CSV UTF-8") from None
    except csv.Error:
        raise OSError("it has a stray quote or a cell of over 128 KB") from None


def json_lines(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:  # the header is the first line with two names in it; a title has only one
        yield "\n"
        separator = max(SEPARATORS, key=line.count)
        names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
        if sum(map(bool, names)) > 1 and not line.startswith("#"):
            break
    else:
        return
    # A column answers to its own name, and to ours for it: `Task ID` is also `task_id`.
    places = {"_".join(re.findall(r"[^\W_]+", name.lower())): place for place, name in enumerate(names)}
    places |= {name: place for place, name in enumerate(names)}
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    for row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells):
            fits = len(cells) >= len(names) and not any(cells[len(names) :])
            yield (
                json.dumps({name: cells[place] or None for name, place in places.items()}) if fits else RAGGED
            )
        yield "\n" * (rows.line_num - done)
        done = rows.line_num
