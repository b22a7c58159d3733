"""Anthropic's Admin API: the analytics reports, the legacy pair and listings. Every amount is in cents."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tieout.sandbox.books import WIDTHS, Books, Line, bucket_starts, floor
from tieout.sandbox.web import (
    BUCKET_LIMITS,
    Api,
    Fact,
    Json,
    Refusal,
    Request,
    Response,
    grouped,
    listing,
    paged,
)

ROOT = "/v1/organizations/"
ADMIN_KEY = "sk-ant-admin01-sandbox-0000"
DEFAULT_WORKSPACE = "wrkspc_default"  # legacy reports call it null, and the listing hides it
ANALYTICS_BETA = "analytics-usage-cost-2026-08-24"
ANALYTICS_START = datetime(2026, 1, 1, tzinfo=UTC)
ANALYTICS_HISTORY = timedelta(days=456)
CREATED_AT = "2025-01-01T00:00:00Z"
END_OF_TIME = "2100-01-01T00:00:00Z"
MAX_GROUPS = 5
DATA_RESIDENCY = {
    "allowed_inference_geos": "unrestricted",
    "default_inference_geo": "global",
    "workspace_geo": "us",
}

USAGE_GROUPS = (
    "workspace_id",
    "api_key_id",
    "model",
    "service_tier",
    "context_window",
    "inference_geo",
    "speed",
)
ANALYTICS_GROUPS = (*USAGE_GROUPS, "session_id")
SPLITS = ("cost_type", "token_type")
DESCRIPTION_DETAILS = (*SPLITS, "model", "service_tier", "context_window", "inference_geo")
TOKEN_TYPES = {
    "input": ("uncached_input_tokens", "Input Tokens"),
    "cache_read": ("cache_read_input_tokens", "Input Tokens, Cache Hit"),
    "cache_write": ("cache_creation.ephemeral_5m_input_tokens", "Input Tokens, Cache Write"),
    "cache_write_1h": ("cache_creation.ephemeral_1h_input_tokens", "Input Tokens, Cache Write (1h)"),
    "output": ("output_tokens", "Output Tokens"),
}
EVERY_SPLIT: list[Json] = [
    *({"cost_type": "tokens", "token_type": token_type} for token_type, _ in TOKEN_TYPES.values()),
    *({"cost_type": each, "token_type": None} for each in ("web_search", "code_execution", "session_usage")),
]
ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}

Facts = Callable[[datetime, timedelta], Iterator[Fact]]


def answer(request: Request, books: Books) -> Response:
    if request.key != ADMIN_KEY:
        raise Refusal(401, "invalid x-api-key")
    if "anthropic-version" not in request.headers:
        raise Refusal(400, "anthropic-version: header is required")
    if route := ROUTES.get(request.path.removeprefix(ROOT)):
        return Response(route(request, books))
    raise Refusal(404, "Not found")


def error(refusal: Refusal) -> Response:
    kind = ERROR_TYPES.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    body = {"type": "error", "error": {"type": kind, "message": str(refusal)}, "request_id": "req_sandbox"}
    return Response(body, refusal.status)


def span(request: Request) -> tuple[datetime, datetime]:
    def parse(text: str) -> datetime:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)

    return request.read("starting_at", parse), request.read(
        "ending_at", lambda text: parse(text or END_OF_TIME)
    )


def groups_of(request: Request, valid: tuple[str, ...]) -> list[str]:
    groups = request.groups(valid)
    if len(set(groups) - set(SPLITS)) > MAX_GROUPS:
        raise Refusal(400, f"Cannot specify more than {MAX_GROUPS} group_by[] dimensions.")
    return groups


def dimensions(line: Line) -> Json:
    is_search = line.component == "web_search"
    return {
        "workspace_id": line.scope_id,
        "api_key_id": line.api_key_id,
        "model": line.model,
        "service_tier": line.service_tier,
        "context_window": "200k-1M" if line.is_long else "0-200k",
        "inference_geo": "global",
        "speed": "standard",
        "session_id": line.task_tag,
        "cost_type": "web_search" if is_search else "tokens",
        "token_type": None if is_search else TOKEN_TYPES[line.component][0],
    }


def counts(units: Json) -> Json:
    return {
        "uncached_input_tokens": units["input"],
        "cache_read_input_tokens": units["cache_read"],
        "cache_creation": {
            "ephemeral_5m_input_tokens": units["cache_write"],
            "ephemeral_1h_input_tokens": units["cache_write_1h"],
        },
        "output_tokens": units["output"],
        "server_tool_use": {"web_search_requests": units["web_search"]},
    }


def cents(usd: Decimal | int) -> str:
    return f"{usd * 100:.6f}"


def times(start: datetime, end: datetime) -> Json:
    return {"starting_at": stamp(start), "ending_at": stamp(end)}


def stamp(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


def analytics_cost(request: Request, books: Books) -> Json:
    def facts(start: datetime, width: timedelta) -> Iterator[Fact]:
        for line in books.lines(start, width):
            yield (
                dimensions(line),
                {"rank": line.billed_usd, "listed": line.list_usd, "requests": line.requests},
            )
        for charge in books.charges(start):
            yield (
                {
                    "workspace_id": charge.scope_id,
                    "cost_type": charge.cost_type,
                    "session_id": charge.task_tag,
                },
                {"rank": charge.usd, "listed": charge.usd},
            )

    groups = groups_of(request, (*ANALYTICS_GROUPS, *SPLITS))
    splits = [name for name in SPLITS if name in groups]
    blanks: list[Fact] = [({name: split[name] for name in splits}, {}) for split in EVERY_SPLIT]

    def rows(labels: Json, parts: list[Fact]) -> Iterator[Json]:
        for split, numbers in grouped(request, [*blanks, *parts], SPLITS, splits):
            cost = {
                "amount": cents(numbers["rank"]),
                "list_amount": cents(numbers["listed"]),
                "currency": "USD",
            }
            yield {
                "group": labels | split,
                "cost": cost | {"requests": None if splits else numbers["requests"]},
            }

    return analytics(request, books, groups, facts, rows)


def analytics_usage(request: Request, books: Books) -> Json:
    def facts(start: datetime, width: timedelta) -> Iterator[Fact]:
        for line in books.lines(start, width):
            tokens = 0 if line.component == "web_search" else line.units
            yield dimensions(line), {line.component: line.units, "rank": tokens, "requests": line.requests}

    def rows(labels: Json, parts: list[Fact]) -> Iterator[Json]:
        ((_, numbers),) = grouped(request, parts, (), ())
        totals = {"total_tokens": numbers["rank"], "requests": numbers["requests"]}
        yield {"group": labels, "usage": counts(numbers) | totals}

    return analytics(request, books, groups_of(request, ANALYTICS_GROUPS), facts, rows)


def analytics(
    request: Request,
    books: Books,
    groups: list[str],
    facts: Facts,
    rows: Callable[[Json, list[Fact]], Iterator[Json]],
) -> Json:
    """A quiet time has no row. The limit counts combinations of dimensions, before any split."""
    if ANALYTICS_BETA not in request.headers.get("anthropic-beta", ""):
        raise Refusal(404, "Not found")
    combinations = []
    for start, end, width in analytics_buckets(request, books):
        found = (fact for at in bucket_starts(start, end, width) for fact in facts(at, width))
        parts: dict[tuple[str | None, ...], list[Fact]] = {}
        for labels, numbers in grouped(request, found, (*ANALYTICS_GROUPS, *SPLITS), groups):
            parts.setdefault(tuple(labels[name] for name in ANALYTICS_GROUPS), []).append((labels, numbers))
        combinations += [(start, end, key, each) for key, each in parts.items()]
    if request.one("order_by") != "time":
        combinations.sort(key=lambda each: sum(numbers["rank"] for _, numbers in each[3]))
    if request.one("order", "desc") == "desc":
        combinations.reverse()

    page, onward = paged(request, combinations, request.limit(20, 1000), books.snapshot)
    data = [
        times(start, end) | row
        for start, end, key, each in page
        for row in rows(dict(zip(ANALYTICS_GROUPS, key, strict=True)), each)
    ]
    has_begun = span(request)[0] < books.watermark
    return {"data": data, **onward, "data_refreshed_at": stamp(books.watermark) if has_begun else None}


def analytics_buckets(request: Request, books: Books) -> list[tuple[datetime, datetime, timedelta]]:
    """Each row's start and end, and the width to add it up from. With no width, one total for the range."""
    name = request.one("time_bucket_width")
    width = request.read("time_bucket_width", lambda text: WIDTHS[text or "1h"])
    start, end = (floor(edge, width) for edge in span(request))
    if "ending_at" not in request.query:
        if name:
            raise Refusal(400, "ending_at is required with time_bucket_width.")
        end = floor(books.now, width)
    if start < max(ANALYTICS_START, floor(books.now - ANALYTICS_HISTORY, WIDTHS["1d"])):
        raise Refusal(400, "starting_at is before the earliest available data.")
    if not start < end <= start + timedelta(days=1 if name == "1m" else 31):
        raise Refusal(400, "Invalid date range: it must span at most 31 days, or 24 hours for 1m.")
    return (
        [(at, at + width, width) for at in bucket_starts(start, end, width)]
        if name
        else [(start, end, width)]
    )


