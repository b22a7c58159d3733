"""However the inputs came to be as they are, the task costs are those of one clean run over them."""

import gzip
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from fleet_project import FleetProject
from scenario import all_tables

from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox

DAYS = [date(2026, 9, 1) + timedelta(days=offset) for offset in range(3)]
NOW = datetime(2026, 9, 4, 5, tzinfo=UTC)  # no day is final yet
ROUNDS = 4


class History:
    """Each method is a thing that can happen between two nights."""

    def __init__(self, project, random):
        self.project, self.sandbox, self.random = project, project.sandbox, random
        self.whole_fleet = project.sandbox.fleet
        self.unwritten = project.log.read_bytes()
        self.rotations = 0
        project.log.write_bytes(b"")

    def append(self, size=None):
        """It may stop in the middle of a line."""
        size = self.random.randint(0, len(self.unwritten) // 2) if size is None else size
        with self.project.log.open("ab") as log:
            log.write(self.unwritten[:size])
        self.unwritten = self.unwritten[size:]

    def rotate(self):
        self.append(self.unwritten.find(b"\n") + 1)
        self.rotations += 1
        log = self.project.log
        self.random.choice([shutil.move, shutil.copy])(log, log.with_name(f"{log.name}.{self.rotations}"))
        log.write_bytes(b"")

    def compress(self):
        for path in self.project.log.parent.glob("*.[0-9]"):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()

    def restate(self):
        """The provider changes its discount, and which calls it has counted so far."""
        self.sandbox.discount = self.random.choice(["0", "0.1", "0.25"])
        counted = [call for call in self.whole_fleet.calls if self.random.random() < 0.95]
        self.sandbox.fleet = replace(self.whole_fleet, calls=counted)

    def fail(self):
        kind = self.random.choice(["bad_request", "unauthorized", "no_cursor", "null_amount"])
        self.sandbox.faults.add(kind, self.random.choice(["anthropic", "openai"]), self.random.choice(DAYS))

    def recover(self):
        self.sandbox.faults.lift()

    def lose_the_warehouse(self):
        (self.project.folder / "data" / "warehouse.duckdb").unlink(missing_ok=True)

    def damage_a_part(self):
        if parts := sorted(self.project.folder.glob("data/store/logs/*/*.parquet")):
            self.random.choice(parts).write_bytes(b"")


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_as_one_clean_run(seed, tmp_path):
    random = Random(seed)
    with Sandbox(simulate_fleet(seed, DAYS[0], len(DAYS), 8, unlogged_share=0.2), now=NOW) as sandbox:
        project = FleetProject(tmp_path / "lived", sandbox, start=DAYS[0])
        clean = FleetProject(tmp_path / "clean", sandbox, start=DAYS[0])
        history = History(project, random)
        events = [history.append] * 4 + [history.rotate, history.restate, history.fail] * 2
        events += [history.compress, history.recover, history.lose_the_warehouse, history.damage_a_part]
        for _ in range(ROUNDS):
            for event in random.choices(events, k=5):
                print(event.__name__)
                event()
            project.run(random.choice([None, random.sample(DAYS, random.randint(0, 2))]))

        history.recover()
        history.append(len(history.unwritten))
        assert not project.run().failures
        clean.run()
    lived, expected = all_tables(project.folder), all_tables(clean.folder)
    for table in ("task_costs", "allocations", "ledger"):
        assert lived[table] == expected[table] != []
