"""Telling the webhook of each problem once. A problem that clears is forgotten, so that its return is news."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import dagster as dg

from tieout.connectors.webhook import post, webhook_url
from tieout.pipelines.reports.gates import Gate
from tieout.pipelines.store.bills import load_records
from tieout.pipelines.store.layout import digest, locked, write_atomically
from tieout.pipelines.store.versions import open_store
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days, printable

Warn = Callable[[str], None]
News = tuple[list[str], Set[str]]  # the lines to post, and the problems to remember as told


def alert_problems(
    project: Project, gates: Sequence[Gate], warn: Warn, unread: Mapping[str, str] | None = None
) -> None:
    """After a run that published: the log sources and pulls that stand failed, and the gates that are tripped."""

    def compose(told: Set[str]) -> News:
        source_lines, sources = failed_sources(unread, told)
        pull_lines, pulls = failed_pulls(project, told)
        gate_lines, tripped = tripped_gates(gates, told)
        return source_lines + pull_lines + gate_lines, sources | pulls | tripped

    announce(project, compose, warn)


@contextmanager
def alert_on_error(project: Project, warn: Warn) -> Iterator[None]:
    """For a run that stops short. Each cause is news once a day."""
    try:
        yield
    except (Exception, dg.DagsterExecutionInterruptedError) as error:
        tell_once(project, [f"The run failed: {cause_of(error)}"], warn)
        raise


def cause_of(error: BaseException) -> str:
    """Only our own messages are known to hold no secret."""
    if isinstance(error, dg.DagsterExecutionInterruptedError):
        return "It was stopped by a signal, or terminated in the UI."
    return str(error) if isinstance(error, TieoutError) else f"{type(error).__name__}. See the run's log."


def alert_killed(project: Project, killed: Sequence[Path], warn: Warn) -> None:
    """Each file is named for a run that could not speak for itself."""
    lines = [f"An earlier run, {path.stem[:8]}, was killed. This one goes on from there." for path in killed]
    if lines and tell_once(project, lines, warn):
        for path in killed:
            path.unlink(missing_ok=True)


def tell_once(project: Project, lines: Sequence[str], warn: Warn) -> bool:
    news = {digest([datetime.now(UTC).date(), line]): line for line in lines}
    return announce(
        project, lambda told: ([line for key, line in news.items() if key not in told], {*told, *news}), warn
    )


def failed_sources(unread: Mapping[str, str] | None, told: Set[str]) -> News:
    """A run of the checks alone tries no source, so nothing has cleared."""
    if unread is None:
        return [], {key for key in told if key.startswith("source-")}
    causes = {f"source-{digest(name)}": cause for name, cause in unread.items()}
    return [
        f"A log source failed. {cause}" for key, cause in causes.items() if key not in told
    ], causes.keys()


def failed_pulls(project: Project, told: Set[str]) -> News:
    bills = load_records(project.data_dir / "store", project.config.providers)
    failed = {
        digest(["pull", *key]): key
        for key, bill in sorted(bills.items())
        if bill.has_failed and key[1] >= project.config.start
    }
    struck: dict[tuple[str, str | None], list[date]] = defaultdict(list)
    for key, (provider, day) in failed.items():
        if key not in told:
            struck[provider, bills[provider, day].problem].append(day)
    lines = [
        f"The pull failed for {name}, {describe_days(days)}: {why}" for (name, why), days in struck.items()
    ]
    return lines, failed.keys()


def tripped_gates(gates: Sequence[Gate], told: Set[str]) -> News:
    """Each task over a budget is a problem of its own, so that an old offender cannot hide a new one."""
    lines, keys = [], set[str]()
    for gate in gates:
        if not gate.headline:
            continue
        tasks = {digest([gate.name, task["task_id"]]): task for task in gate.offenders}
        # A month's budget is news when it is at risk, again when it trips, and again in the next month.
        stage = [gate.period, gate.status] if gate.setting == "max_month_usd" else []
        own = tasks.keys() or {digest([gate.name, *stage])}
        keys |= own
        if own - told:
            new = [task for key, task in tasks.items() if key not in told]
            reason = f"{gate.reason} newly," if len(new) < len(tasks) else gate.reason
            news = replace(gate, reason=reason, offenders=new, offender_count=len(new))
            lines.append(f"{gate.headline} {news.describe()}")
    return lines, keys


def announce(project: Project, compose: Callable[[Set[str]], News], warn: Warn) -> bool:
    """What could not be posted is not remembered, so the next run tries again. Returns whether all is told."""
    if not (variable := project.config.alerts.webhook_env):
        return True
    try:
        webhook_url(variable)  # so that a quiet night shows that it is wrong
        with memory(project) as told:
            lines, standing = compose(frozenset(told))
            if lines:
                post(variable, list(map(printable, [f"tieout, {project.root.name}", *lines])))
            told.clear()
            told.update(standing)
    except (TieoutError, OSError) as error:
        warn(f"Alerts are not working. {error} The next run tries again.")
        return False
    return True


@contextmanager
def memory(project: Project) -> Iterator[set[str]]:
    """The problems told so far, to be changed in place. With no usable store nothing was, so that too is told."""
    with ExitStack() as stack:
        try:
            record = open_store(project.data_dir) / "alerts.txt"
            stack.enter_context(locked(record.parent, "alerts"))
            before = set(record.read_text("ascii", errors="ignore").split()) if record.exists() else set()
        except (TieoutError, OSError):
            yield set()
            return
        told = set(before)
        yield told
        if told != before:
            write_atomically(record, "\n".join(sorted(told)).encode())
