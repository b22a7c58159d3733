"""List prices from genai-prices and the config, as dollars per unit for SQL to apply."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices, TimeOfDateConstraint

from tieout.connectors.models import (
    LOCAL_RUNNERS,
    bare_name,
    family_name,
    is_free,
    seller_of,
    snapshot_name,
    stem_of,
    undated_name,
    vendor_of,
)
from tieout.schemas.bills import MEDIA, MEDIA_COMPONENTS
from tieout.schemas.config import PriceOverride
from tieout.schemas.table import Row

PRICE_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
    "web_search": "web_searches_kcount",
    **{f"input_{medium}": f"input_{medium}_mtok" for medium in MEDIA},
    **{f"cache_read_{medium}": f"cache_{medium}_read_mtok" for medium in MEDIA},
    **{f"output_{medium}": f"output_{medium}_mtok" for medium in MEDIA},
}
# Prices that genai-prices lists, of things that calls keep no count of.
UNCOUNTED = {
    "requests_kcount": "a fee for each request",
    "audio_hours": "a price for each second of audio",
    "input_audio_hours": "a price for each second of audio",
    "output_reasoning_mtok": "the price of reasoning tokens",
    "output_citation_mtok": "the price of citation tokens",
    "input_mchars": "a price for each character",
    "input_document_kpages": "a price for each page",
    "input_text_messages_kcount": "a price for each message",
}
# As genai-prices does, a kind of input with no price of its own costs what the broader kind does.
BROADER = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"} | {
    f"cache_read_{medium}": f"input_{medium}" for medium in MEDIA
}
# Of the standard price, where genai-prices lists none for the tier.
TIER_FACTORS = {"batch": Decimal("0.5"), "flex": Decimal("0.5"), "incentivized": Decimal(0)}
# What genai-prices may list a tier as.
TIER_CONTEXTS = {
    "batch": [{"processing": "batch"}],
    "priority": [{"service_tier": "priority"}, {"service_tier": "fast"}],
}
HOURLY_TIERS = ("peak", "off-peak")
WEEKENDS_OFF_PEAK_FROM = {"deepseek": date(2026, 8, 23)}
NOON = time(12)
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


class Hours(NamedTuple):
    """A part of a day that has its own price."""

    since_minute: int
    until_minute: int
    service_tier: str
    price: ModelPrice


def price_rows(purchase: Purchase, overrides: Sequence[PriceOverride]) -> Iterator[Row]:
    """A row of `Prices` for each prompt size and time of day that has its own price. With none, one row of nulls."""
    parts = priced_hours(purchase)
    if not parts:
        yield from band_rows(purchase, overrides)
    for since, until, tier, price in parts:
        for row in band_rows(purchase._replace(service_tier=tier), overrides, price):
            yield {**row, "service_tier": tier, "since_minute": since, "until_minute": until}


def band_rows(
    purchase: Purchase, overrides: Sequence[PriceOverride], hourly: ModelPrice | None = None
) -> Iterator[Row]:
    bands = rates_by_band(purchase, overrides, hourly)
    dearest = rates_by_band(
        purchase._replace(speed=purchase.speed or "fast", inference_geo="us"), overrides, hourly
    )
    top_input = max(rates.get("input", Decimal(0)) for rates in dearest.values())
    for (above, rates), up_to in zip(bands.items(), [*list(bands)[1:], None], strict=True):
        per_unit = {
            component: (rate / (1000 if component == "web_search" else 1_000_000)).quantize(PICODOLLAR)
            for component, rate in rates.items()
        }
        media = {name: f"{per_unit.pop(name):f}" for name in MEDIA_COMPONENTS if name in per_unit}
        yield {
            "model_key": model_key(purchase.seller, purchase.model),
            "above_tokens": above,
            "up_to_tokens": up_to,
            "top_markup": float(top_input / rates["input"]) if rates.get("input") else 1.0,
            "media_usd": json.dumps(media) if media else None,
            "left_out": left_out(purchase, rates),
        } | {f"{component}_usd": rate for component, rate in per_unit.items()}


def left_out(purchase: Purchase, rates: Rates) -> str | None:
    """What else the model charges for, so that its calls can be put in doubt."""
    model = find_model(purchase.seller, purchase.model)
    if not model or not any(rates.values()):
        return None
    listed = model.get_prices(datetime.combine(purchase.day, NOON, UTC))
    missing = {what for key, what in UNCOUNTED.items() if getattr(listed, key)}
    name = (purchase.model or "").lower()
    if re.search(r":online$|-search-(preview|api)", name):
        missing.add("the search that each request makes")
    if re.search(r"-(audio|realtime)\b", name) and not rates.keys() & {"input_audio", "output_audio"}:
        missing.add("the price of audio tokens")
    return " and ".join(sorted(missing)) or None


def priced_hours(purchase: Purchase) -> list[Hours]:
    """The whole day in parts, where a model's own maker charges by the hour. Otherwise none."""
    model = find_model(purchase.seller, purchase.model)
    is_plain = purchase.service_tier in (None, "standard", *HOURLY_TIERS)
    if not (model and is_plain and purchase.seller == vendor_of(purchase.model)):
        return []
    entries = model.prices if isinstance(model.prices, list) else []
    windows = [entry.constraint for entry in entries if isinstance(entry.constraint, TimeOfDateConstraint)]
    if not windows:
        return []
    edges = {
        60 * edge.hour + edge.minute for window in windows for edge in (window.start_time, window.end_time)
    }
    spans = list(pairwise(sorted({0, *edges, 24 * 60})))
    day = purchase.day
    is_day_off = day.weekday() >= 5 and day >= WEEKENDS_OFF_PEAK_FROM.get(purchase.seller or "", date.max)
    prices = [
        price_at(model, datetime.combine(day, NOON if is_day_off else time(*divmod(since, 60)), UTC))
        for since, _ in spans
    ]
    rates = [rate_at(price, "input", 0) or 0 for price in prices]
    if min(rates) == max(rates):
        return []
    return [
        Hours(*span, "peak" if rate > min(rates) else "off-peak", price)
        for span, rate, price in zip(spans, rates, prices, strict=True)
    ]


