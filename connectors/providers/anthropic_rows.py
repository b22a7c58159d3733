"""Anthropic's results as ledger and usage rows. Every amount in its API is in cents."""

import re

from tieout.connectors import amounts
from tieout.connectors.rows import dimensions, ledger_row, optional_count, text, usage_rows
from tieout.schemas.table import Row

UNCHARGED_TIERS = ("priority",)  # paid for by a commitment, which no report shows

TOKEN_TYPES = {
    "uncached_input_tokens": "input",
    "cache_read_input_tokens": "cache_read",
    "cache_creation.ephemeral_5m_input_tokens": "cache_write",
    "cache_creation.ephemeral_1h_input_tokens": "cache_write_1h",
    "output_tokens": "output",
    None: "tokens",
}


def analytics_lines(entry: Row) -> list[Row]:
    group, cost = entry["group"], entry["cost"]
    billed_usd = amounts.usd(cost["amount"], in_cents=True)
    list_usd = None if cost.get("list_amount") is None else amounts.usd(cost["list_amount"], in_cents=True)
    line_item = ", ".join(filter(None, (text(group, name) for name in ("model", "cost_type", "token_type"))))
    what = dimensions(component_of(group), **analytics_dimensions(group))
    line = ledger_row(what, line_item or None, billed_usd, list_usd, currency=cost["currency"])
    return [{**line, "task_tag": session} if (session := text(group, "session_id")) else line]


def analytics_usage(entry: Row) -> list[Row]:
    usage = entry["usage"]
    requests = None if usage.get("requests") is None else amounts.count(usage["requests"])
    return usage_rows(counts_of(usage), requests, **analytics_dimensions(entry["group"]))


def legacy_lines(result: Row) -> list[Row]:
    description = text(result, "description")
    speed = description and ("fast" if re.search(r"\bfast\b", description, re.I) else "standard")
    what = dimensions(component_of(result), **dimensions_of(result), speed=speed)
    billed_usd = amounts.usd(result["amount"], in_cents=True)
    return [ledger_row(what, description, billed_usd, currency=result["currency"])]


def legacy_usage(result: Row) -> list[Row]:
    return usage_rows(counts_of(result), None, **dimensions_of(result))


def component_of(fields: Row) -> str:
    cost_type, token_type = text(fields, "cost_type"), text(fields, "token_type")
    if cost_type == "tokens" or (token_type and not cost_type):
        return TOKEN_TYPES.get(token_type, "other")
    if cost_type in ("web_search", "code_execution"):
        return cost_type
    return "other" if cost_type or text(fields, "description") else "total"


def dimensions_of(fields: Row) -> dict[str, str | None]:
    tier = text(fields, "service_tier")
    return {
        "scope_id": text(fields, "workspace_id"),
        "api_key_id": text(fields, "api_key_id"),
        "model": text(fields, "model"),
        "service_tier": tier and tier.lower(),
        "inference_geo": region(text(fields, "inference_geo")),
        "context_window": context_band(text(fields, "context_window")),
    }


def analytics_dimensions(group: Row) -> dict[str, str | None]:
    """Grouped by tier and speed, a model's row that names neither is standard."""
    known = dimensions_of(group)
    unmarked = known["model"] and "standard"
    return known | {
        "service_tier": known["service_tier"] or unmarked,
        "speed": text(group, "speed") or unmarked,
    }


def counts_of(usage: Row) -> dict[str, int]:
    writes = usage.get("cache_creation") or {}
    return {
        "input": amounts.count(usage["uncached_input_tokens"]),
        "cache_read": optional_count(usage, "cache_read_input_tokens"),
        "cache_write": optional_count(writes, "ephemeral_5m_input_tokens"),
        "cache_write_1h": optional_count(writes, "ephemeral_1h_input_tokens"),
        "output": amounts.count(usage["output_tokens"]),
        "web_search": optional_count(usage.get("server_tool_use") or {}, "web_search_requests"),
    }


def region(label: str | None) -> str | None:
    return None if label is None or label.lower() == "not_available" else label.lower()


def context_band(label: str | None) -> str | None:
    """`0-200k` and `≤ 200k` are short; `200k-1M` and `> 200k` are long."""
    if label is None or not re.search(r"\dk", label, re.I):
        return None
    return "long" if re.match(r">|[1-9]\d*k ?\S", label, re.I) else "short"
