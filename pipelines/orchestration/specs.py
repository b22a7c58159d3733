"""What the UI shows: `logs` and each provider's daily `ledger`, which flow through the tables into `warehouse`."""

from datetime import timedelta

import dagster as dg

from tieout.pipelines.orchestration.tables import table_specs
from tieout.schemas.project import Project

LOGS = dg.AssetKey("logs")
WAREHOUSE = dg.AssetKey("warehouse")
ADDS_UP = dg.AssetCheckKey(WAREHOUSE, "adds_up")

LONGEST_KIND = 63  # Dagster refuses a longer one
FRESHNESS = dg.FreshnessPolicy.time_window(warn_window=timedelta(hours=26), fail_window=timedelta(hours=50))


def ledger_key(provider: str) -> dg.AssetKey:
    return dg.AssetKey([provider, "ledger"])


def coverage_key(provider: str) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(ledger_key(provider), "covers_every_day")


def asset_specs(project: Project) -> list[dg.AssetSpec]:
    config = project.config
    # The offset makes today a partition.
    days = dg.DailyPartitionsDefinition(start_date=config.start.isoformat(), timezone="UTC", end_offset=1)
    ledgers = [
        dg.AssetSpec(
            ledger_key(name),
            partitions_def=days,
            # The graph shows only the last word of a key, so the name goes on its box and its badge.
            group_name=name.replace("-", "_"),
            kinds={name[:LONGEST_KIND]},
            description=(
                f"{name}: what it billed and counted on each UTC day, from its "
                f"{'console downloads' if provider.files else 'Admin API'}. "
                "Materialize a day to pull it again and update the warehouse."
            ),
        )
        for name, provider in config.providers.items()
    ]
    description = "Calls, tool calls and outcomes from the agents' logs. Each run reads the new lines."
    logs = [dg.AssetSpec(LOGS, group_name="logs", description=description)] if config.logs else []
    tables = table_specs(
        {"stored_bills": [spec.key for spec in ledgers], "stored_logs": [spec.key for spec in logs]}
    )
    parents = {dep.asset_key for table in tables for dep in table.deps}
    warehouse = dg.AssetSpec(
        WAREHOUSE,
        group_name="warehouse",
        deps=[table for table in tables if table.key not in parents],
        kinds={"duckdb"},
        description="The one file that holds all these tables. Audited, then swapped in whole.",
    )
    watched = [spec.replace_attributes(freshness_policy=FRESHNESS) for spec in (*ledgers, *logs, warehouse)]
    return [spec.replace_attributes(skippable=True) for spec in (*watched, *tables)]


def check_specs(project: Project) -> list[dg.AssetCheckSpec]:
    descriptions = {
        coverage_key(name): "Every day from `start` to yesterday has a bill, and no pull failed."
        for name in project.config.providers
    }
    descriptions[ADDS_UP] = "On every provider-day, billed = attributed + unattributed, exactly."
    return [
        dg.AssetCheckSpec(key.name, asset=key.asset_key, description=description)
        for key, description in descriptions.items()
    ]
