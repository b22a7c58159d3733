"""The task tables, and the views and macros that define each metric."""

from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.connectors.sql import SqlFolder
from tieout.schemas.metrics import MACROS, VIEWS

SQL = SqlFolder(__file__)
BATCH_TASKS = 245_000


def build_task_tables(connection: DuckDBPyConnection) -> None:
    if not connection.execute("from duckdb_views() where view_name = 'task_metrics'").fetchall():
        define_metrics(connection)
    SQL.run(connection, "marts/roll_up")
    SQL.run(connection, "metrics/priced_groups")
    for batch, since, until in SQL.run(connection, "marts/task_batches", batch_tasks=BATCH_TASKS).fetchall():
        costs = SQL.run(connection, "marts/task_costs", batch=batch, since_day=since, until_day=until)
        [(rerun_tasks,)] = costs.fetchall()
        SQL.run(connection, "metrics/long_runs")
        if rerun_tasks:
            SQL.run(connection, "metrics/task_releases")


def define_metrics(connection: DuckDBPyConnection) -> None:
    connection.begin()
    SQL.run(connection, "metrics/definitions")
    SQL.run(connection, "metrics/findings")
    comments = {
        f"macro {'table ' * macro.is_table}{name}": macro.description for name, macro in MACROS.items()
    }
    for name, view in VIEWS.items():
        schema = view.to_schema()
        comments[f"view {name}"] = schema.description
        comments |= {f'column {name}."{key}"': column.description for key, column in schema.columns.items()}
    connection.execute(
        ";".join(f"comment on {what} is {ConstantExpression(text)}" for what, text in comments.items())
    )
    connection.commit()
