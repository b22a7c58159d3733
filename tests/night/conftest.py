import shutil
from datetime import UTC, date, datetime

import pytest
from fleet_project import FleetProject
from scenario import all_tables

from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """Three days of two providers, run once, so long ago that every bill is final."""
    fleet = simulate_fleet(1, date(2026, 9, 1), days=3, tasks_per_day=6)
    with Sandbox(fleet, now=datetime(2026, 11, 1, tzinfo=UTC)) as sandbox:
        project = FleetProject(tmp_path_factory.mktemp("settled"), sandbox)
        project.days = [date(2026, 9, day) for day in (1, 2, 3)]
        project.run(project.days)
        project.tables = all_tables(project.folder)
        yield project


@pytest.fixture
def project(settled, tmp_path):
    """A copy of `settled`, whose files have all been checked."""
    copy = FleetProject(tmp_path, settled.sandbox)
    copy.data = shutil.copytree(settled.folder / "data", tmp_path / "data")
    copy.days, copy.tables = settled.days, settled.tables
    copy.run([])
    yield copy
    settled.sandbox.faults.lift()
