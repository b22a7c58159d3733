"""The page's charts, as marks placed in percent of a frame, so that they fit any width with no script."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple, Self

from tieout.pipelines.reports.known import UNBILLED
from tieout.pipelines.reports.queries import Record
from tieout.pipelines.reports.ranges import margin, stated
from tieout.pipelines.savings.routing import Advice, Figures, describe
from tieout.schemas.wording import dollars, plural

BILL_PARTS = {"attributed_usd": "on tasks", "owned_usd": "owned", "unattributed_usd": "unattributed"}
STATES = {
    "final": "final",
    "provisional": "provisional",
    "stale": "latest pull failed",
    "failed": "pull failed",
    "early": "before start",
    "unread": "no bill read",
}
BILL_LEGEND = BILL_PARTS | {"estimated_usd": "estimated from logs"} | STATES

Number = float | Decimal


def usd(amount: float) -> str:
    return dollars(Decimal(f"{amount:.12f}"))


def usd_tick(amount: float) -> str:
    if abs(amount) >= 10_000:
        return f"{'-' * (amount < 0)}${abs(amount) / 1000:,.0f}k"
    text = usd(amount).removesuffix(".00")
    return text.rstrip("0") if len(text.partition(".")[2]) > 2 else text


def percent_tick(share: float) -> str:
    return f"{100 * share:g}%"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, values: Sequence[Number], label: Callable[[float], str], least_step: float = 1e-9) -> Self:
        """Round ticks, from zero to beyond the values."""
        low, high = float(min(0, *values)), float(max(0, *values))
        rough = max((high - low) / 4 or 1, least_step)
        power = 10 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first, last = math.floor(low / step), max(math.ceil(high / step - 1e-9), int(low == 0))
        return cls(first * step, last * step, {n * step: label(n * step) for n in range(first, last + 1)})

    @classmethod
    def of_days(cls, first: date, last: date, ticks: int, spare: float = 0.5) -> Self:
        start, end = first.toordinal(), last.toordinal()
        form = "%b %Y" if end - start > 365 else "%b {}"
        days = map(date.fromordinal, range(start, end + 1, (end - start) // ticks + 1))
        labels: dict[float, str] = {day.toordinal(): day.strftime(form).format(day.day) for day in days}
        return cls(start - spare, end + spare, labels)

    def place(self, value: Number) -> float:
        return round(100 * (float(value) - self.low) / (self.high - self.low), 2)


class Mark(NamedTuple):
    """A box, line, dot or label, measured from the top left. `kind` is its class in the style sheet."""

    shape: str
    kind: str
    x1: float
    y1: float
    x2: float
    y2: float
    text: str


@dataclass
class Chart:
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)

    def add(self, shape: str, kind: str, xs: Sequence[Number], ys: Sequence[Number], text: str = "") -> None:
        across, down = [self.x.place(x) for x in xs], [round(100 - self.y.place(y), 2) for y in ys]
        if shape == "box":
            across, down = sorted(across), sorted(down)
        self.marks.append(Mark(shape, kind, across[0], down[0], across[-1], down[-1], text))

    def stack(self, middle: float, width: float, parts: dict[str, Number], text: str) -> None:
        """Amounts below zero hang down from the axis."""
        reached = {True: 0.0, False: 0.0}
        for kind, amount in parts.items():
            if amount:
                base = reached[amount > 0]
                reached[amount > 0] += float(amount)
                self.add(
                    "box", kind, (middle - width / 2, middle + width / 2), (base, reached[amount > 0]), text
                )

    @property
    def kinds(self) -> set[str]:
        return {kind for mark in self.marks for kind in mark.kind.split()}


def bills(days: list[Record], runs: list[Record], first: date, last: date) -> Chart:
    """One provider's days, over a strip that shows the state of each."""
    shown = [
        (day, {name: day[name] for name in (["estimated_usd"] if day["billed_usd"] is None else BILL_PARTS)})
        for day in days
    ]
    heights = [sum(pick(0, usd) for usd in parts.values()) for _, parts in shown for pick in (min, max)]
    chart = Chart(Axis.of_days(first, last, 5), Axis.over([0, *heights], usd_tick))
    for run in (run for run in runs if run["last_day"] >= first and run["first_day"] <= last):
        xs = (max(run["first_day"], first).toordinal() - 0.5, min(run["last_day"], last).toordinal() + 0.5)
        text = f"{run['first_day']} to {run['last_day']}: {STATES[run['state']]}"
        if run["state"] in UNBILLED:
            chart.add("box", "unbilled", xs, (chart.y.low, chart.y.high), text)
        chart.add("strip", run["state"], xs, [chart.y.low], text)
    for day, parts in shown:
        words = (f"{dollars(usd)} {BILL_PARTS.get(name, 'estimated')}" for name, usd in parts.items() if usd)
        chart.stack(day["day"].toordinal(), 0.72, parts, f"{day['day']}: {', '.join(words)}")
    return chart


