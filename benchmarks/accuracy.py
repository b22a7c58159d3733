"""How many dollars land on the wrong task, for tieout and for the two usual shortcuts.

    python benchmarks/accuracy.py [--seed N] [--only mishaps|shortcuts]
        [--mishaps NAME[+NAME] ...] [--pairs N] [--provider NAME] [--days N] [--size N]
        [--tasks-a-day N ...] [--logs NAME ...] [--swebench FOLDER]

The fleet has a 15% discount that nobody is told of, and a fifth as much unlogged traffic on another key. The first
table puts it through mishaps, alone and in pairs. In the second, its logs stamp the end of a call, 20 seconds fast,
where providers count its start. The exit status is 1 if a row of the first table misses a target.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple

from tieout.sandbox.fleet import Call, Fleet, simulate_fleet
from tieout.sandbox.mishaps import ANTHROPIC_ONLY, MISHAPS, suffer
from tieout.sandbox.server import Sandbox

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fleet_project import FleetProject, MishapProject

FIRST_DAY = date(2026, 12, 1)
NOW = datetime(2026, 12, 20, tzinfo=UTC)
DISCOUNT = "0.15"
LOGS = {"full": {}, "10% lost": {"lose": 0.1}, "timestamps": {"detail": "timestamps"}}


def misplaced(found, true):
    return sum(abs(found.get(task, 0) - true.get(task, 0)) for task in found.keys() | true.keys()) / sum(
        true.values()
    )


def pro_rata(fleet, calls, weight):
    """Each provider's day, shared over that day's logged calls."""
    bills, totals, shares = Counter(), Counter(), Counter()
    for call in fleet.calls:
        bills[call.provider, call.started_at.date()] += float(call.usd(DISCOUNT))
    for call in calls:
        totals[call.provider, call.started_at.date()] += weight(call)
    for call in calls:
        day = call.provider, call.started_at.date()
        shares[call.task_id] += bills[day] * weight(call) / totals[day]
    return shares


def measure(fleet, **logs):
    """Misplaced shares by method, and the share of tasks whose true cost is between tieout's low and high."""
    with tempfile.TemporaryDirectory() as folder, Sandbox(fleet, DISCOUNT, NOW) as sandbox:
        project = FleetProject(Path(folder), sandbox, **logs)
        if failures := project.run().failures:
            raise RuntimeError(failures)
        rows = project.rows(
            "select task_id, reconciled_usd::double, (low_usd - tool_fees_usd)::double, "
            "coalesce((high_usd - tool_fees_usd)::double, 'infinity') from task_costs"
        )
    true = {task: float(usd) for task, usd in fleet.true_costs(DISCOUNT).items()}
    lost = set(map(id, project.lost_calls))
    calls = [call for call in fleet.calls if call.task_id and id(call) not in lost]
    results = {"tieout": misplaced({task: usd for task, usd, _, _ in rows}, true)}
    if logs.get("detail") == "timestamps":
        inside = [low - 1e-6 <= true[task] <= high + 1e-6 for task, _, low, high in rows if task in true]
        results["in range"] = sum(inside) / len(true)
        # A step that meets no spend leaves its task with no upper bound. Those are counted, having no width.
        widths = [high - low for _, _, low, high in rows if high < float("inf")]
        results["unbounded"] = 1 - len(widths) / len(rows)
        results["range width"] = sum(widths) / sum(true.values())
        results["width to error"] = results["range width"] / max(results["tieout"], 1e-9)
        return results | {"pro rata": misplaced(pro_rata(fleet, calls, lambda _: 1), true)}
    listed = defaultdict(float)
    for call in calls:
        listed[call.task_id] += float(call.usd())
    by_list_price = pro_rata(fleet, calls, lambda call: float(call.usd()))
    return results | {"list price": misplaced(listed, true), "pro rata": misplaced(by_list_price, true)}


class Shown(NamedTuple):
    """A task as task_costs shows it. The defaults stand for one that is missing."""

    certainty: str = "missing"
    total_usd: float = 0
    low_usd: float = 0
    high_usd: float | None = 0
    is_only_rounded: bool = False  # a download in cents puts a cheap task in doubt, whatever else happens

    def holds(self, usd):
        return self.low_usd - 1e-6 <= usd and (self.high_usd is None or usd <= self.high_usd + 1e-6)


class Score(NamedTuple):
    """Shares of the true dollars, or of tasks. A share of no tasks is None."""

    misplaced_as_exact: float
    others_in_range: float | None
    misplaced: float
    untouched_exact: float | None

    def misses(self, has_counts=True):
        targets = {
            "misplaced as exact": self.misplaced_as_exact < 0.005,
            "in range": self.others_in_range is None or self.others_in_range >= 0.9,
            "misplaced in all": self.misplaced < 0.02 or not has_counts,
        }
        return [name for name, is_met in targets.items() if not is_met]


def reconcile(records, provider=""):
    """Each task as tieout shows it, and the causes that it finds."""
    with tempfile.TemporaryDirectory() as folder, Sandbox(records.billed_fleet(), DISCOUNT, NOW) as sandbox:
        project = MishapProject(Path(folder), sandbox, records, provider)
        if failures := project.run().failures:
            raise RuntimeError(failures)
        rows = project.rows(
            "select task_id, certainty, total_usd::double, low_usd::double, high_usd::double, "
            "doubts = ['rounded_bill'] from task_costs"
        )
        # Today has no bill yet, whatever happened to the fleet.
        causes = project.rows(
            f"select distinct cause::varchar from coverage_gaps where day is distinct from '{NOW.date()}' order by all"
        )
    return {task: Shown(*rest) for task, *rest in rows}, [cause for (cause,) in causes]


