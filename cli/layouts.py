"""The report and the gates, laid out for a terminal."""

from collections.abc import Sequence

from tieout.cli.output import print_heading, print_records, print_table, print_text
from tieout.pipelines.reports.gates import Gate
from tieout.pipelines.reports.queries import Record, Rows
from tieout.pipelines.reports.ranges import (
    PERCENTILES,
    RANGED,
    UNKNOWN,
    is_blind,
    is_unknown,
    marked,
    span,
    stated,
)
from tieout.pipelines.reports.words import (
    COMPONENTS,
    FINDINGS,
    HIT_RATE_RULE,
    THIN_NOTE,
    bill_rows,
    describe_bill,
    describe_groups,
    describe_rest,
    describe_tasks,
    explained,
    group_name,
    owner_name,
    problems,
    rounded_groups,
    rounded_parts,
)
from tieout.schemas.wording import dollars, figure, percent

SPREAD = ("mean", *PERCENTILES, "max", "skew_ratio")
GROUP = (
    "n",
    "accepted",
    "failed",
    "total_usd",
    "cost_per_accepted",
    *SPREAD,
    "retry_share",
    "cache_hit_rate",
)
MARKS = ("certainty", "range", "doubts")
TAIL = ("task_id", "run_id", "total_usd", "attempts", "steps", "prompt_tokens", "cache_hit_rate", "top_tool")


def print_report(report: Record, title: str, fields: Sequence[str]) -> None:
    print_bills(report, title)
    print_caveats(report)
    print_headline(report)
    if report["n"]:
        print_components(report)
        print_tail(report["tail"])
        for field in fields:
            print_groups(report, field)
    if report["standing"]:
        columns = ("task_id", "first_day", "last_day", "reconciled_usd", "estimated_usd", "total_usd")
        print_costs(report["standing"], columns, "Standing workloads, by day of spend (not counted as tasks)")
    if report["owned"]:
        owners = [(owner_name(owner), owner["owned_usd"]) for owner in report["owned"]]
        print_table(Rows(("owner", "owned_usd"), owners), "Owned spend, which is somebody's and no task's")
    print_findings(report["findings"])
    print_causes(problems(report["gaps"]))


def print_groups(report: Record, field: str) -> None:
    rounded = rounded_groups(report[f"by_{field}"], report)
    groups = [with_marks(group) | {"range": span(group)} for group in rounded]
    marks = ("approximate", "incomplete", "range") if any(group["range"] for group in groups) else ()
    # A label may have a metric's name, so its column is found by place.
    rows = [(group_name(group), *(group[name] for name in (*GROUP, *marks))) for group in groups]
    print_table(Rows((field, *GROUP, *marks), rows), f"By {field}")
    if not report["thin_percentiles"] and any(group["thin_percentiles"] for group in groups):
        print_text(THIN_NOTE)  # the headline has not said it
    if note := describe_groups(rounded, field, report):
        print_text(note)


def print_costs(costs: list[Record], columns: Sequence[str], title: str = "") -> None:
    """A table of tasks. Unless all are exact, it gains the columns that say how far off they may be."""
    ranged = [cost | {"range": span(cost)} for cost in costs]
    for cost in ranged:
        if "total_usd" in columns and is_unknown(cost):
            cost["total_usd"] = UNKNOWN
    print_records(ranged, [*columns, *(MARKS if any(cost["range"] for cost in ranged) else ())], title)


def with_marks(metrics: Record) -> Record:
    return metrics | {name: marked(metrics, name) for name in RANGED}


def print_doubts(doubts: Sequence[str]) -> None:
    for reason in explained(doubts):
        print_text(reason, "  ")


def print_caveats(report: Record) -> None:
    if report["caveats"]:
        print_heading("Read these figures knowing that")
    for caveat in report["caveats"].values():
        print_text(caveat, "  ")


