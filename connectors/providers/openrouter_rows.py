"""What OpenRouter's API and its downloads have in common. One charge covers every type of token."""

from decimal import Decimal

from tieout.connectors.rows import dimensions, ledger_row, usage_rows
from tieout.schemas.table import Row
from tieout.schemas.wording import dollars


def token_line(
    model: str | None, key_name: str | None, billed_usd: Decimal, tokens: int, request_id: str | None = None
) -> Row:
    is_total = billed_usd and not (model or request_id)
    what = dimensions(
        "total" if is_total else "tokens", model=model, api_key_id=key_name, api_key_name=key_name
    )
    quantity = Decimal(tokens) if tokens and not is_total else None
    return {**ledger_row(what, model, billed_usd, quantity=quantity), "request_id": request_id}


def fee_line(
    model: str | None, key_name: str | None, component: str, billed_usd: Decimal, request_id: str | None
) -> Row:
    """A search, or the fee on a BYOK request. It buys no tokens, so no other call's tokens can claim it."""
    what = dimensions(component, model=model, api_key_id=key_name, api_key_name=key_name)
    line_item = "web search" if component == "web_search" else "BYOK fee"
    return {**ledger_row(what, line_item, billed_usd), "request_id": request_id}


def token_usage(
    model: str | None, key_name: str | None, requests: int, prompt: int, cached: int, output: int
) -> list[Row]:
    """Cache writes are not counted apart from input. Cached tokens can exceed the prompt's."""
    counts = {"input": max(0, prompt - cached), "cache_read": cached, "output": output}
    return usage_rows(counts, requests, model=model, api_key_id=key_name, api_key_name=key_name)


def byok_notes(byok_usd: Decimal) -> list[str]:
    if not byok_usd:
        return []
    return [
        f"About {dollars(byok_usd)} ran on your own provider keys (BYOK) and is on those providers' bills. Only "
        "OpenRouter's fee is counted here. For tasks to bear the rest, log those calls with the upstream `provider`."
    ]
