"""Which FOCUS files count. A cloud exports the whole month so far, again and again, in one file or several.

No column says which export a row is from. So files whose names differ only by a part number are one export,
and two exports of a period are versions of each other if they have charges in common.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from tieout.connectors.bill_files.sheets import UnreadableFile
from tieout.connectors.days import days_from

PART_NUMBER = re.compile(r"(?:(?:part|chunk)[-_]?\d+(?:[-_]\d+)?|-\d{5}(?=\.)|0{6}\d{6})(?=[^/]*$)", re.I)
TIME_IN_PATH = re.compile(
    r"(?<![\da-f])20[2-9]\d-?[01]\d-?[0-3]\d(?:T?\d\d[:_-]?\d\d(?:[:_-]?\d\d)?)?(?![\da-f])"
)
FEW_CHARGES = 10


@dataclass(frozen=True)
class Export:
    export_id: int
    period: date
    files: Sequence[str]
    first_day: date | None
    ends_at: datetime | None  # UTC, without a zone
    period_ends_at: datetime
    shared_with: Mapping[int, int]  # distinct charges in common with each export, itself included

    @property
    def days(self) -> list[date]:
        if not (self.first_day and self.ends_at):
            return []
        return days_from(self.first_day, max(self.first_day, (self.ends_at - timedelta.resolution).date()))


def export_name(label: str) -> str:
    return PART_NUMBER.sub("", label)


def current(exports: Sequence[Export], paths: Mapping[str, Path]) -> dict[int, list[Export]]:
    """The id of each export that counts, with the older ones that it replaces."""

    def recency(export: Export) -> tuple[datetime, list[str], int, str]:
        label = export.files[0]
        times = [re.sub(r"\D", "", text) for text in TIME_IN_PATH.findall(label)]
        modified = max(paths[file].stat().st_mtime_ns for file in export.files)
        return export.ends_at or datetime.min, times, modified, label  # noqa: DTZ901

    kept: list[Export] = []
    replaced: dict[int, list[Export]] = {}
    for export in sorted(exports, key=recency, reverse=True):
        newer = [each for each in kept if each.export_id in export.shared_with]
        if newer:
            require_version(export, newer)
            replaced[newer[0].export_id].append(export)
        else:
            kept.append(export)
            replaced[export.export_id] = []
    return replaced


def require_version(older: Export, newer: Sequence[Export]) -> None:
    own = older.shared_with[older.export_id]
    shared = sum(older.shared_with[each.export_id] for each in newer)
    if own - shared > max(shared, FEW_CHARGES):
        raise UnreadableFile(
            f"{newer[0].files[0]} has some of the charges in {older.files[0]} but lacks most, so it neither "
            "replaces that export nor adds to it. Delete the outdated one. If they are parts of one export, "
            "put them in one folder as part-1, part-2 and so on."
        )
