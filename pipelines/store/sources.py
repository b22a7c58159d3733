"""The settings of each log source, kept so that a change reaches the lines of files that are gone."""

from pathlib import Path
from typing import Any

from tieout.connectors.models import SELLER_NAMES
from tieout.pipelines.store.manifest import Manifest, Source
from tieout.schemas.config import Config
from tieout.schemas.config.logs import TOTALLING_FORMATS, LogSource

BILLING = ("provider", "api_key_ids", "scope_ids", "subscription")  # what can change with no file to read


def note_sources(config: Config, store: Path, manifest: Manifest) -> bool:
    """Bring the manifest's sources up to date, and say whether that changed them."""
    before = dict(manifest.sources)
    names = [source.name for source in config.logs]
    for source in config.logs:
        settings = source.model_dump(mode="json", exclude_defaults=True)
        if names.count(source.name) > 1:  # their lines cannot be told apart
            manifest.sources.pop(source.name, None)
        elif old := before.get(source.name):
            changed = {name for name in BILLING if old.settings.get(name) != settings.get(name)}
            former = [old.settings["provider"]] if "provider" in changed & old.settings.keys() else []
            manifest.sources[source.name] = Source(
                settings, old.is_amended or bool(changed), [*old.former_providers, *former]
            )
        else:
            # Lines of 0.1.0 come with no settings. A provider that has left the config may have been renamed.
            former = retired_providers(config, store) if source.provider and not before else []
            manifest.sources[source.name] = Source(settings, bool(manifest.stored and not before), former)
    return manifest.sources != before


def retired_providers(config: Config, store: Path) -> list[str]:
    names = {folder.name for folder in store.glob("bills/*")}
    return sorted(names - {*config.providers, *SELLER_NAMES, "anthropic", "openai"})


def known_sources(config: Config, manifest: Manifest) -> dict[str, LogSource]:
    """By name, with those that have left the config: their lines still count."""
    kept = {name: LogSource(**source.settings) for name, source in manifest.sources.items()}
    return kept | {source.name: source for source in reversed(config.logs)}


def totalling_sources(config: Config, manifest: Manifest) -> list[str]:
    """Those whose lines add up a session, if there is another source that could have its calls."""
    sources = known_sources(config, manifest)
    totalling = [name for name, source in sources.items() if source.format in TOTALLING_FORMATS]
    return totalling if len(totalling) < len(sources) else []


def amendments(manifest: Manifest) -> dict[str, dict[str, Any]]:
    return {
        name: {key: source.settings.get(key) for key in BILLING} | {"former": source.former_providers}
        for name, source in manifest.sources.items()
        if source.is_amended
    }


def sources_with_constants(manifest: Manifest) -> list[LogSource]:
    return [LogSource(**source.settings) for source in manifest.sources.values() if "set" in source.settings]
