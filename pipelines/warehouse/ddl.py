"""The warehouse before it has any rows: its tables, views, macros and comments."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import working_connection
from tieout.pipelines.warehouse.stage import writers
from tieout.pipelines.warehouse.stages import STAGES
from tieout.schemas.metrics import MACROS, VIEWS, Macro
from tieout.schemas.table import Table, sql_types
from tieout.schemas.warehouse import JOINED, TABLES


@cache
def blank_warehouse() -> bytes:
    with TemporaryDirectory() as folder:
        file = Path(folder) / "draft.duckdb"
        with working_connection(file.parent, file) as connection:
            create_tables(connection)
            define_metrics(connection)
            connection.execute("checkpoint")
        return file.read_bytes()


def create_tables(connection: DuckDBPyConnection) -> None:
    connection.begin()
    stored = {name: table for name, table in TABLES.items() if name not in JOINED}
    joined = {name: TABLES[name] for name in JOINED}
    for name, table in stored.items():
        declared = table.to_schema().columns
        columns = (
            f'"{column}" {kind}{"" if declared[column].nullable else " not null"}'
            for column, kind in sql_types(table).items()
        )
        connection.execute(f"create table {name} ({', '.join(columns)})")
    for name, table in joined.items():
        select = SqlFolder(__file__, f"sql/{writers(STAGES)[name].name}").text(name)
        connection.execute(f"create view {name} as select {', '.join(sql_types(table))} from (\n{select})")
    SqlFolder(__file__).run(connection, "stored_macros")
    SqlFolder(__file__).run(connection, "call_waste")
    connection.execute(";".join([*comments("table", stored, {}), *comments("view", joined, {}), "commit"]))


def define_metrics(connection: DuckDBPyConnection) -> None:
    """The views and macros that reports read."""
    sql = SqlFolder(__file__)
    connection.execute(f"begin; create view task_spend as {sql.text('tasks/task_spend')}")
    for name in ("metrics", "findings", "trials"):
        sql.run(connection, f"metrics/{name}")
    connection.execute(";".join([*comments("view", VIEWS, MACROS), "commit"]))


def comments(kind: str, tables: Mapping[str, type[Table]], macros: Mapping[str, Macro]) -> Iterator[str]:
    texts = {f"macro {'table ' * macro.is_table}{name}": macro.description for name, macro in macros.items()}
    for name, table in tables.items():
        schema = table.to_schema()
        texts[f"{kind} {name}"] = schema.description
        texts |= {f'column {name}."{key}"': column.description for key, column in schema.columns.items()}
    return (f"comment on {what} is {ConstantExpression(text)}" for what, text in texts.items())
