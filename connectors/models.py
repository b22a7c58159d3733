"""Model names. Logs, bills and price lists each spell the same model their own way."""

import re
from functools import cache

SELLER_PREFIX = re.compile(
    r"^(.*/)?((us|eu|apac|jp|au|ca|global|us-gov)\.)?((anthropic|openai|amazon|meta|mistral)\.)?"
)
DATE_SUFFIX = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|latest)$")
VERSION_FIRST = re.compile(r"^claude-(\d+(?:-\d)?)-(haiku|sonnet|opus)")
VENDORS = {
    "anthropic": re.compile(r"claude"),
    "openai": re.compile(
        r"^(ft[:-])?(gpt|chatgpt|codex|o\d|text-embedding-(3|ada)|whisper|tts-|dall-e|davinci|babbage)"
    ),
    "google": re.compile(r"^gemini"),
    "deepseek": re.compile(r"^deepseek"),
    "x-ai": re.compile(r"^grok"),
    "mistral": re.compile(r"^(mistral|codestral|devstral|magistral|ministral)"),
}


@cache
def bare_name(model: str) -> str:
    """The maker's own id, without what sellers and clients add to it."""
    name = SELLER_PREFIX.sub("", model.strip().lower().replace(" ", "-"))
    name = re.sub(r"\[\w+\]$|-v\d+:\d+$", "", name)
    return re.sub(r"^ft[:-]([^:]+).*", r"ft:\1", name)


@cache
def family_name(model: str) -> str:
    """What every spelling and snapshot of a model has in common."""
    name = DATE_SUFFIX.sub("", bare_name(model))
    if name.startswith("claude"):
        return VERSION_FIRST.sub(r"claude-\2-\1", name.replace(".", "-")).removesuffix("-0")
    return name.replace("_", ".")


def vendor_of(model: str | None) -> str | None:
    """The company that makes a model, where its name shows it."""
    name = bare_name(model or "")
    return next((vendor for vendor, pattern in VENDORS.items() if pattern.search(name)), None)
