"""Reading a paged report to its end, or not at all."""

from collections.abc import Iterator

from tenacity import retry, retry_if_exception, stop_after_attempt

from tieout.connectors.faults import BadReply, Rejected, reading
from tieout.connectors.http import Answer, Client, Json, Query

MAX_PAGES = 1000


class BrokenPaging(BadReply):
    """The pages do not make one report."""


def calls_for_a_fresh_start(error: BaseException) -> bool:
    is_cursor_expired = isinstance(error, Rejected) and error.status == 410
    return is_cursor_expired or isinstance(error, BrokenPaging)


@retry(retry=retry_if_exception(calls_for_a_fresh_start), stop=stop_after_attempt(3), reraise=True)
def all_pages(
    client: Client, path: str, query: Query, cursor_field: str = "next_page", cursor_parameter: str = "page"
) -> list[Answer]:
    """Every page of a `{data, has_more}` report, with each row exactly once."""
    pages = [client.ask(path, query)]
    cursors: set[str] = set()
    seen: set[str] = set()
    with reading(path):
        while True:
            page = pages[-1].body
            for rows in row_identities(page):
                if rows & seen:
                    raise BrokenPaging(f"{path} served the same rows twice")
                seen |= rows
            if page["has_more"] is False:
                return pages
            cursor = page.get(cursor_field)
            if not cursor or cursor in cursors:
                raise BrokenPaging(f"{path} promised more pages but gave no new cursor")
            if len(pages) == MAX_PAGES:
                raise BadReply(f"{path} went on for more than {MAX_PAGES} pages")
            cursors.add(cursor)
            pages.append(client.ask(path, {**query, cursor_parameter: cursor}))


def row_identities(page: Json) -> Iterator[set[str]]:
    """The rows of each entry. A time bucket holds many, and may go on in the next page."""
    for entry in listed(page, "data"):
        if "results" in entry:
            bucket = repr({**entry, "results": None})
            yield {bucket + repr(result) for result in listed(entry, "results")}
        else:
            yield {repr(entry)}


def listed(fields: Json, name: str) -> list[Json]:
    """Anything else that is empty must not pass for a quiet day."""
    if not isinstance(items := fields[name], list):
        raise TypeError(f"{name} is not a list")
    return items
