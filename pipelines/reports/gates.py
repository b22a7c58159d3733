"""Budgets, judged against the warehouse. `tieout check`, the Dagster checks and the alerts all come from here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.month import caveats, describe_landing, forecast_month, month_of
from tieout.pipelines.reports.queries import Record, records
from tieout.pipelines.reports.ranges import span
from tieout.pipelines.reports.readings import Reading, at_face_value, is_at_list_price
from tieout.pipelines.reports.report import groups, overall
from tieout.pipelines.reports.selection import Selection, check_pairs, label_values
from tieout.pipelines.reports.words import problems
from tieout.schemas.config.budgets import Budget
from tieout.schemas.config.labels import Pairs
from tieout.schemas.errors import ConfigError
from tieout.schemas.wording import dollars, figure, percent, plural, printable

METRICS = {
    "max_task_usd": ("max", "The dearest task"),
    "max_p95_usd": ("p95", "p95"),
    "max_cost_per_accepted_usd": ("cost_per_accepted", "Cost per accepted task"),
    "min_cache_hit_rate": ("cache_hit_rate", "The cache hit rate"),
    "max_unattributed_share": ("unattributed_share", "The unattributed share"),
    "max_p95_rise": ("p95", "p95"),
    "max_cost_per_accepted_rise": ("cost_per_accepted", "Cost per accepted task"),
}
NAMED_OFFENDERS = 10

Status = Literal["passed", "tripped", "unknown", "at_risk"]


@dataclass(frozen=True)
class Gate:
    """One limit of one budget. It is `unknown` where the figures cannot show that it holds."""

    name: str
    setting: str
    role: str | None
    period: str
    limit: Decimal
    status: Status = "unknown"
    value: Decimal | float | None = None
    low: Decimal | None = None  # the range of a cost, or of its rise
    high: Decimal | None = None
    reason: str = ""
    offender_count: int = 0
    offenders: list[Record] = field(default_factory=list)

    @property
    def headline(self) -> str | None:
        """For a gate that is worth a warning."""
        state = {"tripped": "tripped", "at_risk": "at risk"}.get(self.status)
        return state and f"Budget {state}, {self.name}."

    def describe(self) -> str:
        return printable(f"{self.reason} {name_tasks(self.offenders, self.offender_count)}".strip())


def name_tasks(tasks: list[Record], count: int) -> str:
    named = [
        f"{task['task_id']} ({dollars(task['total_usd'])}"
        + (")" if task["low_usd"] == task["high_usd"] else f", or {span(task)})")
        for task in tasks[:NAMED_OFFENDERS]
    ]
    if named and (others := count - len(named)):
        named.append(f"and {others:,} more")
    return ", ".join(named)


@dataclass
class Judge:
    """`selection` narrows every budget, and its days take the place of a budget's own."""

    warehouse: DuckDBPyConnection
    today: date
    selection: Selection = field(default_factory=Selection)
    baseline: Selection | None = None
    top: int | None = None  # offenders to list; None is all
    by: str | None = None  # a label, each of whose values is held to each budget
    seen: dict[Selection, Record] = field(default_factory=dict)
    months: dict[Selection, Record] = field(default_factory=dict)

    def gates(self, budgets: Iterable[Budget]) -> list[Gate]:
        return [
            self.gate(each, setting)
            for budget in budgets
            if self.selection.admits(budget.pairs)
            for setting in budget.limits
            for each in self.split(budget, setting)
        ]

    def split(self, budget: Budget, setting: str) -> list[Budget]:
        """The budget once for each value of `by`. One query has all their metrics."""
        chosen = self.period(budget).narrowed(budget.pairs)
        if not self.by or self.by in chosen.labels or setting == "max_unattributed_share":
            return [budget]
        if setting == "max_month_usd":  # an owner has spend, and no tasks
            month = forecast_month(self.warehouse, self.month(budget.pairs), self.today, self.by)
            found = {group["name"] or "": group for group in month.pop(f"by_{self.by}")}
            if self.by != "provider":  # each of those has its own missing days
                for value, group in found.items():
                    self.months[self.month((*budget.pairs, (self.by, value)))] = month | group
        else:
            found = {group["name"] or "": group for group in groups(self.warehouse, chosen, self.by)}
            self.seen |= {chosen.narrowed(((self.by, value),)): group for value, group in found.items()}
        copies = [budget.model_copy(update={"where": budget.where | {self.by: value}}) for value in found]
        return copies or [budget]

    def period(self, budget: Budget) -> Selection:
        chosen = self.selection
        if budget.days and not (chosen.first or chosen.last):
            return replace(chosen, first=self.today - timedelta(days=budget.days - 1), last=self.today)
        return chosen

    def month(self, pairs: Pairs) -> Selection:
        return month_of(self.selection.narrowed(pairs), self.today)

    def unjudged(self, budget: Budget, setting: str) -> Gate:
        period = self.month(budget.pairs) if setting == "max_month_usd" else self.period(budget)
        return Gate(budget.gate_name(setting), setting, budget.role, str(period), budget.limits[setting])

    def gate(self, budget: Budget, setting: str) -> Gate:
        gate = self.unjudged(budget, setting)
        if setting == "max_month_usd":
            return self.judge_month(gate, budget)
        chosen = self.period(budget)
        if setting == "max_unattributed_share":
            whole = replace(chosen, where=())  # no label narrows the bill, so its gate names none
            return self.judge_bill(replace(gate, period=str(whole)), whole)
        chosen = chosen.narrowed(budget.pairs)
        if not (metrics := self.metrics(chosen)):
            return self.judge_absence(gate, budget)
        if setting == "min_cache_hit_rate":
            rate = metrics["cache_hit_rate"]
            return replace(gate, reason="No task has input tokens.") if rate is None else weigh(gate, rate)
        if setting.endswith("_rise"):
            return self.judge_rise(gate, budget, chosen)
        gate = self.judge_cost(gate, budget, chosen)
        if setting == "max_task_usd" and gate.status != "passed":
            return self.name_offenders(gate, chosen)
        return gate

    def metrics(self, chosen: Selection) -> Record | None:
        if chosen not in self.seen:
            self.seen[chosen] = overall(self.warehouse, chosen)
        return self.seen[chosen] if self.seen[chosen]["n"] else None

    def judge_absence(self, gate: Gate, budget: Budget) -> Gate:
        """A mistyped role or label trips its gate, which could otherwise never fail."""
        try:
            check_pairs(self.warehouse, budget.pairs)
        except ConfigError as error:
            if self.metrics(Selection()):
                return replace(gate, status="tripped", reason=str(error))
        return replace(gate, reason="There are no tasks in this period.")

    def name_offenders(self, gate: Gate, chosen: Selection) -> Gate:
        may_be = gate.status == "unknown"
        top = NAMED_OFFENDERS if may_be else self.top
        tasks = records(self.warehouse, "over_budget", chosen, limit=gate.limit, top=top, may_be=may_be)
        count = max(task.pop("tasks") for task in tasks)
        if may_be:
            return add_reason(gate, f"{plural(count, 'task')} may be over it: {name_tasks(tasks, count)}.")
        reason = f"{plural(count, 'task')} cost more than {dollars(gate.limit)}:"
        return replace(gate, reason=reason, offender_count=count, offenders=tasks)

    def judge_month(self, gate: Gate, budget: Budget) -> Gate:
        """It trips on what is spent, is at risk on what is projected, and passes on the top of that range."""
        chosen = self.month(budget.pairs)
        if chosen not in self.months:
            try:
                check_pairs(self.warehouse, budget.pairs)
            except ConfigError as error:
                has_spend = label_values(self.warehouse, "provider")
                return replace(gate, status="tripped" if has_spend else "unknown", reason=str(error))
            self.months[chosen] = forecast_month(self.warehouse, chosen, self.today)
        month = self.months[chosen]
        low, high = month["spent_low_usd"], month["spent_high_usd"]
        status: Status = "unknown"
        if low > gate.limit:
            status = "tripped"
        elif month["total_usd"] > gate.limit:
            status = "at_risk"
        elif month["high_usd"] is not None and month["high_usd"] <= gate.limit:
            status = "passed"
        reason = " ".join(
            [f"{describe_landing(month)}, against a limit of {dollars(gate.limit)}.", *caveats(month)]
        )
        return replace(gate, status=status, value=month["spent_usd"], low=low, high=high, reason=reason)

    def judge_bill(self, gate: Gate, chosen: Selection) -> Gate:
        bill, *_ = records(self.warehouse, "providers", chosen)
        if bill["unattributed_share"] is None:
            return replace(gate, reason="Nothing was billed in this period.")
        gate = weigh(gate, bill["unattributed_share"])
        if gate.status == "tripped":
            cause, *_ = problems(records(self.warehouse, "causes", chosen, provider=None, cause=None))
            return add_reason(
                gate, f"The largest cause is {cause['cause']}, {dollars(cause['unattributed_usd'])}."
            )
        if missing := bill["missing_days"]:
            return add_reason(gate, f"That leaves out {plural(missing, 'provider-day')} with no bill.")
        return gate

    def read(
        self, metric: str, chosen: Selection, budget: Budget, view: Callable[[Record], Record] = dict
    ) -> Reading:
        every = self.metrics(chosen)
        if not every:
            return Reading()
        if metric != "cost_per_accepted" or not every["open"]:
            return Reading.of(view(every), metric)
        waits = {"today": self.today, "verdict_days": budget.verdict_days}
        [settled] = records(self.warehouse, "settled", chosen, **waits)
        return Reading.of(view(settled), metric).with_waiting(view(every), every["n"] - settled["n"])

    def judge_cost(self, gate: Gate, budget: Budget, chosen: Selection) -> Gate:
        metric, label = METRICS[gate.setting]
        cost = self.read(metric, chosen, budget)
        reason = f"{label} is {dollars(cost.value)}, against a limit of {dollars(gate.limit)}."
        return judge_range(gate, cost, cost.absence or reason, dollars)

    def judge_rise(self, gate: Gate, budget: Budget, chosen: Selection) -> Gate:
        metric, label = METRICS[gate.setting]
        if not (baseline := self.baseline or days_before(chosen)):
            return replace(gate, reason="There is no baseline. Give the budget `days`, or pass --baseline.")
        # The baseline has the labels that are judged, but for its own.
        baseline = replace(baseline, where=tuple(sorted((dict(chosen.where) | dict(baseline.where)).items())))
        # Where both sides are at list price, whatever discount is unknown is on both, and cancels.
        is_alike = all(is_at_list_price(self.metrics(side)) for side in (baseline, chosen))
        before, after = (
            self.read(metric, side, budget, at_face_value if is_alike else dict)
            for side in (baseline, chosen)
        )
        if not before.value:
            return replace(gate, reason=f"The baseline ({baseline}) has no figure to compare with.")
        rise = after.rise_from(before)
        reason = after.absence
        if rise.value is not None:
            reason = (
                f"{label} went from {dollars(before.value)} ({baseline}) to {dollars(after.value)}: "
                f"{rise.value:+,.1%}, against a limit of {gate.limit:+,.1%}."
            )
        return judge_range(gate, rise, reason, "{:+,.1%}".format)


