"""How long a lasting fault holds up a pull, with real waits: python benchmarks/faults.py"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

from tieout.connectors.bill import NoBill
from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.sandbox.fleet import Fleet
from tieout.sandbox.server import Sandbox
from tieout.schemas.config import Config
from tieout.schemas.project import Project

DAYS = days_from(date(2026, 11, 20), date(2026, 12, 24))
NOW = datetime(2026, 12, 25, 5, tzinfo=UTC)
KINDS = ("unauthorized", "server_error", "retry_after", "rate_limit", "hang")


def measure(kind: str, day: date | None) -> str:
    with Sandbox(Fleet(), now=NOW) as sandbox:
        os.environ.update(sandbox.env)
        sandbox.faults.add(kind, day=day)
        config = Config(start=DAYS[0], providers={"openai": {"base_url": sandbox.base_url}})
        started = time.monotonic()
        results = list(connect("openai", Project(Path("tieout.toml"), config), NOW).pull(DAYS))
        seconds = time.monotonic() - started
    failed = sum(isinstance(result, NoBill) for result in results)
    return f"{kind:<14}{'one day' if day else 'every day':<11}{seconds:4.0f} s{failed:4} of {len(DAYS)} days failed"


if __name__ == "__main__":
    cases = [(kind, day) for kind in KINDS for day in (DAYS[10], None)]
    with ThreadPoolExecutor(len(cases)) as pool:
        print(*pool.map(lambda case: measure(*case), cases), sep="\n")
