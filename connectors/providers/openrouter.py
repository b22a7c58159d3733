"""OpenRouter's analytics API. A bill is as fine as the API will give it: by request, by session or by key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.days import end_of, start_of
from tieout.connectors.faults import BadReply, Rejected
from tieout.connectors.http import Client, Service, read_key
from tieout.connectors.providers.openrouter_models import ModelIds
from tieout.connectors.providers.openrouter_queries import PATH, Queries, Spend, TooDense
from tieout.connectors.providers.openrouter_rows import byok_notes, fee_line, token_line, token_usage
from tieout.connectors.providers.windows import minutes_if_offered, pull_in_windows
from tieout.connectors.rows import dimensions, during, ledger_row, summed
from tieout.schemas.project import Project
from tieout.schemas.table import Row
from tieout.schemas.wording import dollars

SERVICE = Service(
    base_url="https://openrouter.ai",
    key_env="OPENROUTER_MANAGEMENT_KEY",
    key_advice="A management key is needed, not an ordinary API key: create one at "
    "https://openrouter.ai/settings/management-keys.",
    requests_a_minute=64,
)
LAG = timedelta(minutes=15)
FINAL_AFTER = timedelta(days=3)
DETAIL_HISTORY = timedelta(days=30)
HISTORY = timedelta(days=365)
ROUNDING_USD = Decimal("0.000001")  # in each row
FLOAT_NOISE_USD = Decimal("1e-9")


class NotOffered(Exception):
    """The API has no such breakdown of this day."""


def connect(name: str, project: Project, now: datetime) -> Connector:
    provider = project.config.providers[name]
    key = read_key(name, provider, SERVICE)
    client = Client(provider, SERVICE, key, {"Authorization": f"Bearer {key}"})
    return OpenRouter(client, now, are_sessions_tasks=bool(provider.task_tag))


class OpenRouter:
    def __init__(self, client: Client, now: datetime, *, are_sessions_tasks: bool) -> None:
        self.client = client
        self.model_ids = ModelIds(client)
        self.now = now
        self.until = (now - LAG).replace(minute=0, second=0, microsecond=0)
        self.are_sessions_tasks = are_sessions_tasks

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        # Each day has queries of its own, so a wider window would only lose days to a later day's fault.
        return pull_in_windows(days, lambda window: list(map(self.bill, window)), self.too_early, 1)

    def too_early(self, day: date) -> str | None:
        return "OpenRouter has no data for this day yet." if start_of(day) >= self.until else None

    def pull_minutes(self, day: date) -> Sequence[Row] | None:
        return minutes_if_offered(
            lambda: self.model_ids.fill(usage(self.queries(day).ask("model", "api_key_id", width="minute")))
        )

    def queries(self, day: date) -> Queries:
        return Queries(self.client, start_of(day), min(end_of(day), self.until))

    def bill(self, day: date) -> Bill | NoBill:
        queries = self.queries(day)
        age = self.now - end_of(day)
        whole = queries.ask()
        hours = queries.ask("model", "api_key_id", width="hour")
        require_same_total(hours, whole)
        if not hours and age >= HISTORY:
            return NoBill(day, "OpenRouter has nothing for this day, and may keep only a year.", False)

        breakdown = Breakdown(queries, hours, self.are_sessions_tasks, is_old=age >= DETAIL_HISTORY)
        lines, notes = breakdown.finest()
        if abs(rest := billed(whole) - sum(line["billed_usd"] for line in lines)) > FLOAT_NOISE_USD:
            lines.append(ledger_row(dimensions("account_charge"), "Rounding in the other lines", rest))
        bill = Bill(
            day,
            lines,
            usage(hours),
            is_final=age >= FINAL_AFTER,
            covers_until=self.until if self.until < end_of(day) else None,
            replies=queries.replies,
            notes=notes + byok_notes(sum((row.byok_usd for row in whole), Decimal(0))),
        )
        return self.model_ids.fill_bill(bill)


class Breakdown:
    """A day's lines. A query has two dimensions at most, so finer lines are joined from several."""

    def __init__(
        self, queries: Queries, hours: Sequence[Spend], are_sessions_tasks: bool, *, is_old: bool
    ) -> None:
        self.queries = queries
        self.hours = hours
        self.are_sessions_tasks = are_sessions_tasks
        self.is_old = is_old
        self.keys_of: dict[str | None, set[str | None]] = defaultdict(set)
        for model, key in (row.labels for row in hours):
            self.keys_of[model].add(key)

    def finest(self) -> tuple[list[Row], list[str]]:
        if not any(self.keys_of):
            return self.by_key(), []
        notes = []
        try:
            sessions = self.ask("model", "session_id") if self.are_sessions_tasks else []
        except NotOffered:
            sessions = []
            notes.append("OpenRouter gave no session ids for this day, so no charge is tagged with its task.")
        has_sessions = any(row.labels[1] for row in sessions)
        try:
            return self.by_request(has_sessions), notes
        except NotOffered:
            note = (
                "OpenRouter gave no request ids for this day (it keeps them for about a month), so calls are "
                f"matched by {'session and ' if has_sessions else ''}model."
            )
            return self.by_session(sessions) if has_sessions else self.by_key(), [note, *notes]

    def by_request(self, has_sessions: bool) -> list[Row]:
        generations = self.generations("model")
        has_several_keys = any(len(keys) > 1 for keys in self.keys_of.values())
        keys = self.of_each_request("api_key_id") if has_several_keys else {}
        sessions = self.of_each_request("session_id") if has_sessions else {}
        lines: list[Row] = []
        for row in generations:
            request_id, model = row.labels
            key = keys.get(request_id) or self.only_key(model)
            if row.byok_usd:
                line = fee_line(model, key, "other", row.billed_usd, request_id)
            else:
                line = token_line(model, key, row.billed_usd, tokens(row), request_id)
            lines.append({**line, "task_tag": sessions.get(request_id)})
        return lines

    def by_session(self, sessions: Sequence[Spend]) -> list[Row]:
        return [
            {**token_line(model, self.only_key(model), billed(rows), tokens(*rows)), "task_tag": session}
            for (model, session), rows in by_labels(sessions).items()
        ]

    def by_key(self) -> list[Row]:
        return [
            token_line(model, key, billed(rows), tokens(*rows))
            for (model, key), rows in by_labels(self.hours).items()
        ]

    def only_key(self, model: str | None) -> str | None:
        keys = self.keys_of[model]
        return next(iter(keys)) if len(keys) == 1 else None

    def of_each_request(self, dimension: str) -> dict[str | None, str | None]:
        return {row.labels[0]: row.labels[1] for row in self.generations(dimension) if row.labels[0]}

    def generations(self, dimension: str) -> list[Spend]:
        rows = self.ask("generation_id", dimension, expected_rows=sum(row.requests for row in self.hours))
        if not any(row.labels[0] for row in rows):
            raise NotOffered
        return rows

    def ask(self, *dimensions: str, expected_rows: int = 0) -> list[Spend]:
        """A passing fault is raised, so that it cannot put a coarser bill in place of a finer one."""
        try:
            rows = self.queries.ask(*dimensions, expected_rows=expected_rows)
        except (Rejected, TooDense) as fault:
            if isinstance(fault, Rejected) and fault.status != 400:
                raise
            raise NotOffered from None
        if not rows or (self.is_old and not have_same_total(rows, self.hours)):
            raise NotOffered
        require_same_total(rows, self.hours)
        return rows


