"""A month's spend so far, and where it will land. A day with no whole bill is projected, and never taken for $0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Self

from duckdb import DuckDBPyConnection

from tieout.connectors.days import DAY, days_from
from tieout.pipelines.reports.cents import to_cents
from tieout.pipelines.reports.projection import Outlook, Span
from tieout.pipelines.reports.queries import Record, grouped, records
from tieout.pipelines.reports.ranges import high_end
from tieout.pipelines.reports.selection import Selection, period
from tieout.schemas.config.labels import Pairs
from tieout.schemas.wording import between, describe_days, dollars

CENT = 0.01
HISTORY_DAYS = 28
LOOK_BACK = 70 * DAY  # far enough to find that history where bills are downloaded once a month


@dataclass(frozen=True)
class ProviderDays:
    """What is known of one provider's days."""

    name: str | None
    history: Sequence[date]
    open_days: Sequence[date]  # those of the month that are missing, partial or still to come
    is_billed: bool

    @classmethod
    def of(cls, row: Record, month: Sequence[date]) -> Self:
        """From a row of month/known.sql."""
        known, since, is_billed = row["days"], row["since"] or date.min, row["is_billed"]
        history = [day for day in known if day >= since][-HISTORY_DAYS:]
        open_days = [day for day in month if day not in known and (is_billed or day >= since)]
        return cls(row["provider"], history, open_days, is_billed)

    def missing(self, today: date) -> list[date]:
        return [day for day in self.open_days if day < today]


def month_of(chosen: Selection, today: date) -> Selection:
    """The month in which the selection ends, or else this one. A release is a label like any other."""
    first, last = period((chosen.last or chosen.first or today).isoformat()[:7])
    release: Pairs = (("release", chosen.release),) if chosen.release else ()
    return Selection(first, last, where=chosen.where + release)


def forecast_month(
    warehouse: DuckDBPyConnection, chosen: Selection, today: date, by: str | None = None
) -> Record:
    month = month_of(chosen, today)
    days = days_from(*period(name := str(month.first)[:7]))
    since = max(min(days[0], today), date.min + LOOK_BACK) - LOOK_BACK
    providers = [
        ProviderDays.of(row, days)
        for row in records(warehouse, "month/known", first=since, last=min(days[-1], today - DAY))
        if dict(month.where).get("provider", row["provider"]) == row["provider"]
    ]
    named = [each for each in providers if each.name]

    def spend(field: str | None) -> list[Record]:
        return records(warehouse, "month/days", first=since, last=days[-1], where=month.where, field=field)

    result = {
        "month": name,
        "where": dict(month.where),
        **landing(spend(None), providers, days[0], today),
        "missing_days": {each.name: missing for each in named if (missing := each.missing(today))},
        "without_history": [each.name for each in named if not each.history and each.open_days],
        "without_bills": [each.name for each in named if each.history and not each.is_billed],
        "undated_usd": records(warehouse, "month/undated", where=month.where)[0]["usd"],
    }
    if by:
        groups = []
        for value, rows in grouped(spend(by), "name").items():
            # One provider does not wait for another's days.
            own = [
                replace(each, open_days=[]) if by == "provider" and each.name != value else each
                for each in providers
            ]
            groups.append({"name": value, **landing(rows, own, days[0], today)})
        result[f"by_{by}"] = sorted(groups, key=lambda group: group["total_usd"], reverse=True)
    return result


def landing(rows: Sequence[Record], providers: Sequence[ProviderDays], first: date, today: date) -> Record:
    """The providers' margins add up, since their spend tends to move together."""
    spans = [
        project([row for row in rows if row["provider"] == provider.name], provider, today)
        for provider in providers
        if provider.open_days
    ]
    to_come = sum(spans, Span() if any(each.history for each in providers) else Span(above=None))
    own = [row for row in rows if row["day"] >= first]
    spent, billed, low = (
        sum((row[name] for row in own), Decimal(0)) for name in ("total_usd", "billed_usd", "low_usd")
    )
    high = high_end([row["high_usd"] for row in own])
    rest, below = to_cents(Decimal(to_come.usd)), to_cents(Decimal(to_come.below))
    above = None if to_come.above is None else to_cents(Decimal(to_come.above))
    return {
        "billed_usd": billed,
        "spent_usd": spent,
        "spent_low_usd": low,
        "spent_high_usd": high,
        "has_unclaimed_calls": any(row["has_unclaimed"] for row in own),
        "projected_usd": rest,
        "total_usd": spent + rest,
        "low_usd": low if above is None else low + max(rest - below, Decimal(0)),
        "high_usd": None if high is None or above is None else high + rest + above,
    }


