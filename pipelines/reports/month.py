"""A month's spend so far, and where it will land. A day with no whole bill is projected, and never taken for $0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Self

from duckdb import DuckDBPyConnection

from tieout.connectors.days import DAY, days_from
from tieout.pipelines.reports.cents import to_cents
from tieout.pipelines.reports.projection import Rhythm
from tieout.pipelines.reports.queries import Record, grouped, records
from tieout.pipelines.reports.ranges import high_end
from tieout.pipelines.reports.selection import Selection, period
from tieout.schemas.config.labels import Pairs
from tieout.schemas.wording import between, describe_days, dollars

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
    to_come, margins = 0.0, list[float | None]([] if any(each.history for each in providers) else [None])
    for provider in (each for each in providers if each.open_days):
        daily = {row["day"]: float(row["daily_usd"]) for row in rows if row["provider"] == provider.name}
        more, margin = project(daily, provider, today)
        to_come += more
        margins.append(margin)
    own = [row for row in rows if row["day"] >= first]
    spent, billed, low = (
        sum((row[name] for row in own), Decimal(0)) for name in ("total_usd", "billed_usd", "low_usd")
    )
    high = high_end([row["high_usd"] for row in own])
    rest = to_cents(Decimal(to_come))
    width = None if None in margins else to_cents(Decimal(sum(filter(None, margins))))
    return {
        "billed_usd": billed,
        "spent_usd": spent,
        "spent_low_usd": low,
        "spent_high_usd": high,
        "has_unclaimed_calls": any(row["has_unclaimed"] for row in own),
        "projected_usd": rest,
        "total_usd": spent + rest,
        "low_usd": low if width is None else low + max(rest - width, Decimal(0)),
        "high_usd": None if high is None or width is None else high + rest + width,
    }


def project(daily: Mapping[date, float], provider: ProviderDays, today: date) -> tuple[float, float | None]:
    """What a provider's open days will add to what is seen of them, and the margin of that."""
    if not provider.history:
        return 0, None if provider.name else 0  # tool fees have no bill to wait for
    rhythm = Rhythm.of({day: daily.get(day, 0) for day in provider.history})
    ahead = [day for day in provider.open_days if day > today]
    more = sum(
        max(0, rhythm.expected(days) - sum(daily.get(day, 0) for day in days))
        for days in (provider.missing(today), {today}.intersection(provider.open_days), ahead)
    )
    return more, rhythm.margin(provider.open_days)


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
    if month["has_unclaimed_calls"]:
        notes.append(
            "Some calls with no task and no bill yet name no known key, and may be this owner's. "
            "Only the range counts them."
        )
    if month["high_usd"] is None and not month["without_history"]:
        unknown = month["spent_high_usd"] is None
        notes.append("Some calls have no known cost." if unknown else "A range needs a week of whole days.")
    return notes
