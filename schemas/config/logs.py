"""`[[logs]]`."""

import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from tieout.schemas.config.labels import BUILT_IN_LABELS, MAX_LABELS, MAX_VALUE_LENGTH, Labels, check_name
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
    *("requests", "error", "shared_worker"),
)
# The fields that `set` can give. The first are added as stored lines are used, and the rest decide what a line is.
LATE_CONSTANTS = (
    *(name for name in LABEL_FIELDS if name != "attempt"),
    "model",
    "service_tier",
    "speed",
    "inference_geo",
)
PARSING_CONSTANTS = ("attempt", "action", "event", "result", "tool", "tool_fees_usd")
Constant = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_VALUE_LENGTH)]
OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d", re.ASCII)
NOT_PLACES = {"localtime", "Factory"}  # files that some systems keep among their zones
# Of tools that can run under a subscription, and do not log whether they did.
TRANSCRIPT_FORMATS = ("claude-code", "codex", "agent-sdk", "gemini-cli")
# A line of these adds up a session, which is its run_id, and shares no id with that session's calls.
TOTALLING_FORMATS = ("agent-sdk",)


def mappable_fields(format: str) -> tuple[str, ...]:
    return LOG_FIELDS if format == "native" else (*LABEL_FIELDS, "provider", "model")


class LogSource(Section):
    """Files of one format, or a table."""

    paths: Paths = []
    url_env: Text | None = None
    table: Text | None = None
    format: Literal[
        "native", "otel", "claude-code", "codex", "litellm", "langfuse", "agent-sdk", "bedrock", "gemini-cli"
    ] = "native"
    provider: Text | None = None
    api_key_ids: Texts = []
    scope_ids: Texts = []
    subscription: bool = False
    timezone: Text | None = None
    query: str | None = Field(default=None, min_length=1)
    fields: dict[str, Text] = {}
    labels: Labels = {}
    set: dict[str, Constant] = Field(default={}, max_length=MAX_LABELS)

    @model_validator(mode="before")
    @classmethod
    def move_built_in_labels(cls, given: Any) -> Any:
        """`role` and the like work wherever a label does, but have settings of their own."""
        if not isinstance(given, dict):
            return given
        labels, fields, constants = (given.get(key, {}) for key in ("labels", "fields", "set"))
        if not all(isinstance(each, dict) for each in (labels, fields, constants)):
            return given
        moved = {name: labels[name] for name in LOG_FIELDS if name in BUILT_IN_LABELS and name in labels}
        provider = {"provider": constants["provider"]} if "provider" in constants else {}
        if twice := sorted(moved.keys() & fields.keys() | provider.keys() & given.keys()):
            raise ValueError(f"{twice[0]} is given twice. Keep one")
        return (
            given
            | provider
            | {
                "fields": fields | moved,
                "labels": {name: path for name, path in labels.items() if name not in moved},
                "set": {name: value for name, value in constants.items() if name not in provider},
            }
        )

    @model_validator(mode="after")
    def name_one_place(self) -> Self:
        if bool(self.url_env) != bool(self.table) or bool(self.paths) == bool(self.table):
            raise ValueError("give either paths, or both url_env and table")
        return self

    @field_validator("url_env")
    @classmethod
    def name_a_variable(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError(
                "give the name of an environment variable that holds the URL, never the URL itself"
            )
        return name

    @field_validator("set")
    @classmethod
    def set_known_fields(cls, constants: dict[str, str], given: ValidationInfo) -> dict[str, str]:
        is_native = given.data.get("format", "native") == "native"
        free = (*LATE_CONSTANTS, *(PARSING_CONSTANTS if is_native else ["attempt"]))
        for name in constants:
            if name not in LOG_FIELDS:
                check_name(name)
            elif name not in free:
                raise ValueError(f"{name} cannot be a constant. You can set a label, or: {', '.join(free)}.")
        return constants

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
        free = mappable_fields(given.data.get("format", "native"))
        if fixed := sorted(fields.keys() - set(free)):
            raise ValueError(f"this format decides where {fixed[0]} is. You can map: {', '.join(free)}.")
        return fields

    @property
    def place(self) -> str:
        return f"{self.url_env}:{self.table}" if self.table else ", ".join(self.paths)

    @property
    def name(self) -> str:
        return f"{self.paths[0] if self.paths else self.place} ({self.format})"

    @property
    def parsing_constants(self) -> dict[str, str]:
        return {name: value for name, value in self.set.items() if name in PARSING_CONSTANTS}
