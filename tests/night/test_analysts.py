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
        add_late_fee(project)
        assert ask(LATE_TASKS) == "[(0,)]"
        assert project.rows(LATE_TASKS) == [(1,)]


def add_late_fee(project):
    with project.log.open("a") as log:
        log.write('{"task_id": "late", "tool": "search", "tool_fees_usd": 1}\n')
    assert project.run([]).is_new
    return project.data / "warehouse.duckdb"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a spare")
def test_the_file_of_two_nights_ago_is_used_again_unless_somebody_has_it_or_it_is_damaged(project, tmp_path):
    add_late_fee(project)
    warehouse = project.data / "warehouse.duckdb"
    spare = project.data / "store" / "logs" / "previous.duckdb"
    inode = spare.stat().st_ino
    assert add_late_fee(project).stat().st_ino == inode

    content = warehouse.read_bytes()
    with spare.open("rb") as backup:
        held = spare.read_bytes()
        (tmp_path / "snapshot").hardlink_to(warehouse)
        add_late_fee(project)
        assert backup.read() == held
    add_late_fee(project)
    assert (tmp_path / "snapshot").read_bytes() == content

    spare.chmod(0o640)
    spare.write_bytes(bytes(spare.stat().st_size))
    add_late_fee(project)
    assert project.rows("select total_usd from task_costs where task_id = 'late'") == [(5,)]
    patched = all_tables(project.folder)
    warehouse.unlink()
    project.run([])
    assert all_tables(project.folder) == patched


def test_a_copy_stands_alone_in_a_format_that_duckdb_1_4_reads(project, tmp_path):
    copy = tmp_path / "elsewhere" / "data" / "warehouse.duckdb"
    copy.parent.mkdir(parents=True)
    shutil.copy(project.data / "warehouse.duckdb", copy)
    shutil.rmtree(project.data)
    assert all_tables(tmp_path / "elsewhere") == project.tables
    with duckdb.connect(copy, read_only=True) as connection:
        [(tags,)] = connection.execute("select tags from duckdb_databases() where not internal").fetchall()
    assert tags["storage_version"] == "v1.4.0+"
