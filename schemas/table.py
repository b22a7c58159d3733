"""What every table declaration shares."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import pandera.polars as pa
import polars as pl

Usd = Annotated[pl.Decimal, 38, 12]
Quantity = Annotated[pl.Decimal, 38, 12]
Instant = datetime  # UTC, stored without a zone

Row = Mapping[str, Any]

SQL_TYPES = {
    pl.String: "varchar",
    pl.Boolean: "boolean",
    pl.Int64: "bigint",
    pl.Float64: "double",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Decimal: "decimal(38, 12)",
}


def required(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, **checks)


def optional(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, nullable=True, **checks)


class Table(pa.DataFrameModel):
    class Config:
        strict = True


@cache
def dtypes(table: type[Table]) -> dict[str, pl.DataType]:
    return {name: column.dtype.type for name, column in table.to_schema().columns.items()}


def sql_types(table: type[Table]) -> dict[str, str]:
    return {name: SQL_TYPES[dtype.base_type()] for name, dtype in dtypes(table).items()}


def frame(table: type[Table], rows: Iterable[Row]) -> pl.DataFrame:
    """Rows as an eager frame of the table's types. A column that a row leaves out is null."""
    return pl.DataFrame(list(rows), schema=dtypes(table))
