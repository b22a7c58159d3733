"""UTC days and their bounds."""

from datetime import UTC, date, datetime, time, timedelta

DAY = timedelta(days=1)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def end_of(day: date) -> datetime:
    return start_of(day) + DAY


def days_from(first: date, last: date) -> list[date]:
    return [first + DAY * offset for offset in range((last - first).days + 1)]


def in_utc(moment: datetime) -> datetime:
    """A time with no zone is UTC in every bill."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def instant(value: str | int) -> datetime:
    """RFC 3339 text, or Unix seconds."""
    if isinstance(value, str):
        return in_utc(datetime.fromisoformat(value))
    return datetime.fromtimestamp(int(value), UTC)
