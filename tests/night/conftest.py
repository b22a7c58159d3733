import shutil
import sys
from datetime import UTC, date, datetime, timedelta

import pytest
from fleet_project import FleetProject
from scenario import all_tables

from tieout.cli.main import main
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


@pytest.fixture
def recent(tmp_path):
    """The three days before today, on the real clock, and not yet run."""
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=ago) for ago in (3, 2, 1)]
    with Sandbox(simulate_fleet(2, days[0], days=3, tasks_per_day=6), lag=timedelta(0)) as sandbox:
        project = FleetProject(tmp_path / "project", sandbox, start=days[0])
        project.days, project.today, project.data = days, today, project.folder / "data"
        project.env = sandbox.env | {"TIEOUT_CONFIG": str(project.config)}
        yield project


@pytest.fixture
def final_at_once(monkeypatch):
    """In this process, a past day's bill is final as soon as it is pulled."""
    monkeypatch.setattr("tieout.connectors.providers.openai.REVISED_FOR", timedelta(0))
    monkeypatch.setattr("tieout.connectors.providers.anthropic.REVISED_AFTER_MONTH_END", timedelta(days=-31))


@pytest.fixture
def tieout(recent, monkeypatch, capsys):
    """Runs a command on `recent` in this process. A traceback would be an exception here."""
    for name, value in recent.env.items():
        monkeypatch.setenv(name, value)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tieout", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
