"""Requests and processor time to pull and store a quarter and a year: python benchmarks/backfill.py"""

import os
import tempfile
import time
from datetime import UTC, date, datetime
from pathlib import Path

from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store
from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox
from tieout.schemas.config import Config
from tieout.schemas.project import Project

YEAR = days_from(date(2026, 1, 1), date(2026, 12, 31))
NOW = datetime(2027, 1, 1, 5, tzinfo=UTC)
APIS = {
    "openai": {"type": "openai"},
    "analytics": {"type": "anthropic"},
    "legacy": {"type": "anthropic", "api": "legacy"},
}


def measure(sandbox: Sandbox, name: str, days: list[date]) -> str:
    """Times this thread alone, which leaves out the sandbox."""
    config = Config(start=YEAR[0], providers={name: APIS[name] | {"base_url": sandbox.base_url}})
    sandbox.requests.clear()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder) / "tieout.toml", config)
        store = open_store(project.data_dir)
        started = time.thread_time()
        results = list(connect(name, project, NOW).pull(days))
        pulled = time.thread_time()
        for result in results:
            assert not save_pull(store, name, result, "", NOW).has_failed
        stored = time.thread_time()
    return (
        f"{name:<10}{len(days):4} days{len(sandbox.requests):5} requests"
        f"{pulled - started:6.1f} s to pull{stored - pulled:6.1f} s to store"
    )


if __name__ == "__main__":
    with Sandbox(simulate_fleet(1, YEAR[0], len(YEAR), 12), now=NOW) as sandbox:
        os.environ.update(sandbox.env)
        for name in APIS:
            for days in (YEAR[:91], YEAR):
                print(measure(sandbox, name, days), flush=True)