def price_at(model: ModelInfo, at: datetime) -> ModelPrice:
    """genai-prices cannot date a daily window, so it lists each beside the latest price that it goes with.

    Earlier dated prices move by the same ratio within the window, and the undated one before those is flat.
    """
    entries = model.prices if isinstance(model.prices, list) else []
    latest = price = entries[0].prices
    for entry in entries[1:]:
        is_active = entry.constraint is None or entry.constraint.active(at)
        if not isinstance(entry.constraint, TimeOfDateConstraint):
            latest, price = entry.prices, entry.prices if is_active else price
        elif is_active and (price is latest or price is not entries[0].prices):
            price = ModelPrice(
                **{
                    key: rate * getattr(price, key) / getattr(latest, key)
                    for key, rate in vars(entry.prices).items()
                    if getattr(price, key) and getattr(latest, key)
                }
            )
    return price


def rates_by_band(
    purchase: Purchase, overrides: Sequence[PriceOverride], hourly: ModelPrice | None
) -> dict[int, Rates]:
    """A standard price in the config moves the model's batch, fast and long-context prices in step with it."""
    if is_free(purchase.model):
        return {0: {component: Decimal(0) for component in PRICE_KEYS if component != "web_search"}}
    # Bedrock charges the maker's own price for global inference.
    is_global = purchase.seller == "bedrock" and purchase.inference_geo == "global"
    model = find_model(None if is_global else purchase.seller, purchase.model)
    tier = purchase.service_tier or "standard"
    noon = datetime.combine(purchase.day, NOON, UTC)
    standard = model.get_prices(noon) if model else ModelPrice()
    listed, factor = (hourly, Decimal(1)) if hourly else variant_price(model, noon, tier, purchase.speed)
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
    usual_factor = TIER_FACTORS.get(tier, Decimal(1))
    if model is None:
        return ModelPrice(), usual_factor
    standard, standard_now = model.get_prices(at), rate_at(model.get_prices(FAR_FUTURE), "input", 0)
    pace = {} if tier == "batch" else {"speed": speed or "standard"}
    contexts = [context | pace for context in TIER_CONTEXTS.get(tier, [{"service_tier": tier}])]
    for context in contexts:
        if (price := model.get_prices(at, context)) != standard:
            return price, Decimal(1)
    for context in contexts:
        variant_now = rate_at(model.get_prices(FAR_FUTURE, context), "input", 0)
        if variant_now and standard_now and variant_now != standard_now:
            return standard, variant_now / standard_now
    return standard, usual_factor


