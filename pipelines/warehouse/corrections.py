"""The stage that finds `corrections`, day by day, and the one that works out which days they reach."""

from collections import Counter, defaultdict
from datetime import date
from itertools import accumulate, permutations

import polars as pl

from tieout.connectors.days import DAY
from tieout.pipelines.store.manifest import UNDATED
from tieout.pipelines.warehouse.accounts import (
    COPIES,
    Account,
    Correction,
    Explanation,
    Stream,
    bears_out,
    first_hour,
)
from tieout.pipelines.warehouse.partial_bills import find_cut
from tieout.pipelines.warehouse.plan import spread, with_periods
from tieout.pipelines.warehouse.routing import vouched_sources
from tieout.pipelines.warehouse.screening import explain, find_late_batches, find_strays
from tieout.pipelines.warehouse.stage import Work
from tieout.pipelines.warehouse.tallies import CountedDay, Tally
from tieout.schemas.config.logs import TRANSCRIPT_FORMATS
from tieout.schemas.reconciliation import Corrections
from tieout.schemas.table import dtypes

DayOf = tuple[str, date]  # a provider's
LINES_AHEAD = 500_000


def screen_logs(work: Work) -> None:
    """A day's explanation rests on the tallies of two days either side, which leave out the twins of a third day's
    calls. It also rests on what the day before showed by itself, so later days are tried again."""
    since = min(work.plan.changed_days - {UNDATED}, default=date.max - 9 * DAY) - 3 * DAY
    old = set(work.rows("corrections"))
    found: dict[DayOf, list[Correction]] = defaultdict(list)
    borrowed: dict[DayOf, list[Correction]] = defaultdict(list)
    for provider, day, *fields, is_from_next_day in sorted(old, key=str):
        if day + is_from_next_day * DAY < since:
            (borrowed if is_from_next_day else found)[provider, day].append(Correction(*fields))
    accounts = load_accounts(work, since - 3 * DAY)
    for provider, account in accounts.items():
        for day in sorted(day for day in account.daily if day >= since):
            earlier = found[provider, day - DAY]
            own = found[provider, day] = screen_day(work, provider, account, day, earlier)
            if account.is_blank(day - DAY):
                borrowed[provider, day - DAY] = from_next_day(earlier, own)
            if account.is_blank(day) and any(each.shift_hours < 0 for each in own):
                own += lasting(earlier)

    new = {
        (*key, *each, corrections is borrowed)
        for corrections in (found, borrowed)
        for key, fixes in corrections.items()
        for each in fixes
    }
    columns = dtypes(Corrections)
    work.load("found", columns, (dict(zip(columns, row, strict=True)) for row in new))
    work.forget("corrections")
    work.make("corrections")
    work.load("corrected_days", {"day": pl.Date}, ({"day": row[1]} for row in new ^ old))
    repriced = (
        {"day": day}
        for account in accounts.values()
        for day, counted in account.counted.items()
        if counted.is_inferred and not account.is_in_order(day)
    )
    work.load("repriced_days", {"day": pl.Date}, repriced)


def lasting(fixes: list[Correction]) -> list[Correction]:
    """Those that go with a blank day's calls, where they were billed on the day next to it."""
    return [each for each in fixes if each.reason in ("doubled_reads", "doubled_cache", "another_account")]


def from_next_day(own: list[Correction], later: list[Correction]) -> list[Correction]:
    """What a blank day borrows, if its calls are moved onto the next."""
    moves = [each for each in own if each.shift_hours] or [each for each in later if each.shift_hours]
    if not any(each.shift_hours > 0 for each in moves):
        return []
    return [each for each in (*moves, *lasting(later)) if each not in own]


def screen_day(
    work: Work, provider: str, account: Account, day: date, day_before: list[Correction]
) -> list[Correction]:
    moved = next((each for each in day_before if each.shift_hours), None)
    transcripts = account.subscriptions(day)
    around = [day + step * DAY for step in range(-2, 3)]
    explanation: Explanation | None = Explanation()
    if moved or transcripts or not all(map(account.is_in_order, around[1:-1])):
        for other in sorted(set(around) - account.loaded_days):
            load_hours(work, provider, account, other)
        explanation = explain(account, day, moved)

    if day not in account.counted:
        # A bill for part of a day bears nothing out, so transcripts go as the day before's whole bill had them.
        bill = work.inputs.bills.get((provider, day))
        on_bill = account.sources[day - DAY] - {
            each.log_source for each in day_before if each.reason == "subscription"
        }
        off = [
            each for each in transcripts if each.log_source not in on_bill or day - DAY not in account.counted
        ]
        return [*(off if bill and bill.billed_usd else []), *filter(None, [explanation and explanation.move])]

    if explanation:
        fixes = [*explanation.drops, *filter(None, [explanation.move])]
    else:
        fixes = explain_in_part(work, provider, account, day, moved)
    is_met = explanation or any(each.reason == "partial_bill" for each in fixes)
    reason = "copies" if is_met else "likely_copies"
    return fixes + [Correction(reason, source) for source in sorted(account.copiers[day])]


