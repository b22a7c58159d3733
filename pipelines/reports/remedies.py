"""The lines of config that would settle a gap. Whatever only the user knows is left for them to fill in."""

import json
import re

from tieout.pipelines.reports.queries import Record
from tieout.schemas.config import Config
from tieout.schemas.wording import CONTROLS, NO_KEY


def remedy(gap: Record, config: Config) -> list[str]:
    """For a row of gap_groups.sql. Empty where no setting would help."""
    provider, model = gap["provider"], gap["model"]
    match gap["cause"]:
        case "unlogged_usage" | "no_usage_detail" if provider in config.providers and (
            payer := payer_of(gap)
        ):
            return [
                "[[owners]]",
                f"provider = {quoted(provider)}",
                payer,
                'labels = { team = "NAME" }  # whose it is',
            ]
        case "unpriced_model" if model:
            prices = [
                f"# {name} = DOLLARS  # per million tokens" for name in ("input", "cache_read", "output")
            ]
            return ["[[prices]]", f"model = {quoted(model)}", *prices]
        case "unmatched_model" if billed := re.match(
            r"The bill has \S+ tokens of (.*), which no log names", gap["evidence"], re.S
        ):
            return ["[model_aliases]", f"{quoted(model)} = {quoted(billed[1])}"]
        case "rate_difference" if less := re.search(r": (\d\d?\.\d)% less\.$", gap["evidence"]):
            return [
                f"[providers.{provider}]",
                f"discount = {float(less[1]) / 100:g}  # if it holds for every model",
            ]
        case "missing_bill" if (
            provider in config.providers and min(gap["days"], default=config.start) < config.start
        ):
            return [f"start = {min(gap['days'])}"]
        case "missing_bill" if provider in ("anthropic", "openai", "openrouter", "bedrock") and all(
            provider not in (name, each.type) for name, each in config.providers.items()
        ):
            return [f"[providers.{provider}]"]
    return []


def payer_of(gap: Record) -> str | None:
    if gap["api_key_id"] not in (None, NO_KEY):
        return f"api_key_id = {quoted(gap['api_key_id'])}"
    return f"scope_id = {quoted(gap['workspace'])}  # and every key in it" if gap["workspace"] else None


def quoted(text: str) -> str:
    """A TOML string, with nothing in it that a terminal would obey."""
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
