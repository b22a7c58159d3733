"""`[providers.NAME]`."""

import ipaddress
import re
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from tieout.schemas.config.section import Paths, Section, Text, Texts

Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
Month = Annotated[str, Field(pattern=r"^\d{4}-\d\d$")]
Rate = Annotated[Decimal, Field(gt=0, le=1000)]  # dollars for one unit of a currency
# Strict, because URL parsers disagree about the host of anything odder, such as http://elsewhere\[::1].
ADDRESS = re.compile(
    r"(?P<scheme>https?)://(?P<host>[\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(?P<path>/[\w.~%/-]*)?", re.ASCII | re.I
)
SESSION_TAG = "session_id"  # the one tag that Anthropic has
ONLY_FOR = {
    "services": ("bedrock", "focus"),
    "task_tag": ("anthropic", "openrouter", "bedrock", "focus"),
    "aws_profile": ("bedrock",),
    "timeout_seconds": ("anthropic", "openai", "openrouter", "bedrock"),
}


class Provider(Section):
    """One account with a seller: its API, or files downloaded from its console."""

    type: Literal["anthropic", "openai", "openrouter", "bedrock", "focus"]
    key_env: Text | None = None
    base_url: str | None = None
    timeout_seconds: float = Field(default=60, gt=0, le=3600)  # for one request, to its last byte
    api: Literal["analytics", "legacy"] = "analytics"
    files: Paths = []
    discount: Decimal = Field(default=Decimal(0), ge=0, lt=1)
    services: Texts = []  # patterns that choose the part of a cloud's bill to read
    task_tag: Literal[False] | Text = "task_id"
    aws_profile: Text | None = None
    exchange_rates: dict[Currency, Rate | dict[Month, Rate]] = {}
    invoice_ids: dict[Month, Text] = {}  # for the FOCUS export: no cost report has them

    @property
    def sells_subscriptions(self) -> bool:
        return self.type in ("anthropic", "openai")

    @model_validator(mode="after")
    def suit_the_type(self) -> Self:
        if self.type == "bedrock" and self.files:
            raise ValueError('bedrock reads Cost Explorer. For AWS\'s FOCUS exports, set type = "focus"')
        if self.type == "focus" and not self.files:
            raise ValueError('give the exports to read, as in files = ["bills/**/*.parquet"]')
        for setting, types in ONLY_FOR.items():
            if setting in self.model_fields_set and self.type not in types:
                raise ValueError(f"`{setting}` applies only to the type {' or '.join(types)}")
        tag = "task_tag" in self.model_fields_set and self.task_tag
        if self.type == "anthropic" and tag and (tag != SESSION_TAG or self.api == "legacy" or self.files):
            raise ValueError(
                f'the one `task_tag` at Anthropic is "{SESSION_TAG}", and only its analytics reports have it'
            )
        return self

    @field_validator("key_env")
    @classmethod
    def name_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @field_validator("base_url")
    @classmethod
    def keep_keys_private(cls, url: str) -> str:
        if not (parts := ADDRESS.fullmatch(url)):
            raise ValueError("give an origin such as https://api.anthropic.com")
        if (parts["path"] or "").rstrip("/").endswith("/v1"):
            raise ValueError("leave out /v1")
        if parts["scheme"].lower() == "http" and not is_loopback(parts["host"].strip("[]").lower()):
            raise ValueError("plain http would expose the key; use https, or a loopback address")
        return url.rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
