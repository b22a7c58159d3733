"""tieout's speed, each figure beside its peer's from the same run. Needs npm, 25 GB of disk and quiet.

    python benchmarks/speed.py [--scale 0.1] [--seed N] [PART ...]

Every time is a whole process, Dagster included, and every run's result is checked against the bill.
"""

import argparse
import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import bill_files
import duckdb
from accuracy import FleetProject
from genai_prices import Usage, calc_price
from reading import time_commands
from tagging_speed import hook_seconds, seconds_per_call
from timing import measure
from transcripts import time_transcripts
from workload import TIEOUT, workload

from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.server import Sandbox

MILLION = 1_000_000


def print_row(work, measured, ratio):
    print(f"| {work} | {measured} | **{ratio}** |", flush=True)


def print_pair(work, seconds, peer_seconds):
    print_row(work, f"{seconds:.2f} s against {peer_seconds:.2f} s", f"{seconds / peer_seconds:.2f}x")


def cold_run(project, rounds):
    """The best of some alternating rounds, for tieout and for the floor."""
    runs, floors = [], []
    for _ in range(rounds):
        shutil.rmtree(project.folder / "data", ignore_errors=True)
        floors += [project.floor(), project.floor()]
        runs.append(project.run(name_days=True))
    return min(runs), min(floors)


def price_loop_lines_a_second(project, count=30_000):
    """The usual script: parse each line, price it with genai-prices and add it to its task. Start-up is left out."""
    totals = {}
    with (project.folder / "logs" / f"{project.first_day}.jsonl").open() as file:
        texts = list(islice(file, count))
    for timed in (texts[:100], texts):
        start = time.perf_counter()
        for line in map(json.loads, timed):
            if "model" in line:
                cached = {name: line[name] for name in ("cache_read_tokens", "cache_write_tokens")}
                prompt = line["input_tokens"] + sum(cached.values())
                usage = Usage(input_tokens=prompt, output_tokens=line["output_tokens"], **cached)
                at = datetime.fromisoformat(line["timestamp"])
                price = calc_price(usage, line["model"], genai_request_timestamp=at).total_price
                totals[line["task_id"]] = totals.get(line["task_id"], 0) + price
    return len(texts) / (time.perf_counter() - start)


