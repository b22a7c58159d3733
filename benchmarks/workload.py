"""A project of any size: native logs written by DuckDB, and a sandbox that bills them at a 15% discount."""

import os
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from timing import measure

from tieout.connectors.sql import execute
from tieout.sandbox.fleet import Call, Fleet
from tieout.sandbox.server import Sandbox

DAY_OF_CALLS = Path(__file__).with_name("day_of_calls.sql").read_text()
TIEOUT = str(Path(sys.executable).with_name("tieout"))
FLOOR = """
set enable_progress_bar = false;
create table totals as
select task_id, count(*), sum(columns('_tokens'))
from read_json('logs/*.jsonl', format = 'newline_delimited', columns = {
    timestamp: 'timestamp', task_id: 'varchar', model: 'varchar', request_id: 'varchar', input_tokens: 'bigint',
    cache_read_tokens: 'bigint', cache_write_tokens: 'bigint', output_tokens: 'bigint'
})
group by task_id
"""


class Workload:
    """Starts `days` and two more ago, so that two nights can be added."""

    def __init__(self, folder, sandbox, seed, days, calls_a_day, has_labels):
        self.has_labels = has_labels
        self.folder, self.sandbox, self.seed, self.calls_a_day = folder, sandbox, seed, calls_a_day
        self.first_day = datetime.now(UTC).date() - timedelta(days=days + 2)
        self.days = 0
        (folder / "logs").mkdir(exist_ok=True)
        providers = (
            f'[providers.{name}]\nbase_url = "{sandbox.base_url}"\n' for name in ("anthropic", "openai")
        )
        (folder / "tieout.toml").write_text(
            f'start = {self.first_day}\n{"".join(providers)}[[logs]]\npaths = ["logs/*.jsonl"]\n'
            "[[budgets]]\nmax_task_usd = 50\nmax_p95_usd = 20\nmax_cost_per_accepted_usd = 10\n"
        )
        self.add_days(days)

    @property
    def last_day(self):
        return self.first_day + timedelta(days=self.days - 1)

    def add_days(self, days):
        calls = list(self.sandbox.fleet.calls)
        with duckdb.connect() as connection:
            connection.execute("set enable_progress_bar = false")
            for _ in range(days):
                self.days += 1
                values = {"seed": self.seed, "day": self.last_day, "calls": self.calls_a_day}
                path = str(self.folder / "logs" / f"{self.last_day}.jsonl")
                execute(connection, DAY_OF_CALLS, path=path, has_labels=self.has_labels, **values)
                hours = connection.table("hours").to_arrow_table().to_pylist()
                calls += [
                    Call(task_id="all", **hour | {"started_at": hour["started_at"].replace(tzinfo=UTC)})
                    for hour in hours
                ]
        self.sandbox.fleet = Fleet(calls)
        os.sync()  # so that writing the logs out is not charged to a timed process

    def floor(self):
        return measure(
            self.folder, sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", FLOOR
        )

    def tieout(self, *arguments):
        return measure(self.folder, TIEOUT, *arguments, env=self.sandbox.env)

    def run(self, *, name_days):
        """A run, whose result is checked: every call is on a task, and every billed dollar."""
        named = ["--from", str(self.first_day), "--to", str(self.last_day)] if name_days else []
        cost = self.tieout("run", *named)
        [(calls, usd)] = self.rows("select sum(model_calls), sum(reconciled_usd) from task_costs")
        billed = self.sandbox.fleet.true_costs(self.sandbox.discount)["all"]
        if (
            datetime.now(UTC).date() - self.first_day
        ).days > 365:  # OpenAI serves a year, which the first day is past
            billed -= self.sandbox.billed_usd("openai", self.first_day)
        if (calls, usd) != (self.days * self.calls_a_day, billed):
            sys.exit(f"The warehouse has {calls:,} calls and ${usd}, and the bill is ${billed}.")
        return cost

    def rows(self, query):
        with duckdb.connect(self.folder / "data" / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(query).fetchall()


@contextmanager
def workload(seed, days, calls_a_day, has_labels=False):
    with TemporaryDirectory() as folder, Sandbox(Fleet(), "0.15") as sandbox:
        yield Workload(Path(folder), sandbox, seed, days, calls_a_day, has_labels)
