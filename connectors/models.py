"""Model names. Logs, bills and price lists each spell the same model their own way."""

import re
from functools import cache

BEDROCK_PREFIX = (
    r"((us|eu|apac|jp|au|ca|global|us-gov)\.)?"
    r"(anthropic|openai|amazon|meta|mistral|cohere|google|qwen|moonshotai|minimax|nvidia|writer|xai|zai|deepseek)\."
)
# As agent frameworks write it: openai:o4-mini. In mistral:7b, what follows the colon is a tag.
CLIENT_PREFIX = (
    r"(openai|anthropic|azure|bedrock|google|gemini|vertex|openrouter|deepseek|mistral|groq|xai|grok)"
    r"[a-z_-]*:(?=[a-z].*[\d-])"
)
SELLER_PREFIX = re.compile(rf"^(.*/)?({CLIENT_PREFIX})?({BEDROCK_PREFIX})?")
SELLER_SUFFIX = re.compile(r"\[\w+\]$|-v?\d+:\d+(:\w+)?$|(?<=\d)-v\d$|:(nitro|floor|online|thinking|exacto)$")
RELEASE_SUFFIXES = re.compile(
    r"([-@:.](\d{3,}|\d\d-\d{2,4}|0|v\d|latest|default|preview|beta|exp|instruct|thinking|free))+$"
)
# What SDKs, proxies and tracing conventions call the sellers.
SELLER_NAMES = {
    "bedrock": re.compile(r"(aws|amazon)([._-]?bedrock)?|bedrock([._-]\w+)?"),
    "azure": re.compile(r"az(ure)?([._-][\w.-]+)?"),
    "google": re.compile(r"google|gemini|gcp([._-][\w.]+)?|(google[._-])?vertex([._-]?ai[\w-]*)?"),
    "openrouter": re.compile(r"open[_-]?router(\.ai)?"),
}
# Programs that run a model on the user's own machines, where its maker's prices and bill do not apply.
LOCAL_RUNNERS = ("ollama", "ollama_chat", "vllm", "hosted_vllm", "lm_studio", "lmstudio", "llamafile")
DATE_SUFFIX = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|latest)$")
MONTH_AND_DAY = re.compile(r"-(0[1-9]|1[0-2])-?([0-2]\d|3[01])$")
FULL_DATE = re.compile(r"[-@]20\d\d-?(\d\d)-?(\d\d)$")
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
    name = model.strip().lower().replace(" ", "-")
    name = SELLER_PREFIX.sub("", re.sub(r"\bdeepseek\.", "deepseek.deepseek-", name))
    return re.sub(r"^ft[:-]([^:]+).*", r"ft:\1", SELLER_SUFFIX.sub("", name))


def stem_of(model: str) -> str:
    """An id without the suffixes that are known to leave it the same model."""
    return RELEASE_SUFFIXES.sub("", SELLER_SUFFIX.sub("", model.strip().lower()))


@cache
def family_name(model: str) -> str:
    """What every spelling and snapshot of a model has in common."""
    name = DATE_SUFFIX.sub("", bare_name(model))
    if name.startswith("claude"):
        return VERSION_FIRST.sub(r"claude-\2-\1", name.replace(".", "-")).removesuffix("-0")
    return name.replace("_", ".").removesuffix("-instruct" if name.startswith("llama") else "")


def undated_name(model: str) -> str:
    """The family, also without a date that has no year: gpt-4-0613 is gpt-4."""
    return MONTH_AND_DAY.sub("", family_name(model))


def snapshot_name(model: str) -> str:
    """One name for a snapshot, whether its date is written 20260731, 07-31 or 0731."""
    dated = FULL_DATE.search(bare_name(model)) or MONTH_AND_DAY.search(family_name(model))
    return undated_name(model) + (f"-{dated[1]}{dated[2]}" if dated else "")


def vendor_of(model: str | None) -> str | None:
    """The company that makes a model, where its name shows it."""
    name = bare_name(model or "")
    return next((vendor for vendor, pattern in VENDORS.items() if pattern.search(name)), None)


def is_free(model: str | None) -> bool:
    """OpenRouter serves some models at no charge, under ids that say so."""
    return (model or "").strip().lower().endswith(":free")


def seller_named(provider: str) -> str:
    name = provider.lower()
    return next((seller for seller, pattern in SELLER_NAMES.items() if pattern.fullmatch(name)), name)


def seller_of(model: str | None) -> str | None:
    """The reseller that a model id belongs to, where only one writes ids in that form."""
    name = (model or "").strip().lower()
    prefix, *rest = re.split("[/:]", name)
    if rest and prefix in LOCAL_RUNNERS:
        return prefix
    if is_free(name):
        return "openrouter"
    # `google/` and `amazon/` are makers in OpenRouter's ids.
    if rest and prefix not in ("google", "amazon") and seller_named(prefix) in SELLER_NAMES:
        return seller_named(prefix)
    if re.match(rf"arn:aws[\w-]*:bedrock:|{BEDROCK_PREFIX}", name):
        return "bedrock"
    return "google" if re.search(r"@(\d{8}|default)$|^(projects|publishers|models)/", name) else None
