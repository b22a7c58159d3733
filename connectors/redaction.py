"""Keeping credentials and personal data out of everything that is stored or shown."""

import json
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

PERSONAL_FIELD = re.compile(
    r".*e_?mail.*|user(_?name|_id)?|account_id|actor|owner|created_by|principal", re.I
)
EMAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,255}\.[^\W\d_]{2,}")
KEY_FRAGMENT = re.compile(r"\bsk-[\w*.-]+")
SHORTEST_KEY = 8  # anything shorter is a placeholder, and would match ordinary words
MESSAGE_LENGTH = 300


@lru_cache(maxsize=1024)
def is_personal(field: str) -> bool:
    return bool(PERSONAL_FIELD.fullmatch(field))


def redact(value: Any, key: str) -> Any:
    """Parsed JSON without the key, personal fields or e-mail addresses."""
    if isinstance(value, str):
        text = value.replace(key, "[key]") if len(key) >= SHORTEST_KEY else value
        text = EMAIL_ADDRESS.sub("[e-mail]", text) if "@" in text else text
        return text.encode(errors="replace").decode()  # JSON allows half a character; Parquet does not
    if isinstance(value, list):
        return [redact(item, key) for item in value]
    if isinstance(value, dict):
        return {redact(name, key): redact(item, key) for name, item in value.items() if not is_personal(name)}
    return value


def quote(words: str, key: str) -> str:
    """Someone else's words as one short, safe line. Providers echo keys in part as well as whole."""
    text = KEY_FRAGMENT.sub("[key]", redact(words[: 100 * MESSAGE_LENGTH], key))
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())[:MESSAGE_LENGTH].rstrip(".")


def to_json(value: Any) -> str:
    """Like `json.dumps`, but a Decimal stays a number with all of its digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{to_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
