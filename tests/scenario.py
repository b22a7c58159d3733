"""A tiny project for tests: hand-written bills and log lines, through the real store and warehouse."""

import json
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache

import duckdb

from tieout.connectors.bill import Bill
from tieout.pipelines.refresh import refresh
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import load_project

DAY = date(2026, 12, 1)
NEXT_DAY = date(2026, 12, 2)
NOW = datetime(2026, 12, 20, tzinfo=UTC)
UNATTRIBUTED = None

# Dollars per million tokens: input 4, cache read 0.20, cache write 5 (8 for an hour), output 20.
OPUS = "claude-opus-5-5"
# Input 2, cache read 0.10, cache write 2.50, output 10.
SONNET = "claude-sonnet-5-5"
MILLION = 1_000_000


def usd(amount):
    return Decimal(str(amount))


def at(clock, day=DAY):
    return datetime.combine(day, time.fromisoformat(clock), UTC)


class Scenario:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "logs" / "agent.jsonl"
        self.log.parent.mkdir(parents=True)
        self.lines = defaultdict(list)
        self.counts = defaultdict(list)
        self.terms = defaultdict(dict)
        self.other_bills = {}  # a line on DAY, by provider
        self.configure()

    def configure(self, extra="", *, source="", provider=""):
        (self.folder / "tieout.toml").write_text(
            f"start = {DAY}\n"
            f'[providers.anthropic]\nbase_url = "http://127.0.0.1:9"\n{provider}\n'
            f'[[logs]]\npaths = ["logs/*"]\n{source}\n{extra}\n'
        )

    def bill(self, amount, *, day=DAY, model=OPUS, component="input", **fields):
        exact = {
            name: usd(fields.pop(name)) for name in ("quantity", "list_usd", "rounding_usd") if name in fields
        }
        self.lines[day].append(
            {"model": model, "component": component, "billed_usd": usd(amount), **exact, **fields}
        )

    def count(self, quantity, *, start="09:00", minutes=60, day=DAY, model=OPUS, component="input", **fields):
        bucket = {"starts_at": at(start, day), "ends_at": at(start, day) + timedelta(minutes=minutes)}
        self.counts[day].append(
            {"model": model, "component": component, "quantity": usd(quantity), **bucket, **fields}
        )

    def call(self, task, *, clock="09:30", day=DAY, model=OPUS, **fields):
        self.write({"timestamp": at(clock, day).isoformat(), "task_id": task, "model": model, **fields})

    def write(self, *lines, file=None):
        with (self.log.with_name(file) if file else self.log).open("a") as log:
            log.writelines(self.text_of(line) + "\n" for line in lines)

    def text_of(self, line):
        return line if isinstance(line, str) else json.dumps(line)

    def run(self, now=NOW):
        project = load_project(self.folder / "tieout.toml")
        store = open_store(project.data_dir)
        self.records = {
            day: save_pull(store, "anthropic", Bill(day, lines, self.counts[day], **self.terms[day]), "", now)
            for day, lines in self.lines.items()
        }
        for provider, line in self.other_bills.items():
            save_pull(store, provider, Bill(DAY, [line]), "", now)
        return refresh(project, {}, now, lambda _: None)

    def rows(self, query):
        return query_warehouse(self.folder, query)

    def cost_by_task(self):
        self.run()
        return dict(
            self.rows(
                "select task_id, sum(allocated_usd) from allocations group by all having sum(allocated_usd) <> 0"
            )
        )

    def gaps(self):
        """Each cause found, with its unattributed dollars and its impact."""
        found = self.rows(
            "select cause, sum(unattributed_usd), sum(impact_usd) from coverage_gaps group by all"
        )
        return {cause: (unattributed, impact) for cause, unattributed, impact in found}

    def evidence(self, cause):
        return " ".join(
            text for found, text in self.rows("select cause, evidence from coverage_gaps") if found == cause
        )

    def tokens_by_task(self):
        self.run()
        return dict(self.rows("select task_id, sum(input_tokens) from calls group by all"))


def warehouse_in(folder):
    return duckdb.connect(folder / "data" / "warehouse.duckdb", read_only=True)


@cache
def engine():
    """Starting DuckDB takes longer than most of the queries here, so they share one."""
    return duckdb.connect()


def query_warehouse(folder, query):
    path = duckdb.ConstantExpression(str(folder / "data" / "warehouse.duckdb"))
    engine().execute(f"attach {path} as warehouse (read_only); use warehouse")
    try:
        return engine().execute(query).fetchall()
    finally:
        engine().execute("use memory; detach warehouse")


def all_tables(folder):
    with warehouse_in(folder) as connection:
        tables = connection.execute(
            "select table_name from duckdb_tables() where table_name <> 'publication'"
        )
        names = [*(name for (name,) in tables.fetchall()), "calls"]
        return {name: connection.execute(f"from {name} order by all").fetchall() for name in names}
