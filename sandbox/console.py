"""The Claude Console's cost and token downloads."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from tieout.sandbox.books import WIDTHS, Line, add_up
from tieout.sandbox.events import Call
from tieout.sandbox.prices import Discount

TOKEN_TYPES = {
    "input": "input_no_cache",
    "cache_read": "input_cache_read",
    "cache_write": "input_cache_write_5m",
    "cache_write_1h": "input_cache_write_1h",
    "output": "output",
}
COUNTS = {
    "input": "usage_input_tokens_no_cache",
    "cache_read": "usage_input_tokens_cache_read",
    "cache_write": "usage_input_tokens_cache_write_5m",
    "cache_write_1h": "usage_input_tokens_cache_write_1h",
    "output": "usage_output_tokens",
    "web_search": "web_search_count",
}
Row = dict[str, object]


def write_costs(path: Path, calls: Iterable[Call], discount: Discount, has_list_prices: bool = True) -> None:
    """Amounts are rounded to cents."""
    rows = [
        {
            **where,
            "model": line.model,
            "usage_type": "batch" if line.service_tier == "batch" else "message",
            "cost_type": "token" if line.component in TOKEN_TYPES else line.component,
            "token_type": TOKEN_TYPES.get(line.component),
            "cost_usd": round(line.billed_usd, 2),
            **({"list_price_usd": round(line.list_usd, 2)} if has_list_prices else {}),
        }
        for where, line in daily_lines(calls, discount)
    ]
    write_csv(path, rows)


def write_tokens(path: Path, calls: Iterable[Call]) -> None:
    rows: dict[tuple[object, ...], Row] = defaultdict(lambda: dict.fromkeys(COUNTS.values(), 0))
    for where, line in daily_lines(calls, Decimal(0)):
        labels = {**where, "model_version": line.model, "usage_type": line.service_tier}
        rows[tuple(labels.values())] |= {**labels, COUNTS[line.component]: line.units}
    write_csv(path, list(rows.values()))


def daily_lines(calls: Iterable[Call], discount: Discount) -> Iterator[tuple[Row, Line]]:
    for start, lines in sorted(add_up(calls, WIDTHS["1d"], discount).items()):
        for line in lines:
            where: Row = {
                "usage_date_utc": start.date(),
                "workspace": line.scope_id,
                "api_key": line.api_key_id,
                "context_window": "> 200k" if line.is_long else "≤ 200k",
            }
            yield where, line


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
