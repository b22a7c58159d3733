"""OpenAI's Admin API: the costs report, and the usage reports that explain its lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from urllib.parse import quote

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.days import DAY, end_of, instant, start_of
from tieout.connectors.faults import Rejected, reading
from tieout.connectors.http import Client, Json, Service, read_key
from tieout.connectors.providers import openai_rows
from tieout.connectors.providers.names import Listing, Names, tags_need_names
from tieout.connectors.providers.reports import Bucket, Report, bill_lines, fetch_report, with_stand_ins
from tieout.connectors.providers.windows import minutes_if_offered, pull_in_windows
from tieout.schemas.project import Project
from tieout.schemas.table import Row

SERVICE = Service(
    base_url="https://api.openai.com",
    key_env="OPENAI_ADMIN_KEY",
    key_advice="An admin key (sk-admin-...) that may read usage is needed, not a project key: an "
    "organization owner can create one at https://platform.openai.com/settings/organization/admin-keys.",
)
ROOT = "/v1/organization"
FIRST_DAY_BY_KEY = date(2025, 12, 6)  # grouping earlier costs by key is an error
LAG = timedelta(minutes=15)
REVISED_FOR = timedelta(days=7)  # our own rule: OpenAI publishes none
PAGE_LIMITS = {"1d": 180, "1h": 168, "1m": 1440}
TOO_EARLY = "OpenAI has no costs for this day yet."


@dataclass(frozen=True)
class Endpoint:
    path: str
    groups: tuple[str, ...]
    read: Callable[[Row], list[Row]]

    def bucket(self, entry: Json) -> Bucket:
        rows = [row for result in entry["results"] for row in self.read(result)]
        return Bucket(instant(entry["start_time"]), instant(entry["end_time"]), rows)


OWNERS = ("project_id", "api_key_id")
COSTS = Endpoint("costs", ("project_id", "line_item", "api_key_id"), openai_rows.cost_lines)
OLD_COSTS = Endpoint("costs", ("project_id", "line_item"), openai_rows.cost_lines)
COMPLETIONS = Endpoint(
    "usage/completions", (*OWNERS, "model", "batch", "service_tier"), openai_rows.completions_usage
)
EMBEDDINGS = Endpoint("usage/embeddings", (*OWNERS, "model"), openai_rows.embeddings_usage)
TOOLS = {
    tool: Endpoint(f"usage/{tool}_calls", OWNERS, partial(openai_rows.tool_usage, tool))
    for tool in ("web_search", "file_search")
}


def connect(name: str, project: Project, now: datetime) -> Connector:
    provider = project.config.providers[name]
    key = read_key(name, provider, SERVICE)
    client = Client(provider, SERVICE, key, {"Authorization": f"Bearer {key}"})
    return OpenAI(client, now, tags_need_names(name, project))


class OpenAI:
    """A quiet day is an empty bucket. Replies carry no watermark, so today's is assumed."""

    def __init__(self, client: Client, now: datetime, needs_names: bool) -> None:
        self.client = client
        self.now = now
        self.watermark = (now - LAG).replace(second=0, microsecond=0)  # usage is counted by the minute
        self.first_day = date.min  # known once a request has gone past it
        self.usage_endpoints: dict[date, list[Endpoint]] = {}
        projects = (f"{ROOT}/projects", {"limit": 100, "include_archived": "true"})
        self.names = Names(client, "after", projects, keys_of, needs_names)

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        return pull_in_windows(days, self.read, self.too_early)

    def too_early(self, day: date) -> str | None:
        return TOO_EARLY if start_of(day) >= self.watermark else None

    def pull_minutes(self, day: date) -> Sequence[Row] | None:
        def read() -> list[Row]:
            if day not in self.usage_endpoints:
                self.costs([day])
            return self.names.fill(usage_on(day, list(self.usage([day], "1m").values())))

        return minutes_if_offered(read)

    def read(self, days: Sequence[date]) -> list[Bill | NoBill]:
        for boundary in (self.first_day, FIRST_DAY_BY_KEY):
            if days[0] < boundary <= days[-1]:
                split = days.index(boundary)
                return self.read(days[:split]) + self.read(days[split:])
        if days[0] < self.first_day:
            reason = "The day is older than the history that OpenAI serves. Use a console download."
            return [NoBill(day, reason, is_failure=False) for day in days]
        try:
            cost, usage = self.costs(days), self.usage(days, "1h")
        except Rejected as fault:
            if not self.learn_first_day(fault, days[0]):
                raise
            return self.read(days)
        return [
            self.bill(day, cost, usage) if day in cost.buckets else NoBill(day, TOO_EARLY, False)
            for day in days
        ]

    def learn_first_day(self, fault: Rejected, asked: date) -> bool:
        if "reporting_lookback_exceeded" not in str(fault):
            return False
        stated = re.search(r"start date: (\d{4}-\d\d-\d\d)", str(fault))
        with reading("costs"):
            self.first_day = max(asked + DAY, date.fromisoformat(stated[1]) if stated else date.min)
        return True

    def bill(self, day: date, cost: Report, usage: dict[Endpoint, Report]) -> Bill:
        reports = [usage[endpoint] for endpoint in self.usage_endpoints[day] if endpoint in usage]
        counts = usage_on(day, reports)
        bill = Bill(
            day,
            lines=bill_lines(cost.lines(day), counts, is_by_key=day >= FIRST_DAY_BY_KEY),
            usage=counts,
            is_final=self.now >= end_of(day) + REVISED_FOR,
            covers_until=self.watermark if self.watermark < end_of(day) else None,
            replies=[reply for report in (cost, *reports) for reply in report.replies],
        )
        return self.names.fill_bill(bill)

    def costs(self, days: Sequence[date]) -> Report:
        report = self.report(COSTS if days[0] >= FIRST_DAY_BY_KEY else OLD_COSTS, days, "1d")
        self.usage_endpoints |= {day: endpoints_that_explain(report.lines(day)) for day in days}
        return report

    def usage(self, days: Sequence[date], width: str) -> dict[Endpoint, Report]:
        reports = {}
        for endpoint in dict.fromkeys(each for day in days for each in self.usage_endpoints[day]):
            try:
                reports[endpoint] = self.report(endpoint, days, width)
            except Rejected as fault:
                if fault.status != 404 or endpoint is COMPLETIONS:
                    raise
        return reports

    def report(self, endpoint: Endpoint, days: Sequence[date], width: str) -> Report:
        query = {
            "start_time": int(start_of(days[0]).timestamp()),
            "end_time": int(end_of(days[-1]).timestamp()),
            "bucket_width": width,
            "limit": PAGE_LIMITS[width],
            "group_by[]": endpoint.groups,
        }
        report = fetch_report(self.client, f"{ROOT}/{endpoint.path}", query, endpoint.bucket)
        for day in days:
            if end_of(day) <= self.watermark:
                report.require_whole(day)
        return report


def endpoints_that_explain(lines: Sequence[Row]) -> list[Endpoint]:
    """Rate limits are tight, so a usage report is read only when the bill calls for it."""
    components = {line["component"] for line in lines}
    embeddings = [EMBEDDINGS] if any("embedding" in (line["model"] or "") for line in lines) else []
    return [COMPLETIONS, *embeddings, *(endpoint for tool, endpoint in TOOLS.items() if tool in components)]


def usage_on(day: date, reports: Sequence[Report]) -> list[Row]:
    return with_stand_ins(row for report in reports for row in report.usage(day))


def keys_of(project_id: str) -> Listing:
    query = {"limit": 100, "status": "all", "owner_project_access": "any"}
    return f"{ROOT}/projects/{quote(project_id, safe='')}/api_keys", query
