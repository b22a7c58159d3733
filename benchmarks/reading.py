"""The commands that read the warehouse, beside a bare Python process that runs the very same queries."""

import sys

from timing import measure

# Runs a command, and notes each statement that it executes.
RECORD = """
import atexit, pickle, sys, duckdb
statements, connect = [], duckdb.connect

class Recorder:
    def __init__(self, *arguments, **options):
        self.connection = connect(*arguments, **options)
    def __getattr__(self, name):
        return getattr(self.connection, name)
    def __enter__(self):
        return self
    def __exit__(self, *_):
        self.connection.close()
    def execute(self, statement, values=None):
        statements.append((getattr(statement, "query", statement), values))
        self.connection.execute(statement, values)
        return self

def save():
    with open("statements.pickle", "wb") as file:
        pickle.dump([] if "dagster" in sys.modules else statements, file)

duckdb.connect = Recorder
atexit.register(save)
from tieout.cli.main import main
main()
"""
REPLAY = """
import pickle, duckdb
with open("statements.pickle", "rb") as file:
    statements = pickle.load(file)
assert statements, "The command imported Dagster, or ran no query."
connection = duckdb.connect("data/warehouse.duckdb", read_only=True)
for statement, values in statements:
    connection.execute(statement, values).fetchall()
"""


def time_commands(project, rounds=5):
    """Each command's best time, and the bare process's."""
    [(task, first, last)] = project.rows("select max(task_id), min(release), max(release) from task_costs")
    for command in (["report"], ["gaps"], ["task", task], ["compare", first, last], ["check"]):
        measure(project.folder, sys.executable, "-c", RECORD, *command)
        pairs = [
            (project.tieout(*command), measure(project.folder, sys.executable, "-c", REPLAY))
            for _ in range(rounds)
        ]
        yield command[0], *(min(costs).seconds for costs in zip(*pairs, strict=True))