def legacy_cost(request: Request, books: Books) -> Json:
    groups = groups_of(request, ("description", "workspace_id"))
    groups = [*groups, *DESCRIPTION_DETAILS] if "description" in groups else groups

    def facts(start: datetime, width: timedelta) -> Iterator[Fact]:
        for line in books.lines(start, width):
            if line.component == "web_search":
                search = {"description": "Web Search Usage", "cost_type": "web_search"}
                yield legacy_workspace(line.scope_id) | search, {"usd": line.billed_usd}
            elif line.service_tier != "priority":
                model = line.model.replace("-", " ", 2).title().replace("-", ".")
                description = f"{model} - {TOKEN_TYPES[line.component][1]}"
                yield (
                    dimensions(line) | legacy_workspace(line.scope_id) | {"description": description},
                    {"usd": line.billed_usd},
                )
        for charge in books.charges(start):
            what = {"description": charge.line_item, "cost_type": charge.cost_type}
            yield legacy_workspace(charge.scope_id) | what, {"usd": charge.usd}

    def results(start: datetime, width: timedelta) -> list[Json]:
        found = grouped(
            request, facts(start, width), ("workspace_id", "description", *DESCRIPTION_DETAILS), groups
        )
        return [{"amount": cents(numbers["usd"]), "currency": "USD", **labels} for labels, numbers in found]

    if request.one("bucket_width", "1d") != "1d":
        raise Refusal(400, "Invalid bucket_width: only 1d is supported.")
    return legacy(request, books, results)


