"""Running stages, each of which sees only the tables that it declares.

A stage works in a schema of its own, outside the warehouse, where each table that it reads is a view. So DuckDB itself
refuses to read an undeclared table, or to change another stage's.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from tieout.connectors.sql import SqlFolder, execute, quoted
from tieout.pipelines.store.manifest import UNDATED
from tieout.pipelines.warehouse.plan import Inputs, Plan
from tieout.schemas.table import Row, dtypes
from tieout.schemas.warehouse import JOINED, TABLES

# What is there before the first stage. `task_changes` grows as stages replace rows, and the others are the store.
GIVEN = ("stored_bills", "stored_logs", "task_changes")
EMPTY_WITHOUT = re.compile(r"^-- Empty without rows in: (.+)$", re.MULTILINE)
CREATED = re.compile(r"^create table (\w+)", re.MULTILINE)
KNOWN_COLUMNS: dict[str, str] = {}  # of each select that was skipped, so that a process binds it only once
UNBOUND = "with (defer_binding)"  # a view is bound anyway, wherever it is read
# These slow a small run, and make a large one no quicker.
IDLE_OPTIMIZERS = "common_subplan, projection_placement, projection_pullup, self_join_aggregate"


@dataclass(frozen=True)
class Stage:
    """Its SQL is in `sql/NAME/`, where a file is a select named after the table that it makes.

    `run` is the files to make tables of, in order, or a function where that takes more.
    """

    name: str
    description: str
    reads: Sequence[str]
    writes: Sequence[str]
    run: Sequence[str] | Callable[["Work"], None]
    replaces: str | None = None  # the table of days whose published rows it makes anew


class StageError(Exception):
    """The list of stages contradicts itself, or a stage did what it has not declared."""


@dataclass
class Work:
    """What a running stage can do."""

    stage: Stage
    connection: DuckDBPyConnection
    inputs: Inputs
    plan: Plan

    def __post_init__(self) -> None:
        self.sql = SqlFolder(__file__, f"sql/{self.stage.name}")
        self.made: set[str] = set()

    def set_up(self) -> None:
        if "setup" in self.sql.names():
            self.sql.run(self.connection, "setup")
            self.made.update(CREATED.findall(self.sql.text("setup")))

    def make(self, /, *names: str, **values: Any) -> None:
        """Make each file's table, or add its rows to the published table of that name."""
        for name in names:
            if name in TABLES:
                self.add(name, **values)
            else:
                self.keep(name, name, **values)

    def keep(self, table: str, file: str, **values: Any) -> None:
        select = self.sql.text(file)
        self.made.add(table)
        if not self.is_empty(file, **values):
            execute(self.connection, f"create or replace table {table} as {select}", **values)
        elif select in KNOWN_COLUMNS:
            execute(self.connection, f"create or replace table {table} ({KNOWN_COLUMNS[select]})")
        else:
            execute(
                self.connection, f"create or replace table {table} as from (\n{select}) limit 0", **values
            )
            columns = self.connection.execute(f"describe {table}").fetchall()
            KNOWN_COLUMNS[select] = ", ".join(f"{quoted(name)} {kind}" for name, kind, *_ in columns)

    def view(self, *names: str) -> None:
        """For rows that are many, and cheaper to work out where they are read than to hold."""
        for name in names:
            execute(self.connection, f"create or replace view {name} {UNBOUND} as {self.sql.text(name)}")

    def add(self, table: str, file: str | None = None, **values: Any) -> int:
        """Add a file's rows to a table, and count them. The file must give every column, even one that can be null."""
        target = self.own(table)
        if self.is_empty(file or table, **values):
            return 0
        columns = dtypes(TABLES[table]) if table in TABLES else self.connection.table(table).columns
        names = ", ".join(f'"{column}"' for column in columns)
        insert = f"insert into {target} select {names} from (\n{self.sql.text(file or table)})"
        [(count,)] = execute(self.connection, insert, **values).fetchall()
        return int(count)

    def load(self, table: str, columns: dict[str, Any], rows: Iterable[Row]) -> None:
        """Make a small table of rows from Python."""
        self.made.add(table)
        self.connection.register("given_rows", pl.DataFrame(list(rows), schema=columns).to_arrow())
        execute(self.connection, f"create or replace table {table} as from given_rows")
        self.connection.unregister("given_rows")

    def load_days(self, table: str, days: set[date]) -> None:
        """A table of days, for `is_among`."""
        self.load(table, {"day": pl.Date}, ({"day": day} for day in days))
        self.connection.execute(
            f"set variable first_of_{table} = ?", [min(days - {UNDATED}, default=date.max)]
        )

    def fetch(self, file: str, **values: Any) -> list[tuple[Any, ...]]:
        if self.is_empty(file, **values):
            return []
        return self.sql.run(self.connection, file, **values).fetchall()

    def is_empty(self, file: str, **values: Any) -> bool:
        """By what the file says of itself. Planning a long select takes far longer than running it on a few rows."""
        needs = EMPTY_WITHOUT.search(self.sql.text(file))
        return bool(needs and not any(self.has_rows(rows, **values) for rows in needs[1].split(";")))

    def rows(self, table: str) -> list[tuple[Any, ...]]:
        return execute(self.connection, f"from {table}").fetchall()

    def has_rows(self, rows: str, /, **values: Any) -> bool:
        return bool(execute(self.connection, f"select 1 from {rows} limit 1", **values).fetchall())

    def forget(self, table: str, condition: str = "true") -> None:
        self.connection.execute(f"delete from {self.own(table)} where {condition}")

    def amend(self, table: str, change: str, condition: str) -> None:
        self.connection.execute(f"update {self.own(table)} set {change} where {condition}")

    def note_task_changes(self, tables: Sequence[str], change: str) -> None:
        """Rows that are taken out and put back the same cancel, so their tasks need no adding up again."""
        selects = [
            f"select task_id, day, {change} from {table} as each "
            f"where is_among(day, '{self.stage.replaces}') group by all"
            for table in tables
            if "task_id" in dtypes(TABLES[table])
        ]
        if selects:
            execute(self.connection, f"insert into work.given.task_changes {' union all '.join(selects)}")

    def own(self, table: str) -> str:
        if table in TABLES and table not in self.stage.writes:
            raise StageError(f"The stage {self.stage.name} does not declare that it writes {table}.")
        return f"draft.main.{table}" if table in TABLES else table


