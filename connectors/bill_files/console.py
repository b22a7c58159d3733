"""A provider's console downloads as a source of bills."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from tieout.connectors.bill import Bill, NoBill, Reply
from tieout.connectors.bill_files.downloads import Download, Entries, entries_on
from tieout.connectors.bill_files.named_days import named_days
from tieout.connectors.bill_files.sheets import BillFiles, Sheet, read_sheet
from tieout.connectors.days import end_of
from tieout.connectors.rows import summed
from tieout.schemas.bills import TOKEN_COMPONENTS
from tieout.schemas.table import Row


class ConsoleFiles(BillFiles):
    time_columns: Collection[str]  # by which the header is found
    uncharged_tiers: Sequence[str] = ()

    @abstractmethod
    def read(self, sheet: Sheet) -> Download: ...

    def bills(self, days: Sequence[date]) -> list[Bill | NoBill]:
        sheets = (read_sheet(path, label, self.time_columns) for label, path in self.files.items())
        downloads = [self.read(sheet) for sheet in sheets]
        self.last_row_days = {
            each.label: start.date() for each in downloads for start, _ in each.entries.lines.bounds[-1:]
        }
        named = named_days(
            ((self.files[each.label], each.days) for each in downloads if each.is_cost), self.now
        )
        return [self.bill(day, [each for each in downloads if each.covers(day)], named) for day in days]

    def bill(self, day: date, downloads: Sequence[Download], named: Mapping[date, bool]) -> Bill | NoBill:
        if day > self.now.date():
            return NoBill(day, "The day has not begun.", is_failure=False)
        is_listed = any(each.is_cost for each in downloads)
        if not (is_listed or day in named):
            return NoBill(day, "No cost file covers this day. Add a download that does.", is_failure=False)
        costs = entries_on(day, [each for each in downloads if each.is_cost])
        tokens = entries_on(day, [each for each in downloads if not each.is_cost])
        rows = with_shared_key_ids([row for entries in costs + tokens for row in entries.rows])
        charged = sum(len(entries.rows) for entries in costs)
        until = max((each.lines.bounds[at][1] for each in costs for at in each.origins), default=end_of(day))
        return Bill(
            day,
            lines=with_standard_tier(rows[:charged]),
            usage=summed(rows[charged:]),
            is_final=day < self.now.date() and until == end_of(day),
            covers_until=until if until < end_of(day) else None,
            uncharged_tiers=self.uncharged_tiers,
            replies=[reply(entries) for entries in costs + tokens if entries.rows],
            is_presumed=not is_listed and named[day],
        )


def with_shared_key_ids(rows: list[Row]) -> list[Row]:
    """Where one file has a key's id and the other only its name, both get the id if only one fits."""
    ids = defaultdict(set)
    lacks_id = set()
    for row in rows:
        if row["api_key_id"] == row["api_key_name"]:
            lacks_id.add(row["api_key_name"])
        elif row["api_key_name"]:
            ids[row["api_key_name"]].add(row["api_key_id"])
    shared = {name: ids[name].pop() if len(ids[name]) == 1 else name for name in lacks_id & ids.keys()}
    if not shared:
        return rows
    return [{**row, "api_key_id": shared.get(row["api_key_name"], row["api_key_id"])} for row in rows]


def with_standard_tier(lines: Sequence[Row]) -> Sequence[Row]:
    """Once some line names a tier, the unmarked ones are standard."""
    if not any(line["service_tier"] for line in lines):
        return lines
    return [
        {**line, "service_tier": "standard"}
        if not line["service_tier"] and line["component"] in TOKEN_COMPONENTS
        else line
        for line in lines
    ]


def reply(entries: Entries) -> Reply:
    audits = map(entries.lines.audits.__getitem__, dict.fromkeys(entries.origins))
    return Reply(entries.lines.file, f"[{','.join(audits)}]")
