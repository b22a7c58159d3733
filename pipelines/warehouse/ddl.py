"""The warehouse's tables and comments, from their declarations."""

from collections.abc import Iterator, Mapping

from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.schemas.metrics import Macro
from tieout.schemas.table import Table, sql_types
from tieout.schemas.warehouse import TABLES


def create_tables(connection: DuckDBPyConnection) -> None:
    connection.begin()
    for name, table in TABLES.items():
        declared = table.to_schema().columns
        columns = (
            f'"{column}" {kind}{"" if declared[column].nullable else " not null"}'
            for column, kind in sql_types(table).items()
        )
        connection.execute(f"create table {name} ({', '.join(columns)})")
    SqlFolder(__file__).run(connection, "stored_macros")
    define_call_waste(connection)
    connection.execute(";".join([*comments("table", TABLES, {}), "commit"]))


def define_call_waste(connection: DuckDBPyConnection) -> None:
    """In the current schema, whose tables it then reads."""
    SqlFolder(__file__).run(connection, "call_waste")


def comments(kind: str, tables: Mapping[str, type[Table]], macros: Mapping[str, Macro]) -> Iterator[str]:
    texts = {f"macro {'table ' * macro.is_table}{name}": macro.description for name, macro in macros.items()}
    for name, table in tables.items():
        schema = table.to_schema()
        texts[f"{kind} {name}"] = schema.description
        texts |= {f'column {name}."{key}"': column.description for key, column in schema.columns.items()}
    return (f"comment on {what} is {ConstantExpression(text)}" for what, text in texts.items())
