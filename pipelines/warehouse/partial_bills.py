"""Finding the times of day that a bill leaves out, as a download that was taken at noon does."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, combinations

from tieout.pipelines.warehouse.accounts import MINUTES, Correction
from tieout.pipelines.warehouse.tallies import (
    CLOSE,
    NO_SLACK,
    CountedDay,
    Tally,
    added,
    beyond,
    scaled,
    worth,
)

LEAST_RATE = 0.7  # of list price, that a bill is likely to charge


def find_cut(counted: CountedDay, minutes: Mapping[int, Tally]) -> list[Correction] | None:
    """The times of day that the bill leaves out: all after some moment, all but a run of hours, or such a run."""
    times = sorted(minutes)
    so_far = accumulate((minutes[minute] for minute in times[:-1]), lambda *both: added(both))
    hours = [added(minutes[minute] for minute in times if minute // 60 == hour) for hour in range(24)]

    def options() -> Iterator[tuple[Tally, list[tuple[int, int]]]]:
        if not counted.by_hour:
            for minute, earlier in zip(times, so_far, strict=False):
                priced = counted.repriced(earlier, whole, least_figures=5)
                # A bill that has room for the whole day, at those prices or a likely discount, needs no cut.
                if priced is earlier or exceeds(
                    counted, whole, min(LEAST_RATE, worth(priced) / worth(earlier))
                ):
                    yield priced, [(minute + 1, MINUTES)]
        for start, end in combinations(range(25), 2):
            inside = set(range(start, end))
            for kept in (inside, set(range(24)) - inside):
                if counted.by_hour and any(
                    worth(counted.by_hour[hour]) < worth(hours[hour]) / 2 for hour in kept
                ):
                    continue
                others = [hour for hour in range(24) if hour not in kept]
                if (
                    counted.by_hour
                    and sum(
                        beyond(hours[hour], counted.by_hour[hour]) - 0.9 * worth(hours[hour])
                        for hour in others
                    )
                    < 0
                ):  # a bill that has room for the other hours does not leave them out
                    continue
                left_out = (
                    [(0, start * 60), (end * 60, MINUTES)] if kept is inside else [(start * 60, end * 60)]
                )
                yield added(hours[hour] for hour in kept), left_out

    def is_telling(kept: Tally) -> bool:
        """In steady traffic some moment fits any excess, so a daily count must be met to the token, or in its mix."""
        is_sure = not counted.is_inferred and (bool(counted.by_hour) or counted.misfit(kept) < 1e-9)
        return is_sure or singles_out_a_cut(counted, kept, whole)

    whole = added(hours)
    fitting = [
        (round(counted.misfit(kept) / worth(kept), 9), -round(worth(kept), 9), place, spans)
        for place, (kept, spans) in enumerate(options())
        if worth(kept) and counted.is_met(kept, CLOSE) and is_telling(kept)
    ]
    if not fitting:
        return None if counted.by_hour else find_cut_in_a_minute(counted, minutes)
    return [Correction("partial_bill", since_minute=a, until_minute=b) for a, b in min(fitting)[-1] if a < b]


def exceeds(counted: CountedDay, logged: Tally, rate: float) -> bool:
    return counted.is_exceeded(scaled(logged, rate), worth(counted.blur))


def singles_out_a_cut(counted: CountedDay, kept: Tally, whole: Tally, slack: Tally = NO_SLACK) -> bool:
    """Of a day's hundreds of cuts, one will leave a few cents' worth of calls that round to some key's lines.
    It takes more figures where a discount would explain the excess as well."""
    least_figures = 0 if not counted.rounding_usd else 3 if exceeds(counted, whole, LEAST_RATE) else 5
    return counted.figures(kept) >= least_figures and counted.singles_out(kept, whole, slack)


def find_cut_in_a_minute(counted: CountedDay, minutes: Mapping[int, Tally]) -> list[Correction] | None:
    """A download can fall between the calls of one minute. They stay on the bill, which they then exceed a little."""
    whole, earlier = added(minutes.values()), added([])
    for minute in sorted(minutes)[:-1]:
        half = {cell: usd / 2 for cell, usd in minutes[minute].items()}
        middle, earlier = added([earlier, half]), added([earlier, minutes[minute]])
        if counted.is_met(middle, CLOSE, slack=half) and singles_out_a_cut(counted, middle, whole, half):
            return [Correction("partial_bill", since_minute=minute + 1)]
    return None
