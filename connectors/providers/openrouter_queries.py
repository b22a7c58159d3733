"""OpenRouter's analytics queries. They have no cursor, so one that is cut short is asked again in parts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from math import ceil

from tieout.connectors import amounts
from tieout.connectors.bill import Reply
from tieout.connectors.days import instant
from tieout.connectors.faults import BadReply, reading
from tieout.connectors.http import Client, Json
from tieout.connectors.providers.paging import listed
from tieout.connectors.rows import optional_count, text

PATH = "/api/v1/analytics/query"
MAX_ROWS = 10_000
MINUTE = timedelta(minutes=1)
MINUTES_SPAN = timedelta(hours=3)  # the longest that may be asked for by the minute
WIDTHS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": MINUTE}
BUCKET_COLUMN = re.compile(r"(date|created_at)__(day|hour|minute)")
METRICS = (
    *("credits_usage", "byok_usage", "total_usage"),
    *("request_count", "tokens_prompt", "tokens_completion", "cached_tokens"),
)


class TooDense(BadReply):
    """Even one minute has more rows than a reply holds."""


@dataclass(frozen=True, slots=True)
class Spend:
    """A row of a reply."""

    starts_at: datetime
    ends_at: datetime
    labels: tuple[str | None, ...]  # a value for each dimension asked for
    billed_usd: Decimal
    byok_usd: Decimal
    requests: int
    prompt_tokens: int  # the cached ones included
    cached_tokens: int
    output_tokens: int


@dataclass
class Queries:
    """Queries about one day, or its first hours, and the replies that were used."""

    client: Client
    starts_at: datetime
    ends_at: datetime
    replies: list[Reply] = field(default_factory=list)

    def ask(self, *dimensions: str, width: str = "day", expected_rows: int = 0) -> list[Spend]:
        """Every row. A busy day is cut up beforehand, which saves downloading replies that fall short."""
        fewest = ceil((self.ends_at - self.starts_at) / MINUTES_SPAN) if width == "minute" else 1
        edges = cut(self.starts_at, self.ends_at, max(fewest, 1 + 2 * expected_rows // MAX_ROWS))
        return [row for span in pairwise(edges) for row in self.narrowed(dimensions, width, *span)]

    def narrowed(
        self, dimensions: Sequence[str], width: str, start: datetime, end: datetime
    ) -> Iterator[Spend]:
        query = {
            "metrics": list(METRICS),
            **({"dimensions": list(dimensions)} if dimensions else {}),
            "granularity": widest_fitting(width, start, end),
            "time_range": {"start": f"{start:%Y-%m-%dT%H:%M:%SZ}", "end": f"{end:%Y-%m-%dT%H:%M:%SZ}"},
            "limit": MAX_ROWS,
        }
        answer = self.client.ask(PATH, {}, query)
        with reading(PATH):
            report = answer.body["data"]
            if report["metadata"]["truncated"] is False:
                self.replies.append(answer.reply)
                yield from rows_within(report, dimensions, start, end)
                return
        if end - start <= MINUTE:
            raise TooDense(f"{PATH} was truncated even for the one minute from {start:%H:%M} UTC")
        for span in pairwise(cut(start, end, 2)):
            yield from self.narrowed(dimensions, width, *span)


def cut(start: datetime, end: datetime, pieces: int) -> list[datetime]:
    """Edges on whole hours where there are enough of them, or else on minutes."""
    step = WIDTHS[widest_fitting("hour", start, end)]
    if (end - start) // step < pieces:
        step = MINUTE
    steps = (end - start) // step
    return sorted({start + step * (steps * index // pieces) for index in range(pieces + 1)})


def widest_fitting(limit: str, *edges: datetime) -> str:
    """No bucket may straddle an edge of the query."""
    return next(
        name
        for name, width in WIDTHS.items()
        if width <= WIDTHS[limit] and not any(edge.timestamp() % width.total_seconds() for edge in edges)
    )


def rows_within(report: Json, dimensions: Sequence[str], start: datetime, end: datetime) -> Iterator[Spend]:
    for row in listed(report, "data"):
        column = next(filter(None, map(BUCKET_COLUMN.fullmatch, row)), None)
        if not column:
            raise ValueError("a row has no time")
        starts_at = instant(str(row[column[0]]))
        if starts_at == end:
            continue  # the range may include its last instant, which is the next query's
        if not start <= starts_at < end:
            raise ValueError(f"it has a row for {starts_at:%Y-%m-%d %H:%M}, which was not asked for")
        yield spend(row, dimensions, starts_at, starts_at + WIDTHS[column[2]])


def spend(row: Json, dimensions: Sequence[str], starts_at: datetime, ends_at: datetime) -> Spend:
    byok_usd = amounts.usd(row.get("byok_usage") or 0)
    # The total adds in what the user's own keys ran up, which the upstream provider bills.
    credits = row.get("credits_usage")
    return Spend(
        starts_at,
        ends_at,
        labels=tuple(label(row, name) for name in dimensions),
        billed_usd=amounts.usd(row["total_usage"]) - byok_usd if credits is None else amounts.usd(credits),
        byok_usd=byok_usd,
        requests=optional_count(row, "request_count"),
        prompt_tokens=optional_count(row, "tokens_prompt"),
        cached_tokens=optional_count(row, "cached_tokens"),
        output_tokens=optional_count(row, "tokens_completion"),
    )


def label(row: Json, dimension: str) -> str | None:
    value = str(row[dimension]) if type(row.get(dimension)) is int else text(row, dimension)
    return None if value == "none" else value
