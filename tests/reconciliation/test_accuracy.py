"""The timestamp join against a fleet whose true costs are known."""

from accuracy import FIRST_DAY, measure

from tieout.sandbox.fleet import simulate_fleet


def test_timestamps_alone_beat_a_split_by_count_four_times_over():
    fleet = simulate_fleet(31, FIRST_DAY, 1, 500, unlogged_share=0.2)
    results = measure(fleet, detail="timestamps", stamp="end", clock_skew_s=20)
    assert results["tieout"] <= results["pro rata"] / 4
    assert results["in range"] >= 0.95
