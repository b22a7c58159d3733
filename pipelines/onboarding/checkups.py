"""What `tieout doctor` has to say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

EXIT_STATUSES = {"ok": 0, "warning": 0, "failed": 1, "error": 2}


class Finding(NamedTuple):
    """`failed` is a bill or a source that could not be read. `error` is cured in the config or the environment."""

    level: Literal["ok", "warning", "failed", "error"]
    text: str


@dataclass(frozen=True)
class Checkup:
    subject: str
    findings: Sequence[Finding]
    examples: Sequence[dict[str, Any]] = ()  # some log lines, as they were understood


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
misconfigured = partial(Finding, "error")