def print_bills(report: Record, title: str) -> None:
    print_heading(title)
    print_text(describe_bill(report))
    if report["billed_usd"] is not None:
        columns = (
            "provider",
            "billed_usd",
            "attributed_usd",
            *(["owned_usd"] if report["owned_usd"] else []),
            "unattributed_usd",
            "provisional_days",
            "missing_days",
        )
        print_records(bill_rows(report)[:-1], columns)


def print_headline(metrics: Record) -> None:
    headline = stated(metrics, "cost_per_accepted").lstrip("≈≥ ")  # the range says it
    if metrics["accepted"] and is_blind(metrics):
        headline = UNKNOWN
    elif metrics["cost_per_accepted"] and (doubt := span(metrics, "cost_per_accepted")):
        headline = doubt if doubt == f"about {headline}" else f"{headline} ({doubt})"
    print_heading(f"Cost per accepted task: {headline}")
    print_text(describe_tasks(metrics))
    print_doubts(metrics["doubts"])
    if metrics["n"]:
        rows = [with_marks(metrics) | {"": ""}]
        is_ranged = any(
            dollars(metrics[f"{name}_low"]) != dollars(metrics[f"{name}_high"]) for name in SPREAD[:-1]
        )
        for end in ("low", "high") if is_ranged else ():
            rows.append({"": end} | {name: metrics.get(f"{name}_{end}") for name in SPREAD})
        print_records(rows, ("", *SPREAD) if is_ranged else SPREAD)
        if metrics["thin_percentiles"]:
            print_text(THIN_NOTE)


def print_components(metrics: Record) -> None:
    if total := metrics["total_usd"]:
        parts = rounded_parts(metrics, COMPONENTS) | {"retry_usd": metrics["retry_usd"]}
        labels = COMPONENTS | {"retry_usd": "Of all these, retries"}
        shares = [(labels[name], usd, metrics[name] / total) for name, usd in parts.items()]
        rows = Rows(("spent_on", "usd", "total_share"), shares)
        print_table(rows, "Where the money went")
    if metrics["cache_hit_rate"] is not None:
        print_text(f"Cache hit rate: {percent(metrics['cache_hit_rate'])} ({HIT_RATE_RULE}).")
    if metrics["max_seconds"] is not None:
        times = (
            f"{name} {figure('_seconds', metrics[f'{name}_seconds'])}" for name in ("median", "p95", "max")
        )
        print_text(f"Duration: {', '.join(times)}.")


def print_tail(tail: list[Record]) -> None:
    columns = [name for name in TAIL if any(task[name] is not None for task in tail)]
    if tail:
        print_costs(tail, columns, "The dearest tasks")
        print()
    for task in tail:
        print_text(f"{task['task_id']}: {task['reason']}")


def print_findings(findings: list[Record]) -> None:
    if findings:
        print_heading("Findings")
    for finding in findings:
        subject = finding["task_id"] or f"role {finding['role']}"
        mark = "" if finding["certainty"] in ("exact", None) else f" (its cost is {finding['certainty']})"
        print_text(f"{FINDINGS[finding['kind']]}: {subject}, {dollars(finding['impact_usd'])}{mark}")
        print_text(finding["evidence"], "  ")
        print_text(f"To do: {finding['action']}", "  ")
        if rest := describe_rest(finding, findings):
            print_text(f"{rest} The `findings` view has them all.", "  ")


def print_causes(causes: list[Record]) -> None:
    if causes:
        print_records(causes, ("cause", "findings", "unattributed_usd", "impact_usd"), "Gaps, by cause")


def print_gates(gates: list[Gate]) -> None:
    for gate in gates:
        print_text(
            f"{gate.status.upper() if gate.status == 'tripped' else gate.status}: {gate.name} ({gate.period})"
        )
        print_text(gate.reason, "  ")
        if gate.offenders:
            columns = ("task_id", "run_id", "role", "total_usd")
            print_costs(
                gate.offenders, [name for name in columns if any(task[name] for task in gate.offenders)]
            )
        if hidden := gate.offender_count - len(gate.offenders):
            print_text(f"\u2026 and {hidden:,} more. See them with --top.")
