"""Amazon Bedrock's part of an AWS bill. Each request costs a cent, so each covers as many days as it can.

Claude is billed as a Marketplace service for each model. Cost Explorer filters on exact names only, so the
first report lists every service, and the next ones break down those that were chosen.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

from tieout.connectors import amounts
from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.connectors.days import end_of
from tieout.connectors.faults import BadReply, Rejected, reading
from tieout.connectors.http import Json
from tieout.connectors.meters import block_size, model_in, read_meter
from tieout.connectors.providers.cost_explorer import NAME, CostExplorer, Costs, Group
from tieout.connectors.providers.windows import pull_in_windows
from tieout.connectors.rows import dimensions, ledger_row
from tieout.connectors.services import is_chosen, left_out_notes
from tieout.schemas.config.providers import Provider
from tieout.schemas.project import Project
from tieout.schemas.table import Row

DEFAULT_SERVICES = ("*Bedrock*",)
WINDOW_DAYS = 92
LAG = timedelta(hours=24)
SETTLED_AFTER = timedelta(hours=72)
ROUNDING_USD = Decimal("1e-6")  # in each group

SERVICE, RECORD_TYPE, USAGE_TYPE = (
    {"Type": "DIMENSION", "Key": key} for key in ("SERVICE", "RECORD_TYPE", "USAGE_TYPE")
)


def connect(name: str, project: Project, now: datetime) -> Connector:
    return Bedrock(project.config.providers[name], now)


class Bedrock(Connector):
    def __init__(self, provider: Provider, now: datetime) -> None:
        self.explorer = CostExplorer(provider)
        self.provider = provider
        self.now = now

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        return pull_in_windows(days, self.read, self.too_early, WINDOW_DAYS)

    def too_early(self, day: date) -> str | None:
        return "The day is not over, and AWS bills 8 to 24 hours late." if day >= self.now.date() else None

    def read(self, days: Sequence[date]) -> list[Bill | NoBill]:
        window = Window(self.explorer, self.provider, days)
        results: list[Bill | NoBill] = []
        for day in days:
            try:
                results.append(self.bill(window, day))
            except BadReply as fault:
                results.append(NoBill(day, str(fault), is_failure=True))
        return results

    def bill(self, window: "Window", day: date) -> Bill | NoBill:
        age = self.now - end_of(day)
        lines = window.lines(day) if day in window.account.results or age >= LAG else []
        if not lines and age < LAG:
            return NoBill(day, "AWS has no Bedrock lines for this day yet. They can take 24 hours.", False)
        others = [each for each in window.account.on(day) if not window.is_ours(each)]
        notes = left_out_notes((each.currency, each.keys[0] or "", each.amount) for each in others)
        if age < SETTLED_AFTER:
            notes.append("AWS can take 72 hours to bill all of a day's Claude usage.")
        return Bill(
            day,
            lines,
            is_final=age >= SETTLED_AFTER and not window.account.is_estimated(day),
            replies=[reply for report in window.reports for reply in report.replies],
            notes=notes + window.notes,
        )


class Window:
    """The reports for a run of days."""

    def __init__(self, explorer: CostExplorer, provider: Provider, days: Sequence[date]) -> None:
        self.explorer = explorer
        self.days = days
        self.patterns = provider.services or DEFAULT_SERVICES
        self.reports: list[Costs] = []
        self.notes: list[str] = []
        self.account = self.ask([SERVICE, RECORD_TYPE])
        used = {each.keys[0] for each in self.groups(self.account) if self.is_ours(each) and is_usage(each)}
        services = sorted(filter(None, used))
        self.usage = self.ask([SERVICE, USAGE_TYPE], services) if services else None
        self.by_tag = self.tagged(provider.task_tag, services) if provider.task_tag and services else {}

    def ask(self, group_by: Sequence[Json], services: Sequence[str] = ()) -> Costs:
        wanted = {"SERVICE": list(services), "RECORD_TYPE": ["Usage"]}
        where = {"And": [{"Dimensions": {"Key": key, "Values": values}} for key, values in wanted.items()]}
        self.reports.append(self.explorer.costs(self.days, group_by, where if services else None))
        return self.reports[-1]

    def tagged(self, key: str, services: Sequence[str]) -> dict[str, Costs]:
        """A report has two groupings at most, so each service that has tagged spend needs its own."""
        tag = {"Type": "TAG", "Key": key.removeprefix("user:")}
        try:
            found = {each.keys[0] for each in self.groups(self.ask([SERVICE, tag], services)) if tag_of(each)}
        except Rejected as fault:
            if fault.status != 400:
                raise
            self.notes.append(
                f"{NAME} will not group by the tag {key}. Activate it, or set task_tag = false."
            )
            return {}
        return {service: self.ask([USAGE_TYPE, tag], [service]) for service in services if service in found}

    def groups(self, report: Costs) -> Iterator[Group]:
        for day in self.days:
            with suppress(BadReply):  # it is raised again when that day is billed
                yield from report.on(day)

    def is_ours(self, group: Group) -> bool:
        return is_chosen(group.keys[0] or "", self.patterns)

    def lines(self, day: date) -> list[Row]:
        groups = self.account.on(day)
        if any(each.keys[0] is None and each.amount for each in groups):
            raise BadReply(f"{NAME} gave one total for the whole account, where its services were asked for")
        lines: list[Row] = []
        for whole in filter(self.is_ours, groups):
            service, record_type = whole.keys
            if service and is_usage(whole):
                lines += self.usage_lines(day, service, whole)
            elif whole.amount:
                line_item = ", ".join(filter(None, (service, record_type)))
                lines.append(
                    ledger_row(dimensions("account_charge"), line_item, whole.amount, currency=whole.currency)
                )
        return lines

    def usage_lines(self, day: date, service: str, whole: Group) -> list[Row]:
        if service in self.by_tag:
            parts = [(each.keys[0], tag_of(each), each) for each in self.by_tag[service].on(day)]
        else:
            groups = self.usage.on(day) if self.usage else []
            parts = [(each.keys[1], None, each) for each in groups if each.keys[0] == service]
            if any(each.keys[0] is None and each.amount for each in groups):
                parts = [(None, None, whole)]
        total = sum(each.amount for *_, each in parts)
        if abs(total - whole.amount) > ROUNDING_USD * (1 + len(parts)):
            raise BadReply(
                f"{NAME} gave parts of {service} that add up to {total:,.6f}, but a total of {whole.amount:,.6f}"
            )
        with reading(NAME):
            return [
                {**usage_line(service, usage_type, each), "task_tag": task}
                for usage_type, task, each in parts
                if each.amount or (usage_type and each.quantity)
            ]


def is_usage(group: Group) -> bool:
    service, record_type = group.keys
    return service != "Tax" and record_type in ("Usage", None)


def tag_of(group: Group) -> str | None:
    """The value in `key$value`."""
    return (group.keys[1] or "").partition("$")[2] or None


def usage_line(service: str, usage_type: str | None, group: Group) -> Row:
    if usage_type is None:
        return ledger_row(dimensions("total"), service, group.amount, currency=group.currency)
    meter = read_meter(usage_type)
    is_marketplace = "MP:" in usage_type or service.endswith("Edition)")
    what = dimensions(
        meter.component,
        model=model_in(service if is_marketplace else usage_type),
        service_tier=meter.service_tier or "standard",
        inference_geo="global" if meter.is_global else None,
    )
    quantity = None
    if group.quantity is not None and meter.component != "other":
        block = block_size(group.unit) or (1_000_000 if is_marketplace else 1000)
        quantity = amounts.quantity(group.quantity * block)
    return ledger_row(what, f"{service}, {usage_type}", group.amount, None, quantity, group.currency)
