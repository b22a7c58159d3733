"""Kill `tieout run` at random moments, and check that nothing is lost or doubled.

    python benchmarks/kills.py [KILLS]

Before each run the log grows, and now and then it is rotated or the bills are restated. After each kill the warehouse
has to open and add up. After every fifth, a whole run has to give what a clean project gives, and leave no litter.
"""

import shutil
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fleet_project import FleetProject
from processes import TIEOUT, litter, started
from scenario import all_tables

from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox

COMPARED = ("ledger", "allocations", "task_costs")
UNBALANCED = """
    select coalesce(sum(billed_usd), 0) - (select coalesce(sum(allocated_usd), 0) from allocations) from ledger
"""


def main(kills, folder):
    random = Random(0)
    first_day = datetime.now(UTC).date() - timedelta(days=4)
    with Sandbox(simulate_fleet(1, first_day, days=3, tasks_per_day=20)) as sandbox:
        project = FleetProject(folder / "killed", sandbox, start=first_day)
        data = project.folder / "data"
        lines = project.log.read_bytes().splitlines(keepends=True)
        project.log.write_bytes(b"")
        step = max(1, len(lines) // (2 * kills))

        def run(seconds=None):
            """The clock starts when the run first touches the data directory: until then it is only importing."""
            (data / "store" / "format.lock").unlink(missing_ok=True)
            env = sandbox.env | {"TIEOUT_CONFIG": str(project.config)}
            with started(TIEOUT, "run", env=env, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None and not (data / "store" / "format.lock").exists():
                    time.sleep(0.005)
                began = time.monotonic()
                try:
                    assert process.wait(seconds) == 0
                except subprocess.TimeoutExpired:
                    return None
                return time.monotonic() - began

        stages, span = Counter(), 3.0
        while stages.total() < kills:
            with project.log.open("ab") as log:
                log.writelines(lines[:step])
            del lines[:step]
            if random.random() < 0.1:
                project.log.rename(project.log.with_name(f"{len(lines)}.jsonl"))
            if random.random() < 0.3:
                sandbox.discount = random.choice(["0", "0.1", "0.2"])
            if run(random.uniform(0, span)):
                continue
            stages[stage(data)] += 1
            if (data / "warehouse.duckdb").exists():
                assert project.rows(UNBALANCED) == [(0,)]
            if stages.total() % 5 == 0:
                span = run()
                assert litter(data) == [], litter(data)
                compare_with_clean(project, folder / "clean", first_day)
                print(f"{stages.total()} kills: the same tables as a clean run", flush=True)
    print(dict(stages))


def stage(data):
    """Where the run was killed, as far as what it left can tell."""
    if any(data.glob("store/logs.scratch/draft.duckdb")):
        return "building the warehouse"
    return "in the step" if any(data.glob("store/running/*")) else "before or after the step"


def compare_with_clean(project, folder, first_day):
    clean = FleetProject(folder, project.sandbox, start=first_day)
    shutil.rmtree(clean.log.parent)
    shutil.copytree(project.log.parent, clean.log.parent)
    clean.run()
    found, expected = all_tables(project.folder), all_tables(folder)
    assert len(found["calls"]) == len(expected["calls"])  # they name the file in which each was first read
    for table in COMPARED:
        assert found[table] == expected[table], table
    shutil.rmtree(folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 100, Path(scratch))