def have_same_total(parts: Sequence[Spend], whole: Sequence[Spend]) -> bool:
    return abs(billed(parts) - billed(whole)) <= ROUNDING_USD * (len(parts) + len(whole))


def require_same_total(parts: Sequence[Spend], whole: Sequence[Spend]) -> None:
    if not have_same_total(parts, whole):
        raise BadReply(
            f"{PATH} gave parts that are {dollars(abs(billed(parts) - billed(whole)))} "
            f"off its total of {dollars(billed(whole))}"
        )


def billed(rows: Sequence[Spend]) -> Decimal:
    return sum((row.billed_usd for row in rows), Decimal(0))


def tokens(*rows: Spend) -> int:
    return sum(max(row.prompt_tokens, row.cached_tokens) + row.output_tokens for row in rows)


def by_labels(rows: Sequence[Spend]) -> dict[tuple[str | None, ...], list[Spend]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.labels].append(row)
    return groups


def usage(by_model_and_key: Sequence[Spend]) -> list[Row]:
    rows = []
    for row in by_model_and_key:
        model, key = row.labels
        counts = token_usage(
            model, key, row.requests, row.prompt_tokens, row.cached_tokens, row.output_tokens
        )
        rows += during(counts, row.starts_at, row.ends_at)
    return summed(rows)
