"""What really happened in a fleet, whatever its logs and bills say."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from operator import mul

from tieout.sandbox.prices import Discount, discounted, dollars, price_of, unit_prices

FLEET_SCOPE = "scope_agents"
FLEET_KEY = "key_fleet"
OTHER_KEY = "key_notebooks"


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """A model call. Providers count it at `started_at`. With no task, it is in no log."""

    task_id: str | None
    provider: str
    model: str
    started_at: datetime
    ended_at: datetime | None = None
    attempt: int = 1
    role: str | None = None
    variant: str | None = None
    release: str | None = None
    labels: Mapping[str, str] | None = None
    scope_id: str = FLEET_SCOPE
    api_key_id: str | None = FLEET_KEY  # None is use from the provider's console
    request_id: str | None = None
    task_tag: str | None = None  # a session id or cost-allocation tag, which reaches the bill
    service_tier: str = "standard"
    input_tokens: int = 0  # uncached
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # a part of cache_write_tokens
    output_tokens: int = 0
    web_search_requests: int = 0
    requests: int = 1  # more, where the counts are the sum of many alike

    @property
    def units(self) -> tuple[int, ...]:
        """In the order of COMPONENTS."""
        return (
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens - self.cache_write_1h_tokens,
            self.cache_write_1h_tokens,
            self.output_tokens,
            self.web_search_requests,
        )

    @property
    def is_long(self) -> bool:
        limit = price_of(self.model).long_above
        prompts = self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
        return limit is not None and prompts > limit * self.requests

    @property
    def listed(self) -> list[int]:
        """Each component's list price, in picodollars."""
        prices = unit_prices(self.provider, self.model, self.service_tier, self.is_long)
        return list(map(mul, self.units, prices))

    def usd(self, discount: Discount = 0) -> Decimal:
        return dollars(sum(discounted(amount, discount) for amount in self.listed if amount))


@dataclass(frozen=True, slots=True)
class Charge:
    """A bill line that no usage report knows. No discount applies to it."""

    provider: str
    day: date
    line_item: str
    usd: Decimal
    scope_id: str = FLEET_SCOPE
    cost_type: str = "code_execution"  # as Anthropic would class it
    task_tag: str | None = None  # the session whose running time it is


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Its fee is a third party's, on no provider's bill."""

    task_id: str
    attempt: int
    at: datetime
    tool: str
    fee_usd: Decimal


@dataclass(frozen=True, slots=True)
class Outcome:
    task_id: str
    at: datetime
    result: str
