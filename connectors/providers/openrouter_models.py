"""OpenRouter bills a model under its permaslug, which can differ from the id that callers use by more than a date."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from tieout.connectors.bill import Bill
from tieout.connectors.faults import Fault, Unavailable, reading
from tieout.connectors.http import Client
from tieout.connectors.rows import text
from tieout.schemas.table import Row

PATH = "/api/v1/models"
UNLISTED = "OpenRouter's models could not be listed, so some may not match the names in the logs."


class ModelIds:
    """Reads the list once, when a row first needs it. No bill fails for want of it."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.fault: Fault | None = None

    def fill_bill(self, bill: Bill) -> Bill:
        named = replace(bill, lines=self.fill(bill.lines), usage=self.fill(bill.usage))
        if not (self.fault and any(line["model"] for line in bill.lines)):
            return named
        return replace(named, awaits_names=isinstance(self.fault, Unavailable), notes=[*bill.notes, UNLISTED])

    def fill(self, rows: Iterable[Row]) -> list[Row]:
        """A line's `line_item` keeps the permaslug."""
        return [
            {**row, "model": self.by_permaslug.get(row["model"], row["model"])} if row["model"] else row
            for row in rows
        ]

    @cached_property
    def by_permaslug(self) -> dict[str, str]:
        ids = defaultdict(set)
        try:
            listing = self.client.ask(PATH, {"output_modalities": "all"}).body
            with reading(PATH):
                for entry in listing["data"]:
                    if (slug := text(entry, "canonical_slug")) and (name := text(entry, "id")):
                        ids[slug].add(name.partition(":")[0])  # variants, such as :free, share a permaslug
        except Fault as fault:
            self.fault = fault
            return {}
        return {slug: names.pop() for slug, names in ids.items() if len(names) == 1}