def cold(seed, scale):
    """Ten days of 1M, 10M and 50M calls. The other work on 500,000 tasks is timed on the second."""
    costs = {}
    for calls in (round(size * MILLION * scale) for size in (1, 10, 50)):
        with workload(seed, 10, calls // 10) as project:
            run, floor = cold_run(project, rounds=1 if costs else 3)
            is_usual = len(costs) == 1
            costs[calls] = run
            print_pair(f"Cold run, {calls:,} calls, against the floor", run.seconds, floor.seconds)
            if is_usual:
                ours, theirs = calls * 1.05 / run.seconds, price_loop_lines_a_second(project)
                rates = f"{ours:,.0f} against {theirs:,.0f}"
                print_row("Its lines a second, against a genai-prices loop", rates, f"{ours / theirs:.0f}x")
                after_cold_run(project, run)
    small, usual, large = costs
    peaks = [f"{costs[calls].megabytes / 1024:.2f} GB" for calls in (usual, large)]
    print_row(f"Peak memory, at {usual:,} and {large:,} calls", " and ".join(peaks), max(peaks))
    each = [costs[calls].seconds / calls * MILLION for calls in (small, usual, large)]
    growth = max(each[1] / each[0], each[2] / each[1])
    sizes = ", ".join(f"{microseconds:.2f} µs" for microseconds in each)
    print_row("Time per call at the three sizes, worst step", sizes, f"{growth:.2f}x")


def after_cold_run(project, cold_cost):
    for name, seconds, bare_seconds in time_commands(project):
        print_pair(f"`{name}`, against its bare queries", seconds, bare_seconds)
    for command in (
        ("report", "--html", "page.html"),
        ("savings",),
        ("export", "focus", "costs.parquet"),
        ("export", "focus", "costs.csv"),
    ):
        seconds = project.tieout(*command).seconds
        print_pair(f"`{' '.join(command)}`, against the cold run", seconds, cold_cost.seconds)
    night = one_more_night(project)
    with workload(project.seed, 1, project.calls_a_day) as day:
        alone, _ = cold_run(day, rounds=1)
    work = f"One more day of {project.calls_a_day:,} calls, against a cold run of that day alone"
    print_pair(work, night, alone.seconds)
    project.run(name_days=False)
    pairs = [
        (project.run(name_days=False), measure(project.folder, sys.executable, "-c", "import dagster"))
        for _ in range(3)
    ]
    quiet, dagster = (min(costs).seconds for costs in zip(*pairs, strict=True))
    print_pair("A night where nothing changed, against `import dagster`", quiet, dagster)


def one_more_night(project):
    project.add_days(1)
    return project.run(name_days=False).seconds


def history(seed, scale):
    nights = {}
    for days in (30, 365):
        with workload(seed, days - 1, round(100_000 * scale)) as project:
            backfill, floor = cold_run(project, rounds=1)
            nights[days] = [one_more_night(project), one_more_night(project)]
    first, second = zip(nights[365], nights[30], strict=True)
    print_pair("One more night on 365 days, against on 30", *first)
    print_pair("The night after, which need not check every file of the backfill", *second)
    print_pair("The backfill of that year, against the floor", backfill.seconds, floor.seconds)


def unbilled(seed, scale):
    """Certainty's search for the calls that a bill is for. A second source logs a fifth more, on no bill."""
    for calls in (round(size * scale) for size in (200_000, 2_000_000)):
        with workload(seed, 10, calls // 10) as project, workload(seed + 1, 10, calls // 50) as other:
            clean, _ = cold_run(project, rounds=1)
            [billed] = project.rows("select count(*), sum(total_usd) from task_costs")
            shutil.rmtree(project.folder / "data")
            shutil.move(other.folder / "logs", project.folder / "other")
            with (project.folder / "tieout.toml").open("a") as config:
                config.write('[[logs]]\npaths = ["other/*.jsonl"]\n')
            seconds = project.tieout("run").seconds
            if [billed] != project.rows(
                "select count(*), sum(total_usd) from task_costs where certainty = 'exact'"
            ):
                sys.exit("The billed tasks were not told from the others.")
        print_pair(
            f"{calls:,} calls and a fifth more that are on no bill, against without", seconds, clean.seconds
        )


def containers(seed, scale):
    """The same lines in each container, with no bill."""
    for calls in (round(size * scale) for size in (100_000, MILLION)):
        with workload(seed, 1, calls) as project:
            seconds = {}
            for name, source in write_containers(project.folder):
                shutil.rmtree(project.folder / "data", ignore_errors=True)
                (project.folder / "tieout.toml").write_text(
                    f"start = {project.first_day}\n[[logs]]\n{source}\n"
                )
                cost = measure(project.folder, TIEOUT, "run", env={"CALLS_URL": "sqlite:///calls.db"})
                seconds[name] = cost.seconds
                if project.rows("select sum(model_calls) from task_costs") != [(calls,)]:
                    sys.exit(f"Some calls were not read from {name}.")
        plain = seconds.pop("JSON Lines")
        measured = ", ".join(f"{name} {each:.1f} s" for name, each in seconds.items())
        worst = f"{max(seconds.values()) / plain:.2f}x"
        print_row(f"{calls:,} calls in each container, against {plain:.1f} s as JSON Lines", measured, worst)


def write_containers(folder):
    """Each container's name, and the settings of a source that reads it."""
    yield "JSON Lines", 'paths = "logs/*.jsonl"'
    yield "through a `query`", 'paths = "logs/*.jsonl"\nquery = "select record from records"'
    with duckdb.connect() as connection:
        connection.execute(f"create table lines as from '{folder}/logs/*.jsonl'")
        for name, file, options in (
            ("gzip", "calls.jsonl.gz", "format json"),
            ("a JSON array", "calls.json", "format json, array true"),
            ("Parquet", "calls.parquet", "format parquet"),
            ("CSV", "calls.csv", "format csv"),
        ):
            connection.execute(f"copy lines to '{folder / file}' ({options})")
            yield name, f'paths = "{file}"'
        rows = connection.sql("select * replace (timestamp::varchar as timestamp) from lines")
        with closing(sqlite3.connect(folder / "calls.db")) as database, database:
            database.execute(f"create table calls ({', '.join(rows.columns)})")
            database.executemany(
                f"insert into calls values ({', '.join('?' * len(rows.columns))})", rows.fetchall()
            )
    yield "SQLite", 'url_env = "CALLS_URL"\ntable = "calls"'


def labels(seed, scale):
    """500,000 tasks, which a lookup sheet gives to 10,000 customers."""
    customers = round(10_000 * scale)
    with workload(seed, 10, round(MILLION * scale)) as project:
        project.run(name_days=True)
        tasks = project.rows("select task_id from task_costs")
        rows = (f"{task},customer-{number % customers}\n" for number, (task,) in enumerate(tasks))
        (project.folder / "customers.csv").write_text("task_id,customer\n" + "".join(rows))
        with (project.folder / "tieout.toml").open("a") as config:
            config.write('[[lookups]]\nfile = "customers.csv"\non = "task_id"\n')
        project.run(name_days=True)
        for form in ([], ["--json"]):
            command = ["report", *form, "--by", "customer"]
            pairs = [(project.tieout(*command), project.tieout("report", *form)) for _ in range(3)]
            work = (
                f"`{' '.join(command)}`, {len(tasks):,} tasks of {customers:,} customers, against no `--by`"
            )
            print_pair(work, *(min(costs).seconds for costs in zip(*pairs, strict=True)))


def labelled_lines(seed, scale):
    calls = round(10 * MILLION * scale)
    each = []
    for has_labels in (True, False):
        with workload(seed, 10, calls // 10, has_labels) as project:
            gigabytes = sum(path.stat().st_size for path in project.folder.glob("logs/*")) / 1e9
            each.append(project.run(name_days=True).cpu_seconds / gigabytes)
    work = f"CPU time per GB of {calls:,} calls with three labels each, against with none"
    print_pair(work, *each)


def transcripts(seed, scale):
    megabytes = round(2000 * scale)
    first, more = time_transcripts(megabytes)
    work = f"{megabytes:,} MB of Claude Code transcripts, against ccusage"
    print_pair(work, first.tieout.seconds, first.ccusage.seconds)
    print_pair("The same, after one new day", more.tieout.seconds, more.ccusage.seconds)


def timestamps(seed, scale):
    day = datetime.now(UTC).date() - timedelta(days=2)
    for tasks in (round(size * scale) for size in (500, 5000, 50_000)):
        seconds = {}
        with Sandbox(simulate_fleet(seed, day, 1, tasks)) as sandbox:
            for detail in ("timestamps", "timestamps", "full"):  # the first run warms the sandbox
                with TemporaryDirectory() as folder:
                    FleetProject(Path(folder), sandbox, detail=detail)
                    seconds[detail] = measure(folder, TIEOUT, "run", env=sandbox.env).seconds
        work = f"A day of {tasks:,} tasks with timestamps only, against with tokens"
        print_pair(work, seconds["timestamps"], seconds["full"])


def console_files(seed, scale):
    rows = round(100_000 * scale)
    for name in ("anthropic", "openai"):
        with TemporaryDirectory() as folder:
            _, scan, read = bill_files.measure(bill_files.KINDS[name], rows, Path(folder))
        print_pair(f"CPU time to read a console CSV of {rows:,} rows ({name}), against a scan", read, scan)


def tagged_keys(seed, scale):
    """A key for each task. A third of the tasks log their key, a third log none, and a third log nothing."""
    few, many = round(500 * scale), round(5000 * scale)
    for how, has_pattern, spills in (
        ("tagged by one pattern", True, False),
        ("tagged by an entry each", False, False),
        ("that also use as many untagged keys", True, True),
    ):
        seconds = [run_tagged(tasks, has_pattern, spills).seconds for tasks in (many, few)]
        print_pair(f"{many:,} tasks with a key each, {how}, against {few:,}", *seconds)


def run_tagged(count, has_pattern, spills):
    day, tasks = "2026-11-01", [f"T{number}" for number in range(count)]
    call = {
        "timestamp": f"{day}T12:00:00Z",
        "model": "claude-opus-5-5",
        "input_tokens": 0,
        "output_tokens": 500,
    }
    calls = [call | {"task_id": task, "api_key_id": f"key-{task}"} for task in tasks[::3]]
    calls += [call | {"task_id": task} for task in tasks[1::3]]
    keys = [f"key-{task}" for task in tasks]
    if spills:  # each logs $2.50 at $20 a million, and no key
        calls = [call | {"task_id": task, "output_tokens": 125_000} for task in tasks]
        keys += [f"other-{task}" for task in tasks]
    each = [f'api_key_id = "key-{task}"\ntask_id = "{task}"' for task in tasks]
    tags = ['pattern = "^key-(.+)$"'] if has_pattern else each
    files = {
        "calls.jsonl": map(json.dumps, calls),
        "cost.csv": [
            "usage_date_utc,model,api_key,token_type,cost_usd",
            *(f"{day},claude-opus-5-5,{key},output,1.25" for key in keys),
        ],
        "tieout.toml": [
            f'start = {day}\n[providers.anthropic]\nfiles = "cost.csv"\n[[logs]]\npaths = "calls.jsonl"',
            *(f'[[tags]]\nprovider = "anthropic"\n{tag}' for tag in tags),
        ],
    }
    with TemporaryDirectory() as folder:
        for name, lines in files.items():
            Path(folder, name).write_text("\n".join(lines) + "\n")
        cost = measure(folder, TIEOUT, "run", "--from", day, "--to", day)
        with duckdb.connect(Path(folder, "data", "warehouse.duckdb"), read_only=True) as warehouse:
            paid = warehouse.sql(
                "select task_id, sum(allocated_usd) from allocations group by all"
            ).fetchall()
    # A line in cents may have been rounded down, so a tag can take half a cent's worth of calls too many.
    due, slack = (Decimal("2.50"), Decimal("0.0051")) if spills else (Decimal("1.25"), 0)
    if {task for task, usd in paid if task and abs(usd - due) <= slack} != set(tasks):
        raise RuntimeError("some task was not given its keys' bill")
    return cost


def tagging(seed, scale):
    tagged, bare = seconds_per_call()
    measured = f"{tagged * MILLION:.1f} µs against {bare * MILLION:.1f} µs"
    print_row("Logging one call, against `json.dumps` and an append", measured, f"{tagged / bare:.1f}x")
    for work, is_streamed in (("a 4 kB reply", False), ("a stream of 102 events", True)):
        watched, bare = (seconds * MILLION for seconds in hook_seconds(is_streamed))
        measured = f"{watched:.0f} µs against {bare:.0f} µs"
        print_row(f"`instrument()` on {work}, against no hook", measured, f"+{watched - bare:.0f} µs")


PARTS = {
    part.__name__: part
    for part in (
        cold,
        history,
        labels,
        labelled_lines,
        unbilled,
        containers,
        transcripts,
        tagging,
        timestamps,
        console_files,
        tagged_keys,
    )
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="A share of the full sizes.")
    parser.add_argument("--seed", type=int, default=2027)
    given = parser.parse_args()
    print("| Work | Measured | Result |\n|---|---|---:|")
    for name in given.parts:
        PARTS[name](given.seed, given.scale)


if __name__ == "__main__":
    main()
