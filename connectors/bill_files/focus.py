"""Any cloud's billing exports in the FOCUS format, 1.0 to 1.5."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime

from duckdb import DuckDBPyConnection

from tieout.connectors.bill import Bill, Connector, NoBill, Reply
from tieout.connectors.bill_files.focus_exports import Export, current, export_name
from tieout.connectors.bill_files.focus_rows import PREPAID, ledger_lines
from tieout.connectors.bill_files.named_days import named_days
from tieout.connectors.bill_files.sheets import BillFiles
from tieout.connectors.bill_files.tables import SQL, Layout, database, load
from tieout.connectors.days import end_of, in_utc
from tieout.connectors.redaction import to_json
from tieout.connectors.services import left_out_notes
from tieout.schemas.bills import TOKEN_COMPONENTS
from tieout.schemas.project import Project
from tieout.schemas.table import Row

REQUIRED = ("ChargePeriodStart", "BilledCost", "BillingCurrency")
LAYOUT = Layout(
    required=REQUIRED,
    never_empty=REQUIRED,
    texts=(
        *(
            "BillingCurrency",
            "BillingAccountId",
            "SubAccountId",
            "SubAccountName",
            "ResourceId",
            "CredentialId",
        ),
        *("ChargeCategory", "ChargeClass", "ChargeDescription", "CommitmentDiscountStatus", "Tags"),
        *("ServiceName", "ServiceCategory", "ServiceSubcategory", "ConsumedUnit", "PricingUnit"),
        *("SkuId", "SkuMeter", "SkuPriceDetails", "x_SkuMeterName", "x_SkuMeterSubcategory", "x_UsageType"),
    ),
    typed={
        "time": ("ChargePeriodStart", "ChargePeriodEnd", "BillingPeriodStart", "BillingPeriodEnd"),
        "number": ("BilledCost", "EffectiveCost", "ListCost", "ConsumedQuantity", "PricingQuantity"),
    },
)


def connect(name: str, project: Project, now: datetime) -> Connector:
    return Focus(name, project, now)


class Focus(BillFiles):
    def bills(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        with database() as connection:
            exports = self.read(connection)
            replaced = current(exports, self.files)
            covering = defaultdict(list)
            for export in (each for each in exports if each.export_id in replaced):
                for day in export.days:
                    covering[day].append(export)
            moved = SQL.run(connection, "focus_book", covered_days=list(covering), export_ids=list(replaced))
            booked = {*covering, *(day for (day,) in moved.fetchall())}
            listed = defaultdict[str, set[date]](set)
            for export in exports:
                for label in export.files:
                    listed[label].update(export.days)
            named = named_days(((path, listed[label]) for label, path in self.files.items()), self.now)
            for day in days:
                if day in booked and day <= self.now.date():
                    charges = SQL.records(connection, "focus_day", day=day)
                    is_last = day == max(booked) and day not in named
                    yield self.bill(day, charges, covering[day], replaced, is_last=is_last)
                elif day in named:
                    yield Bill(day, [], is_final=True, is_presumed=named[day])
                else:
                    yield NoBill(day, "No export covers this day. Add one that does.", is_failure=False)

    def read(self, connection: DuckDBPyConnection) -> list[Export]:
        for label, path in self.files.items():
            load(connection, path, label, LAYOUT, "focus_load", file=label, services=self.provider.services)
        names = [export_name(label) for label in self.files]
        return [
            Export(**row)
            for row in SQL.records(connection, "focus_exports", files=list(self.files), names=names)
        ]

    def bill(
        self,
        day: date,
        charges: Sequence[Row],
        exports: Sequence[Export],
        replaced: Mapping[int, Sequence[Export]],
        *,
        is_last: bool,
    ) -> Bill | NoBill:
        chosen = [charge for charge in charges if charge["is_chosen"]]
        others = [
            (each["currency"], each["service"], each["billed"]) for each in charges if not each["is_chosen"]
        ]
        rows: Counter[str] = Counter()
        for charge in chosen:
            rows[charge["file"]] += charge["rows"]
        try:
            lines = ledger_lines(chosen, self.provider.task_tag or None)
        except ValueError as error:
            return NoBill(day, f"{', '.join(rows)}: on {day}, {error}. Export it again.", is_failure=True)

        # The newest rows may be all that had arrived, unless they end their billing period.
        ends = [(in_utc(each.ends_at), in_utc(each.period_ends_at)) for each in exports if each.ends_at]
        until = max((ends_at for ends_at, _ in ends), default=end_of(day))
        is_settled = bool(ends) and all(
            period_end <= self.now and (not is_last or period_end <= until) for _, period_end in ends
        )
        older = sorted({file for each in exports for old in replaced[each.export_id] for file in old.files})
        return Bill(
            day,
            lines,
            is_final=is_settled,
            covers_until=until if is_last and until < end_of(day) else None,
            replies=[Reply(file, to_json({"day": str(day), "rows": count})) for file, count in rows.items()],
            notes=[*left_out_notes(others), *notes(lines, chosen, older)],
        )


def notes(lines: Sequence[Row], charges: Sequence[Row], older_files: Sequence[str]) -> Iterator[str]:
    vague = {
        str(line["line_item"])
        for line in lines
        if line["component"] == "tokens" or (line["component"] in TOKEN_COMPONENTS and not line["model"])
    }
    if vague:
        yield (
            "Some meters do not say for certain which model or type of token they are for, so they are matched "
            f"at a coarser level: {'; '.join(sorted(vague)[:3])}{' and others' if len(vague) > 3 else ''}."
        )
    if last_days := [line["last_day"] for line in lines if line.get("last_day")]:
        yield f"Some lines are for usage up to {max(last_days)}. They are booked whole on this, their first day."
    if any(line["line_item"] == PREPAID for line in lines):
        yield "Prepaid usage goes to tasks at its EffectiveCost, and an equal credit keeps the invoice total."
    if any(charge["is_moved"] for charge in charges):
        yield "Late or corrected charges for days that no export covers are booked here, as account charges."
    if older_files:
        yield f"A newer export replaces {older_files[0]}{' and others' if len(older_files) > 1 else ''}."
