"""OpenRouter's analytics API: two dimensions at most, no cursor, and counts as strings."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tieout.sandbox.books import WIDTHS, Books, bucket_starts, floor
from tieout.sandbox.events import Call
from tieout.sandbox.prices import Discount
from tieout.sandbox.web import Api, Json, Refusal, Request, Response

PATH = "/api/v1/analytics/query"
MANAGEMENT_KEY = "sk-or-v1-sandbox-management"
# Any other is billed too, as a retired model is.
LISTED_MODELS = ("anthropic/claude-sonnet-4.5", "anthropic/claude-haiku-4.5")
MAX_ROWS = 10_000
DETAIL_HISTORY = timedelta(days=31)
MINUTES_SPAN = timedelta(hours=3)
GRANULARITIES = {"day": WIDTHS["1d"], "hour": WIDTHS["1h"], "minute": WIDTHS["1m"]}
MONEY = ("credits_usage", "byok_usage", "total_usage")
COUNTS = ("request_count", "tokens_prompt", "tokens_completion", "cached_tokens")
DIMENSIONS: dict[str, Callable[[Call, Books], str | None]] = {
    "model": lambda call, _: permaslug(call.model),
    "api_key_id": lambda call, books: call.api_key_id and books.name(call.api_key_id),
    "generation_id": lambda call, _: call.request_id,
    "session_id": lambda call, _: call.task_tag or "none",
}


def answer(request: Request, books: Books) -> Response:
    if request.key != MANAGEMENT_KEY:
        is_ordinary = request.key.startswith("sk-or-")
        raise (
            Refusal(403, "Only management keys can do this.")
            if is_ordinary
            else Refusal(401, "No such user.")
        )
    if (request.method, request.path) == ("GET", "/api/v1/models"):
        return Response(
            {"data": [{"id": model, "canonical_slug": permaslug(model)} for model in LISTED_MODELS]}
        )
    if (request.method, request.path) != ("POST", PATH):
        raise Refusal(404, "Not Found")
    start, end = span(request)
    query = json.loads(request.payload)
    dimensions, limit = query.get("dimensions", []), query.get("limit", 1000)
    if not query.get("metrics") or not set(query["metrics"]) <= {*MONEY, *COUNTS}:
        raise Refusal(400, "Invalid metrics.")
    if len(dimensions) > 2 or not set(dimensions) <= DIMENSIONS.keys():
        raise Refusal(400, "Invalid dimensions.")
    if query.get("granularity") not in GRANULARITIES or not 1 <= limit <= MAX_ROWS:
        raise Refusal(400, "Invalid granularity or limit.")
    if query["granularity"] == "minute" and end - start > MINUTES_SPAN:
        raise Refusal(400, "minute granularity needs a time range of at most 3 hours.")
    if "generation_id" in dimensions and start < books.now - DETAIL_HISTORY:
        raise Refusal(400, "generation_id is limited to 31 days.")
    found = rows(query, books, start, end)
    metadata = {"query_time_ms": 12, "row_count": len(found[:limit]), "truncated": len(found) > limit}
    return Response({"data": {"data": found[:limit], "metadata": metadata}})


def error(refusal: Refusal) -> Response:
    return Response({"error": {"message": str(refusal), "code": refusal.status}}, refusal.status)


def span(request: Request) -> tuple[datetime, datetime]:
    try:
        edges = json.loads(request.payload)["time_range"]
        start, end = (datetime.strptime(edges[edge], "%Y-%m-%dT%H:%M:%S%z") for edge in ("start", "end"))
    except (ValueError, LookupError, TypeError):
        raise Refusal(400, "Invalid time_range.") from None
    return start.astimezone(UTC), end.astimezone(UTC)


def rows(query: Json, books: Books, start: datetime, end: datetime) -> list[Json]:
    dimensions, granularity = query.get("dimensions", []), query["granularity"]
    totals: dict[tuple[datetime, tuple[str | None, ...]], Counter[str]] = defaultdict(Counter)
    for day in bucket_starts(floor(start, WIDTHS["1d"]), end, WIDTHS["1d"]):
        for call in books.calls(day.date()):
            if start <= call.started_at < end:
                labels = tuple(DIMENSIONS[name](call, books) for name in dimensions)
                bucket = floor(call.started_at, GRANULARITIES[granularity])
                totals[bucket, labels].update(measures(call, books.accounts.discount))
    # The column's name depends on the table that serves the query.
    column = f"{'created_at' if {'generation_id', 'session_id'} & set(dimensions) else 'date'}__{granularity}"
    return [
        {
            column: f"{bucket:%Y-%m-%d}" if granularity == "day" else f"{bucket:%Y-%m-%d %H:%M:%S}",
            **dict(zip(dimensions, labels, strict=True)),
            **{name: (float if name in MONEY else str)(numbers[name]) for name in query["metrics"]},
        }
        for (bucket, labels), numbers in totals.items()
    ]


def measures(call: Call, discount: Discount) -> dict[str, Decimal | int]:
    usd = call.usd(discount)
    return {
        "credits_usage": usd,
        "total_usage": usd,
        "request_count": call.requests,
        "tokens_prompt": call.input_tokens + call.cache_read_tokens + call.cache_write_tokens,
        "tokens_completion": call.output_tokens,
        "cached_tokens": call.cache_read_tokens,
    }


def permaslug(model: str) -> str:
    """anthropic/claude-sonnet-4.5 is billed as anthropic/claude-4.5-sonnet-20250929."""
    return re.sub(r"claude-([a-z]+)-([\d.]+)$", r"claude-\2-\1", model) + "-20250929"


API = Api("openrouter", "/api/v1/", {"OPENROUTER_MANAGEMENT_KEY": MANAGEMENT_KEY}, answer, error, span)
