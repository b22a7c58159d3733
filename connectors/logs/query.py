"""A source's `query`: the user's SQL over the records of one file, which gives the lines that its format reads.

DuckDB's messages quote the values that they are about. So only those from before it has seen a record are shown.
"""

import codecs
import json
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from tieout.connectors.logs.arrow_rows import SQL, sealed_database
from tieout.connectors.sql import quoted

Lines = tuple[int, pa.StringArray]  # the number of the first, and the text of each
PLACE = "source_line"
NO_RECORDS = pa.table({PLACE: pa.array([], pa.int64()), "text": pa.array([], pa.string())})
CHUNK_LINES = 1 << 14


class BadQuery(OSError):
    """The query is not valid, or fails on a record."""


def run_query(query: str, lines: Iterable[Lines], filename: str) -> list[Lines]:
    """The query's rows, and then each broken line under its own number, for the parser to reject."""
    statement = prepared(query)
    with sealed_database().cursor() as connection:
        records, broken = [NO_RECORDS], []
        for first, texts in lines:
            sound, others = sort_out(connection, first, texts)
            records.append(sound)
            broken += others
        return [*numbered(result_of(connection, statement, pa.concat_tables(records), filename)), *broken]


@cache
def prepared(query: str) -> str:
    """A statement that gives each row of the query as JSON, with its record's line where the query allows."""
    with sealed_database().cursor() as connection:
        show_records(connection, NO_RECORDS, "")
        try:
            statements = connection.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise BadQuery("its source's query must be one SELECT")
            columns = connection.sql(query).columns
            tree = json.loads(scalar(connection, "select json_serialize_sql(?)", query))
            query = scalar(connection, "select json_deserialize_sql(?)", json.dumps(tree))
        except duckdb.Error as error:
            raise BadQuery(f"its source's query is not valid. {str(error).splitlines()[0]}") from None
        if twice := [name for name in columns if columns.count(name) > 1]:
            raise BadQuery(f"its source's query gives two columns named {twice[0]}")
        has_place = PLACE in columns
        with suppress(duckdb.Error):  # it does not bind where a row stands for several records
            if not has_place and (traced := with_place(connection, tree)):
                connection.sql(traced)
                query, has_place = traced, True
    members = ", ".join(
        f"{quoted(name)} := {quoted(name)}" for name in columns if name not in ("record", PLACE)
    )
    parts = ["to_json(record)"] * ("record" in columns) + [f"to_json(struct_pack({members}))"] * bool(members)
    if not parts:
        raise BadQuery(f"its source's query gives no column but {PLACE}")
    text = f"json_merge_patch({', '.join(parts)})" if len(parts) > 1 else parts[0]
    if {"input_tokens", "output_tokens"} <= set(columns):
        # Left to the parser, a subtraction that came to null would be read as no input at all.
        unknown = "input_tokens is null and output_tokens is not null"
        text = f"""if({unknown}, json_merge_patch({text}, '{{"input_tokens": "unknown"}}'), {text})"""
    place = f"try_cast({PLACE} as bigint)" if has_place else "null::bigint"
    return f"select {place} as {PLACE}, coalesce({text}::varchar, '') as text from ({query})"


def with_place(connection: DuckDBPyConnection, tree: dict[str, Any]) -> str | None:
    """The query with one more column, the record's line. None if that could change its rows."""
    node = tree["statements"][0]["node"]
    is_distinct = any(modifier["type"] == "DISTINCT_MODIFIER" for modifier in node["modifiers"])
    if is_distinct or node.get("aggregate_handling") != "STANDARD_HANDLING":
        return None
    added = json.loads(scalar(connection, "select json_serialize_sql(?)", f"select {PLACE}"))
    node["select_list"] += added["statements"][0]["node"]["select_list"]
    return scalar(connection, "select json_deserialize_sql(?)", json.dumps(tree))


def scalar(connection: DuckDBPyConnection, statement: str, value: str) -> str:
    [(result,)] = connection.execute(statement, [value]).fetchall()
    return str(result)


def show_records(connection: DuckDBPyConnection, records: pa.Table, filename: str) -> None:
    connection.register("input_lines", records)
    SQL.run(connection, "records", filename=filename)


def sort_out(
    connection: DuckDBPyConnection, first: int, texts: pa.StringArray
) -> tuple[pa.Table, list[Lines]]:
    """The lines as a query can take them, with the broken ones blank, and those broken ones."""
    places = pa.arange(first, first + len(texts))
    connection.register("input_lines", pa.table({PLACE: places, "text": texts}))
    odd = [place for (place,) in connection.execute(SQL.text("odd_records")).fetchall()]
    broken, mends = [], []
    for place in odd:
        line = texts[place - first].as_buffer().to_pybytes()
        mends.append(mended(line))
        if not mends[-1]:
            # The parser is more forgiving, and must not read a line that the query has not seen.
            spoiled = b"!" * (b"{" in line) + line
            broken.append((place, pa.array([spoiled], pa.binary()).view(pa.string())))
    if odd:
        texts = pc.replace_with_mask(texts, pc.is_in(places, pa.array(odd)), pa.array(mends, pa.string()))
    return pa.table({PLACE: places, "text": texts}), broken


def mended(line: bytes) -> str:
    """Without what found.sql drops from a sound line, and with huge integers as text. Empty if it is broken."""
    try:
        text = line.lstrip(b"\0" + codecs.BOM_UTF8).decode()
        record = json.loads(text, parse_int=lambda digits: digits if len(digits) > 18 else int(digits))
        text = json.dumps(record, ensure_ascii=False)
    except (ValueError, RecursionError):
        return ""
    return text.encode(errors="ignore").decode() if isinstance(record, dict) else ""


def result_of(connection: DuckDBPyConnection, statement: str, records: pa.Table, filename: str) -> pa.Table:
    def attempt(count: int) -> pa.Table | str:
        try:
            show_records(connection, records[:count], filename)
            return connection.sql(statement).to_arrow_table()
        except (duckdb.Error, OSError) as error:
            return type(error).__name__

    if not isinstance(result := attempt(len(records)), str):
        return result
    if result == duckdb.OutOfMemoryException.__name__:
        raise BadQuery("its source's query ran out of memory")
    # Lines are numbered from 1 with no gaps, so the shortest run of them that fails ends at the culprit.
    line = bisect_left(range(len(records)), True, key=lambda count: isinstance(attempt(count), str))
    raise BadQuery(
        f"its source's query fails at line {line} ({result}). Where a value's type varies, use try_cast"
    )


def numbered(rows: pa.Table) -> list[Lines]:
    """Each row at its record's line if each has a line of its own, or else at its place in the result.

    No two may share a number, because calls that have no id are told apart by it.
    """
    places, texts = rows[PLACE], rows["text"]
    if len(rows) and pc.count_distinct(places).as_py() == len(rows):
        low, high = (bound.as_py() for bound in pc.min_max(places).values())
        if low > 0 and high < 1 << 26:
            texts = texts.take(pc.index_in(pa.arange(1, high + 1), places)).fill_null("")
    return [
        (start + 1, texts[start : start + CHUNK_LINES].combine_chunks())
        for start in range(0, len(texts), CHUNK_LINES)
    ]
