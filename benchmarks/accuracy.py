"""How many dollars land on the wrong task, for tieout and for the two usual shortcuts.

    python benchmarks/accuracy.py [--seed N] [--tasks-a-day N ...] [--swebench FOLDER]

The fleet has a 15% discount that nobody is told of, a fifth as much unlogged traffic on another key, and logs that
stamp the end of a call, 20 seconds fast, where providers count its start.
"""

import argparse
import gzip
import json
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from tieout.sandbox.fleet import Call, Fleet, simulate_fleet
from tieout.sandbox.server import Sandbox

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fleet_project import FleetProject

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
            "select task_id, reconciled_usd::double, timestamp_low_usd::double, timestamp_high_usd::double "
            "from task_costs"
        )
    true = {task: float(usd) for task, usd in fleet.true_costs(DISCOUNT).items()}
    lost = set(map(id, project.lost_calls))
    calls = [call for call in fleet.calls if call.task_id and id(call) not in lost]
    results = {"tieout": misplaced({task: usd for task, usd, _, _ in rows}, true)}
    if logs.get("detail") == "timestamps":
        inside = [low - 1e-6 <= true[task] <= high + 1e-6 for task, _, low, high in rows if task in true]
        results["in range"] = sum(inside) / len(true)
        results["range width"] = sum(high - low for _, _, low, high in rows) / sum(true.values())
        return results | {"pro rata": misplaced(pro_rata(fleet, calls, lambda _: 1), true)}
    listed = defaultdict(float)
    for call in calls:
        listed[call.task_id] += float(call.usd())
    by_list_price = pro_rata(fleet, calls, lambda call: float(call.usd()))
    return results | {"list price": misplaced(listed, true), "pro rata": misplaced(by_list_price, true)}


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
    columns = ("tieout", "list price", "pro rata", "in range", "range width")
    print(
        "|",
        " | ".join([*labels, *(f"{results[name]:.2%}" if name in results else "" for name in columns)]),
        "|",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--tasks-a-day", type=int, nargs="*", default=[100, 500, 20_000])
    parser.add_argument("--logs", nargs="*", choices=LOGS, default=LOGS)
    parser.add_argument("--swebench", type=Path, help="A folder of calls-*.jsonl.gz in the native format.")
    given = parser.parse_args()
    print("| Tasks a day | Logs | tieout | List price | Pro rata | True cost in range | Width of ranges |")
    print("|---:|---|---:|---:|---:|---:|---:|")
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


if __name__ == "__main__":
    main()
