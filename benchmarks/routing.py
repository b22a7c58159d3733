"""How well `tieout route` advises, and how fast. docs/benchmarks.md has the results."""

import argparse
import csv
import json
import sys
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

import duckdb
from timing import measure
from workload import TIEOUT

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fleet_project import FleetProject

from tieout.pipelines.refresh import refresh
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.savings import trials
from tieout.pipelines.savings.routing import advise
from tieout.sandbox.ladders import simulate_ladder
from tieout.sandbox.server import Sandbox
from tieout.schemas.project import load_project

DAY = date(2026, 12, 1)
WEAK = {"small": -2, "medium": -1, "large": 1}
CONFIG = f"""start = {DAY}
[providers.anthropic]
base_url = "http://127.0.0.1:9"
[[logs]]
paths = ["*.jsonl"]
[[prices]]
model = "flat"
input = 1
output = 1
"""
# Every task is tried under three variants.
MANY_TASKS = """
copy (
    select
        timestamp '2026-12-01' + to_seconds(task % 80000 + skill) as timestamp, 'task-' || task as task_id,
        'skill-' || skill as variant, skill as attempt, event,
        case when event is null
            then {input_tokens: 0, output_tokens: (1000 + hash(task) % 1000) * skill * skill} end as usage,
        case when event is null then 'flat' end as model,
        case when event is null then null when hash(task) % 100 + hash(task, skill) % 30 < 80 + 3 * skill
            then 'accepted' else 'rejected' end as result
    from range($tasks) as tasks(task), range(1, 4) as skills(skill), unnest([null, 'outcome']) as events(event)
    order by task, skill, event nulls first
) to $path (format json)
"""
BARE = """
import duckdb, sys
connection = duckdb.connect('data/warehouse.duckdb', read_only=True)
values = dict.fromkeys(['first', 'last', 'release']) | {'where': [], 'field': 'variant', 'blocks': int(sys.argv[2])}
connection.execute(sys.argv[1], values | {'part': 0, 'parts': 1}).fetchall()
"""


def read_runs(folder):
    """Each task's cost and result under each model."""
    runs = defaultdict(dict)
    with (folder / "runs.csv").open() as file:
        for row in csv.DictReader(file):
            runs[row["task_id"]][row["model"]] = Decimal(row["cost_usd"]), row["resolved"] == "true"
    return runs


def log_lines(task_id, results, **fields):
    """A made-up model at $1 a million tokens stands for each real cost."""
    for model, (usd, passed) in results.items():
        line = {"timestamp": f"{DAY}T09:00:00Z", "task_id": task_id, "variant": model, **fields}
        yield line | {"model": "flat", "input_tokens": 0, "output_tokens": int(usd * 10**6)}
        yield line | {"event": "outcome", "result": "accepted" if passed else "rejected"}


def build(folder):
    (folder / "tieout.toml").write_text(CONFIG)
    project = load_project(folder / "tieout.toml")
    refresh(project, {}, datetime.now(UTC), lambda _: None)
    return project


def climb(tasks, ladder):
    """A ladder's cost per accepted task and its acceptance, worked out apart from tieout."""
    usd = accepted = 0
    for results in tasks:
        for model in ladder:
            usd += results[model][0]
            if results[model][1]:
                accepted += 1
                break
    return usd / accepted, accepted / len(tasks)


def held_out_halves(folder, runs, seeds):
    """For each seed, the share saved and the acceptance lost on one half by the advice from the other.

    Both are against the model that was accepted most often on the half that is judged.
    """
    orders = {seed: Random(seed).sample(sorted(runs), len(runs)) for seed in seeds}
    with (folder / "halves.jsonl").open("w") as log:
        for seed, order in orders.items():
            for task in order[: len(runs) // 2]:
                lines = log_lines(f"{seed}/{task}", runs[task], release=str(seed))
                log.writelines(f"{json.dumps(line)}\n" for line in lines)
    with open_warehouse(build(folder)) as warehouse:
        for seed, order in orders.items():
            others = [runs[task] for task in order[len(runs) // 2 :]]
            price, rate = climb(others, advise(warehouse, Selection(release=str(seed))).advised.ladder)
            singles = (climb(others, [model]) for model in others[0])
            best_price, best_rate = max(singles, key=lambda single: (single[1], -single[0]))
            yield 1 - price / best_price, best_rate - rate


def halves(folder, options):
    seeds = range(options.seed, options.seed + 40)
    saved, lost = zip(*held_out_halves(folder, read_runs(options.swebench), seeds), strict=True)
    print(
        f"Over {len(seeds)} halves: {mean(saved):.1%} saved on average, and {min(saved):.1%} at least. "
        f"{sum(round(loss, 9) <= 0.02 for loss in lost)} lose 2 points or fewer. "
        f"Points lost: {100 * mean(lost):.1f} on average, and {100 * max(lost):.1f} at most."
    )


def billed_fleet(folder, fleet):
    """The advice for a fleet that the sandbox bills at a discount, and that bill."""
    with Sandbox(fleet, "0.15") as sandbox:
        project = FleetProject(folder, sandbox)
        project.run([DAY])
        with open_warehouse(load_project(project.config)) as warehouse:
            return advise(warehouse, Selection()), sandbox.billed_usd("anthropic", DAY)


def fleet(folder, options):
    for seed in range(options.seed, options.seed + 5):
        before = simulate_ladder(seed, DAY, 5000, ["large"], trial_share=0.1)
        advice, bill = billed_fleet(folder / str(seed), before)
        ladder, predicted = advice.advised.ladder, advice.saving.saving_usd
        reruns = (simulate_ladder(again, DAY, 5000, ladder) for again in (seed, -seed))
        falls = [bill - sum(after.true_costs("0.15").values()) for after in reruns]
        cells = " | ".join(f"${fall:,.2f} ({fall / predicted - 1:+.1%})" for fall in falls)
        print(f"| {seed} | {', '.join(ladder)} | ${bill:,.2f} | ${predicted:,.2f} | {cells} |")


def nothing_to_gain(folder, options):
    seeds = range(options.seed, options.seed + 5)
    fleets = {
        seed: simulate_ladder(seed, DAY, 1000, ["large"], trial_share=0.3, skills=WEAK) for seed in seeds
    }
    count = sum(billed_fleet(folder / str(seed), one)[0].is_recommended for seed, one in fleets.items())
    print(f"{count} of {len(seeds)} fleets whose cheap models seldom pass were advised to change.")


def speed(folder, options):
    duckdb.execute(MANY_TASKS, {"tasks": options.tasks, "path": str(folder / "many.jsonl")})
    build(folder)
    command = measure(folder, TIEOUT, "route", "--json")
    bare = measure(folder, sys.executable, "-c", BARE, trials.SQL.text("cohorts"), trials.BLOCKS)
    print(
        f"{options.tasks:,} tasks: {command.cpu_seconds:.2f} s of processor time against {bare.cpu_seconds:.2f} s, "
        f"{command.cpu_seconds / bare.cpu_seconds:.2f}x, and {command.megabytes} MB."
    )


PARTS = {part.__name__: part for part in (halves, fleet, nothing_to_gain, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--swebench", type=Path, help="for halves: a folder with runs.csv")
    parser.add_argument("--seed", type=int, default=7001)
    parser.add_argument("--tasks", type=int, default=500_000)
    options = parser.parse_args()
    if options.part == "halves" and not options.swebench:
        parser.error("halves needs --swebench FOLDER")
    with TemporaryDirectory() as folder:
        PARTS[options.part](Path(folder), options)


if __name__ == "__main__":
    main()
