"""What the sandbox's providers charge. Amounts are whole picodollars."""

from decimal import Decimal
from functools import cache
from typing import NamedTuple

COMPONENTS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "web_search")
WEB_SEARCH = 10**10  # a cent
SMALLEST_CHARGE = 10**4  # a millionth of a cent


class Price(NamedTuple):
    per_million: str  # dollars for each kind of token, in the order of COMPONENTS
    long_above: int | None = None  # a longer prompt doubles the input prices, and adds half to output


PRICES = {
    "claude-opus-5-5": Price("4 0.20 5 8 20"),
    "claude-sonnet-5-5": Price("2 0.10 2.50 4 10"),
    "claude-sonnet-4-5": Price("3 0.30 3.75 6 15", long_above=200_000),
    "claude-haiku-4-5": Price("1 0.10 1.25 2 5"),
    "gpt-6.1-sol": Price("2 0.10 2.50 2.50 10", long_above=272_000),
    "gpt-6.1-terra": Price("1 0.05 1.25 1.25 5", long_above=272_000),
    "gemini-3-pro-preview": Price("2 0.20 2 2 12", long_above=200_000),
    "nova-micro": Price("0.035 0.00875 0 0 0.14"),
    "text-embedding-3-small": Price("0.02 0 0 0 0"),
}
TIER_PERCENT = {"standard": 100, "batch": 50, "flex": 50, "priority": 200}
PREPAID_TIERS = {("anthropic", "priority")}  # counted, but paid for by a commitment


@cache
def price_of(model: str) -> Price:
    """Snapshots and resellers' spellings cost what the model does."""
    for name, price in PRICES.items():
        if name.replace(".", "-") in model.replace(".", "-"):
            return price
    raise ValueError(f"The sandbox has no price for {model}. It knows {', '.join(PRICES)}.")


@cache
def unit_prices(provider: str, model: str, tier: str, is_long: bool) -> tuple[int, ...]:
    percent = 0 if (provider, tier) in PREPAID_TIERS else TIER_PERCENT[tier]
    markups = (200, 200, 200, 200, 150) if is_long else (100,) * 5
    dollars = map(Decimal, price_of(model).per_million.split())
    tokens = (int(each * 100 * percent * markup) for each, markup in zip(dollars, markups, strict=True))
    return (*tokens, WEB_SEARCH)


Discount = Decimal | float | str  # a share of the list price, such as 0.15


def discounted(listed: int, discount: Discount) -> int:
    """Rounded to what a report can show, so that every grouping of a bill has the same total."""
    kept, whole = share_kept(discount)
    step = whole * SMALLEST_CHARGE
    return (listed * kept + step // 2) // step * SMALLEST_CHARGE


@cache
def share_kept(discount: Discount) -> tuple[int, int]:
    return (1 - Decimal(str(discount))).as_integer_ratio()


def dollars(picodollars: int) -> Decimal:
    return Decimal(picodollars).scaleb(-12)
