"""What every section of the config shares."""

import re
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Price = Annotated[Decimal, Field(ge=0, le=1_000_000, decimal_places=6)]

# The extra that reads each kind of bucket.
EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure"}
URL = re.compile(r"\w+://")
BUCKET_URL = re.compile(r"\w+://[\w.-]+/(?!.*[?&](sig|X-Amz-\w+|X-Goog-\w+)=).*[^/]", re.S)


def is_url(path: str) -> bool:
    return bool(URL.match(path))


def check_paths(paths: list[str]) -> list[str]:
    for path in paths:
        if "\0" in path:
            raise ValueError("a path holds a null character. Take it out")
        if is_url(path) and not (path.partition(":")[0] in EXTRAS and BUCKET_URL.fullmatch(path)):
            raise ValueError(
                "write a URL as s3://BUCKET/GLOB, gs://BUCKET/GLOB or az://CONTAINER/GLOB, with its account and keys "
                "in the environment. For a database, set url_env and table"
            )
        try:
            Path(path).expanduser()
        except RuntimeError:
            raise ValueError("a path starts with ~ but names no home folder. Write ~/ for your own") from None
    return paths


Paths = Annotated[Texts, AfterValidator(check_paths)]


def refuse_unknown(names: Any, known: Any, what: str) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name, known, n=1, cutoff=0.5)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
            raise ValueError(f"unknown {what} {name!r}. {hint}")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, [field.alias or name for name, field in cls.model_fields.items()], "key")
        return given
