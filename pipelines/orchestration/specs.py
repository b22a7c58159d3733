"""What the UI shows: `logs` and each provider's daily `ledger`, which flow through the tables into `warehouse`."""

from datetime import timedelta

import dagster as dg

from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.orchestration.tables import table_specs
from tieout.schemas.project import Project

LONGEST_KIND = 63  # Dagster refuses a longer one
FRESHNESS = dg.FreshnessPolicy.time_window(warn_window=timedelta(hours=26), fail_window=timedelta(hours=50))


def daily_partitions(project: Project) -> dg.PartitionsDefinition:
    # The offset makes today a partition.
    return dg.DailyPartitionsDefinition(start_date=str(project.config.start), timezone="UTC", end_offset=1)


def asset_specs(project: Project, names: Names) -> list[dg.AssetSpec]:
    config, days = project.config, daily_partitions(project)
    ledgers = [
        dg.AssetSpec(
            names.ledger(name),
            partitions_def=days,
            # The graph shows only the last word of a key, so the name goes on its box and its badge.
            group_name=names.word(name),
            kinds={name[:LONGEST_KIND]},
            description=(
                f"{name}: what it billed and counted on each UTC day, from its "
                f"{'bill files' if provider.files else 'API'}. "
                "Materialize a day to pull it again and update the warehouse."
            ),
        )
        for name, provider in config.providers.items()
    ]
    description = "Calls, tool calls and outcomes from the agents' logs. Each run reads the new lines."
    logs = (
        [dg.AssetSpec(names.logs, group_name=names.word("logs"), description=description)]
        if config.logs
        else []
    )
    tables = table_specs(
        names, {"stored_bills": [spec.key for spec in ledgers], "stored_logs": [spec.key for spec in logs]}
    )
    parents = {dep.asset_key for table in tables for dep in table.deps}
    warehouse = dg.AssetSpec(
        names.warehouse,
        group_name=names.word("warehouse"),
        deps=[table for table in tables if table.key not in parents],
        kinds={"duckdb"},
        description="The one file that holds all these tables. Materialize it to run the night now.",
    )
    watched = [spec.replace_attributes(freshness_policy=FRESHNESS) for spec in (*ledgers, *logs, warehouse)]
    return [spec.replace_attributes(skippable=True) for spec in (*watched, *tables)]


def check_specs(project: Project, names: Names) -> list[dg.AssetCheckSpec]:
    descriptions = {
        names.coverage(name): "Every day from `start` to yesterday has a bill, and no pull failed."
        for name in project.config.providers
    }
    descriptions[names.adds_up] = "On every provider-day, billed = attributed + unattributed, exactly."
    return [
        dg.AssetCheckSpec(key.name, asset=key.asset_key, description=description)
        for key, description in descriptions.items()
    ]
