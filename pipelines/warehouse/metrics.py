"""The task tables, and the views and macros that define each metric."""

from duckdb import ConstantExpression, DuckDBPyConnection

from tieout.pipelines.database import run_sql
from tieout.schemas.metrics import MACROS, VIEWS

BATCH_TASKS = 245_000


def build_task_tables(connection: DuckDBPyConnection) -> None:
    if not connection.execute("from duckdb_views() where view_name = 'task_metrics'").fetchall():
        define_metrics(connection)
    run_sql(connection, "marts/roll_up")
    run_sql(connection, "metrics/priced_groups")
    for batch, since, until in run_sql(connection, "marts/task_batches", batch_tasks=BATCH_TASKS).fetchall():
        costs = run_sql(connection, "marts/task_costs", batch=batch, since_day=since, until_day=until)
        [(rerun_tasks,)] = costs.fetchall()
        run_sql(connection, "metrics/long_runs")
        if rerun_tasks:
            run_sql(connection, "metrics/task_releases")


def define_metrics(connection: DuckDBPyConnection) -> None:
    connection.begin()
    run_sql(connection, "metrics/definitions")
    run_sql(connection, "metrics/findings")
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
