"""`[[logs]]`."""

import re
from typing import Literal
from zoneinfo import available_timezones

from pydantic import Field, ValidationInfo, field_validator

from tieout.schemas.config.section import Paths, Section, Text, Texts, refuse_unknown

LABEL_FIELDS = (
    "task_id",
    "attempt",
    "agent",
    "role",
    "run_id",
    "variant",
    "release",
    "scope_id",
    "api_key_id",
)
LOG_FIELDS = (
    *LABEL_FIELDS,
    *("timestamp", "provider", "model", "request_id", "service_tier", "speed", "inference_geo"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"),
    *("web_search_requests", "usage", "tool", "tool_fees_usd", "action", "event", "result", "labels"),
)
OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d", re.ASCII)
NOT_PLACES = {"localtime", "Factory"}  # files that some systems keep among their zones
# Of tools that can run under a subscription, and do not log whether they did.
TRANSCRIPT_FORMATS = ("claude-code", "codex")


class LogSource(Section):
    """Files of one format."""

    paths: Paths = Field(min_length=1)
    format: Literal["native", "otel", "claude-code", "codex", "litellm", "langfuse"] = "native"
    provider: Text | None = None
    api_key_ids: Texts = []
    scope_ids: Texts = []
    subscription: bool = False
    timezone: Text | None = None
    fields: dict[str, Text] = {}

    @field_validator("timezone")
    @classmethod
    def name_a_zone(cls, zone: str) -> str:
        if not OFFSET.fullmatch(zone) and zone not in available_timezones() - NOT_PLACES:
            raise ValueError('give an IANA name such as "America/Los_Angeles", or an offset such as "-08:00"')
        return zone

    @field_validator("fields")
    @classmethod
    def map_known_fields(cls, fields: dict[str, str], given: ValidationInfo) -> dict[str, str]:
        refuse_unknown(fields, LOG_FIELDS, "field")
        free = (*LABEL_FIELDS, "provider", "model")
        if given.data.get("format", "native") != "native" and (fixed := sorted(fields.keys() - set(free))):
            raise ValueError(f"this format decides where {fixed[0]} is. You can map: {', '.join(free)}.")
        return fields

    @property
    def name(self) -> str:
        return f"{self.paths[0]} ({self.format})"
