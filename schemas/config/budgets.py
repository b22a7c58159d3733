"""`[[budgets]]` and `[alerts]`."""

import re
from collections import Counter
from decimal import Decimal
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tieout.schemas.config.labels import Pairs, describe_pairs
from tieout.schemas.config.section import Section, Text

Dollars = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=12)]
Share = Annotated[Decimal, Field(ge=0, le=1)]


class Budget(Section):
    """Limits on all spend, or on that of a role or of some labels. Each limit is a gate."""

    role: Text | None = None
    where: dict[Text, str] = {}
    days: int | None = Field(default=None, ge=1, le=3660)  # up to today; None is all time
    verdict_days: int | None = Field(default=None, ge=0, le=3660)  # how long an open task may wait for one
    max_month_usd: Dollars | None = None
    max_task_usd: Dollars | None = None
    max_p95_usd: Dollars | None = None
    max_cost_per_accepted_usd: Dollars | None = None
    min_cache_hit_rate: Share | None = None
    max_unattributed_share: Share | None = None
    max_p95_rise: Decimal | None = Field(default=None, ge=0, le=1000)
    max_cost_per_accepted_rise: Decimal | None = Field(default=None, ge=0, le=1000)

    @property
    def limits(self) -> dict[str, Decimal]:
        return self.model_dump(exclude={"role", "where", "days", "verdict_days"}, exclude_none=True)

    @property
    def pairs(self) -> Pairs:
        """`where` and `role` together."""
        return tuple(sorted((self.where | ({"role": self.role} if self.role else {})).items()))

    def gate_name(self, setting: str) -> str:
        """Such as `coder: max_task_usd over 7 days`."""
        whose = ", ".join(filter(None, [self.role, describe_pairs(tuple(sorted(self.where.items())))]))
        scope = f"{whose}: " if whose else ""
        days = None if setting == "max_month_usd" else self.days
        return scope + setting + (f" over {days} day{'s' * (days > 1)}" if days else "")

    @model_validator(mode="after")
    def limit_something(self) -> Self:
        if not self.limits:
            raise ValueError("give a limit, such as max_task_usd = 5")
        if self.role and "role" in self.where:
            raise ValueError("give the role once: as `role`, or in `where`")
        if self.pairs and self.max_unattributed_share is not None:
            raise ValueError(
                "unattributed spend has no role or label. Put max_unattributed_share in a budget without one"
            )
        return self


def set_each_gate_once(budgets: list[Budget]) -> list[Budget]:
    names = Counter(budget.gate_name(setting) for budget in budgets for setting in budget.limits)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is set twice. Keep one")
    return budgets


Budgets = Annotated[list[Budget], AfterValidator(set_each_gate_once)]


class Alerts(Section):
    """Where to report a failed night or a tripped gate."""

    webhook_env: Text | None = None

    @field_validator("webhook_env")
    @classmethod
    def name_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable. The address itself is a secret")
        return name
