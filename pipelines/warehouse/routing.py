"""Whose bill a call is on, and whose task a key is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from heapq import merge
from typing import Any, Generic, NamedTuple, TypeVar

from tieout.connectors.lookups import Sheet
from tieout.connectors.models import family_name, seller_named, seller_of, vendor_of
from tieout.schemas.config import Config, Owner, Payers, Tag
from tieout.schemas.config.logs import LogSource

Entry = TypeVar("Entry", bound=Payers)
Sellers = dict[tuple[date, str], str]  # by day and model family

# A FOCUS export could be any cloud's, so only its name in the config tells which.
CLOUDS = {
    "azure": re.compile(r"azure|microsoft|foundry", re.I),
    "google": re.compile(r"google|gcp|vertex|gemini", re.I),
    "bedrock": re.compile(r"bedrock|aws|amazon", re.I),
}


def route(config: Config, logged_provider: str | None, model: str | None) -> str | None:
    """The configured provider that bills a call. Where none does, or several might, the seller's own name."""
    if logged_provider in config.providers:
        return logged_provider
    named = [name for name in config.providers if name.lower() == (logged_provider or "").lower()]
    if len(named) == 1:
        return named[0]
    seller = seller_named(logged_provider) if logged_provider else seller_of(model)
    if not logged_provider and seller is None:
        # `anthropic/claude-...` is how OpenRouter names a model, but proxies write it for direct calls too.
        is_resold = "/" in (model or "") and rival_accounts(config, "openrouter")
        seller = "openrouter" if is_resold else vendor_of(model)
    if seller is None:
        return None
    accounts = rival_accounts(config, seller)
    accounts = [name for name in accounts if name.lower() == seller] or accounts
    return accounts[0] if len(accounts) == 1 else seller


def sole_sellers(billed: Iterable[tuple[Any, ...]]) -> Sellers:
    """For calls that `route` cannot place: the one provider, if there is just one, that billed a model on a day."""
    found = defaultdict(set)
    for provider, day, model, *_ in billed:
        if model:
            found[day, family_name(model)].add(provider)
    return {key: providers.pop() for key, providers in found.items() if len(providers) == 1}


def source_accounts(config: Config, source: LogSource) -> dict[str, str]:
    """A source's own account, by the seller's name that its lines use for it.

    SDKs and proxies know the seller and not the account. A native line can name an account, and is believed.
    """
    names_accounts = source.format == "native" or "provider" in source.fields
    return {
        seller: source.provider
        for seller in sellers(config)
        if source.provider
        and source.provider in rival_accounts(config, seller)
        and route(config, seller, None) != source.provider
        and not (names_accounts and seller in config.providers)
    }


def vouched_sources(config: Config) -> list[str]:
    """The sources that the config puts on a bill: by its account, its keys or scopes, or `subscription = false`."""
    settings = {"subscription", "provider", "api_key_ids", "scope_ids"}
    return sorted({source.name for source in config.logs if settings & source.model_fields_set})


def could_bill(config: Config, name: str, logged_provider: str | None, model: str | None) -> bool:
    """Whether such a call, from one source or another, might be on this provider's bill."""
    provider = route(config, logged_provider, model)
    seller = (logged_provider or "").lower()
    return provider in (name, None) or any(
        source_accounts(config, source).get(seller) == name for source in config.logs
    )


def disputed_sellers(config: Config) -> Iterator[tuple[str, list[str]]]:
    """Each seller whose name alone does not choose among its accounts, with those accounts."""
    for seller in sellers(config):
        accounts = rival_accounts(config, seller)
        if accounts and route(config, seller, None) not in accounts:
            yield seller, sorted(accounts)


def sellers(config: Config) -> list[str]:
    return sorted({*CLOUDS, *(provider.type for provider in config.providers.values())})


def rival_accounts(config: Config, seller: str) -> list[str]:
    """The configured providers that a seller's name could mean."""
    types = {name: provider.type for name, provider in config.providers.items()}
    own = [name for name in types if seller in (types[name], name.lower())]
    if seller not in CLOUDS:
        return own
    exports = [name for name in types if types[name] == "focus" and name not in own]
    return own + [name for name in exports if CLOUDS[seller].search(name)] or [
        name for name in exports if not any(cloud.search(name) for cloud in CLOUDS.values())
    ]


class Payer(NamedTuple):
    """A key and its scope, as a bill names them."""

    provider: str
    scope_id: str | None
    scope_name: str | None
    api_key_id: str | None
    api_key_name: str | None


class Directory(Generic[Entry]):
    """Tags or owners, found by name, because there may be as many of them as there are keys."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.places: dict[tuple[str, str, str | None], list[int]] = defaultdict(list)
        for place, entry in enumerate(entries):
            field = "pattern" if entry.pattern else "api_key_id" if entry.api_key_id else "scope_id"
            self.places[entry.provider, field, entry.api_key_id or entry.scope_id].append(place)

    def matches(self, payer: Payer) -> Iterator[tuple[int, re.Match[str] | None]]:
        """The places of a payer's entries, best first.

        A key's entry wins over its scope's, an id over a pattern, and an earlier entry over a later one.
        """
        for field, name in (("api_key_id", payer.api_key_name), ("scope_id", payer.scope_name)):
            named = (
                self.places.get((payer.provider, field, each), []) for each in {getattr(payer, field), name}
            )
            yield from ((place, None) for place in merge(*named))
            for place in self.places.get((payer.provider, "pattern", None), []):
                if name and (pattern := self.entries[place].pattern) and (match := pattern.search(name)):
                    yield place, match

    def entry_for(self, payer: Payer) -> tuple[Entry | None, re.Match[str] | None]:
        return next(((self.entries[place], match) for place, match in self.matches(payer)), (None, None))


def tagged_task(tags: Directory[Tag], payer: Payer) -> str | None:
    tag, match = tags.entry_for(payer)
    return (tag and tag.task_id) or (match and match[1]) or None


def owner_labels(owners: Directory[Owner], sheets: Iterable[Sheet], payer: Payer) -> dict[str, str]:
    """Empty for a payer that has no owner."""
    owner, _ = owners.entry_for(payer)
    names = {
        "provider": payer.provider,
        "workspace": payer.scope_name or payer.scope_id,
        "api_key": payer.api_key_name or payer.api_key_id,
    }
    return looked_up(owner.labels, sheets, names) if owner else {}


def looked_up(
    labels: dict[str, str], sheets: Iterable[Sheet], names: Mapping[str, str | None]
) -> dict[str, str]:
    """With what the sheets add for them, and for the built-in labels in `names`."""
    for sheet in sheets:
        labels = sheet.labels.get({**labels, **names}.get(sheet.on) or "", {}) | labels
    return labels
