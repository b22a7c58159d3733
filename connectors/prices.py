"""List prices from genai-prices and the config, as dollars per unit for SQL to apply."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from tieout.connectors.models import bare_name, family_name, vendor_of
from tieout.schemas.config import PriceOverride
from tieout.schemas.table import Row

PRICE_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
    "web_search": "web_searches_kcount",
}
# As genai-prices does, a kind of input with no price of its own costs what the broader kind does.
BROADER = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
HALF_PRICE_TIERS = ("batch", "flex")
US_INFERENCE_MARKUP = Decimal("1.1")
PICODOLLAR = Decimal("1e-12")
FAR_FUTURE = datetime.max.replace(tzinfo=UTC)

Rates = dict[str, Decimal]  # per million tokens, or per thousand searches


class Purchase(NamedTuple):
    """All that a price depends on, but for the size of the prompt."""

    provider: str | None
    seller: str | None  # the provider's type
    day: date
    model: str | None
    service_tier: str | None
    speed: str | None
    inference_geo: str | None


def price_rows(purchase: Purchase, overrides: Sequence[PriceOverride]) -> Iterator[Row]:
    """A row of `Prices` for each prompt size that has its own price. With no price, one row of nulls."""
    bands = rates_by_band(purchase, overrides)
    dearest = rates_by_band(purchase._replace(speed=purchase.speed or "fast", inference_geo="us"), overrides)
    top_input = max(rates.get("input", Decimal(0)) for rates in dearest.values())
    for (above, rates), up_to in zip(bands.items(), [*list(bands)[1:], None], strict=True):
        yield {
            "model_key": model_key(purchase.seller, purchase.model),
            "above_tokens": above,
            "up_to_tokens": up_to,
            "top_markup": float(top_input / rates["input"]) if rates.get("input") else 1.0,
        } | {
            f"{component}_usd": (rate / (1000 if component == "web_search" else 1_000_000)).quantize(
                PICODOLLAR
            )
            for component, rate in rates.items()
        }


def rates_by_band(purchase: Purchase, overrides: Sequence[PriceOverride]) -> dict[int, Rates]:
    """A standard price in the config moves the model's batch, fast and long-context prices in step with it."""
    # Bedrock charges the maker's own price for global inference.
    is_global = purchase.seller == "bedrock" and purchase.inference_geo == "global"
    model = find_model(None if is_global else purchase.seller, purchase.model)
    tier = purchase.service_tier or "standard"
    noon = datetime.combine(purchase.day, time(12), UTC)
    standard = model.get_prices(noon) if model else ModelPrice()
    listed, factor = variant_price(model, noon, tier, purchase.speed)
    markup = (
        US_INFERENCE_MARKUP
        if purchase.inference_geo == "us"
        and vendor_of(purchase.model) == "anthropic"
        and purchase.seller != "bedrock"  # its regional prices include this
        else 1
    )
    own_standard = configured_rates(purchase, "standard", overrides)
    own_tier = configured_rates(purchase, tier, overrides) if tier != "standard" else {}

    bands = {}
    for above in thresholds(listed):
        rates: Rates = {}
        for component in PRICE_KEYS:
            rate, base = rate_at(listed, component, above), rate_at(standard, component, 0)
            if component in own_standard:
                rate = own_standard[component] * (rate / base if rate and base else 1)
            if rate is not None:
                rates[component] = rate if component == "web_search" else rate * factor * markup
        rates |= own_tier
        for component, broader in BROADER.items():
            if component not in rates and broader in rates and model:
                rates[component] = rates[broader]
        bands[above] = rates
    return bands


def variant_price(
    model: ModelInfo | None, at: datetime, tier: str, speed: str | None
) -> tuple[ModelPrice, Decimal]:
    """The price at a tier and speed, and a factor to apply to it.

    genai-prices answers with the standard price for days before it began to record a tier.
    Those get the ratio that the tier has now.
    """
    usual_factor = Decimal("0.5") if tier in HALF_PRICE_TIERS else Decimal(1)
    if model is None:
        return ModelPrice(), usual_factor
    context = (
        {"processing": "batch"} if tier == "batch" else {"service_tier": tier, "speed": speed or "standard"}
    )
    price = model.get_prices(at, context)
    if price != model.get_prices(at):
        return price, Decimal(1)
    variant_now = rate_at(model.get_prices(FAR_FUTURE, context), "input", 0)
    standard_now = rate_at(model.get_prices(FAR_FUTURE), "input", 0)
    if variant_now and standard_now and variant_now != standard_now:
        return price, variant_now / standard_now
    return price, usual_factor


def configured_rates(purchase: Purchase, tier: str, overrides: Sequence[PriceOverride]) -> Rates:
    """Where entries overlap, the later one in the config wins."""
    rates: Rates = {}
    for entry in overrides:
        if (
            family_name(entry.model) == family_name(purchase.model or "")
            and entry.provider in (None, purchase.provider)
            and entry.service_tier == tier
            and entry.first_day <= purchase.day <= entry.last_day
        ):
            rates |= entry.model_dump(include=set(PRICE_KEYS), exclude_none=True)
    return rates


def thresholds(price: ModelPrice) -> list[int]:
    rates = (getattr(price, key) for key in PRICE_KEYS.values())
    return sorted(
        {0, *(tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers)}
    )


def rate_at(price: ModelPrice, component: str, above_tokens: int) -> Decimal | None:
    rate: Decimal | TieredPrices | None = getattr(price, PRICE_KEYS[component])
    if isinstance(rate, TieredPrices):
        return next((tier.price for tier in reversed(rate.tiers) if tier.start <= above_tokens), rate.base)
    return rate


@cache
def find_model(seller: str | None, model: str | None) -> ModelInfo | None:
    """The seller's own entry, or else the maker's."""
    if not model:
        return None
    vendor = vendor_of(model)
    attempts = [(vendor, bare_name(model)), (vendor, family_name(model))]
    if seller == "bedrock":
        attempts = [("aws", model), *attempts, ("aws", f"amazon.{family_name(model)}")]
    elif seller and seller != vendor:
        attempts.insert(0, (seller, model))
    for provider_id, name in attempts:
        try:
            return get_snapshot().find_provider_model(name, None, provider_id, None)[1]
        except LookupError:
            continue
    return None


@cache
def model_key(seller: str | None, model: str | None) -> str | None:
    """What logs and bills are matched on: the family, but for a snapshot that is priced apart from it."""
    if not model:
        return None
    family = family_name(model)
    if seller in ("bedrock", "focus"):
        return family.removesuffix("-preview").replace(".0-", "-")  # their bills seldom name the release
    own, usual = find_model(seller, bare_name(model)), find_model(seller, family)
    return bare_name(model) if own and usual and own.prices != usual.prices else family
