"""Anthropic's Admin API: the analytics reports, and the legacy pair that they succeed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial, reduce

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.days import end_of, instant, start_of
from tieout.connectors.faults import Rejected, reading
from tieout.connectors.http import Client, Json, Query, Service, read_key
from tieout.connectors.providers import anthropic_rows
from tieout.connectors.providers.anthropic_sessions import (
    COULD_BE_TASKS,
    NOT_OFFERED,
    require_same_total,
    with_sessions,
    workspaces_with_sessions,
)
from tieout.connectors.providers.names import Names, tags_need_names
from tieout.connectors.providers.reports import Bucket, Report, bill_lines, fetch_report, with_stand_ins
from tieout.connectors.providers.windows import minutes_if_offered, pull_in_windows
from tieout.schemas.config.providers import SESSION_TAG
from tieout.schemas.project import Project
from tieout.schemas.table import Row

SERVICE = Service(
    base_url="https://api.anthropic.com",
    key_env="ANTHROPIC_ADMIN_KEY",
    key_advice="An admin key (sk-ant-admin...) is needed, not an ordinary API key: an organization admin "
    "can create one at https://platform.claude.com/settings/admin-keys.",
)
ROOT = "/v1/organizations"
ANALYTICS_BETA = "analytics-usage-cost-2026-08-24"
ANALYTICS_SERVICE = replace(SERVICE, requests_a_minute=60)
ANALYTICS_FIRST_DAY = date(2026, 1, 1)
ANALYTICS_HISTORY = timedelta(days=456)
REVISED_AFTER_MONTH_END = timedelta(days=7)

# Five dimensions at most. The types of cost and token are not counted.
ANALYTICS_GROUPS = ("workspace_id", "api_key_id", "model", "service_tier", "speed")
SPLITS = ("cost_type", "token_type")
SESSION_GROUPS = ("session_id", "api_key_id", "model", "service_tier", "speed", *SPLITS)
LEGACY_GROUPS = ("workspace_id", "api_key_id", "model", "service_tier", "context_window")
LEGACY_PAGE_LIMITS = {"1d": 31, "1h": 168, "1m": 1440}

ReadRows = Callable[[Row], list[Row]]


def connect(name: str, project: Project, now: datetime) -> Connector:
    provider = project.config.providers[name]
    key = read_key(name, provider, SERVICE)
    is_oauth_token = key.startswith("sk-ant-oat")
    headers = {"Authorization": f"Bearer {key}"} if is_oauth_token else {"x-api-key": key}
    headers["anthropic-version"] = "2023-06-01"
    needs_names = tags_need_names(name, project)
    if provider.api == "legacy":
        return Legacy(Client(provider, SERVICE, key, headers), now, needs_names)
    headers["anthropic-beta"] = ANALYTICS_BETA
    return Analytics(Client(provider, ANALYTICS_SERVICE, key, headers), now, needs_names, provider.task_tag)


class Anthropic(ABC):
    """What the two generations share."""

    def __init__(self, client: Client, now: datetime, needs_names: bool) -> None:
        self.client = client
        self.now = now
        workspaces = {"limit": 1000, "include_archived": "true", "include_default": "true"}
        keys = (f"{ROOT}/api_keys", {"limit": 1000})
        self.names = Names(
            client, "after_id", (f"{ROOT}/workspaces", workspaces), lambda _: keys, needs_names
        )

    @abstractmethod
    def out_of_reach(self, day: date) -> str | None:
        """Why the API would reject this day, if it would."""

    @abstractmethod
    def read(self, days: Sequence[date]) -> list[Bill | NoBill]: ...

    @abstractmethod
    def usage(self, days: Sequence[date], width: str) -> Report: ...

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        return pull_in_windows(days, self.read, self.out_of_reach)

    def pull_minutes(self, day: date) -> Sequence[Row] | None:
        return minutes_if_offered(lambda: self.names.fill(with_stand_ins(self.usage([day], "1m").usage(day))))

    def bill(
        self,
        day: date,
        cost: Report,
        usage: Report,
        until: datetime,
        *,
        is_by_key: bool,
        notes: Sequence[str] = (),
    ) -> Bill:
        counts = with_stand_ins(usage.usage(day))
        is_whole = until >= end_of(day)
        next_month = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
        bill = Bill(
            day,
            lines=bill_lines(cost.lines(day), counts, is_by_key=is_by_key),
            usage=counts,
            is_final=is_whole and self.now >= start_of(next_month) + REVISED_AFTER_MONTH_END,
            covers_until=None if is_whole else until,
            uncharged_tiers=anthropic_rows.UNCHARGED_TIERS,
            replies=cost.replies + usage.replies,
            notes=notes,
        )
        return self.names.fill_bill(bill)


class Analytics(Anthropic):
    """A quiet day has no rows, so only the watermark tells it from a day that is not in yet."""

    def __init__(self, client: Client, now: datetime, needs_names: bool, task_tag: str | bool) -> None:
        super().__init__(client, now, needs_names)
        self.task_tag = task_tag

    def out_of_reach(self, day: date) -> str | None:
        first_day = max(ANALYTICS_FIRST_DAY, self.now.date() - ANALYTICS_HISTORY)
        if day < first_day:
            return (
                f'Anthropic\'s analytics reports start on {first_day}. Set api = "legacy" for earlier days.'
            )
        return "The day has not begun." if day > self.now.date() else None

    def read(self, days: Sequence[date]) -> list[Bill | NoBill]:
        cost = self.report("cost", days, "1d", (*ANALYTICS_GROUPS, *SPLITS), anthropic_rows.analytics_lines)
        ran_in = {day: workspaces_with_sessions(cost.lines(day)) for day in days if self.task_tag}
        notes = [COULD_BE_TASKS]
        if self.task_tag == SESSION_TAG:
            try:
                cost = reduce(partial(self.by_session, days), sorted(set().union(*ran_in.values())), cost)
                notes = []
            except Rejected as fault:
                if fault.status != 400:
                    raise
                notes = [NOT_OFFERED]
        usage = self.usage(days, "1h")
        until = min(watermark(report) or start_of(days[0]) for report in (cost, usage))
        return [
            self.bill(day, cost, usage, until, is_by_key=True, notes=notes if ran_in.get(day) else [])
            if until > start_of(day)
            else NoBill(
                day, "Anthropic has no data for this day yet. It can lag by 24 hours.", is_failure=False
            )
            for day in days
        ]

    def by_session(self, days: Sequence[date], cost: Report, workspace: str) -> Report:
        only = {"workspace_ids[]": [workspace]}
        sessions = self.report("cost", days, "1d", SESSION_GROUPS, anthropic_rows.analytics_lines, only)
        marks = {mark for report in (cost, sessions) if (mark := watermark(report))}
        for day in days:
            if len(marks) < 2 or end_of(day) <= min(marks):  # or else they cover different hours of it
                require_same_total(cost, sessions, workspace, day)
        return with_sessions(cost, sessions, workspace, days)

    def usage(self, days: Sequence[date], width: str) -> Report:
        return self.report("usage", days, width, ANALYTICS_GROUPS, anthropic_rows.analytics_usage)

    def report(
        self,
        name: str,
        days: Sequence[date],
        width: str,
        groups: Sequence[str],
        read: ReadRows,
        only: Query | None = None,
    ) -> Report:
        query = {"time_bucket_width": width, "limit": 1000, "order_by": "time", "order": "asc"}
        try:
            return fetch_report(
                self.client,
                f"{ROOT}/analytics/{name}",
                {**span(days, groups), **query, **(only or {})},
                partial(bucket, read),
            )
        except Rejected as fault:
            if fault.status not in (400, 404):
                raise
            advice = 'If this organization has no analytics reports, set api = "legacy".'
            raise Rejected(f"{fault} {advice}", fault.status) from None


class Legacy(Anthropic):
    """A quiet day is an empty bucket. Costs are not split by key, and today has none."""

    def out_of_reach(self, day: date) -> str | None:
        return "Anthropic's legacy cost report has only completed days." if day >= self.now.date() else None

    def read(self, days: Sequence[date]) -> list[Bill | NoBill]:
        cost = self.report(
            "cost_report", days, "1d", ("workspace_id", "description"), anthropic_rows.legacy_lines
        )
        usage = self.usage(days, "1h")
        return [self.bill(day, cost, usage, end_of(day), is_by_key=False) for day in days]

    def usage(self, days: Sequence[date], width: str) -> Report:
        return self.report("usage_report/messages", days, width, LEGACY_GROUPS, anthropic_rows.legacy_usage)

    def report(
        self, name: str, days: Sequence[date], width: str, groups: Sequence[str], read: ReadRows
    ) -> Report:
        def read_results(entry: Row) -> list[Row]:
            return [row for result in entry["results"] for row in read(result)]

        query = {**span(days, groups), "bucket_width": width, "limit": LEGACY_PAGE_LIMITS[width]}
        report = fetch_report(self.client, f"{ROOT}/{name}", query, partial(bucket, read_results))
        for day in days:
            report.require_whole(day)
        return report


def span(days: Sequence[date], groups: Sequence[str]) -> Query:
    starting_at, ending_at = (f"{edge:%Y-%m-%dT%H:%M:%SZ}" for edge in (start_of(days[0]), end_of(days[-1])))
    return {"starting_at": starting_at, "ending_at": ending_at, "group_by[]": groups}


def bucket(read: ReadRows, entry: Json) -> Bucket:
    return Bucket(instant(entry["starting_at"]), instant(entry["ending_at"]), read(entry))


def watermark(report: Report) -> datetime | None:
    """The time up to which a report is complete, or None when its range has no data yet."""
    with reading(report.path):
        marks = [instant(mark) for page in report.pages if (mark := page.body["data_refreshed_at"])]
        if report.buckets and not marks:
            raise ValueError("it has rows but no data_refreshed_at")
        return min(marks, default=None)
