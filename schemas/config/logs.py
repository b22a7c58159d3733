"""`[[logs]]`."""

from typing import Literal

from pydantic import Field, field_validator

from tieout.schemas.config.section import Section, Text, Texts, refuse_unknown

LOG_FIELDS = (
    *("timestamp", "task_id", "attempt", "agent", "role", "run_id", "variant", "release"),
    *("provider", "model", "request_id", "scope_id", "api_key_id", "service_tier", "speed", "inference_geo"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"),
    *("web_search_requests", "usage", "tool", "tool_fees_usd", "action", "event", "result"),
)


class LogSource(Section):
    """Files of one format."""

    paths: Texts = Field(min_length=1)
    format: Literal["native"] = "native"
    provider: Text | None = None
    api_key_ids: Texts = []
    scope_ids: Texts = []
    subscription: bool = False
    fields: dict[str, Text] = {}

    @field_validator("fields")
    @classmethod
    def map_known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        refuse_unknown(fields, LOG_FIELDS, "field")
        return fields
