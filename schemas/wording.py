"""Figures, days and failures, in words for people."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from typing import Any

# Where a bill is grouped, an empty workspace or key is a value, not an unknown.
DEFAULT_SCOPE = "default"
NO_KEY = "no key"
MOST_REASONS = 10
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # and those that reverse text


def describe_days(days: Iterable[date]) -> str:
    """Such as `2026-12-01 to 2026-12-03, 2026-12-09`."""
    runs = groupby(enumerate(sorted(days)), key=lambda pair: pair[1].toordinal() - pair[0])
    spans = ([day for _, day in run] for _, run in runs)
    return ", ".join(f"{span[0]} to {span[-1]}" if span[1:] else str(span[0]) for span in spans)


def describe_unread(causes: Mapping[str, str]) -> list[str]:
    """The log sources that failed, if any did."""
    advice = "What was read before still counts, and everything else is published. The next run catches up."
    return [f"{plural(len(causes), 'log source')} failed.", *causes.values(), advice] if causes else []


def describe_failures(failures: Mapping[tuple[str, date], str]) -> str:
    """Each reason once, with the days that it struck, and then what to do."""
    struck = defaultdict(list)
    for (provider, day), reason in sorted(failures.items()):
        struck[provider, reason].append(day)
    lines = [f"{provider}, {describe_days(days)}: {reason}" for (provider, reason), days in struck.items()]
    if len(lines) > MOST_REASONS:
        lines[MOST_REASONS:] = ["The other reasons are in daily_reconciliation.problem."]
    return "\n".join(
        [
            f"{len(failures)} provider-day{'s' * (len(failures) != 1)} failed.",
            *lines,
            "Everything else is published, and a failed day keeps its last good bill. Once the cause is fixed, "
            "run `tieout run`, or materialize the red partitions in the UI. Each night also tries them again.",
        ]
    )


def dollars(usd: Decimal | None) -> str:
    """Cents from a dollar up; below that, enough places to tell one cheap task from another."""
    if usd is None:
        return "unknown"
    size = abs(usd)
    return f"{'-' * (usd < 0)}${size:,.{2 if size == round(size, 2) else places(size)}f}"


def places(usd: Decimal) -> int:
    return 2 if abs(usd) >= 1 else min(12, max(3, 2 - usd.adjusted()))


def between(low: Decimal, high: Decimal | None) -> str:
    if high is None:
        return f"{dollars(low)} or more"
    return f"about {dollars(low)}" if dollars(low) == dollars(high) else f"{dollars(low)} to {dollars(high)}"


def percent(share: float | Decimal) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{share:.1%}"
    return (
        text
        if share in (0, 1)
        else {"100.0%": ">99.9%" if share < 1 else text, "0.0%": "<0.1%"}.get(text, text)
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would obey spelled out."""
    return CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def toml_string(text: str) -> str:
    """For a config, with nothing in it that a terminal would obey. JSON's escapes are TOML's too."""
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def figure(name: str, value: Any) -> str:
    """A value for people. Money is the only decimal, and a name says which numbers are shares or seconds."""
    match value:
        case None:
            return "-"
        case list():
            return printable(", ".join(map(str, value)))
        case bool():
            return "yes" if value else "no"
        case float() | Decimal() if name.endswith(("_share", "_rate")):
            return percent(value)
        case float() | int() if name.endswith("_seconds"):
            return str(timedelta(seconds=round(value)))
        case Decimal():
            return dollars(value)
        case float():
            return f"{value:,.2f}"
        case int() if name not in ("line", "line_id", "source_line"):
            return f"{value:,}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
    return printable(str(value))
