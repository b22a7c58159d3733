"""Gaps, laid out for a terminal: each once, however many days it recurs on."""

from tieout.cli.layouts import print_causes
from tieout.cli.output import print_heading, print_text
from tieout.pipelines.reports.remedies import remedy
from tieout.pipelines.reports.report import Record
from tieout.schemas.config import Config
from tieout.schemas.wording import describe_days, dollars, plural

MOST_RUNS = 3


def print_gaps(
    groups: list[Record], causes: list[Record], config: Config, top: int, lists_owned: bool
) -> None:
    gaps = [gap for gap in groups if lists_owned or gap["cause"] != "owned"]
    if not gaps:
        print_text("No gaps were found.")
    print_causes([cause for cause in causes if lists_owned or cause["cause"] != "owned"])
    for gap in gaps[:top]:
        print_gap(gap, config)
    if hidden := len(gaps[top:]):
        print_text(
            f"\u2026 and {plural(hidden, 'smaller gap')}. See more with --top, --cause, --json or --csv."
        )
    for cause in causes:
        if cause["cause"] == "owned" and not lists_owned:
            print()
            print_text(
                f"{dollars(cause['unattributed_usd'])} has an owner, and needs nothing. See it with --cause owned."
            )


def print_gap(gap: Record, config: Config) -> None:
    if gap["unattributed_usd"]:
        size = f"{dollars(gap['unattributed_usd'])} unattributed"
    else:
        size = f"{dollars(gap['impact_usd'])} impact"
    days, when = gap["days"], describe_days(gap["days"])
    if when.count(",") >= MOST_RUNS:
        when = f"{len(days):,} days from {min(days)} to {max(days)}"
    payer = (gap["api_key"] and f"key {gap['api_key']}") or gap["workspace"]
    where = ", ".join(filter(None, [gap["provider"], payer, when, gap["model"]]))
    print_heading(f"{gap['cause']}: {size}{f' ({where})' * bool(where)}")
    is_example = len(days) > 1 and gap["cause"] != "missing_bill"
    print_text(f"On {gap['day']}: " * is_example + gap["evidence"], "  ")
    print_text(f"To do: {gap['action']}", "  ")
    for line in remedy(gap, config):
        print(f"    {line}")  # never wrapped, so that it can be pasted
