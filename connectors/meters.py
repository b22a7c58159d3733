"""The clouds name what they charge for in free text. This reads what such a name says for certain."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from tieout.connectors.models import family_name
from tieout.schemas.bills import MEDIA

NOT_TEXT_TOKENS = {
    *("tpm", "reserved", "reservation", "provisioned", "commitment", "training", "customization", "hosting"),
    *("storage", "guardrail", "guardrails", "grounding", "audio", "aud", "speech", "image", "img", "video"),
}
SIGNS_OF_TOKENS = ("token", "tokens", "predictions", "text caching", "ccu", "claude consumption")
INPUT = {"input", "inp", "inpt", "prompt"}
OUTPUT = {"output", "outp", "outpt", "opt", "response", "completion"}
CACHED = {"cached", "cchd", "cd"}
CACHE = {*CACHED, "cache", "caching"}
WRITE = {"write", "writes", "wr", "creation"}
READ = {"read", "reads", "hit", "hits"}
TIERS = {"batch": "batch", "flex": "flex", "priority": "priority", "pp": "priority"}
CONTEXT_BAND = re.compile(r"\b(short|long) ?co\b", re.I)
# A model's name ends at the first of these.
AFTER_MODEL = {
    *(*NOT_TEXT_TOKENS, *INPUT, *OUTPUT, *CACHE, *TIERS, "uncached", "non", "token", "tokens", "1k", "1m"),
    *("global", "glbl", "gl", "regional", "regnl", "rgnl", "dz", "dzone", "dzn", "data", "standard", "std"),
    *("ga", "text", "txt", "thinking", "short", "long", "predictions", "amazon", "in", "on", "for", "via"),
    *("shortco", "longco"),
}
MODEL_START = re.compile(
    r"\b(gpt|o\d\b|claude|gemini|gemma|phi\b|deepseek|grok|llama|mistral|codestral|kimi|nova|text-embedding).*"
)
MARKETPLACE_MODEL = re.compile(r"(.+?)(?: v\d)? ?\(Amazon Bedrock Edition\)")
AMAZON_MODEL = re.compile(
    r"^(?:[A-Z]{2,4}\d?-)?(.+?)-(?:mantle-)?(?:input|output|cache)-(?:token|read|write)"
)
BLOCK = re.compile(r"\b(1 ?k|1,?000|thousand)\b(?!,)|\b(1 ?m|1,?000,?000|million)\b", re.I)


@dataclass(frozen=True)
class Meter:
    """`component` is `tokens` where the name leaves their type in doubt."""

    component: str
    service_tier: str | None
    is_global: bool
    context_window: str | None = None


@cache
def read_meter(name: str) -> Meter:
    # Google's "output token count ... short input text" is an output charge.
    direction = re.search(r"generate.content (.*?token) count", name, re.I)
    words = words_in(name)
    # Elsewhere, and on output, such a word can be part of the model's name.
    media = words & set(MEDIA) if "gemini" in words and "text" not in words and not words & OUTPUT else set()
    medium = media.pop() if len(media) == 1 else None
    words -= {medium}
    has_units = any(set(sign.split()) <= words for sign in SIGNS_OF_TOKENS)
    if not has_units or words & NOT_TEXT_TOKENS or ("predictions" in words and not words & (INPUT | OUTPUT)):
        return Meter("other", None, is_global=False)
    tier = next((tier for word, tier in TIERS.items() if word in words), None)
    band = CONTEXT_BAND.search(name)
    component = token_type(words_in(direction[1]) if direction else words)
    if medium:
        component = f"{component}_{medium}" if component in ("input", "cache_read") else "other"
    is_global = bool(words & {"global", "glbl", "gl"})
    return Meter(component, tier, is_global, band[1].lower() if band else None)


def words_in(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", name).lower()
    spaced = re.sub(r"\b1[ -]?h(ours?|r)?\b", "1h", re.sub(r"\b(non?|not)[ -]cached?", "uncached", spaced))
    return set(re.findall(r"[a-z\d]+", spaced))


def token_type(words: set[str]) -> str:
    if words & OUTPUT:
        return "tokens" if words & (INPUT | CACHE) else "output"
    if not words & CACHE:
        return "input" if words & INPUT else "tokens"
    if words & WRITE:
        return "tokens" if words & READ else "cache_write_1h" if "1h" in words else "cache_write"
    return "cache_read" if words & (READ | CACHED) else "tokens"


@cache
def model_in(name: str, context: str = "") -> str | None:
    """The model that a meter or service names. Azure can leave its family to the `context`."""
    if match := MARKETPLACE_MODEL.fullmatch(name.strip()):
        return family_name(match[1]) or None
    if (match := AMAZON_MODEL.match(name)) and " " not in name:
        return amazon_model(match[1]) or None
    text = name.strip().lower()
    if re.match(r"[4-9](\.\d|o)?[ -]", text) and re.search(r"openai|gpt", context, re.I):
        text = f"gpt {text}"
    elif re.match(r"[vr]\d", text) and "deepseek" in context.lower():
        text = f"deepseek {text}"
    if not (match := MODEL_START.search(text)):
        return None
    first, *rest = re.findall(r"[a-z\d]+(?:\.\d+)?", re.sub(r"^gpt(?=\d)", "gpt ", match[0]))
    words = [first]
    for word in rest:
        if word in AFTER_MODEL or re.fullmatch(r"[01]\d[0-3]\d|20\d\d", word):  # or a snapshot's date
            break
        words.append(word)
    model = "-".join(words)
    return family_name(model) if re.search(r"\d", model) or first == "nova" else None


def amazon_model(name: str) -> str:
    """NovaMicro is nova-micro, and Nova2.0Lite is nova-2-lite."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=Nova)(?=\d)|(?<=Claude)(?=\d)", "-", name)
    return family_name(spaced.replace(".0", "").replace("Deep-Seek", "DeepSeek"))


def block_size(unit: str | None) -> Decimal | None:
    """How many tokens one unit holds, where its label says."""
    match = BLOCK.search(unit or "")
    return Decimal(1000 if match[1] else 1_000_000) if match else None
