"""Writes the fixture of today's store format: `python tests/night/write_stored_format.py`.

Run it when a new format is released, and add the file's checksum to test_stored_format.py.
"""

import json
import sys
import tarfile
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from fleet_project import FleetProject
from logs.lines import span

from tieout.pipelines.store.versions import FORMAT_VERSION
from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox

DAYS = [date(2026, 9, 1), date(2026, 9, 2)]
DISCOUNT = "0.15"
TRACES = '[[logs]]\npaths = ["traces.jsonl"]\nformat = "otel"'


def write(folder):
    """Every kind of stored file: ledger, usage and minutes, and work, outcome, rejected and span lines."""
    fleet = simulate_fleet(1, DAYS[0], len(DAYS), tasks_per_day=4)
    with Sandbox(fleet, now=datetime(2026, 9, 5, tzinfo=UTC)) as sandbox:
        project = FleetProject(folder, sandbox, extra=TRACES)
        step = {
            "timestamp": "2026-09-01T12:00:00Z",
            "task_id": "steps",
            "action": "llm_call",
            "provider": "anthropic",
        }
        project.log.with_name("odd.jsonl").write_text(f"{json.dumps(step)}\nnot JSON\n")
        (folder / "traces.jsonl").write_text(
            json.dumps(span("a", values={"task_id": "traced"}, tokens=7)) + "\n"
        )
        project.run(DAYS)
        sandbox.discount = DISCOUNT
        project.run(DAYS)
        bills = {
            name: str(sum(sandbox.billed_usd(name, day) for day in DAYS)) for name in ("anthropic", "openai")
        }
    project.config.write_text(project.config.read_text().replace(sandbox.base_url, "http://127.0.0.1:9"))
    truth = {
        "billed_usd": bills,
        "task_usd": {task: str(usd) for task, usd in fleet.true_costs(DISCOUNT).items()},
        "outcomes": {each.task_id: each.result for each in sorted(fleet.outcomes, key=lambda each: each.at)},
        "restatements": len({(call.provider, call.started_at.date()) for call in fleet.calls}),
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=1))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


fixture = Path(__file__).with_name(f"stored_format_{FORMAT_VERSION}.tar.xz")
if fixture.exists():
    sys.exit(f"{fixture.name} exists, and a released format's fixture is never written again.")
with TemporaryDirectory() as name:
    write(Path(name))
    with tarfile.open(fixture, "x:xz") as archive:
        for kept in ("tieout.toml", "truth.json", "data/store"):
            archive.add(Path(name) / kept, kept, filter=anonymous)
