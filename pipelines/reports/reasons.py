"""Why a task cost what it did, in one line."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import Record, records
from tieout.schemas.wording import dollars, plural

CAUSES = {
    "off": "caching is off",
    "expired": "the cache expired in a pause",
    "changed": "the prefix changed or was dropped",
}
PARTS = {
    "input_usd": "uncached input",
    "cache_read_usd": "re-reading history",
    "cache_write_usd": "cache writes",
    "output_usd": "output",
    "tools_usd": "tools",
    "other_usd": "charges that are not itemized",
}


def reasons_for(warehouse: DuckDBPyConnection, task_ids: Sequence[str]) -> dict[str, str]:
    [days] = records(warehouse, "task_days", task_ids=task_ids)
    tasks = records(warehouse, "reasons", task_ids=task_ids, **days)
    return {task["task_id"]: reason(task) for task in tasks}


def reason(task: Record) -> str:
    """Its size, the largest part of its cost, and any waste of a tenth of that cost or more."""
    if task["total_usd"] <= 0:
        return "It cost nothing." if task["is_complete"] else "Its calls have no known cost."
    size = plural(task["model_calls"], "step") if task["model_calls"] else "No logged step"
    if task["has_totals"]:
        size = f"{plural(task['model_calls'], 'line')}, with totals of several calls"
    elif task["largest_prompt_tokens"]:
        size += f" of up to {task['largest_prompt_tokens']:,} tokens"
    largest = max(PARTS, key=task.__getitem__)
    clauses = [f"{dollars(task[largest])} went on {PARTS[largest]}"]
    if 10 * task["retry_usd"] >= task["total_usd"]:
        clauses.append(f"attempts before the last cost {dollars(task['retry_usd'])}")
    if task["misses"] and 10 * task["missed_usd"] >= task["total_usd"]:
        misses = f"{task['misses']:,} cache miss{'es' * (task['misses'] != 1)}"
        cause = CAUSES[task["cause"]] + ("" if task["has_firm_miss"] else ", unless the content was new")
        clauses.append(f"{misses} cost {dollars(task['missed_usd'])} ({cause})")
    return f"{size}; {'; '.join(clauses)}."
