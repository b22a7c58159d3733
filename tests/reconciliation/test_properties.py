"""Seeded random bills and logs. Each seed packs hundreds of awkward lines into one warehouse."""

import random
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from scenario import DAY, OPUS, SONNET, Scenario, all_tables

DAYS = [DAY + timedelta(days=offset) for offset in range(8)]
MODELS = [OPUS, SONNET, "claude-unheard-of"]
KEYS = [None, "key_a", "key_b", "key_tagged"]
TAG = '[[tags]]\nprovider = "anthropic"\napi_key_id = "key_tagged"\ntask_id = "T1"'


def amount(draw):
    picodollars = draw.choice([0, 1, -1, 7, -7, draw.randrange(10**14), -draw.randrange(10**12), 10**19 + 1])
    return Decimal(picodollars).scaleb(-12)


def fill_day(scenario, seed, day):
    draw = random.Random(f"{seed} {day}")
    for _ in range(30):
        where = {"day": day, "model": draw.choice(MODELS), "api_key_id": draw.choice(KEYS)}
        component = draw.choice(["input", "input", "output", "tokens", "other"])
        given = draw.choice([{}, {"quantity": draw.randrange(10**5)}, {"list_usd": amount(draw)}])
        scenario.bill(amount(draw), component=component, **where, **given)
        if draw.random() < 0.4:
            scenario.count(draw.randrange(1, 10**5), **where | {"api_key_id": draw.choice(KEYS[1:])})
    for _ in range(60):
        counts = {
            "input_tokens": draw.choice([0, 1, draw.randrange(10**5)]),
            "output_tokens": draw.randrange(3000),
        }
        scenario.call(
            draw.choice([None, *(f"T{number}" for number in range(12))]),
            day=day,
            clock=draw.choice(["00:00:03", "09:30", "23:59:58"]),
            model=draw.choice(MODELS),
            api_key_id=draw.choice([None, *KEYS]),
            attempt=draw.randint(1, 3),
            **counts if draw.random() < 0.9 else {},
        )


@pytest.mark.parametrize("seed", range(2))
def test_allocations_add_up_to_each_line_and_a_rerun_changes_nothing(scenario, seed):
    scenario.configure(TAG)
    for day in DAYS:
        fill_day(scenario, seed, day)
    scenario.run()

    allocated = scenario.rows("select day, sum(allocated_usd) from allocations group by day, line_id")
    billed = [(day, line["billed_usd"]) for day, lines in scenario.lines.items() for line in lines]
    assert Counter(allocated) == Counter(billed)
    against_the_grain = scenario.rows(
        "from allocations join ledger using (provider, day, line_id) "
        "where sign(allocated_usd) = -sign(billed_usd) and billed_usd <> 0"
    )
    assert against_the_grain == []
    assert scenario.rows("select count(*) > 200 from allocations where method = 'usage'") == [(True,)]

    tables = all_tables(scenario.folder)
    assert not scenario.run().is_new
    (scenario.folder / "data" / "warehouse.duckdb").unlink()
    scenario.run()
    assert all_tables(scenario.folder) == tables


@pytest.mark.parametrize(("seed", "days_a_run"), [(0, 1), (1, 2)])
def test_days_in_any_order_give_the_same_tables_as_one_run(tmp_path, seed, days_a_run):
    at_once, by_day = Scenario(tmp_path / "at once"), Scenario(tmp_path / "by day")
    at_once.configure(TAG)
    by_day.configure(TAG)
    for count, day in enumerate(random.Random(seed).sample(DAYS, len(DAYS)), 1):
        fill_day(at_once, seed, day)
        fill_day(by_day, seed, day)
        if count % days_a_run == 0:
            by_day.run()
    at_once.run()
    assert all_tables(by_day.folder) == all_tables(at_once.folder)
