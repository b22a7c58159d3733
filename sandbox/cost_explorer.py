"""AWS Cost Explorer's GetCostAndUsage, for an account that uses Bedrock and a little S3.

A `Charge` here has a service as its `line_item` and a record type, such as Credit, as its `cost_type`.
"""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter

from tieout.sandbox.books import WIDTHS, Books, bucket_starts
from tieout.sandbox.events import Call
from tieout.sandbox.fleet import midnight
from tieout.sandbox.prices import COMPONENTS, discounted, dollars
from tieout.sandbox.web import Api, Fact, Json, Refusal, Request, Response

ENV = {
    "AWS_ACCESS_KEY_ID": "AKIASANDBOX000000000",
    "AWS_SECRET_ACCESS_KEY": "sandbox-secret-access-key",
    "AWS_EC2_METADATA_DISABLED": "true",
}
TAG = "task_id"
GROUPS_A_PAGE = 50
STORAGE_USD = Decimal("1.25")  # each day
CODES = {401: "UnrecognizedClientException", 403: "AccessDeniedException", 429: "LimitExceededException"}
MARKETPLACE_METERS = {
    "input": "input_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "cache_write_1h": "cache_write_tokens_1h",
    "output": "output_tokens",
}
AMAZON_METERS = {
    "input": "input-tokens",
    "cache_read": "cache-read-input-token-count",
    "cache_write": "cache-write-input-token-count",
    "output": "output-tokens",
}


def answer(request: Request, books: Books) -> Response:
    if request.headers.get("X-Amz-Target") != "AWSInsightsIndexService.GetCostAndUsage":
        raise Refusal(404, "Not found", "UnknownOperationException")
    if f"Credential={ENV['AWS_ACCESS_KEY_ID']}/" not in request.key:
        raise Refusal(401, "The security token included in the request is invalid.")
    start, end = span(request)
    query = json.loads(request.payload)
    if query.get("Granularity") != "DAILY" or not 1 <= len(query.get("GroupBy", [])) <= 2:
        raise Refusal(400, "The sandbox serves daily costs in one or two groupings.")
    if not start < min(end, books.now):
        raise Refusal(400, "The start date must be in the past, and before the end date.")

    token = query.pop("NextPageToken", None)
    own = f"{zlib.crc32(json.dumps(query, sort_keys=True).encode())}-"
    if token and not token.startswith(own):
        raise Refusal(400, "The request changed between pages.", "RequestChangedException")
    offset = int(token.removeprefix(own)) if token else 0
    entries = [
        (day, group)
        for day in bucket_starts(start, end, WIDTHS["1d"])
        for group in groups(query, books, day.date()) or [{}]
    ]
    results = [
        {
            "TimePeriod": {"Start": str(day.date()), "End": str((day + WIDTHS["1d"]).date())},
            "Total": {},
            "Groups": [group for _, group in found if group],
            "Estimated": f"{day:%Y-%m}" == f"{books.now:%Y-%m}",
        }
        for day, found in groupby(entries[offset : offset + GROUPS_A_PAGE], itemgetter(0))
    ]
    onward = {"NextPageToken": f"{own}{offset + GROUPS_A_PAGE}"} if entries[offset + GROUPS_A_PAGE :] else {}
    return Response({"GroupDefinitions": query["GroupBy"], "ResultsByTime": results, **onward})


def error(refusal: Refusal) -> Response:
    """A client's errors are told apart by their type, not by their status."""
    usual = "InternalFailure" if refusal.status >= 500 else "ValidationException"
    body = {"__type": refusal.code or CODES.get(refusal.status, usual), "message": str(refusal)}
    return Response(body, 400 if refusal.status in CODES else refusal.status)


def span(request: Request) -> tuple[datetime, datetime]:
    try:
        period = json.loads(request.payload)["TimePeriod"]
        return midnight(date.fromisoformat(period["Start"])), midnight(date.fromisoformat(period["End"]))
    except (ValueError, LookupError, TypeError):
        raise Refusal(400, "Invalid TimePeriod.") from None


def groups(query: Json, books: Books, day: date) -> list[Json]:
    where = query.get("Filter", {"And": []})
    wanted = [each["Dimensions"] for each in where.get("And", [where])]
    totals: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for labels, numbers in facts(books, day):
        if all(labels[each["Key"]] in each["Values"] for each in wanted):
            keys = (
                f"{each['Key']}${labels.get(each['Key']) or ''}"
                if each["Type"] == "TAG"
                else labels[each["Key"]]
                for each in query["GroupBy"]
            )
            totals[tuple(keys)].update(numbers)
    return [
        {
            "Keys": list(keys),
            "Metrics": {
                name: {"Amount": f"{Decimal(numbers[name]):.10f}", "Unit": "USD" if "Cost" in name else "N/A"}
                for name in query["Metrics"]
            },
        }
        for keys, numbers in sorted(totals.items())
    ]


def facts(books: Books, day: date) -> Iterator[Fact]:
    def fact(service: str, usage_type: str, usd: Decimal, record_type: str = "Usage") -> Fact:
        return {"SERVICE": service, "USAGE_TYPE": usage_type, "RECORD_TYPE": record_type}, {
            "UnblendedCost": usd
        }

    if midnight(day) < books.watermark:
        yield fact("Amazon Simple Storage Service", "TimedStorage-ByteHrs", STORAGE_USD)
    for charge in books.charges(midnight(day)):
        yield fact(charge.line_item, "NoUsageType", charge.usd, charge.cost_type)
    for call in books.calls(day):
        for component, units, listed in zip(COMPONENTS, call.units, call.listed, strict=True):
            if units:
                service, usage_type, block = meter(call, component)
                labels, cost = fact(service, usage_type, dollars(discounted(listed, books.accounts.discount)))
                yield labels | {TAG: call.task_tag}, cost | {"UsageQuantity": Decimal(units) / block}


def meter(call: Call, component: str) -> tuple[str, str, int]:
    """The service, the usage type, and the tokens in one of its units."""
    if claude := re.search(r"claude-([a-z]+)-(\d)-(\d)", call.model):
        service = f"Claude {claude[1].title()} {claude[2]}.{claude[3]} (Amazon Bedrock Edition)"
        return (
            service,
            f"USE1-MP:USE1_{MARKETPLACE_METERS[component]}_global_{call.service_tier}-Units",
            10**6,
        )
    model = re.sub(r".*amazon\.|-v\d.*", "", call.model).title().replace("-", "")
    tier = "" if call.service_tier == "standard" else f"-{call.service_tier}"
    return "Amazon Bedrock", f"USE1-{model}-{AMAZON_METERS[component]}{tier}", 1000


API = Api("bedrock", "/", ENV, answer, error, span)