def judge_range(gate: Gate, reading: Reading, reason: str, show: Callable[[Decimal], str]) -> Gate:
    """A gate trips only if all the range is over its limit, and passes only if none is."""
    low, high = reading.low, reading.high
    holds = high is not None and high <= gate.limit
    status: Status = "tripped" if low > gate.limit else "passed" if holds else "unknown"
    gate = replace(gate, status=status, value=reading.value, low=low, high=high, reason=reason)
    if reading.value is not None and (high is None or show(low) != show(high) or status == "unknown"):
        upper = "or more" if high is None else f"to {show(high)}"
        gate = add_reason(gate, f"The true figure may be {show(low)} {upper}.")
    return add_reason(gate, " ".join(reading.notes)) if reading.notes else gate


def weigh(gate: Gate, share: float) -> Gate:
    metric, label = METRICS[gate.setting]
    is_floor = gate.setting.startswith("min_")
    exact = Decimal(str(share))  # a float's binary value would miss a limit that it equals
    is_past = exact < gate.limit if is_floor else exact > gate.limit
    bound = f"{'floor' if is_floor else 'limit'} of {percent(gate.limit)}"
    reason = f"{label} is {figure(metric, share)}, against a {bound}."
    return replace(gate, status="tripped" if is_past else "passed", value=share, reason=reason)


def add_reason(gate: Gate, sentence: str) -> Gate:
    return replace(gate, reason=f"{gate.reason} {sentence}")


def days_before(chosen: Selection) -> Selection | None:
    """As many days again, just before a closed period, under any release."""
    if not (chosen.first and chosen.last):
        return None
    length = chosen.last - chosen.first + timedelta(days=1)
    if length > chosen.first - date.min:
        return None
    return Selection(chosen.first - length, chosen.last - length)
