"""OpenAI's results as ledger and usage rows. Its API and its downloads use the same fields."""

import re
from decimal import Decimal

from tieout.connectors import amounts
from tieout.connectors.rows import dimensions, ledger_row, optional_count, text, usage_rows
from tieout.schemas.bills import MEDIA_COMPONENTS, TOOL_COMPONENTS
from tieout.schemas.table import Row

# As line items and the token_type field spell them, once underscores and a final "tokens" are gone.
TOKEN_KINDS = {
    "input": "input",
    "cached input": "cache_read",
    "input cached": "cache_read",
    "cache writes": "cache_write",
    "cache writes - 30m": "cache_write",
    "input cache write 30m": "cache_write",
    "cache writes - 12hr": "cache_write_1h",
    "input cache write 12h": "cache_write_1h",
    "output": "output",
    "total": "tokens",
}
TOOLS = {
    "web search tool calls": "web_search",
    "file search tool calls": "file_search",
    "code interpreter": "code_execution",
}
TIER_ALIASES = {"default": "standard", "auto": "standard", "fast": "priority", "batch api": "batch"}
TIERS = ("standard", "batch", "flex", "priority", "scale", "ultrafast", "incentivized")
MODEL_AND_MODALITY = re.compile(r"(\S+)(?: (text|audio|image))?")


def cost_lines(result: Row) -> list[Row]:
    line_item = text(result, "line_item")
    unit = unit_of(result)
    component, known = understand(line_item, text(result, "token_type")) if line_item else ("total", {})
    known["model"] = known.get("model") or text(result, "model")
    what = dimensions(component, **owners_of(result), **known)
    list_usd = None if result.get("list_amount") is None else dollars(result["list_amount"])
    quantity = units(result.get("quantity"), unit, component)
    billed_usd = dollars(result["amount"])
    return [
        ledger_row(what, line_item, billed_usd, list_usd, quantity, result["amount"].get("currency") or "usd")
    ]


def unit_of(result: Row) -> str | None:
    return text(result, "quantity_unit") if "quantity_unit" in result else "tokens"


def understand(line_item: str, token_type: str | None) -> tuple[str, dict[str, str | None]]:
    """The component and dimensions of `[prefix | ]model[ modality][, kind][, long context]`, or a product."""
    *prefixes, charge = (part.strip() for part in line_item.split("|"))
    product, *details = (part.strip() for part in charge.split(","))
    tiers = [tier_named(prefix) for prefix in prefixes] or ["standard"]
    is_plain_use = len(tiers) == 1 and tiers[0] in TIERS
    if is_plain_use and product.lower() in TOOLS:
        return TOOLS[product.lower()], {}

    kinds = [detail for detail in details if detail.lower() != "long context"]
    named = MODEL_AND_MODALITY.fullmatch(product)
    is_embedding = "embedding" in product
    if not named or not (kinds or token_type or is_embedding):
        return "other", {}
    model, modality = named.groups()
    component = token_component(kinds, token_type) if is_plain_use else "other"
    if modality not in (None, "text"):
        component = f"{component}_{modality}" if f"{component}_{modality}" in MEDIA_COMPONENTS else "other"
    return "input" if is_embedding and component == "tokens" else component, {
        "model": re.sub(r"(?<=\d)_(?=\d)", ".", model),  # the dashboard writes gpt-5_1
        "service_tier": tiers[0],
        "context_window": "short" if kinds == details else "long",
    }


def token_component(kinds: list[str], token_type: str | None) -> str:
    """The token_type field outranks the wording, unless all that it says is "total"."""
    kind = token_type if token_type not in (None, "total") else ", ".join(kinds)
    return TOKEN_KINDS.get((kind or "total").lower().replace("_", " ").removesuffix(" tokens"), "other")


def tier_named(name: str) -> str:
    tier = re.sub(r"[-_ ]tier$", "", name.lower())
    return TIER_ALIASES.get(tier, tier)


def dollars(amount: Row | None) -> Decimal:
    if amount is None:
        raise ValueError("an amount is null")
    return amounts.usd(amount["value"])


def units(quantity: object, unit: str | None, component: str) -> Decimal | None:
    if quantity is None or (power := unit_power(unit, component)) is None:
        return None
    return amounts.quantity(quantity, in_thousands=bool(power))


def unit_power(unit: str | None, component: str) -> int | None:
    """The power of ten that gives single tokens or calls. Seconds, images and unnamed units are neither."""
    is_tool = component in TOOL_COMPONENTS
    known_units = (None, "calls", "requests") if is_tool else ("tokens", "1000_tokens")
    if unit not in known_units or component == "total":
        return None
    return 3 if unit == "1000_tokens" else 0


def owners_of(result: Row) -> dict[str, str | None]:
    return {"scope_id": text(result, "project_id"), "api_key_id": text(result, "api_key_id")}


def completions_usage(result: Row) -> list[Row]:
    """Audio and images are billed on lines of their own, so they are counted apart from text."""

    def count(*names: str) -> int:
        return sum(optional_count(result, f"{name}_tokens") for name in names)

    cached, long_writes = count("input_cached"), count("input_cache_write_12h")
    writes = count("input_cache_write") or count("input_cache_write_30m") + long_writes
    counts = {
        "input": amounts.count(result["input_tokens"])
        - cached
        - writes
        - count("input_audio", "input_image"),
        "cache_read": cached - count("input_cached_audio", "input_cached_image"),
        "cache_write": writes - long_writes,
        "cache_write_1h": long_writes,
        "output": amounts.count(result["output_tokens"]) - count("output_audio", "output_image"),
    }
    for medium in ("audio", "image"):
        counts |= {
            f"input_{medium}": count(f"input_{medium}"),
            f"cache_read_{medium}": count(f"input_cached_{medium}"),
            f"output_{medium}": count(f"output_{medium}"),
        }
    return counted(result, counts, usage_tier(result))


def usage_tier(result: Row) -> str | None:
    if result.get("batch") is True:
        return "batch"
    if tier := text(result, "service_tier"):
        return tier_named(tier)
    return "standard" if result.get("batch") is False else None


def embeddings_usage(result: Row) -> list[Row]:
    return counted(result, {"input": amounts.count(result["input_tokens"])})


def tool_usage(component: str, result: Row) -> list[Row]:
    return counted(result, {component: amounts.count(result["num_requests"])})


def counted(result: Row, counts: dict[str, int], tier: str | None = None) -> list[Row]:
    requests = (
        None if result.get("num_model_requests") is None else amounts.count(result["num_model_requests"])
    )
    return usage_rows(counts, requests, **owners_of(result), model=text(result, "model"), service_tier=tier)
