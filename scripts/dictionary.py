"""The data dictionary. `make docs` writes it to docs/data-dictionary.md."""

import re

import polars as pl

from tieout.schemas.metrics import MACROS, VIEWS
from tieout.schemas.table import SQL_TYPES, Table, sql_types
from tieout.schemas.warehouse import TABLES

INTRODUCTION = """\
# Data dictionary

Every table, view and macro in `warehouse.duckdb`. The same descriptions are comments in the file itself.
`make docs` generates this page from `schemas/`. For examples, see [queries](queries.md).

Money is US dollars. Days and times are UTC. A `?` after a type means that the column can be null.
"""
TYPES = SQL_TYPES | {pl.List: "varchar[]"}


def dictionary() -> str:
    lines = [INTRODUCTION]
    for title, tables in (("Tables", TABLES), ("Views", VIEWS)):
        lines += [f"{title}: {', '.join(f'[`{name}`](#{name})' for name in tables)}.", ""]
    for title, tables in (("Tables", TABLES), ("Views", VIEWS)):
        lines += [f"## {title}", ""]
        for name, table in tables.items():
            lines += describe(name, table)
    lines += ["## Macros", "", row("Macro", "Returns", "Meaning"), "|---|---|---|"]
    lines += [
        row(f"`{name}({macro.arguments})`", "a table" if macro.is_table else "a value", macro.description)
        for name, macro in MACROS.items()
    ]
    return "\n".join(lines)


def describe(name: str, table: type[Table]) -> list[str]:
    schema = table.to_schema()
    rows = [
        row(
            f"`{key}`",
            re.sub(r"^enum .*", "enum", sql_types(table)[key]) + "?" * column.nullable,
            column.description,
        )
        for key, column in schema.columns.items()
    ]
    return [
        f"### {name}",
        "",
        f"{schema.description}",
        "",
        row("Column", "Type", "Meaning"),
        "|---|---|---|",
        *rows,
        "",
    ]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(dictionary())
