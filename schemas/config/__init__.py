"""tieout.toml, declared once."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tieout.schemas.config.budgets import Alerts, Budgets
from tieout.schemas.config.labels import Labels, Lookup
from tieout.schemas.config.logs import LogSource
from tieout.schemas.config.providers import Provider
from tieout.schemas.config.section import Price, Section, Text, check_paths, refuse_unknown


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
    input_audio: Price | None = None
    cache_read_audio: Price | None = None
    output_audio: Price | None = None
    input_image: Price | None = None
    cache_read_image: Price | None = None
    output_image: Price | None = None
    input_video: Price | None = None
    cache_read_video: Price | None = None
    output_video: Price | None = None

    @model_validator(mode="after")
    def run_forwards(self) -> Self:
        if self.first_day > self.last_day:
            raise ValueError("`from` is after `to`")
        return self


class Payers(Section):
    """Some keys, projects or workspaces of one provider."""

    provider: Text
    api_key_id: Text | None = None
    scope_id: Text | None = None
    pattern: re.Pattern[str] | None = None

    @model_validator(mode="after")
    def name_one_thing(self) -> Self:
        if [self.api_key_id, self.scope_id, self.pattern].count(None) != 2:
            raise ValueError("give exactly one of api_key_id, scope_id and pattern")
        return self


class Tag(Payers):
    """Those whose spend is one task's."""

    task_id: Text | None = None

    @model_validator(mode="after")
    def name_a_task(self) -> Self:
        if self.task_id is None and not (self.pattern and self.pattern.groups):
            raise ValueError("give a task_id, or a pattern with a (group) around the task id")
        return self


class Owner(Payers):
    """Those whose spend is somebody's, and no task's."""

    labels: Labels = Field(min_length=1)


class Config(Section):
    start: date = Field(ge=date(2020, 1, 1))
    data_dir: Path = Path("data")
    providers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")], Provider] = {}
    logs: list[LogSource] = []
    tags: list[Tag] = []
    owners: list[Owner] = []
    lookups: list[Lookup] = []
    prices: list[PriceOverride] = []
    model_aliases: dict[Text, Text] = {}
    tool_prices: dict[str, Price] = {}
    outcomes: dict[str, Literal["accepted", "rejected", "failed"]] = {}
    budgets: Budgets = []
    alerts: Alerts = Field(default_factory=Alerts)

    @field_validator("data_dir")
    @classmethod
    def name_a_folder(cls, folder: Path) -> Path:
        check_paths([str(folder)])
        return folder

    @field_validator("providers", mode="before")
    @classmethod
    def default_type_to_name(cls, providers: Any) -> Any:
        if not isinstance(providers, dict):
            return providers
        return {
            name: {"type": name} | given if isinstance(given, dict) else given
            for name, given in providers.items()
        }

    @field_validator("logs")
    @classmethod
    def tell_sources_apart(cls, sources: list[LogSource]) -> list[LogSource]:
        names = [source.name for source in sources]
        if twice := [source.name for source in sources if source.set and names.count(source.name) > 1]:
            raise ValueError(
                f"two sources begin with {twice[0]}. The one with `set` needs a first path of its own"
            )
        return sources

    @field_validator("logs")
    @classmethod
    def read_each_table_once(cls, sources: list[LogSource]) -> list[LogSource]:
        tables = [source.place for source in sources if source.table]
        if twice := [place for place in tables if tables.count(place) > 1]:
            raise ValueError(f"two sources read {twice[0]}. Keep one, or give each a view of its own rows")
        return sources

    @model_validator(mode="after")
    def tag_known_providers(self) -> Self:
        refuse_unknown([tag.provider for tag in self.tags], list(self.providers), "provider in [[tags]]")
        refuse_unknown(
            [each.provider for each in self.owners], list(self.providers), "provider in [[owners]]"
        )
        return self
