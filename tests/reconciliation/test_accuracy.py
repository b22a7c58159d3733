"""The timestamp join against a fleet whose true costs are known."""

from datetime import UTC, datetime, time, timedelta
from random import Random

from accuracy import FIRST_DAY, measure

from tieout.sandbox.agents import AGENTS, run_task
from tieout.sandbox.fleet import FLEET_KEY, Fleet, simulate_fleet


def test_timestamps_alone_beat_a_split_by_count_four_times_over():
    fleet = simulate_fleet(31, FIRST_DAY, 1, 500, unlogged_share=0.2)
    results = measure(fleet, detail="timestamps", stamp="end", clock_skew_s=20)
    assert results["tieout"] <= results["pro rata"] / 4
    assert results["in range"] >= 0.9
    assert results["width to error"] <= 6
    assert results["unbounded"] <= 0.005


def test_ranges_hold_on_a_key_that_others_use_three_times_as_much():
    fleet = simulate_fleet(32, FIRST_DAY, 1, 100, unlogged_share=3, unlogged_key=FLEET_KEY)
    results = measure(fleet, detail="timestamps", name_keys=True)
    assert results["tieout"] <= 0.5
    assert results["in range"] >= 0.9


def test_in_a_crowd_the_fit_does_not_invent_what_it_cannot_see():
    start = datetime.combine(FIRST_DAY, time(9), UTC)
    draw = Random(5)
    events = (
        event
        for number in range(1000)
        for event in run_task(
            draw, draw.choice(AGENTS), f"task-{number}", start + timedelta(seconds=2 * number)
        )
    )
    results = measure(Fleet.of(events, until=start + timedelta(hours=12)), detail="timestamps")
    assert results["tieout"] <= 0.7 * results["pro rata"]