def legacy_usage(request: Request, books: Books) -> Json:
    groups = groups_of(request, USAGE_GROUPS)

    def results(start: datetime, width: timedelta) -> list[Json]:
        lines = books.lines(start, width)
        facts = (
            (dimensions(line) | legacy_workspace(line.scope_id), {line.component: line.units})
            for line in lines
        )
        return [labels | counts(units) for labels, units in grouped(request, facts, USAGE_GROUPS, groups)]

    return legacy(request, books, results)


def legacy(request: Request, books: Books, results: Callable[[datetime, timedelta], list[Json]]) -> Json:
    """Only whole buckets are served, so today has no cost. A quiet time is an empty bucket."""
    width, limits = request.read(
        "bucket_width", lambda text: (WIDTHS[text or "1d"], BUCKET_LIMITS[text or "1d"])
    )
    start, end = span(request)
    starts = list(bucket_starts(floor(start, width), floor(min(end, books.now), width), width))
    if not starts:
        raise Refusal(400, "Invalid date range: ending date must be after starting date")
    page, onward = paged(request, starts, request.limit(*limits))
    return {"data": [times(at, at + width) | {"results": results(at, width)} for at in page], **onward}


def legacy_workspace(scope_id: str) -> Json:
    return {"workspace_id": None if scope_id == DEFAULT_WORKSPACE else scope_id}


def workspaces(request: Request, books: Books) -> Json:
    entries = [
        {
            "type": "workspace",
            "id": scope,
            "name": "Default" if scope == DEFAULT_WORKSPACE else books.name(scope),
            "created_at": CREATED_AT,
            "archived_at": CREATED_AT if books.is_archived(scope) else None,
            "compartment_id": f"compartment_{scope}",
            "data_residency": DATA_RESIDENCY,
            "display_color": "#6C5BB9",
            "tags": {},
        }
        for scope in books.accounts.keys_by_scope
        if request.one("include_archived") == "true" or not books.is_archived(scope)
        if request.one("include_default") == "true" or scope != DEFAULT_WORKSPACE
    ]
    return listing(request, entries, "after_id", 1000)


def api_keys(request: Request, books: Books) -> Json:
    scopes = {key: scope for scope, keys in books.accounts.keys_by_scope.items() for key in keys}
    entries = [
        {"type": "api_key", "id": key, "name": books.name(key), "created_at": CREATED_AT}
        | {"status": "archived" if books.is_archived(key) else "active", **legacy_workspace(scope)}
        | {"key_type": "legacy_workspace", "scope": {"type": "workspace", "workspace_id": scope}}
        for key, scope in sorted(scopes.items())
    ]
    return listing(request, entries, "after_id", 1000)


ROUTES = {
    "analytics/cost": analytics_cost,
    "analytics/usage": analytics_usage,
    "cost_report": legacy_cost,
    "usage_report/messages": legacy_usage,
    "workspaces": workspaces,
    "api_keys": api_keys,
}
API = Api("anthropic", ROOT, {"ANTHROPIC_ADMIN_KEY": ADMIN_KEY}, answer, error, span)
