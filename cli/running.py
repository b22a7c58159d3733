"""A run, as a terminal follows it."""

import os
import signal
import sys
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal

from rich.console import Console

from tieout.connectors.lookups import read_sheets
from tieout.pipelines.integrity import drop_damaged
from tieout.pipelines.orchestration.assets import Days, Watcher
from tieout.pipelines.orchestration.in_process import run_in_process
from tieout.pipelines.refresh import Refresh, check_access
from tieout.pipelines.reports.queries import open_warehouse, records
from tieout.schemas.errors import Terminated
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days, dollars, plural

NOTHING_LOST = "Nothing is lost: the next run goes on from here."


def run_and_print(
    project: Project, providers: Sequence[str], span: tuple[date, date] | None, accept_loss: bool = False
) -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def warn(warning: str) -> None:
        console.print(f"Warning: {warning}", style="yellow")

    def print_result(days: Days, result: Refresh) -> None:
        status.stop()
        for warning in result.warnings:
            warn(warning)
        print(*describe_run(project, days, result), sep="\n")

    def prepare() -> None:
        check_access(project, providers, datetime.now(UTC))
        read_sheets(project)  # a bad one is bad config, and is refused before any work
        for warning in drop_damaged(project) if accept_loss else ():
            warn(warning)

    def stop(message: str, number: signal.Signals) -> None:
        """At once, with the pulls still under way. A run can be killed at any point."""
        console.print(message)
        sys.stdout.flush()
        os._exit(128 + number)

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        with console.status("Starting") as status:
            run_in_process(project, providers, span, Watcher(prepare, status.update, print_result, warn))
    except KeyboardInterrupt:
        stop(f"Interrupted. {NOTHING_LOST}", signal.SIGINT)
    except Terminated as error:
        stop(str(error), signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)


def terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `timeout` sends it twice, and the alert has yet to go
    raise Terminated(f"Stopped by SIGTERM, as when a scheduler's time is up. {NOTHING_LOST}")


def describe_run(project: Project, days: Days, result: Refresh) -> list[str]:
    lines = []
    if project.config.logs:
        files = f" in {plural(result.log_files, 'file')}" if result.log_files else ""  # a table is no file
        lines.append(f"logs: {plural(result.new_log_lines, 'new line')}{files}")
    with open_warehouse(project) as warehouse:
        for name, asked in days.items():
            figures = records(warehouse, "provider_days", provider=name, days=asked)
            billed = [day for day in figures if day["status"] != "missing"]
            missing = [day["day"] for day in figures if day["status"] == "missing"]
            parts = [] if figures else ["no day was due"]
            if billed:
                parts.append(
                    f"{dollars(Decimal(sum(day['billed_usd'] for day in billed)))} billed and "
                    f"{dollars(Decimal(sum(day['attributed_usd'] for day in billed)))} attributed "
                    f"on {describe_days(day['day'] for day in billed)}"
                )
            if missing:
                parts.append(f"no bill for {describe_days(missing)}")
            lines.append(f"{name}: {'; '.join(parts)}")
    return [*lines, f"{'Published' if result.is_new else 'No change to'} {project.warehouse}"]
