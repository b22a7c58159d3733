"""Allocated costs as a FOCUS file, for other cost tools."""

import re
from pathlib import Path

from duckdb import ColumnExpression, ConstantExpression, DuckDBPyConnection, Expression, FunctionExpression

from tieout.pipelines.reports.formats import FORMULA_STARTS
from tieout.pipelines.reports.queries import query
from tieout.pipelines.reports.selection import Selection
from tieout.schemas.config import Config

SUFFIXES = (".csv", ".csv.gz", ".parquet")
SELLERS = {"anthropic": "Anthropic", "openai": "OpenAI", "openrouter": "OpenRouter", "bedrock": "AWS"}
FORMULA = rf"^[\s\pZ]*[{re.escape(''.join(FORMULA_STARTS))}]"


def write_focus(warehouse: DuckDBPyConnection, config: Config, days: Selection, path: Path) -> None:
    sellers = [SELLERS.get(provider.type, name) for name, provider in config.providers.items()]
    invoices = [
        {"provider": name, "month": month, "invoice_id": invoice_id}
        for name, provider in config.providers.items()
        for month, invoice_id in provider.invoice_ids.items()
    ]
    query(
        warehouse, "focus", providers=list(config.providers), sellers=sellers, invoices=invoices, **vars(days)
    )
    rows = warehouse.view("focus")
    if path.suffix.lower() == ".parquet":
        rows.write_parquet(str(path))
    else:
        cells = [
            cell(name, str(kind)).alias(name) for name, kind in zip(rows.columns, rows.types, strict=True)
        ]
        rows.select(*cells).write_csv(
            str(path), compression="gzip" if path.suffix.lower() == ".gz" else "none"
        )


def cell(name: str, kind: str) -> Expression:
    """Times as FOCUS spells them, and text that no spreadsheet takes for a formula."""
    column = ColumnExpression(name)
    if kind == "VARCHAR":
        return FunctionExpression(
            "regexp_replace", column, ConstantExpression(FORMULA), ConstantExpression(r"'\0")
        )
    if kind.startswith("TIMESTAMP"):
        return FunctionExpression(
            "strftime", column.cast("timestamp"), ConstantExpression("%Y-%m-%dT%H:%M:%SZ")
        )
    return column
