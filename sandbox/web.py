"""What a provider's module is given and gives back, and the habits that providers share."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.message import Message
from typing import Any, TypeVar

from tieout.sandbox.books import Books

Json = dict[str, Any]
Item = TypeVar("Item")
Fact = tuple[Json, Json]  # its dimensions, and its numbers

BUCKET_LIMITS = {"1d": (7, 31), "1h": (24, 168), "1m": (60, 1440)}  # the default, and the most


class Refusal(Exception):
    """An error that the provider's module puts in its own words."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


@dataclass(frozen=True)
class Request:
    provider: str
    method: str
    path: str
    query: dict[str, list[str]]  # `name[]` is under `name`
    headers: Message
    payload: bytes

    @property
    def key(self) -> str:
        return self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")

    def one(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]

    def read(self, name: str, parse: Callable[[str], Item]) -> Item:
        try:
            return parse(self.one(name))
        except (ValueError, LookupError, OverflowError, OSError):
            raise Refusal(400, f"Missing or invalid {name}.") from None

    def limit(self, default: int, most: int) -> int:
        limit = self.read("limit", lambda text: int(text or default))
        if not 1 <= limit <= most:
            raise Refusal(400, f"Limit must be less than or equal to {most}.")
        return limit

    def groups(self, valid: Collection[str]) -> list[str]:
        groups = self.query.get("group_by", [])
        if unknown := [name for name in groups if name not in valid]:
            raise Refusal(400, f'Invalid group_by[]: "{unknown[0]}". Valid options are {", ".join(valid)}')
        return groups


@dataclass(frozen=True)
class Response:
    body: Json | bytes
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def content(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


@dataclass(frozen=True)
class Api:
    """One provider. A request goes to the longest prefix that its path has."""

    provider: str
    prefix: str
    env: Mapping[str, str]  # the credentials that it accepts
    answer: Callable[[Request, Books], Response]  # or raises a Refusal
    error: Callable[[Refusal], Response]
    span: Callable[[Request], tuple[datetime, datetime]]  # the time asked about, or raises a Refusal


def grouped(
    request: Request, facts: Iterable[Fact], dimensions: Collection[str], groups: Collection[str]
) -> list[Fact]:
    """The facts that pass the request's filters, added up. A dimension that is not grouped is null."""
    filters = {name: request.query[f"{name}s"] for name in dimensions if f"{name}s" in request.query}
    totals: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    for labels, numbers in facts:
        if all((labels.get(name) or "") in allowed for name, allowed in filters.items()):
            totals[tuple(labels.get(name) if name in groups else None for name in dimensions)].update(numbers)
    return [(dict(zip(dimensions, key, strict=True)), numbers) for key, numbers in totals.items()]


def paged(
    request: Request, items: Sequence[Item], limit: int, snapshot: object = None
) -> tuple[Sequence[Item], Json]:
    """A page of the items, and the fields that lead on. A cursor is tied to its query and snapshot."""
    query = sorted(each for each in request.query.items() if each[0] != "page")
    own_query, own_snapshot = (zlib.crc32(repr(each).encode()) for each in (query, snapshot))
    offset = 0
    if "page" in request.query:
        offset = request.read("page", lambda text: int(text.split("_")[3]))
        if not request.one("page").startswith(f"page_{own_query}_"):
            raise Refusal(400, "The page token does not match this query.")
        if not request.one("page").startswith(f"page_{own_query}_{own_snapshot}_"):
            raise Refusal(410, "The page token has expired. Start again from the first page.")
    has_more = offset + limit < len(items)
    cursor = f"page_{own_query}_{own_snapshot}_{offset + limit}" if has_more else None
    return items[offset : offset + limit], {"has_more": has_more, "next_page": cursor}


def listing(request: Request, entries: Sequence[Json], after: str, most: int) -> Json:
    rest = [entry for entry in entries if entry["id"] > request.one(after)]
    page = rest[: request.limit(20, most)]
    first_id, last_id = (page[0]["id"], page[-1]["id"]) if page else (None, None)
    return {"data": page, "has_more": len(rest) > len(page), "first_id": first_id, "last_id": last_id}
