"""Whose bill a call is on, and whose task a key is."""

from tieout.connectors.models import vendor_of
from tieout.schemas.config import Config


def route(config: Config, logged_provider: str | None, model: str | None) -> str | None:
    """The configured provider that bills a call. Where none does, or several might, the seller's own name."""
    if logged_provider in config.providers:
        return logged_provider
    seller = logged_provider.lower() if logged_provider else vendor_of(model)
    accounts = [name for name, provider in config.providers.items() if provider.type == seller]
    named = [name for name in config.providers if name.lower() == seller]
    return next((names[0] for names in (named, accounts) if len(names) == 1), seller)


def tagged_task(
    config: Config,
    provider: str,
    scope_id: str | None,
    scope_name: str | None,
    key_id: str | None,
    key_name: str | None,
) -> str | None:
    """A key's tag wins over its scope's, an id over a pattern, and an earlier entry over a later one."""
    tags = [tag for tag in config.tags if tag.provider == provider]
    for field, own_id, name in (("api_key_id", key_id, key_name), ("scope_id", scope_id, scope_name)):
        for tag in tags:
            if getattr(tag, field) in {own_id, name} - {None}:
                return tag.task_id
        for tag in tags:
            if tag.pattern and name and (match := tag.pattern.search(name)):
                return tag.task_id or match[1] or None
    return None