def score(records, shown, tasks=None):
    """Over the given tasks, or all that are true or shown."""
    true = defaultdict(float, {task: float(usd) for task, usd in records.true_totals().items()})
    every = true.keys() | shown.keys()
    shown = {task: shown.get(task, Shown()) for task in (every if tasks is None else every & tasks)}
    exact = {task for task, each in shown.items() if each.certainty == "exact"}
    errors = {task: abs(each.total_usd - true[task]) for task, each in shown.items()}
    total = sum(true[task] for task in shown)
    return Score(
        sum(errors[task] for task in exact) / total,
        share([shown[task].holds(true[task]) for task in shown.keys() - exact]),
        sum(errors.values()) / total,
        share([task in exact or shown[task].is_only_rounded for task in shown.keys() - records.touched]),
    )


def share(answers):
    return sum(answers) / len(answers) if answers else None


def print_mishaps(given):
    """Returns whether every row met its targets."""

    def row(label, result, causes, misses):
        shares = ("" if each is None else f"{each:.2%}" for each in result)
        print("|", " | ".join([label, *shares, ", ".join(causes), ", ".join(misses)]), "|", flush=True)
        return not misses

    print(
        "| Mishaps | Misplaced as exact | Others in range | Misplaced in all | Untouched exact | Causes | Misses |"
    )
    print("|---|---:|---:|---:|---:|---|---|")
    # A clean fleet logs all its work, and its config gives the discount.
    records = suffer(simulate_fleet(given.seed, FIRST_DAY, given.days, given.size), DISCOUNT, {}, given.seed)
    shown, causes = reconcile(records, f"discount = {DISCOUNT}")
    result = score(records, shown)
    is_clean = result.untouched_exact >= 0.99 and not causes
    met = [row("clean", result, causes, result.misses() + ([] if is_clean else ["clean"]))]

    fleet = simulate_fleet(given.seed, FIRST_DAY, given.days, given.size, unlogged_share=0.2)
    pairs = Random(given.seed).sample(list(combinations(MISHAPS, 2)), given.pairs)
    for names in (*given.mishaps, *pairs):
        struck = {name: "anthropic" if name in ANTHROPIC_ONLY else given.provider for name in names}
        records = suffer(fleet, DISCOUNT, struck, given.seed)
        shown, causes = reconcile(records)
        result = score(records, shown)
        met.append(
            row(" + ".join(names), result, causes, result.misses("shared-key-timestamps" not in names))
        )
    return all(met)


def mishap_names(text):
    names = text.split("+")
    if not MISHAPS.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"The mishaps are {', '.join(MISHAPS)}.")
    return names


def swebench_fleet(folder):
    """Real agent runs, moved to days that the sandbox serves and to a model that it sells."""
    texts = (gzip.decompress(path.read_bytes()) for path in sorted(folder.glob("calls-*.jsonl.gz")))
    lines = [json.loads(line) for text in texts for line in text.splitlines()]
    lines = [line for line in lines if "input_tokens" in line]
    shift = FIRST_DAY - date.fromisoformat(min(line["timestamp"] for line in lines)[:10])
    counts = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    return Fleet(
        [
            Call(
                task_id=line["task_id"],
                provider="openai",
                model="gpt-6.1-sol",
                started_at=datetime.fromisoformat(line["timestamp"]) + timedelta(days=shift.days),
                **{name: line[name] for name in counts},
            )
            for line in lines
        ]
    )


def print_row(*labels, results):
    columns = ("tieout", "list price", "pro rata", "in range", "unbounded", "range width")
    shares = (f"{results[name]:.2%}" if name in results else "" for name in columns)
    times = f"{results['width to error']:.1f}x" if "width to error" in results else ""
    print("|", " | ".join([*labels, *shares, times]), "|", flush=True)


def print_shortcuts(given):
    print("| Tasks a day | Logs | tieout | List price | Pro rata | In range | No bound | Width | To error |")
    print("|---:|---|---:|---:|---:|---:|---:|---:|---:|")
    for tasks in given.tasks_a_day:
        fleet = simulate_fleet(
            given.seed, FIRST_DAY, min(10, max(1, 2000 // tasks)), tasks, unlogged_share=0.2
        )
        for name in given.logs:
            print_row(f"{tasks:,}", name, results=measure(fleet, stamp="end", clock_skew_s=20, **LOGS[name]))
    if given.swebench:
        print_row(
            "SWE-bench", "timestamps", results=measure(swebench_fleet(given.swebench), detail="timestamps")
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", choices=["mishaps", "shortcuts"], help="One of the two tables.")
    parser.add_argument("--mishaps", type=mishap_names, nargs="*", default=[[name] for name in MISHAPS])
    parser.add_argument("--pairs", type=int, default=12, help="How many random pairs of mishaps to add.")
    parser.add_argument(
        "--provider", choices=["anthropic", "openai"], default="anthropic", help="Whom they strike."
    )
    parser.add_argument("--days", type=int, default=3, help="Of the fleet that has mishaps.")
    parser.add_argument("--size", type=int, default=60, help="Its tasks a day.")
    parser.add_argument("--tasks-a-day", type=int, nargs="*", default=[100, 500, 20_000])
    parser.add_argument("--logs", nargs="*", choices=LOGS, default=LOGS)
    parser.add_argument("--swebench", type=Path, help="A folder of calls-*.jsonl.gz in the native format.")
    given = parser.parse_args()
    is_met = given.only == "shortcuts" or print_mishaps(given)
    if given.only != "mishaps":
        print()
        print_shortcuts(given)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
