"""All the assets are one step, so that providers are pulled side by side and a run publishes once."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

import dagster as dg

from tieout.pipelines.orchestration import events, specs
from tieout.pipelines.orchestration.alerts import Warn, alert_on_error, alert_problems
from tieout.pipelines.orchestration.budgets import budget_specs, check_budgets
from tieout.pipelines.orchestration.dagster_internals import plan_partitions
from tieout.pipelines.orchestration.history import known_alive
from tieout.pipelines.refresh import Refresh, due_days, refresh
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.nightly_page import update_page
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.store.versions import open_store
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_failures

STEP = "reconcile"

Days = dict[str, list[date]]


@dataclass(frozen=True)
class Watcher:
    """How a terminal follows a run."""

    on_progress: Callable[[str], None] = lambda step: None
    on_published: Callable[[Days, Refresh], None] = lambda days, result: None
    on_warning: Callable[[str], None] = lambda warning: None


def build_assets(project: Project, watcher: Watcher) -> dg.AssetsDefinition:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)

        @dg.multi_asset(
            name=STEP,
            specs=specs.asset_specs(project),
            check_specs=[*specs.check_specs(project), *budget_specs(project)],
            can_subset=True,
            backfill_policy=backfill_policy(),
        )
        def reconcile(context: dg.AssetExecutionContext) -> Iterator[dg.AssetCheckEvaluation]:
            def warn(warning: str) -> None:
                context.log.warning(warning)
                watcher.on_warning(warning)

            try:
                with (
                    alert_on_error(project, warn),
                    known_alive(context.instance, context.run.run_id, open_store(project.data_dir)),
                ):
                    failures = yield from run_step(context, project, watcher, warn)
                if failures:  # each has had its own alert
                    raise TieoutError(describe_failures(failures))
            except TieoutError as error:
                raise dg.Failure(str(error), allow_retries=False) from None

    return reconcile


def backfill_policy() -> dg.BackfillPolicy:
    """On one machine a backfill is one run, which publishes once. For workers it is cut into several."""
    days = os.environ.get("TIEOUT_DAYS_PER_RUN")
    if not days:
        return dg.BackfillPolicy.single_run()
    if not days.isdecimal() or not int(days):
        raise ConfigError("Set TIEOUT_DAYS_PER_RUN to a number of days, such as 31.")
    return dg.BackfillPolicy.multi_run(int(days))


def run_step(
    context: dg.AssetExecutionContext, project: Project, watcher: Watcher, warn: Warn
) -> Generator[dg.AssetCheckEvaluation, None, Mapping[tuple[str, date], str]]:
    """Yields the checks, and returns the pulls that failed."""
    now = datetime.now(UTC)
    failures: Mapping[tuple[str, date], str] = {}
    if context.selected_asset_keys:  # the UI can also run the checks alone
        failures = materialize(context, project, now, watcher)
    with open_warehouse(project) as warehouse:
        for name in project.config.providers:
            if specs.coverage_key(name) in context.selected_asset_check_keys:
                failed = [day for provider, day in failures if provider == name]
                yield events.check_coverage(warehouse, name, project.config.start, now.date(), failed)
        if specs.ADDS_UP in context.selected_asset_check_keys:
            yield events.check_adds_up(warehouse)
        gates = Judge(warehouse, now.date()).gates(project.config.budgets)
    yield from check_budgets(gates, context.selected_asset_check_keys)
    for gate in gates:
        if gate.headline:
            warn(f"{gate.headline} {gate.describe()}")
    alert_problems(project, gates, warn)
    update_page(project, warn)
    return failures


def materialize(
    context: dg.AssetExecutionContext, project: Project, now: datetime, watcher: Watcher
) -> Mapping[tuple[str, date], str]:
    """Refresh, record all that went well, and return the failures."""
    days = days_to_pull(context, project, now)
    result = refresh(project, days, now, watcher.on_progress)
    watcher.on_published(days, result)
    for warning in result.warnings:
        context.log.warning(warning)
    if project.config.logs:
        context.log_event(events.logs_read(result))
    with open_warehouse(project) as warehouse:
        for name, asked in days.items():
            pulled = [day for day in asked if (name, day) not in result.failures]
            for event in events.days_pulled(warehouse, name, pulled):
                context.log_event(event)
        for event in (*events.tables_published(warehouse), events.warehouse_published(warehouse, result)):
            context.log_event(event)
    if not names_days(context):
        # A partition is red when a failed run planned it and did not materialize it. This run planned none.
        failed = [(specs.ledger_key(name), day.isoformat()) for name, day in result.failures]
        plan_partitions(context, STEP, failed)
    return result.failures


def names_days(context: dg.AssetExecutionContext) -> bool:
    return bool(context.has_partition_key or context.has_partition_key_range)


def days_to_pull(context: dg.AssetExecutionContext, project: Project, now: datetime) -> Days:
    """The run's partitions, or the days that are due if it has none."""
    providers = [
        name for name in project.config.providers if specs.ledger_key(name) in context.selected_asset_keys
    ]
    if names_days(context):
        return {name: [date.fromisoformat(key) for key in context.partition_keys] for name in providers}
    return {name: days for name, days in due_days(project, now).items() if name in providers}