def explain_in_part(
    work: Work, provider: str, account: Account, day: date, moved: Correction | None
) -> list[Correction]:
    """Where no sources or keys meet the bill, part of the day may. Failing that, some calls may be plainly amiss."""
    counted, transcripts = account.counted[day], account.subscriptions(day)
    if account.is_exceeded(day) and not account.is_in_order(day):
        without_copies = account.kept(day, Explanation(drops=(COPIES,)))
        if len(account.sources[day]) > 1 and not counted.is_exceeded(without_copies):
            return [COPIES, *transcripts]
        rows = work.fetch("logged_minutes", provider=provider, day=day)
        for drops in dict.fromkeys([(), transcripts]):
            minutes: dict[int, Tally] = defaultdict(lambda: defaultdict(float))
            for source, minute, model, kind, usd in rows:
                if Correction("subscription", source) not in drops:
                    minutes[minute][model, kind] += usd
            if cut := find_cut(counted, minutes):
                return [*drops, *cut]
    off = tuple(each for each in transcripts if not bears_out(counted, account.own(day, each.log_source), {}))
    found = find_strays(account, day, off) or find_late_batches(account, day, moved)
    return [*off, *filter(None, [found])]


def load_accounts(work: Work, since: date) -> dict[str, Account]:
    """Each provider's counts and logs, by the day."""
    config = work.inputs.config
    accounts = {name: Account() for name in config.providers}
    for (one, own), (other, rival) in permutations(config.providers.items(), 2):
        if own.type == rival.type:
            accounts[one].rivals.append(accounts[other].counted)

    work.make("token_values", since=since)
    for provider, day, is_batch, *count in work.fetch("counted", since=since):
        account = accounts[provider]
        for days in [account.counted] + [account.counted_batches] * bool(is_batch):
            (days.get(day) or days.setdefault(day, CountedDay())).add(*count)

    vouched = vouched_sources(config)
    for provider, day, source, model, kind, usd, near_midnight_usd in work.fetch("logged_days", since=since):
        account = accounts[provider]
        account.daily[day][model, kind] += usd
        account.near_midnight[day][model, kind] += near_midnight_usd
        account.sources[day].add(source)
        is_transcript = source.endswith(tuple(f" ({name})" for name in TRANSCRIPT_FORMATS))
        if is_transcript and config.providers[provider].sells_subscriptions and source not in vouched:
            account.unproven.add(source)
    set_twins_aside(work, accounts)
    return accounts


def set_twins_aside(work: Work, accounts: dict[str, Account]) -> None:
    """Calls that two sources plainly both logged are tallied once, unless the bill has them twice."""
    days = (
        {"provider": provider, "day": day}
        for provider, account in accounts.items()
        for day in account.counted
        if len(account.sources[day]) > 1 and not account.is_in_order(day)
    )
    work.load("unmet_days", {"provider": pl.String, "day": pl.Date}, days)
    work.add("twins")
    for provider, day, source, model, kind, usd in work.fetch("twin_tallies"):
        accounts[provider].copiers[day].add(source)
        accounts[provider].daily[day][model, kind] -= usd


def load_hours(work: Work, provider: str, account: Account, day: date) -> None:
    account.loaded_days.add(day)
    if not account.sources[day]:
        return
    if day not in account.fetched_hours:
        fetch_hours(work, provider, account, day)
    for *stream, hour, model, kind, usd in account.fetched_hours.pop(day):
        account.hourly[Stream(*stream)][first_hour(day) + hour][model, kind] = usd


def fetch_hours(work: Work, provider: str, account: Account, first: date) -> None:
    """Small days are fetched ahead of need, since a query for each would take longer."""
    lines: Counter[date] = Counter()
    for file in work.inputs.manifest.stored.values():
        lines[file.day] += file.rows
    later = sorted(day for day, sources in account.sources.items() if sources and day > first)
    totals = accumulate(lines[day] for day in later)
    days = [first, *(day for day, total in zip(later, totals, strict=True) if total <= LINES_AHEAD)]
    suspects = [day for day in days if len(account.sources[day]) > 1 or account.is_exceeded(day)]
    account.fetched_hours = {day: [] for day in days}
    rows = work.fetch(
        "logged_hours", provider=provider, first_day=first, last_day=days[-1], suspect_days=suspects
    )
    for day, *row in rows:
        account.fetched_hours.setdefault(day, []).append(row)


def list_reach(work: Work) -> None:
    """Calls near midnight, or in a batch, claim on the next day's bill and then on the day before's. So a day's
    figures depend on the two days on either side, and on a third where calls are moved. A bill with no units may
    borrow its rates from two more."""
    days = 3 if work.has_rows("corrections where shift_hours <> 0") else 2
    days += 2 * work.has_rows("repriced_days")
    corrected = {day for (day,) in work.rows("corrected_days")}
    reached = spread(work.plan.changed_days, days) | spread(corrected, 3) | work.plan.rejected_days
    targets = with_periods(reached, work.inputs.periods)
    context = with_periods(spread(targets, days), work.inputs.periods)
    work.load_days("target_days", targets)
    work.load_days("context_days", context)
