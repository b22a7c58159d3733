"""All the assets are one step, so that providers are pulled side by side and a run publishes once."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

import dagster as dg

from tieout.connectors.days import days_from
from tieout.pipelines.orchestration import events, specs
from tieout.pipelines.orchestration.alerts import Warn, alert_killed, alert_on_error, alert_problems
from tieout.pipelines.orchestration.budgets import budget_specs, check_budgets, judge_budgets
from tieout.pipelines.orchestration.history import known_alive
from tieout.pipelines.orchestration.names import FROM_TAG, PROVIDERS_TAG, TO_TAG, Names
from tieout.pipelines.orchestration.partitions import pulled_days, update_partitions
from tieout.pipelines.page.nightly import update_page
from tieout.pipelines.refresh import Refresh, due_days, refresh
from tieout.pipelines.reports.gates import Judge
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.store.layout import scratch_folder
from tieout.pipelines.store.versions import open_store
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_failures, describe_unread

Days = dict[str, list[date]]


@dataclass(frozen=True)
class Watcher:
    """How a terminal follows a run."""

    on_start: Callable[[], None] = lambda: None  # what this raises fails the run, on record
    on_progress: Callable[[str], None] = lambda step: None
    on_published: Callable[[Days, Refresh], None] = lambda days, result: None
    on_warning: Callable[[str], None] = lambda warning: None


class StepFailure(dg.Failure):
    """One of our own errors, as the UI shows it."""

    def __init__(self, error: TieoutError) -> None:
        super().__init__(str(error), allow_retries=False)
        self.error = error


def build_assets(project: Project, names: Names, watcher: Watcher) -> dg.AssetsDefinition:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)

        @dg.multi_asset(
            name=names.word("reconcile"),
            specs=specs.asset_specs(project, names),
            check_specs=[*specs.check_specs(project, names), *budget_specs(project, names)],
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
                    known_alive(context.instance, context.run.run_id, open_store(project.data_dir)) as killed,
                ):
                    alert_killed(project, killed, warn)
                    watcher.on_start()
                    failure = yield from run_step(context, project, names, watcher, warn)
                if failure:  # each cause has had its own alert
                    raise TieoutError(failure)
            except TieoutError as error:
                raise StepFailure(error) from None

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
    context: dg.AssetExecutionContext, project: Project, names: Names, watcher: Watcher, warn: Warn
) -> Generator[dg.AssetCheckEvaluation, None, str]:
    """Yields every check, since the UI drops one that is older than its asset. Returns what failed, if anything."""
    now = datetime.now(UTC)
    failures: Mapping[tuple[str, date], str] = {}
    unread: Mapping[str, str] | None = None
    if context.selected_asset_keys:  # the UI can also run the checks alone
        result = materialize(context, project, names, now, watcher)
        failures, unread = result.failures, result.log_failures
    with (
        scratch_folder(open_store(project.data_dir), "checks") as scratch,
        open_warehouse(project, scratch) as warehouse,
    ):
        for name, (_, failed) in pulled_days(project).items():
            yield events.check_coverage(names, warehouse, name, project.config.start, now.date(), failed)
        yield events.check_adds_up(names, warehouse)
        gates = list(judge_budgets(Judge(warehouse, now.date()), project.config.budgets, warn))
    yield from check_budgets(gates, names)
    alert_problems(project, gates, warn, unread)
    update_page(project, warn)
    return "\n".join([*describe_unread(unread or {}), *([describe_failures(failures)] if failures else [])])


def materialize(
    context: dg.AssetExecutionContext, project: Project, names: Names, now: datetime, watcher: Watcher
) -> Refresh:
    """Refresh, and record all that went well."""
    days = days_to_pull(context, project, names, now)
    result = refresh(project, days, now, watcher.on_progress)
    watcher.on_published(days, result)
    for warning in result.warnings:
        context.log.warning(warning)
    if project.config.logs and not result.log_failures:
        context.log_event(events.logs_read(names, result))
    with open_warehouse(project) as warehouse:
        update_partitions(context, project, names, warehouse, days, result.failures)
        for event in events.tables_published(names, warehouse):
            context.log_event(event)
        context.log_event(events.warehouse_published(names, warehouse, result))
    return result


def days_to_pull(context: dg.AssetExecutionContext, project: Project, names: Names, now: datetime) -> Days:
    """The providers and days that the UI or `tieout run` named. By default all providers, and the days that are due."""
    tags, known = context.run.tags, project.config.providers
    providers = [name for name in known if names.ledger(name) in context.selected_asset_keys]
    if providers and (context.has_partition_key or context.has_partition_key_range):
        return {name: list(map(date.fromisoformat, context.partition_keys)) for name in providers}
    if PROVIDERS_TAG in tags:
        providers = tags[PROVIDERS_TAG].split(",")
    if FROM_TAG in tags:
        first, last = date.fromisoformat(tags[FROM_TAG]), date.fromisoformat(tags[TO_TAG])
        days = {name: days_from(max(first, project.config.start), last) for name in known}
    else:
        days = due_days(project, now)
    return {name: days[name] for name in known if name in providers or not providers}