def writers(stages: Sequence[Stage]) -> dict[str, Stage]:
    """The stage that writes each table. Raises StageError unless each is written once, before it is read."""
    written: dict[str, Stage] = {}
    for stage in stages:
        for table in set(stage.reads) - written.keys() - set(GIVEN):
            raise StageError(f"The stage {stage.name} reads {table}, which no stage before it writes.")
        for table in written.keys() & set(stage.writes):
            raise StageError(f"The stages {written[table].name} and {stage.name} both write {table}.")
        written |= dict.fromkeys(stage.writes, stage)
    return written


def run_stages(
    stages: Sequence[Stage], connection: DuckDBPyConnection, inputs: Inputs, plan: Plan, is_patch: bool
) -> None:
    """`connection` is to the draft of the warehouse, which has rows from earlier runs if this is a patch."""
    places = {table: f"work.{stage.name}_stage" for table, stage in writers(stages).items()}
    places |= dict.fromkeys(TABLES, "draft.main") | {"task_changes": "work.given"}
    connection.execute(f"set disabled_optimizers = '{IDLE_OPTIMIZERS}'")
    connection.execute("attach ':memory:' as work; use work")
    SqlFolder(__file__).run(connection, "macros")
    connection.execute("create schema given")
    connection.execute("create table given.task_changes (task_id varchar, day date, change hugeint)")
    for stage in stages:
        work = Work(stage, connection, inputs, plan)
        schema = f"{stage.name}_stage"
        published = [table for table in stage.writes if table in TABLES and table not in JOINED]
        connection.execute(f"create schema work.{schema}; use work.{schema}")
        for table in (*stage.reads, *published):
            if table in places:
                execute(connection, f"create view {table} {UNBOUND} as from {places[table]}.{table}")
        work.set_up()
        replaced = published if stage.replaces else []
        if is_patch:
            work.note_task_changes(replaced, "-sum(hash(each))")
            for table in replaced:
                work.forget(table, f"is_among(day, '{stage.replaces}')")

        stage.run(work) if callable(stage.run) else work.make(*stage.run)

        work.note_task_changes(replaced, "sum(hash(each))" if is_patch else "count(*)")

        for table in work.made - set(stage.writes):
            execute(connection, f"drop table {table}")
        if any(table.startswith("stored_") for table in stage.reads):  # it has temporary views of the files
            for (view,) in connection.execute(
                "select view_name from duckdb_views where temporary"
            ).fetchall():
                connection.execute(f"drop view temp.{view}")
    connection.execute("use draft")
