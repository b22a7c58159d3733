"""The names, rounding and sentences that the terminal and the page share."""

from collections.abc import Iterable
from decimal import Decimal

from tieout.pipelines.reports.cents import as_printed
from tieout.pipelines.reports.known import unattributed_share
from tieout.pipelines.reports.queries import Record
from tieout.pipelines.reports.ranges import in_words, is_blind, is_unknown, span
from tieout.schemas.config.labels import describe_pairs
from tieout.schemas.doubts import DOUBTS
from tieout.schemas.wording import dollars, plural

COMPONENTS = {
    "input_usd": "Uncached input",
    "cache_read_usd": "Cache reads",
    "cache_write_usd": "Cache writes",
    "output_usd": "Output",
    "tools_usd": "Tools",
    "other_usd": "Other, or not itemized",
}
FINDINGS = {
    "retry_storm": "Retry storm",
    "runaway_loop": "Runaway loop",
    "no_cache_hits": "No cache hits",
    "cache_misses": "Cache misses",
    "hit_rate_fall": "Cache hit rate fell",
    "cost_jump": "Cost per accepted task jumped",
    "reused_task_id": "Reused task id",
    "unmatched_outcome": "Unmatched outcome",
}
THIN_NOTE = "* Fewer than 10 tasks are at or above this percentile."
SHARED_NOTE = "A task that several of these worked on counts in each, at that one's own cost."
NO_TASKS = "No task had its last activity in this period."
SHOWN_GROUPS = 50
HIT_RATE_RULE = "cache reads over all input, reads and writes included"


def group_name(group: Record) -> str:
    """A value that is spelt like the lack of one is quoted."""
    return {None: "(none)", "(none)": '"(none)"'}.get(group["name"], str(group["name"]))


def rounded_groups(shown: list[Record], report: Record) -> list[Record]:
    """For people: the groups, with totals that add up to the report's along with that of any not shown."""
    totals = [group["total_usd"] for group in shown]
    rounded = as_printed([*totals, report["total_usd"] - sum(totals)])
    return [group | {"total_usd": usd} for group, usd in zip(shown, rounded, strict=False)]


def rounded_parts(figures: Record, names: Iterable[str]) -> dict[str, Decimal]:
    """For people: those of the named parts that there are, rounded to add up."""
    parts = {name: figures[name] for name in names if figures[name]}
    return dict(zip(parts, as_printed(list(parts.values())), strict=True))


def describe_groups(shown: list[Record], field: str, report: Record) -> str:
    """What a reader needs to square a table of `rounded_groups` with the totals."""
    sentences = [SHARED_NOTE] if sum(group["n"] for group in shown) > report["n"] else []
    if len(shown) >= SHOWN_GROUPS and (
        rest := as_printed([report["total_usd"]])[0] - sum(group["total_usd"] for group in shown)
    ):
        sentences.append(f"The other values of {field} cost {dollars(rest)}. CSV and JSON list them all.")
    return " ".join(sentences)


def owner_name(owner: Record) -> str:
    return describe_pairs(tuple(owner["labels"].items()))


def problems(gaps: list[Record]) -> list[Record]:
    return [gap for gap in gaps if gap["cause"] != "owned"]


def explained(doubts: Iterable[str]) -> list[str]:
    return [f"{code}: {DOUBTS[code]}." for code in doubts]


def describe_reasons(figures: Iterable[Record]) -> str:
    return " ".join(explained(sorted({code for each in figures for code in each["doubts"]})))


def describe_bill(report: Record) -> str:
    if report["billed_usd"] is None:
        return "No bill was read for this period, so no figure here is billed money."
    on_tasks, owned_usd, rest = bill_parts(report).values()
    owned = f"{dollars(owned_usd)} is owned, " if report["owned_usd"] else ""
    sentences = [
        f"Providers billed {dollars(report['billed_usd'])}: {dollars(on_tasks)} is on tasks, "
        f"{owned}and {dollars(rest)} is unattributed"
        + (f" ({share})." if (share := unattributed_share(report)) else ".")
    ]
    if report.get("release"):
        sentences.append("Bills are for all releases.")
    if report.get("where"):
        sentences.append("Bills are for all labels.")
    return " ".join(sentences)


def bill_rows(report: Record) -> list[Record]:
    """Each provider's bill and then all together, for people: owned dollars are apart from the unattributed."""
    rows: list[Record] = [*report["providers"], report | {"provider": "All"}]
    return [row if row["billed_usd"] is None else row | bill_parts(row) for row in rows]


def bill_parts(bill: Record) -> dict[str, Decimal]:
    parts = [bill["attributed_usd"], bill["owned_usd"], bill["unattributed_usd"] - bill["owned_usd"]]
    return dict(zip(("attributed_usd", "owned_usd", "unattributed_usd"), as_printed(parts), strict=True))


def describe_tasks(metrics: Record) -> str:
    if not metrics["n"]:
        return NO_TASKS
    outcomes = [
        f"{metrics[name]:,} {name}" for name in ("accepted", "rejected", "failed", "open") if metrics[name]
    ]
    tasks = plural(metrics["n"], "task") + f" ({', '.join(outcomes)})" * (metrics["open"] < metrics["n"])
    if is_unknown(metrics):
        return f"The cost of {tasks} is unknown."
    parts = {
        "reconciled_usd": "billed",
        "estimated_usd": "estimated",
        "tool_fees_usd": "tool fees",
    }
    sources = [f"{dollars(usd)} {parts[name]}" for name, usd in rounded_parts(metrics, parts).items()]
    total = in_words(metrics) if metrics["incomplete"] else dollars(metrics["total_usd"])
    return f"{tasks} cost {total}{': ' * bool(sources)}{', '.join(sources)}. {describe_doubt(metrics)}"


def describe_doubt(metrics: Record) -> str:
    if metrics["exact"] == metrics["n"]:
        return "Every task's cost is exact."
    kinds = {"exact": "exact", "approximate": "approximate", "incomplete": "with a call of unknown cost"}
    counts = ", ".join(f"{metrics[name]:,} {label}" for name, label in kinds.items() if metrics[name])
    return f"The true total may be {span(metrics)} (tasks: {counts})."


def describe_rest(finding: Record, shown: list[Record]) -> str:
    """After the last finding shown of a kind, how many there are in all."""
    same_kind = [other for other in shown if other["kind"] == finding["kind"]]
    if finding is not same_kind[-1] or len(same_kind) == finding["kind_count"]:
        return ""
    return f"There are {finding['kind_count']:,} findings of this kind, for {dollars(finding['kind_usd'])} in all."


def describe_headline(report: Record) -> str:
    if not report["n"]:
        return NO_TASKS
    if report["open"] == report["n"] or (report["accepted"] and is_blind(report)):
        return "The cost of an accepted task is unknown."
    if not report["accepted"]:
        return f"No task {'has been accepted so far' if report['open'] else 'was accepted'}."
    return f"An accepted task costs {in_words(report, 'cost_per_accepted')}."
