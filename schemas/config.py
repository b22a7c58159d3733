"""tieout.toml, declared once."""

import ipaddress
import re
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

LOG_FIELDS = (
    *("timestamp", "task_id", "attempt", "agent", "role", "run_id", "variant", "release"),
    *("provider", "model", "request_id", "scope_id", "api_key_id", "service_tier", "speed", "inference_geo"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"),
    *("web_search_requests", "usage", "tool", "tool_fees_usd", "action", "event", "result"),
)

Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Price = Annotated[Decimal, Field(ge=0, le=1_000_000, decimal_places=6)]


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


class Provider(Section):
    """One account with a seller: its API, or files downloaded from its console."""

    type: Literal["anthropic", "openai"]
    key_env: Text | None = None
    base_url: str | None = None
    api: Literal["analytics", "legacy"] = "analytics"
    files: Texts = []
    discount: Decimal = Field(default=Decimal(0), ge=0, lt=1)

    @field_validator("key_env")
    @classmethod
    def name_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @field_validator("base_url")
    @classmethod
    def keep_keys_private(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError("give an origin such as https://api.anthropic.com")
        if parts.path.rstrip("/").endswith("/v1"):
            raise ValueError("leave out /v1")
        if parts.scheme == "http" and not is_loopback(parts.hostname):
            raise ValueError("plain http would expose the key; use https, or a loopback address")
        return url.rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LogSource(Section):
    """Files of one format."""

    paths: Texts = Field(min_length=1)
    format: Literal["native"] = "native"
    provider: Text | None = None
    api_key_ids: Texts = []
    scope_ids: Texts = []
    fields: dict[str, Text] = {}

    @field_validator("fields")
    @classmethod
    def map_known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, LOG_FIELDS, "field")
        return fields


class PriceOverride(Section):
    """List prices for a model, in dollars per million tokens and per thousand searches."""

    model: Text
    provider: Text | None = None
    service_tier: Text = "standard"
    first_day: date = Field(default=date.min, alias="from")
    last_day: date = Field(default=date.max, alias="to")
    input: Price | None = None
    cache_read: Price | None = None
    cache_write: Price | None = None
    cache_write_1h: Price | None = None
    output: Price | None = None
    web_search: Price | None = None

    @model_validator(mode="after")
    def run_forwards(self) -> Self:
        if self.first_day > self.last_day:
            raise ValueError("`from` is after `to`")
        return self


class Tag(Section):
    """A key, project or workspace whose whole spend is one task's."""

    provider: Text
    api_key_id: Text | None = None
    scope_id: Text | None = None
    pattern: re.Pattern[str] | None = None
    task_id: Text | None = None

    @model_validator(mode="after")
    def name_one_thing_and_its_task(self) -> Self:
        if [self.api_key_id, self.scope_id, self.pattern].count(None) != 2:
            raise ValueError("give exactly one of api_key_id, scope_id and pattern")
        if self.task_id is None and not (self.pattern and self.pattern.groups):
            raise ValueError("give a task_id, or a pattern with a (group) around the task id")
        return self


class Config(Section):
    start: date = Field(ge=date(2020, 1, 1))
    data_dir: Path = Path("data")
    providers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")], Provider] = {}
    logs: list[LogSource] = []
    tags: list[Tag] = []
    prices: list[PriceOverride] = []
    tool_prices: dict[str, Price] = {}
    outcomes: dict[str, Literal["accepted", "rejected", "failed"]] = {}

    @field_validator("providers", mode="before")
    @classmethod
    def default_type_to_name(cls, providers: Any) -> Any:
        if not isinstance(providers, dict):
            return providers
        return {
            name: {"type": name} | given if isinstance(given, dict) else given
            for name, given in providers.items()
        }

    @model_validator(mode="after")
    def tag_known_providers(self) -> Self:
        refuse_unknown([tag.provider for tag in self.tags], list(self.providers), "provider in [[tags]]")
        return self