@dataclass(frozen=True)
class Stream:
    """Some spend by day, and what its whole days lead one to expect."""

    seen: Mapping[date, float]
    outlook: Outlook

    @classmethod
    def of(cls, seen: Mapping[date, float], whole_days: Sequence[date]) -> Self:
        return cls(seen, Outlook.of({day: seen.get(day, 0) for day in whole_days[-HISTORY_DAYS:]}))

    def excess(self, days: Sequence[date]) -> float:
        return sum(self.seen.get(day, 0) for day in days) - self.outlook.expected(days)

    def unseen(self, days: Sequence[date]) -> float:
        return max(0, -self.excess(days))


def project(rows: Sequence[Record], provider: ProviderDays, today: date) -> Span:
    """What a provider's open days will add to what is seen of them."""
    if not provider.history:
        return Span(above=None) if provider.name else Span()  # tool fees have no bill to wait for
    # Apart, so that more work in the logs cannot stand in for spend that they never show.
    logged, unlogged, total = (
        Stream.of({row["day"]: float(row[name]) for row in rows}, provider.history)
        for name in ("logged_usd", "unlogged_usd", "daily_usd")
    )
    # Logs that hold less than usual may be as late as the bill. Those that hold more are news of the days to come.
    last_logged = max((day for day, usd in logged.seen.items() if usd and day < today), default=date.min)
    late, latest = days_from(provider.history[-1] + DAY, last_logged), total
    if logged.excess(late) > CENT:
        filled = {day: total.seen.get(day, 0) + unlogged.unseen([day]) for day in late}
        latest = Stream.of({**total.seen, **filled}, [*provider.history, *late])
    missing = provider.missing(today)
    now = [day for day in provider.open_days if day == today]
    ahead = [day for day in provider.open_days if day > today]
    more = (
        logged.unseen(missing)
        + unlogged.unseen(missing)
        + max(logged.unseen(now) + unlogged.unseen(now), latest.unseen(now))
        + latest.unseen(ahead)
    )
    if now and min((day for day, usd in total.seen.items() if usd), default=None) == today:
        return Span(more, above=None)  # spend that began today has nothing to go by
    return replace(total.outlook.span(missing) + latest.outlook.span(now + ahead), usd=more)


def describe_landing(month: Record) -> str:
    text = f"{dollars(month['spent_usd'])} is spent so far"
    if dollars(month["spent_low_usd"]) != dollars(month["spent_high_usd"]):
        text += f" ({between(month['spent_low_usd'], month['spent_high_usd'])})"
    if month["projected_usd"]:
        span = between(month["low_usd"], month["high_usd"])
        text += f", and the month is on course for {dollars(month['total_usd'])} ({span})"
    return text


def caveats(month: Record) -> list[str]:
    notes = [
        f"{name} has no whole bill for {describe_days(days)}, so that is projected."
        for name, days in month["missing_days"].items()
        if name not in month["without_history"]
    ]
    if names := ", ".join(month["without_history"]):
        notes.append(f"There is no whole recent day to go by for {names}, so more may come.")
    if names := ", ".join(month["without_bills"]):
        notes.append(f"There is no recent bill from {names}, so only logged calls count.")
    if usd := month["undated_usd"]:
        notes.append(
            f"Work worth {dollars(usd)} has no timestamp. It is in no month, except as far as a bill has it."
        )
    if month["has_unclaimed_calls"]:
        notes.append(
            "Some calls with no task and no bill yet name no known key, and may be this owner's. "
            "Only the range counts them."
        )
    if month["high_usd"] is None and not month["without_history"]:
        unknown = month["spent_high_usd"] is None
        notes.append("Some calls have no known cost." if unknown else "A range needs a week of whole days.")
    return notes
