"""Names for the ids in a report. No bill fails for want of one, unless a tag looks for its task in them."""

from collections.abc import Callable, Iterable

from tieout.connectors.faults import Fault, Refused, Rejected, Unavailable, reading
from tieout.connectors.http import Client, Query
from tieout.connectors.providers.paging import all_pages
from tieout.connectors.rows import text
from tieout.schemas.project import Project
from tieout.schemas.table import Row

Listing = tuple[str, Query]


def tags_need_names(provider: str, project: Project) -> bool:
    return any(tag.pattern and tag.provider == provider for tag in project.config.tags)


class Names:
    """Reads each listing once, when a row first needs it."""

    def __init__(
        self,
        client: Client,
        cursor_parameter: str,
        scopes: Listing,
        keys_of: Callable[[str], Listing],
        are_needed: bool,
    ) -> None:
        self.client = client
        self.cursor_parameter = cursor_parameter
        self.scopes = scopes
        self.keys_of = keys_of
        self.are_needed = are_needed
        self.listings: dict[str, dict[str, str | None]] = {}
        self.is_out_of_reach = False

    def fill(self, rows: Iterable[Row]) -> list[Row]:
        return [self.named(row) for row in rows]

    def named(self, row: Row) -> Row:
        names = {}
        if row["scope_id"] and not row["scope_name"]:
            names["scope_name"] = self.listed(*self.scopes).get(row["scope_id"])
        if row["scope_id"] and row["api_key_id"] and not row["api_key_name"]:
            names["api_key_name"] = self.listed(*self.keys_of(row["scope_id"])).get(row["api_key_id"])
        return {**row, **names}

    def listed(self, path: str, query: Query) -> dict[str, str | None]:
        if path not in self.listings:
            self.listings[path] = {} if self.is_out_of_reach else self.fetch(path, query)
        return self.listings[path]

    def fetch(self, path: str, query: Query) -> dict[str, str | None]:
        try:
            pages = all_pages(self.client, path, query, "last_id", self.cursor_parameter)
            with reading(path):
                return {entry["id"]: text(entry, "name") for page in pages for entry in page.body["data"]}
        except Fault as fault:
            is_deleted = isinstance(fault, Rejected) and fault.status == 404
            if self.are_needed and not is_deleted:
                kind = Refused if isinstance(fault, Refused) else Unavailable
                raise kind(f"A `pattern` in [[tags]] needs the names in a listing. {fault}") from None
            # Waiting out an outage once for each project would take too long.
            self.is_out_of_reach = isinstance(fault, Unavailable)
            return {}
