"""Each bill file reader, small and large, beside DuckDB merely adding up the file's amounts.

    python benchmarks/bill_files.py [--rows 1000 100000] [KIND ...]

A file spans 30 days. The time is the connector's CPU, from the file to the last day's rows, and its total is checked.
"""

import argparse
import tempfile
import time
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from tieout.connectors.days import days_from
from tieout.connectors.registry import connect
from tieout.schemas.config import Config
from tieout.schemas.project import Project

DAYS = days_from(date(2026, 11, 1), date(2026, 11, 30))
ROWS = """
select
    i,
    timestamp '2026-11-01' + to_milliseconds(i * 30 * 86400000 // {rows}) as moment,
    moment::date as day,
    i % ({rows} // 30) as slot,
    (1 + hash(i) % 999999)::decimal(18, 0) * 0.000001 as usd,
    (1000 + hash(i, 1) % 99999)::bigint as tokens
from range({rows}) as numbers(i)
"""
ANTHROPIC = """
day as usage_date_utc, 'Claude Opus 5.5' as model, 'Fleet' as workspace, 'key-' || slot as api_key,
'message' as usage_type, 'output' as token_type, usd as cost_usd, 'token' as cost_type
"""
OPENAI = """
epoch(day)::bigint as start_time, epoch(day + 1)::bigint as end_time, usd as amount_value, 'usd' as amount_currency,
tokens as quantity, 'gpt-6.1-sol, output' as line_item, 'key_' || slot as api_key_id, 'proj_1' as project_id
"""
OPENROUTER = """
'gen-' || md5(i::varchar) as generation_id, moment as created_at, usd as cost_total, tokens as tokens_prompt,
tokens // 10 as tokens_completion, 'openai/gpt-' || i % 5 as model_permaslug, 'key-' || i % 7 as api_key_name
"""
# A tenth of the rows are for models, each with its own task.
FOCUS = """
'acct' as BillingAccountId, 'USD' as BillingCurrency, day::timestamp as ChargePeriodStart,
(day + 1)::timestamp as ChargePeriodEnd, 'Usage' as ChargeCategory, usd as BilledCost, usd as EffectiveCost,
if(i % 10 = 0, 'Azure AI Services', 'Storage') as ServiceName, 'resource-' || slot as ResourceId,
if(i % 10 = 0, 'gpt 4.1 Inp glbl Tokens', 'Hot LRS') as ChargeDescription, tokens as ConsumedQuantity,
'Units' as ConsumedUnit, '{"task_id": "T-' || i || '"}' as Tags
"""
RESAVED = OPENROUTER.replace("moment as", "strftime(moment, '%d.%m.%Y %H:%M:%S') as").replace(
    "usd as", "replace(usd::varchar, '.', ',') as"
)


class Kind(NamedTuple):
    type: str
    columns: str
    amount: str
    files: tuple[str, ...] = ("bill.csv",)  # several are copies
    options: str = ""
    chosen: str = "true"


KINDS = {
    "anthropic": Kind("anthropic", ANTHROPIC, "cost_usd"),
    "anthropic-twice": Kind("anthropic", ANTHROPIC, "cost_usd", ("a.csv", "b.csv")),
    "openai": Kind("openai", OPENAI, "amount_value"),
    "openrouter": Kind("openrouter", OPENROUTER, "cost_total"),
    "openrouter-resaved": Kind(
        "openrouter", RESAVED, "replace(cost_total, ',', '.')", options="(delimiter ';')"
    ),
    "focus": Kind("focus", FOCUS, "BilledCost", chosen="i % 10 = 0"),
    "focus-parquet": Kind("focus", FOCUS, "BilledCost", ("bill.parquet",), chosen="i % 10 = 0"),
    "focus-10-runs": Kind(
        "focus", FOCUS, "BilledCost", tuple(f"{n}.parquet" for n in range(10)), chosen="i % 10 = 0"
    ),
}


def measure(kind, rows, folder):
    source = ROWS.format(rows=rows)
    for name in kind.files:
        duckdb.execute(f"copy (select {kind.columns} from ({source})) to '{folder / name}' {kind.options}")
    [(expected,)] = duckdb.execute(f"select sum(usd) from ({source}) where {kind.chosen}").fetchall()
    config = Config.model_validate({"start": DAYS[0], "providers": {kind.type: {"files": "*"}}})
    connector = connect(kind.type, Project(folder / "tieout.toml", config), datetime(2027, 1, 1, tzinfo=UTC))

    started = time.process_time()
    duckdb.execute(f"select sum({kind.amount}::decimal(18, 6)) from '{folder}/*{Path(kind.files[0]).suffix}'")
    scanned = time.process_time()
    total = sum(line["billed_usd"] for bill in connector.pull(DAYS) for line in bill.lines)
    if total != expected:
        raise RuntimeError(f"read {total}, but the file holds {expected}")
    return (
        sum(path.stat().st_size for path in folder.iterdir()),
        scanned - started,
        time.process_time() - scanned,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    given = parser.parse_args()
    duckdb.execute("set enable_progress_bar = false")
    print("| File | Rows | MB | Scan, CPU s | tieout, CPU s |\n|---|--:|--:|--:|--:|")
    for name in given.kinds:
        for rows in given.rows:
            with tempfile.TemporaryDirectory() as folder:
                size, scan, read = measure(KINDS[name], rows, Path(folder))
            print(f"| {name} | {rows:,} | {size / 1e6:.1f} | {scan:.2f} | {read:.2f} |", flush=True)


if __name__ == "__main__":
    main()