def histogram(rows: list[Record], report: Record) -> Chart:
    low, high = math.floor(rows[0]["low_power"]), math.ceil(rows[-1]["high_power"] - 1e-9)
    powers = range(low, high + 1, (high - low) // 6 + 1)
    chart = Chart(
        Axis(low, high, {power: usd_tick(10.0**power) for power in powers}),
        Axis.over([row["tasks"] for row in rows], "{:,.0f}".format, least_step=1),
    )
    for row in rows:
        least, most = (usd(10 ** row[end]) for end in ("low_power", "high_power"))
        text = f"{least} to {most}: {plural(row['tasks'], 'task')}"
        chart.stack(row["low_power"] + 0.1, 0.17, {"attributed_usd": row["tasks"]}, text)
    for name in () if report["incomplete"] else ("median", "p95"):
        if report[name] > 0:
            power = [math.log10(report[name])]
            chart.add("line", "rule", power, (0, chart.y.high))
            chart.add("label", name, power, [chart.y.high], name)
    return chart


def trend(steps: list[Record], days: Axis) -> Chart | None:
    """Cost per accepted task, with each range. A step whose cost has no bound is left out."""
    points = [row for row in steps if row["cost_per_accepted_high"] is not None]
    if not points:
        return None
    chart = Chart(days, Axis.over([row["cost_per_accepted_high"] for row in points], usd_tick))
    for pair in pairwise(points):
        chart.add(
            "line",
            "trend",
            [row["day"].toordinal() for row in pair],
            [row["cost_per_accepted"] for row in pair],
        )
    for row in points:
        day, cost, doubt = (
            [row["day"].toordinal()],
            stated(row, "cost_per_accepted"),
            margin(row, "cost_per_accepted"),
        )
        if doubt:
            chart.add("line", "range", day, (row["cost_per_accepted_low"], row["cost_per_accepted_high"]))
        text = f"{row['day']}: {cost}" + f" ({doubt})" * bool(doubt)
        chart.add("dot", "inexact" if "≈" in cost else "exact", day, [row["cost_per_accepted"]], text)
    return chart


def failures(steps: list[Record], days: Axis, step: int) -> Chart:
    chart = Chart(days, Axis.over([row["failed"] / row["n"] for row in steps], percent_tick))
    for row in steps:
        text = f"{row['day']}: {row['failed']:,} of {plural(row['n'], 'task')}"
        chart.stack(row["day"].toordinal(), 0.7 * step, {"failures": row["failed"] / row["n"]}, text)
    return chart


def steps(rows: list[Record]) -> Chart:
    """A bar for several steps has their mean."""
    last = rows[-1]["last_step"]
    sizes = [row["last_step"] - row["first_step"] + 1 for row in rows]
    numbers = Axis.over([last], "{:,.0f}".format, least_step=1).ticks
    chart = Chart(
        Axis(
            0.5,
            max(last, 10) + 0.5,
            {1: "step 1"} | {n: text for n, text in numbers.items() if 1 < n <= last},
        ),
        Axis.over([row["usd"] / size for row, size in zip(rows, sizes, strict=True)], usd_tick),
    )
    for row, size in zip(rows, sizes, strict=True):
        name = (
            f"Steps {row['first_step']:,} to {row['last_step']:,}"
            if size > 1
            else f"Step {row['last_step']:,}"
        )
        parts = {
            "attributed_usd": (row["usd"] - row["missed_usd"]) / size,
            "missed": row["missed_usd"] / size,
        }
        middle = (row["first_step"] + row["last_step"]) / 2
        chart.stack(middle, 0.76 * size, parts, f"{name}: {usd(row['usd'])}")
    return chart


def ladders(advice: Advice) -> list[Figures]:
    """The frontier, and what the advice is set against."""
    rows = [*advice.frontier, advice.replayed, advice.baseline]
    return list({row.ladder: row for row in rows if row}.values())


def frontier(advice: Advice) -> Chart:
    """The ladders are numbered as in their table."""
    rows = ladders(advice)
    costs = {row.ladder: row.total_usd / advice.tasks for row in rows}
    misses = Axis.over([1 - row.accepted_rate_low for row in rows], percent_tick)
    rates = Axis(1 - misses.high, 1, {1 - miss: percent_tick(1 - miss) for miss in misses.ticks})
    chart = Chart(Axis.over(list(costs.values()), usd_tick), rates)
    for pair in pairwise(advice.frontier):
        chart.add("line", "trend", [costs[row.ladder] for row in pair], [row.accepted_rate for row in pair])
    for number, row in enumerate(rows, 1):
        cost, kind = [costs[row.ladder]], "advised" if row == advice.replayed else "exact"
        chart.add("line", "range", cost, (row.accepted_rate_low, row.accepted_rate_high))
        chart.add("dot", kind, cost, [row.accepted_rate], describe(row.ladder))
        chart.add("label", "number", cost, [row.accepted_rate_high], str(number))
    return chart
