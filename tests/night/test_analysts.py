"""People who read the warehouse while it is being replaced, or far from where it was made."""

import shutil
import subprocess
import sys

import duckdb
import pytest
from processes import started
from scenario import all_tables

ANALYST = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "reads")
for query in sys.stdin:
    print(connection.execute(query).fetchall(), flush=True)
"""
LATE_TASKS = "select count(*) from task_costs where task_id = 'late'"


@pytest.mark.parametrize("habit", ["reads", "writes"])
def test_an_open_connection_fails_no_run_and_keeps_the_old_night_whole(project, habit):
    warehouse = project.data / "warehouse.duckdb"
    warehouse.chmod(0o640)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started(sys.executable, "-c", ANALYST, warehouse, habit, env={}, **pipes) as analyst:

        def ask(query):
            print(query, file=analyst.stdin, flush=True)
            return analyst.stdout.readline().strip()

        assert ask("select 1" if habit == "reads" else "create table mine as select 1") == "[(1,)]"
        with project.log.open("a") as log:
            log.write('{"task_id": "late", "tool": "search", "tool_fees_usd": 1}\n')
        assert project.run([]).is_new
        assert ask(LATE_TASKS) == "[(0,)]"
        assert project.rows(LATE_TASKS) == [(1,)]


def test_a_copy_stands_alone_in_a_format_that_duckdb_1_4_reads(project, tmp_path):
    copy = tmp_path / "elsewhere" / "data" / "warehouse.duckdb"
    copy.parent.mkdir(parents=True)
    shutil.copy(project.data / "warehouse.duckdb", copy)
    shutil.rmtree(project.data)
    assert all_tables(tmp_path / "elsewhere") == project.tables
    with duckdb.connect(copy, read_only=True) as connection:
        [(tags,)] = connection.execute("select tags from duckdb_databases() where not internal").fetchall()
    assert tags["storage_version"] == "v1.4.0+"
