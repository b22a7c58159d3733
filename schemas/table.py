"""What every table declaration shares."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

import pandera.polars as pa
import polars as pl

Usd = Annotated[pl.Decimal, 38, 12]
Quantity = Annotated[pl.Decimal, 38, 12]
Names = Annotated[pl.List, pl.String()]
Instant = datetime  # UTC, stored without a zone

Row = Mapping[str, Any]

SQL_TYPES = {
    pl.String: "varchar",
    pl.Boolean: "boolean",
    pl.Int64: "bigint",
    pl.Float64: "double",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.List: "varchar[]",
    pl.Decimal: "decimal(38, 12)",
}


def required(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, **checks)


def optional(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, nullable=True, **checks)


def one_of(names: type[StrEnum], description: str, *, nullable: bool = False) -> Any:
    """An enum in the warehouse, which refuses any other value. It sorts as text does."""
    return pa.Field(
        description=description, nullable=nullable, metadata={"sql": f"enum {tuple(sorted(map(str, names)))}"}
    )


def labelled(description: str) -> Any:
    """Names with their values. Only the warehouse has such columns, and there they are maps."""
    return pa.Field(description=description, metadata={"sql": "map(varchar, varchar)"})


class Table(pa.DataFrameModel):
    class Config:
        strict = True


@cache
def dtypes(table: type[Table]) -> dict[str, pl.DataType]:
    return {name: column.dtype.type for name, column in table.to_schema().columns.items()}


def sql_types(table: type[Table]) -> dict[str, str]:
    return {
        name: column.metadata["sql"] if column.metadata else SQL_TYPES[column.dtype.type.base_type()]
        for name, column in table.to_schema().columns.items()
    }


def frame(table: type[Table], rows: Iterable[Row]) -> pl.DataFrame:
    """Rows as an eager frame of the table's types. A column that a row leaves out is null.

    Polars would drop an unknown key and round a float, so both are refused here.
    """
    rows, types = list(rows), dtypes(table)
    if unknown := set().union(*rows) - types.keys():
        raise TypeError(f"{table.__name__} has no column {', '.join(sorted(unknown))}.")
    for name, dtype in types.items():
        if (dtype.is_decimal() or dtype.is_integer()) and any(
            isinstance(row.get(name), float) for row in rows
        ):
            raise TypeError(f"{table.__name__}.{name} must be exact, and was given a float.")
    return pl.DataFrame(rows, schema=types)
