"""Where a day's logs do not meet its bill, looking for the calls that the bill is for.

Each explanation is some corrections, such as "this source is on no bill" or "its clock is eight hours behind". One is
accepted only if the corrected logs then equal the provider's counts, and no rival does as well.
"""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from itertools import combinations, product, starmap

from tieout.connectors.days import DAY
from tieout.pipelines.warehouse.accounts import (
    COPIES,
    HOURLY_TOLERANCE,
    TOLERANCE,
    Account,
    Correction,
    Explanation,
    Stream,
    first_hour,
)
from tieout.pipelines.warehouse.tallies import worth

ZONE_HOURS = [hours for hours in range(-12, 15) if hours]
BATCH_HOURS = [hours for hours in range(24, -25, -1) if hours]
MOST_SOURCES = 8  # or keys; the dearest are tried


def explain(account: Account, day: date, before: Correction | None) -> Explanation | None:
    """The one best explanation that fits, if any. `before` is how the day before's calls were moved.

    Bills for equal batches fit whether or not each is a day late, so a move that still fits is kept.
    """
    account.forget_before(day - 2 * DAY)
    streams = account.streams(day)
    is_exceeded = account.is_exceeded(day)
    drops = list(possible_drops(account, day, streams, is_exceeded))
    moves = list(possible_moves(streams))
    around = [day - DAY, day, day + DAY]

    def in_order(explanation: Explanation) -> int:
        """How many of the billed days around are met, or have no calls."""
        days = filter(account.counted.__contains__, around)
        return sum(not account.kept(other, explanation) or account.fits(other, explanation) for other in days)

    @cache
    def gain(explanation: Explanation) -> int:
        return in_order(explanation) - in_order(explanation._replace(move=None)) if explanation.move else 0

    def is_sound(explanation: Explanation) -> bool:
        has_calls = day in account.counted and bool(account.kept(day, explanation))
        if has_calls and not account.fits(day, explanation):
            return False
        is_elsewhere = any(drop.reason == "another_account" for drop in explanation.drops)
        if is_elsewhere and not has_calls:  # any bill fits no calls
            return False
        if is_elsewhere and (counted := account.counted[day]).is_inferred:
            return not explanation.move and counted.singles_out(
                account.compared(day, explanation), account.daily[day]
            )
        if not explanation.move:
            return has_calls
        if explanation.move == before:
            return gain(explanation) >= 0
        # Any calls that are in the way could be shifted onto a day with no bill. So a zone needs two days, or hours
        # that the calls did not fit as they were.
        met = [
            other for other in around if account.kept(other, explanation) and account.fits(other, explanation)
        ]
        unmoved = explanation._replace(move=None)
        has_hours = any(
            account.stray_usd(other, unmoved) >= TOLERANCE * worth(account.kept(other, unmoved))
            for other in met
            if account.counted[other].by_hour
        )
        proofs = len(met) + (has_hours or explanation.move.reason == "late_batch")
        return proofs >= 2 and gain(explanation) > 0

    def merit(explanation: Explanation) -> tuple[float, ...]:
        """Of drops, the closest fit wins. Copies and doubled counts show in the logs themselves, so they beat
        another account that fits as well. Then, the more calls are kept the better."""
        accounts = sum(drop.reason == "another_account" for drop in explanation.drops)
        kept_usd = round(worth(account.kept(day, explanation._replace(move=None))), 9)
        is_usual, is_still = explanation.move == before, not explanation.move
        return (
            gain(explanation),
            is_usual,
            is_still,
            -account.looseness(day, explanation),
            not accounts,
            kept_usd,
        )

    sound = list(filter(is_sound, starmap(Explanation, product(dict.fromkeys([None, before]), drops))))
    if not sound or Explanation() in sound:  # the day may be in order by chance, and its neighbours not
        sound += filter(is_sound, starmap(Explanation, product(moves, drops[:2])))
    if not sound and is_exceeded:
        whole_sources = [each for each in drops[2:] if len(each) == 1 and not each[0].payer]
        sound += filter(is_sound, starmap(Explanation, product(moves, whole_sources)))
    if not sound:
        return None
    merits = {explanation: merit(explanation) for explanation in sound}
    most = max(merits.values())
    best = [explanation for explanation in merits if merits[explanation] == most]
    if len({tuple(map(explanation.keeps, streams)) for explanation in best}) > 1:
        return None
    # Daily counts can fit a run of shifts equally well. The middle one is the least wrong.
    misses = {explanation: closeness(account, around, explanation) for explanation in best}
    closest = [explanation for explanation in best if misses[explanation] == min(misses.values())]
    return closest[len(closest) // 2]


def find_late_batches(account: Account, day: date, before: Correction | None) -> Correction | None:
    """Batches have counts of their own, which can show them late whatever is amiss with the other calls."""
    batches = account.batches(day)
    explanation = explain(batches, day, before) if batches.hourly else None
    move = explanation and explanation.move
    return move if move and move.reason == "late_batch" else None


def find_strays(account: Account, day: date, drops: tuple[Correction, ...]) -> Correction | None:
    """Logs that equal no counts must still fit inside them, hour by hour. Where many calls do not, the one zone or
    the one source to leave out that makes them fit."""
    as_logged, counted = Explanation(drops=drops), account.counted[day]
    size, stray_usd = worth(account.kept(day, as_logged)), account.stray_usd(day, as_logged)
    if (counted.total and not counted.by_hour) or stray_usd <= HOURLY_TOLERANCE * size:
        return None
    around = [each for each in (day - DAY, day, day + DAY) if each in account.counted]

    def fits(explanation: Explanation, days: list[date]) -> bool:
        kept_usd = sum(worth(account.kept(each, explanation)) for each in days)
        left_usd = sum(account.stray_usd(each, explanation) for each in days)
        return kept_usd > size / 4 and left_usd <= 2 * TOLERANCE * min(size, kept_usd)

    def lands_on_bills(move: Correction) -> bool:
        """Any calls would fit on a day that has none."""
        moved = [account.hourly[stream] for stream in streams if move.covers(stream)]
        hours = (hour for hour in range(24) if day + (hour + move.shift_hours) // 24 * DAY in around)
        landed_usd = sum(worth(own.get(first_hour(day) + hour, {})) for hour in hours for own in moved)
        return landed_usd >= stray_usd / 2

    streams = list(filter(as_logged.keeps, account.streams(day)))
    zones = (move for move in possible_moves(streams) if move.reason == "time_zone" and lands_on_bills(move))
    sources = (source for source in sources_of(streams) if stray_usd > worth(account.own(day, source)) / 2)
    absent = (Correction("another_account", source) for source in sources)
    moves = [move for move in zones if fits(Explanation(move, drops), around)]
    found = (
        [move for move in moves if move.log_source]
        or [drop for drop in absent if fits(Explanation(drops=(*drops, drop)), [day])]
        or moves
    )
    return found[0] if len(found) == 1 else None


def closeness(account: Account, days: Iterable[date], explanation: Explanation) -> tuple[float, int, bool]:
    """Lower for a better fit, and then for a plainer explanation."""
    whole_days = filter(account.counted.__contains__, days)
    misfit = sum(account.counted[day].misfit(account.compared(day, explanation)) for day in whole_days)
    move = explanation.move
    return round(misfit, 9), len(explanation.drops), bool(move and move.reason == "time_zone")


def sources_of(streams: Iterable[Stream]) -> list[str]:
    return list(dict.fromkeys(stream.log_source for stream in streams))[:MOST_SOURCES]


def possible_drops(
    account: Account, day: date, streams: list[Stream], is_exceeded: bool
) -> Iterator[tuple[Correction, ...]]:
    """Nothing, then every source of transcripts, then all else that could be off the bill or no work."""
    transcripts = account.subscriptions(day)
    yield from ((), transcripts)
    sources = sources_of(streams)
    absent = [each for each in transcripts if len(transcripts) > 1]
    for source in set(sources) - account.unproven:
        own = account.own(day, source)
        if is_exceeded or any(day in rival and rival[day].is_met(own, TOLERANCE) for rival in account.rivals):
            absent.append(Correction("another_account", source))
    if is_exceeded:
        payers = list(dict.fromkeys(filter(None, (stream.payer for stream in streams))))[:MOST_SOURCES]
        listed = account.counted[day].keys_of
        absent += [Correction("another_account", payer=payer) for payer in payers if payer not in listed]
    absent.sort(key=str)
    doubled = [COPIES] + [
        Correction(reason, source)
        for source in sources
        for reason in ("doubled_reads", "doubled_cache")
        if is_exceeded
    ]
    singles = [each for each in (*doubled, *absent) if any(map(each.covers, streams))]
    for some in (*combinations(singles, 1), *combinations(singles, 2)):
        yield from dict.fromkeys([some, tuple(dict.fromkeys(some + transcripts))])
    for kind in ("log_source", "payer"):  # all but one
        alike = [each for each in absent if getattr(each, kind)]
        yield from combinations(alike, len(alike) - 1) if len(alike) > 3 else ()


def possible_moves(streams: list[Stream]) -> Iterator[Correction]:
    if any(stream.is_batch for stream in streams):
        yield from (Correction("late_batch", shift_hours=hours) for hours in BATCH_HOURS)
    sources = sources_of(streams)
    for source in sources + [None] * (len(sources) > 1):
        yield from (Correction("time_zone", source, shift_hours=-hours) for hours in ZONE_HOURS)
