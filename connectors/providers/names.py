"""Names for the ids in a report. No bill fails for want of one, unless a tag looks for its task in them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from tieout.connectors.bill import Bill
from tieout.connectors.faults import Denied, Fault, Refused, Rejected, Unavailable, reading
from tieout.connectors.http import Client, Query
from tieout.connectors.providers.paging import all_pages
from tieout.connectors.rows import text
from tieout.schemas.project import Project
from tieout.schemas.table import Row

Listing = tuple[str, Query]
UNNAMED = "Some projects, workspaces or keys have only their ids, because"
NOT_YET = f"{UNNAMED} their names could not be listed. The next run asks again."
NOT_ALLOWED = (
    f"{UNNAMED} the key may not list their names. Once it may, pull these days with --from and --to."
)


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
        self.faults: dict[str, Fault] = {}  # by the listing's path

    def fill_bill(self, bill: Bill) -> Bill:
        """The bill with its names, or with word of why it lacks some."""
        named = replace(bill, lines=self.fill(bill.lines), usage=self.fill(bill.usage))
        paths = {path for row in (*bill.lines, *bill.usage) for path, _ in self.wanted(row).values()}
        if not (faults := [self.faults[path] for path in paths & self.faults.keys()]):
            return named
        may_pass = not all(isinstance(fault, Denied) for fault in faults)
        return replace(
            named, awaits_names=may_pass, notes=[*bill.notes, NOT_YET if may_pass else NOT_ALLOWED]
        )

    def fill(self, rows: Iterable[Row]) -> list[Row]:
        return [self.named(row) for row in rows]

    def named(self, row: Row) -> Row:
        wanted = self.wanted(row).items()
        return {**row, **{f"{owner}_name": self.listed(*at).get(row[f"{owner}_id"]) for owner, at in wanted}}

    def wanted(self, row: Row) -> dict[str, Listing]:
        """Where to find each name that the row lacks."""
        if not row["scope_id"]:
            return {}
        listings = {"scope": self.scopes, "api_key": self.keys_of(row["scope_id"])}
        return {
            owner: at for owner, at in listings.items() if row[f"{owner}_id"] and not row[f"{owner}_name"]
        }

    def listed(self, path: str, query: Query) -> dict[str, str | None]:
        if path not in self.listings:
            self.listings[path] = self.fetch(path, query)
        return self.listings[path]

    def fetch(self, path: str, query: Query) -> dict[str, str | None]:
        # Waiting out an outage once for each project would take too long.
        if outage := next((each for each in self.faults.values() if isinstance(each, Unavailable)), None):
            self.faults[path] = outage
            return {}
        try:
            pages = all_pages(self.client, path, query, "last_id", self.cursor_parameter)
            with reading(path):
                return {entry["id"]: text(entry, "name") for page in pages for entry in page.body["data"]}
        except Fault as fault:
            if isinstance(fault, Rejected) and fault.status == 404:  # deleted
                return {}
            if self.are_needed:
                kind = Refused if isinstance(fault, Refused) else Unavailable
                raise kind(f"A `pattern` in [[tags]] needs the names in a listing. {fault}") from None
            self.faults[path] = fault
            return {}
