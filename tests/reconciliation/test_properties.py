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


@pytest.fixture(scope="module", params=range(2))
def at_once(request, tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("at_once"))
    scenario.seed = request.param
    scenario.configure(TAG)
    for day in shuffled_days(scenario.seed):
        fill_day(scenario, scenario.seed, day)
    scenario.run()
    return scenario


def shuffled_days(seed):
    return random.Random(seed).sample(DAYS, len(DAYS))


def test_allocations_add_up_to_each_line_and_a_rerun_changes_nothing(at_once):
    allocated = at_once.rows("select day, sum(allocated_usd) from allocations group by day, line_id")
    billed = [(day, line["billed_usd"]) for day, lines in at_once.lines.items() for line in lines]
    assert Counter(allocated) == Counter(billed)
    against_the_grain = at_once.rows(
        "from allocations join ledger using (provider, day, line_id) "
        "where sign(allocated_usd) = -sign(billed_usd) and billed_usd <> 0"
    )
    assert against_the_grain == []
    assert at_once.rows("select count(*) > 200 from allocations where method = 'usage'") == [(True,)]
    assert not at_once.run().is_new


def test_days_in_any_order_give_the_same_tables_as_one_run(at_once, scenario):
    scenario.configure(TAG)
    days_a_run = 1 + at_once.seed
    for count, day in enumerate(shuffled_days(at_once.seed), 1):
        fill_day(scenario, at_once.seed, day)
        if count % days_a_run == 0:
            scenario.run()
    assert all_tables(scenario.folder) == all_tables(at_once.folder)
