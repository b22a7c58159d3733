"""Right, or marked: a fleet whose true costs are known, after each of the sandbox's mishaps."""

from dataclasses import replace
from random import Random

import pytest
from accuracy import DISCOUNT, FIRST_DAY, reconcile, score

from tieout.sandbox.fleet import simulate_fleet
from tieout.sandbox.mishaps import MISHAPS, suffer
from tieout.sandbox.records import APP, Record, native_line, transcript_line

SEED = 41
PROVIDERS = ("anthropic", "openai")
# Nothing in these logs and bills settles the split, so only their ranges are held to the truth.
UNSETTLED = ("shared-key-timestamps",)
# A mishap for each provider, so that one run judges two.
RUNS = [
    ("subscription", "second-account"),
    ("midday-download", "late-batches"),
    ("no-units", "colliding-ids"),
    ("stale-price", "doubled-cache"),
    ("mixed-accounts", "tagged-key"),
    ("local-times", "copied-calls"),
    ("unnamed-tagged-key", "shared-key-timestamps"),
    ("stray-lines", "lost-lines"),
]


@pytest.fixture(scope="module")
def fleet():
    return simulate_fleet(SEED, FIRST_DAY, 2, 40, unlogged_share=0.2)


def test_every_mishap_has_a_run():
    assert sorted(name for run in RUNS for name in run) == sorted(MISHAPS)


@pytest.mark.parametrize("run", RUNS, ids="+".join)
def test_after_a_mishap_each_task_is_right_or_marked(fleet, run):
    struck = dict(zip(run, PROVIDERS, strict=True))
    records = suffer(fleet, DISCOUNT, struck, SEED)
    shown, _ = reconcile(records)
    misses = {}
    for name, provider in struck.items():
        others = {call.task_id for call in fleet.calls if call.provider != provider}
        others |= {task for (seller, _), task in records.tags.items() if seller != provider}
        others |= {line["task_id"] for line in records.stray_lines if struck["stray-lines"] != provider}
        result = score(records, shown, (records.true_totals().keys() | shown.keys()) - others)
        missed = result.misses(has_counts=name not in UNSETTLED)
        if missed or (result.untouched_exact is not None and result.untouched_exact < 0.9):
            misses[name] = result
    assert not misses


@pytest.mark.parametrize(
    "other",
    [
        "stale-price",  # on this seed, a day's first five calls round to another key's lines
        "shared-key-timestamps",  # the second account's steps meet other people's spend
    ],
)
def test_ranges_allow_for_a_second_account_that_the_bill_cannot_single_out(other):
    fleet = simulate_fleet(66260, FIRST_DAY, 3, 40, unlogged_share=0.2)
    records = suffer(fleet, DISCOUNT, dict.fromkeys(["mixed-accounts", other], "anthropic"), 66260)
    shown, _ = reconcile(records)
    assert score(records, shown).others_in_range >= 0.95


@pytest.mark.parametrize(
    ("mishaps", "seed", "size"),
    [
        ("no-units+lost-lines", 3, 40),  # one model's day is in proportion by chance
        ("no-units+lost-lines", 11, 52),  # one loses as much as the discount takes off
        ("no-units+mixed-accounts", 3, 40),
        ("stale-price+lost-lines", 3, 40),
        ("stale-price+mixed-accounts", 3, 40),
        ("unnamed-tagged-key+no-units", 12, 40),  # a day's calls up to 20:58 come near one key's lines
    ],
)
def test_a_rate_that_holds_from_day_to_day_is_found_behind_a_second_mishap(mishaps, seed, size):
    fleet = simulate_fleet(seed, FIRST_DAY, 3, size, unlogged_share=0.2)
    records = suffer(fleet, DISCOUNT, dict.fromkeys(mishaps.split("+"), "anthropic"), seed)
    result = score(records, reconcile(records)[0])
    assert not result.misses()
    assert result.misplaced < 0.01


def test_a_clean_fleet_is_exact_and_has_no_finding():
    records = suffer(simulate_fleet(SEED, FIRST_DAY, 2, 40), DISCOUNT, {}, SEED)
    shown, causes = reconcile(records, f"discount = {DISCOUNT}")
    result = score(records, shown)
    assert result.untouched_exact >= 0.99
    assert result.misplaced < 1e-6
    assert causes == []


@pytest.mark.parametrize(("seed", "source"), [(1, APP), (2, "other-team"), (3, "transcripts")])
def test_logs_of_work_that_is_on_no_bill_never_make_another_task_cheaper(seed, source):
    random = Random(seed)
    fleet = simulate_fleet(seed, FIRST_DAY, 2, 20, unlogged_share=random.choice([0, 0.2, 1]))
    records = suffer(fleet, DISCOUNT, {}, seed)
    before, _ = reconcile(records)

    providers, line = (["anthropic"], transcript_line) if source == "transcripts" else (None, native_line)
    for call in simulate_fleet(-seed, FIRST_DAY, 2, random.randint(5, 60), providers=providers).calls:
        call = replace(call, task_id=f"unbilled-{call.task_id}")
        records.calls.append(Record(call, {source: line(call)}, payer="second account"))
    after, _ = reconcile(records)

    assert after.keys() > before.keys()
    assert [task for task in before if after[task].total_usd < 0.99 * before[task].total_usd] == []
