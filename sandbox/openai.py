"""OpenAI's Admin API: costs, usage and listings."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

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

ROOT = "/v1/organization/"
ADMIN_KEY = "sk-admin-sandbox-0000"
HISTORY = timedelta(days=365)
FIRST_TIME_BY_KEY = datetime(2025, 12, 6, tzinfo=UTC)
FIRST_DAY_WITH_LIST_PRICE = date(2026, 12, 17)
CREATED_AT = 1735689600
END_OF_TIME = "4102444800"

OWNERS = ("project_id", "user_id", "api_key_id")
COST_GROUPS = (*OWNERS, "line_item", "model_family", "api_source", "completion_window")
LINE_ITEM_DETAILS = ("model", "token_type", "quantity_unit")
TIER_PREFIXES = {"standard": "", "batch": "batch api | ", "flex": "flex | ", "priority": "priority | "}
USAGE_TIERS = {"standard": "default", "batch": "default", "flex": "flex-tier", "priority": "priority"}


class TokenKind(NamedTuple):
    wording: str
    token_type: str
    counts: tuple[str, ...]  # each usage field that includes it


TOKEN_KINDS = {
    "input": TokenKind("input", "input", ("input", "input_uncached", "input_text")),
    "cache_read": TokenKind("cached input", "input_cached", ("input", "input_cached", "input_cached_text")),
    "cache_write": TokenKind(
        "cache writes", "input_cache_write_30m", ("input", "input_cache_write", "input_cache_write_30m")
    ),
    "cache_write_1h": TokenKind(
        "cache writes - 12hr",
        "input_cache_write_12h",
        ("input", "input_cache_write", "input_cache_write_12h"),
    ),
    "output": TokenKind("output", "output", ("output", "output_text")),
}
NO_TOKENS = {f"{name}_tokens": 0 for kind in TOKEN_KINDS.values() for name in kind.counts}


def answer(request: Request, books: Books) -> Response:
    if request.key.startswith("sk-proj-"):
        raise Refusal(
            403, "You have insufficient permissions for this operation. Missing scopes: api.usage.read"
        )
    if request.key != ADMIN_KEY:
        raise Refusal(401, f"Incorrect API key provided: {request.key}.", "invalid_api_key")
    match request.path.removeprefix(ROOT).split("/"):
        case ["costs"]:
            return costs(request, books)
        case ["usage", name] if name in USAGE_REPORTS:
            return Response(usage(request, books, USAGE_REPORTS[name]))
        case ["projects"]:
            return Response(projects(request, books))
        case ["projects", project, "api_keys"] if project in books.accounts.keys_by_scope:
            return Response(api_keys(request, books, project))
    raise Refusal(404, f"Invalid URL ({request.method} {request.path})")


def error(refusal: Refusal) -> Response:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    body = {"message": str(refusal), "type": kind, "param": None, "code": refusal.code}
    return Response({"error": body}, refusal.status)


def span(request: Request) -> tuple[datetime, datetime]:
    start = request.read("start_time", lambda text: datetime.fromtimestamp(int(text), UTC))
    return start, request.read("end_time", lambda text: datetime.fromtimestamp(int(text or END_OF_TIME), UTC))


def report(
    request: Request, books: Books, width: timedelta, limit: int, results: Callable[[datetime], list[Json]]
) -> Json:
    start, end = span(request)
    if start.date() < (first_day := books.now.date() - HISTORY):
        raise Refusal(
            400, f"Earliest supported start date: {first_day} (UTC).", "reporting_lookback_exceeded"
        )
    starts, onward = paged(
        request, list(bucket_starts(floor(start, width), min(end, books.now), width)), limit
    )
    buckets = [
        {"object": "bucket", "start_time": int(at.timestamp()), "end_time": int((at + width).timestamp())}
        | {"results": results(at)}
        for at in starts
    ]
    return {"object": "page", "data": buckets, **onward}


def costs(request: Request, books: Books) -> Response:
    groups = request.groups(COST_GROUPS)
    if request.one("bucket_width", "1d") != "1d":
        raise Refusal(400, "Invalid bucket_width: only 1d is supported.")
    if "api_key_id" in groups and span(request)[0] < FIRST_TIME_BY_KEY:
        raise Refusal(
            400, "Grouping by api_key_id needs a start_time of 1764979200 or later.", "invalid_request_error"
        )
    is_itemized = "line_item" in groups
    groups = [*groups, *LINE_ITEM_DETAILS] if is_itemized else groups

    def results(start: datetime) -> list[Json]:
        facts = grouped(request, cost_facts(books, start), (*COST_GROUPS, *LINE_ITEM_DETAILS), groups)
        has_list_price = start.date() >= FIRST_DAY_WITH_LIST_PRICE
        return [
            {
                "object": "organization.costs.result",
                "amount": amount(numbers["billed"], as_text=index % 3 == 2),
                "list_amount": amount(numbers["listed"]) if has_list_price else None,
                "quantity": numbers.get("quantity") if is_itemized else None,
                "user_email": "owner@example.com",
                **labels,
            }
            for index, (labels, numbers) in enumerate(facts)
        ]

    body = json.dumps(report(request, books, WIDTHS["1d"], request.limit(7, 180), results))
    return Response(re.sub(r'"number:([-\d.]+)"', r"\1", body).encode())


def amount(usd: Decimal, as_text: bool = False) -> Json:
    """The schema says number, yet some are strings. A number is marked, so that it never becomes a float."""
    text = f"{usd:.36f}" if usd else "0E-6176"
    return {"value": text if as_text else f"number:{usd.normalize():f}", "currency": "usd"}


def cost_facts(books: Books, start: datetime) -> Iterator[Fact]:
    for line in books.lines(start, WIDTHS["1d"]):
        numbers = {"billed": line.billed_usd, "listed": line.list_usd, "quantity": line.units}
        yield owners(line) | line_item(line), numbers
    for charge in books.charges(start):
        yield (
            {"project_id": charge.scope_id, "line_item": charge.line_item},
            {"billed": charge.usd, "listed": charge.usd},
        )


def line_item(line: Line) -> Json:
    if line.component == "web_search":
        return {"line_item": "web search tool calls"}
    product = TIER_PREFIXES[line.service_tier] + line.model
    tokens = {"model": line.model, "quantity_unit": "tokens"}
    if is_embedding(line):
        return {"line_item": product, "token_type": "total", **tokens}
    kind = TOKEN_KINDS[line.component]
    wording = f"{product}, {kind.wording}" + (", long context" if line.is_long else "")
    return {"line_item": wording, "token_type": kind.token_type, **tokens}


def owners(line: Line) -> Json:
    return {"project_id": line.scope_id, "api_key_id": line.api_key_id}


def is_embedding(line: Line) -> bool:
    return "embedding" in line.model


def completion_counts(line: Line) -> Json | None:
    if is_embedding(line) or line.component == "web_search":
        return None
    counts = {f"{name}_tokens": line.units for name in TOKEN_KINDS[line.component].counts}
    return NO_TOKENS | counts | {"num_model_requests": line.requests}


def embedding_counts(line: Line) -> Json | None:
    return {"input_tokens": line.units, "num_model_requests": line.requests} if is_embedding(line) else None


def search_counts(line: Line) -> Json | None:
    is_search = line.component == "web_search"
    return {"num_requests": line.units, "num_model_requests": line.units} if is_search else None


class UsageReport(NamedTuple):
    name: str
    groups: tuple[str, ...]
    counts: Callable[[Line], Json | None]  # None for a line that is not this report's


USAGE_REPORTS = {
    "completions": UsageReport("completions", (*OWNERS, "model", "batch", "service_tier"), completion_counts),
    "embeddings": UsageReport("embeddings", (*OWNERS, "model"), embedding_counts),
    "web_search_calls": UsageReport("web_searches", (*OWNERS, "model", "context_level"), search_counts),
    "file_search_calls": UsageReport("file_searches", (*OWNERS, "vector_store_id"), lambda _: None),
}


def usage(request: Request, books: Books, kind: UsageReport) -> Json:
    width, limits = request.read(
        "bucket_width", lambda text: (WIDTHS[text or "1d"], BUCKET_LIMITS[text or "1d"])
    )
    groups = request.groups(kind.groups)

    def facts(start: datetime) -> Iterator[Fact]:
        for line in books.lines(start, width):
            if counts := kind.counts(line):
                tier = {"batch": line.service_tier == "batch", "service_tier": USAGE_TIERS[line.service_tier]}
                yield {**owners(line), "model": line.model, **tier}, counts

    def results(start: datetime) -> list[Json]:
        return [
            {"object": f"organization.usage.{kind.name}.result", **labels, **counts}
            for labels, counts in grouped(request, facts(start), kind.groups, groups)
        ]

    return report(request, books, width, request.limit(*limits), results)


def projects(request: Request, books: Books) -> Json:
    entries = [
        {
            "object": "organization.project",
            "id": project,
            "name": books.name(project),
            "created_at": CREATED_AT,
        }
        | {"status": "archived" if books.is_archived(project) else "active"}
        for project in books.accounts.keys_by_scope
        if request.one("include_archived") == "true" or not books.is_archived(project)
    ]
    return {"object": "list", **listing(request, entries, "after", 100)}


def api_keys(request: Request, books: Books, project: str) -> Json:
    entries = [
        {
            "object": "organization.project.api_key",
            "id": key,
            "name": books.name(key),
            "redacted_value": "sk-proj-****0000",
            "created_at": CREATED_AT,
            "owner": {"type": "user"},
            "owner_project_access": "active",
        }
        for key in books.accounts.keys_by_scope[project]
        if request.one("status") == "all" or not books.is_archived(key)
    ]
    return {"object": "list", **listing(request, entries, "after", 100)}


API = Api("openai", ROOT, {"OPENAI_ADMIN_KEY": ADMIN_KEY}, answer, error, span)
