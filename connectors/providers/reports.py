"""A cost or usage report, sorted into days."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from tieout.connectors.bill import Reply
from tieout.connectors.days import end_of, start_of
from tieout.connectors.faults import BadReply, reading
from tieout.connectors.http import Answer, Client, Json, Query
from tieout.connectors.providers.paging import all_pages
from tieout.connectors.rows import during, summed, unset_as
from tieout.schemas.table import Row
from tieout.schemas.wording import DEFAULT_SCOPE, NO_KEY


@dataclass(frozen=True)
class Bucket:
    starts_at: datetime
    ends_at: datetime
    rows: Sequence[Row]


@dataclass(frozen=True)
class Report:
    path: str
    pages: Sequence[Answer]
    buckets: dict[date, list[Bucket]]

    @property
    def replies(self) -> list[Reply]:
        return [page.reply for page in self.pages]

    def lines(self, day: date) -> list[Row]:
        """Without the empty lines that some reports give for every kind of charge."""
        rows = (row for bucket in self.buckets.get(day, ()) for row in bucket.rows)
        return [row for row in rows if row["billed_usd"] or row["list_usd"] or row["quantity"]]

    def usage(self, day: date) -> list[Row]:
        buckets = self.buckets.get(day, ())
        return summed(row for each in buckets for row in during(each.rows, each.starts_at, each.ends_at))

    def require_whole(self, day: date) -> None:
        """For reports in which a quiet time is an empty bucket, so that no bucket means no answer."""
        reached = start_of(day)
        for starts_at, ends_at in sorted(
            {(each.starts_at, each.ends_at) for each in self.buckets.get(day, ())}
        ):
            if starts_at < reached:
                raise BadReply(f"{self.path} gave overlapping buckets for {day}")
            if starts_at == reached:
                reached = ends_at
        if reached < end_of(day):
            raise BadReply(f"{self.path} left out {day} from {reached:%H:%M} UTC")


def fetch_report(client: Client, path: str, query: Query, read_bucket: Callable[[Json], Bucket]) -> Report:
    pages = all_pages(client, path, query)
    buckets = defaultdict(list)
    with reading(path):
        for bucket in (read_bucket(entry) for page in pages for entry in page.body["data"]):
            day = bucket.starts_at.date()
            if not bucket.starts_at <= bucket.ends_at <= end_of(day):
                raise BadReply(f"{path} gave a total that is not within one day, starting on {day}")
            buckets[day].append(bucket)
    return Report(path, pages, dict(buckets))


def with_stand_ins(rows: Iterable[Row]) -> list[Row]:
    """The rows of a report that was grouped by scope and key."""
    return unset_as(unset_as(rows, "scope", DEFAULT_SCOPE), "api_key", NO_KEY)


def bill_lines(lines: Sequence[Row], usage: Sequence[Row], *, is_by_key: bool) -> Sequence[Row]:
    """Lines with stand-ins, except where the usage shows that the cost report ignored a grouping."""
    for owner, stand_in in {"scope": DEFAULT_SCOPE, **({"api_key": NO_KEY} if is_by_key else {})}.items():
        users = {row[f"{owner}_id"] for row in usage}
        if not users or stand_in in users or any(line[f"{owner}_id"] for line in lines):
            lines = unset_as(lines, owner, stand_in)
    return lines
