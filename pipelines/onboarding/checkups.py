"""What `tieout doctor` has to say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

EXIT_STATUSES = {"ok": 0, "warning": 0, "failed": 1, "error": 2}
LACKS = {"a task": "only tagged spend will reach one", "usage": "costs can only be fitted by time"}


class Finding(NamedTuple):
    """`failed` is a bill or a source that could not be read. `error` is cured in the config or the environment."""

    level: Literal["ok", "warning", "failed", "error"]
    text: str


@dataclass(frozen=True)
class Checkup:
    subject: str
    findings: Sequence[Finding]
    examples: Sequence[dict[str, Any]] = ()  # some log lines, as they were understood
    has: Mapping[str, bool] = field(default_factory=dict)  # whether any line of a source has a task, or usage


def verdict(checkups: Sequence[Checkup]) -> tuple[int, str]:
    """The exit status, and the last word. One source may have the tasks and another the usage."""
    if status := max(EXIT_STATUSES[level] for checkup in checkups for level, _ in checkup.findings):
        return status, "Fix what is marked `error` or `failed`."
    sources = [checkup.has for checkup in checkups if checkup.has]
    for name, result in LACKS.items():
        if sources and not any(has[name] for has in sources):
            return 0, f"No sampled line has {name}, so {result}. See the warnings before `tieout run`."
    return 0, "Ready for `tieout run`."


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
misconfigured = partial(Finding, "error")
