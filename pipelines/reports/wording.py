"""Days and failures, in words for people."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import groupby

MOST_REASONS = 10


def describe_days(days: Iterable[date]) -> str:
    """Such as `2026-12-01 to 2026-12-03, 2026-12-09`."""
    runs = groupby(enumerate(sorted(days)), key=lambda pair: pair[1].toordinal() - pair[0])
    spans = ([day for _, day in run] for _, run in runs)
    return ", ".join(f"{span[0]} to {span[-1]}" if span[1:] else str(span[0]) for span in spans)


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