def waiting_discount(seller: str | None, model: str | None) -> Decimal:
    """The share of the standard price that batch or flex takes off. Zero where the price list has neither."""
    entry = find_model(seller, model)
    if entry is None:
        return Decimal(0)
    contexts = ({}, *TIER_CONTEXTS["batch"], {"service_tier": "flex"})
    standard, *others = (rate_at(entry.get_prices(FAR_FUTURE, each), "input", 0) for each in contexts)
    return 1 - min(rate or standard for rate in others) / standard if standard else Decimal(0)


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
    if (seller_of(model) or seller) in LOCAL_RUNNERS:
        return None
    if snapshot := listed_snapshots(seller).get(snapshot_name(model)):
        return snapshot
    vendor = vendor_of(model)
    if seller == "focus":  # any cloud's export, so only the id can tell whose prices apply
        seller = seller_of(model)
    attempts = [(vendor, bare_name(model)), (vendor, family_name(model))]
    if seller == "bedrock":
        attempts = [("aws", model), *attempts, ("aws", f"amazon.{family_name(model)}")]
    elif seller and seller != vendor:
        attempts.insert(0, (seller, model))
    for provider_id, name in attempts:
        try:
            entry = get_snapshot().find_provider_model(name, None, provider_id, None)[1]
        except LookupError:
            continue
        if not has_unknown_suffix(entry, name):
            return entry
    return None


def has_unknown_suffix(entry: ModelInfo, name: str) -> bool:
    """genai-prices matches many ids by how they begin, so a fine-tune or a later version would pass for the model.

    A listed beginning that ends in a separator, as those of its fine-tunes do, is meant to be followed by anything.
    """
    stem = stem_of(name)
    beginnings = (stem[:length] for length in range(1, len(stem)))
    listed = next((each for each in beginnings if entry.is_match(f"{each}?")), "")
    return listed[-1:].isalnum() and stem != stem_of(entry.id)


@cache
def listed_snapshots(seller: str | None) -> dict[str, ModelInfo]:
    """The seller's entries whose ids end in a month and day, and that are not priced as the undated model is."""
    providers = (provider for provider in get_snapshot().providers if provider.id == seller)
    entries = {bare_name(entry.id): entry for provider in providers for entry in provider.models}
    return {
        snapshot_name(name): entry
        for name, entry in entries.items()
        if undated_name(name) != family_name(name)
        and not ((usual := entries.get(undated_name(name))) and usual.prices == entry.prices)
    }


@cache
def model_key(seller: str | None, model: str | None) -> str | None:
    """What logs and bills are matched on: the family, but for a snapshot that is priced apart from it."""
    if not model:
        return None
    family = undated_name(model)
    if seller in ("bedrock", "focus"):
        return family.removesuffix("-preview").replace(".0-", "-")  # their bills seldom name the release
    if snapshot_name(model) in listed_snapshots(seller):
        return snapshot_name(model)
    own, usual = find_model(seller, bare_name(model)), find_model(seller, family)
    return bare_name(model) if own and usual and own.prices != usual.prices else family
