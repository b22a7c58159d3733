"""Names for the ids in a report. They are a convenience, so no bill fails for want of one."""

from collections.abc import Callable, Iterable

from tieout.connectors.faults import Fault, Unavailable, reading
from tieout.connectors.http import Client, Query
from tieout.connectors.providers.paging import all_pages
from tieout.connectors.rows import text
from tieout.schemas.table import Row

Listing = tuple[str, Query]


class Names:
    """Reads each listing once, when a row first needs it."""

    def __init__(
        self, client: Client, cursor_parameter: str, scopes: Listing, keys_of: Callable[[str], Listing]
    ) -> None:
        self.client = client
        self.cursor_parameter = cursor_parameter
        self.scopes = scopes
        self.keys_of = keys_of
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
            # Waiting out an outage once for each project would take too long.
            self.is_out_of_reach = isinstance(fault, Unavailable)
            return {}
