"""Each published table as an asset: its columns come from its declaration, and its parents from the stages."""

from collections.abc import Mapping, Sequence, Set
from graphlib import TopologicalSorter

import dagster as dg

from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.warehouse.stages import lineage
from tieout.schemas.table import sql_types
from tieout.schemas.warehouse import TABLES


def table_specs(names: Names, sources: Mapping[str, Sequence[dg.AssetKey]]) -> list[dg.AssetSpec]:
    """`sources` has the assets that fill each part of the store."""
    return [
        dg.AssetSpec(
            names.asset(name),
            deps=[key for parent in sorted(parents) for key in sources.get(parent, [names.asset(parent)])],
            description=TABLES[name].to_schema().description,
            group_name=names.word("loaded" if parents <= sources.keys() else "reconciled"),
            kinds={"duckdb"},
            metadata={"dagster/table_name": name, "dagster/column_schema": column_schema(name)},
        )
        for name, parents in nearest(lineage()).items()
    ]


def nearest(parents: Mapping[str, Set[str]]) -> dict[str, Set[str]]:
    """Leave out each parent that is also reached through another, or the graph would be all arrows."""
    ancestors: dict[str, Set[str]] = {}
    kept = {}
    for name in TopologicalSorter(parents).static_order():
        own = parents.get(name, frozenset())
        further = {ancestor for parent in own for ancestor in ancestors[parent]}
        ancestors[name], kept[name] = own | further, own - further
    return {name: kept[name] for name in parents}


def column_schema(name: str) -> dg.TableSchema:
    types = sql_types(TABLES[name])
    return dg.TableSchema(
        [
            dg.TableColumn(
                key, types[key], column.description, dg.TableColumnConstraints(nullable=column.nullable)
            )
            for key, column in TABLES[name].to_schema().columns.items()
        ]
    )
