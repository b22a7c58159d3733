"""The lines of config that would settle a gap. Whatever only the user knows is left for them to fill in."""

from tieout.pipelines.reports.queries import Record
from tieout.schemas.config import Config
from tieout.schemas.wording import NO_KEY, toml_string


def remedy(gap: Record, config: Config) -> list[str]:
    """For a row of gap_groups.sql. Empty where no setting would help."""
    provider, model, likely = gap["provider"], gap["model"], gap["likely_setting"]
    match gap["cause"]:
        case "unlogged_usage" | "no_usage_detail" if provider in config.providers and (
            payer := payer_of(gap)
        ):
            return [
                "[[owners]]",
                f"provider = {toml_string(provider)}",
                payer,
                'labels = { team = "NAME" }  # whose it is',
            ]
        case "unpriced_model" if model:
            prices = [
                f"# {name} = DOLLARS  # per million tokens" for name in ("input", "cache_read", "output")
            ]
            return ["[[prices]]", f"model = {toml_string(model)}", *prices]
        case "unmatched_model":
            return ["[model_aliases]", f"{toml_string(model)} = {toml_string(likely)}"]
        case "rate_difference" if likely:
            return [f"[providers.{provider}]", f"discount = {likely}  # if it holds for every model"]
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
        return f"api_key_id = {toml_string(gap['api_key_id'])}"
    return f"scope_id = {toml_string(gap['workspace'])}  # and every key in it" if gap["workspace"] else None
