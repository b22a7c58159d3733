"""`tieout gaps` names each problem once, with the config that ends it."""

import tomllib
from datetime import timedelta

from scenario import DAY, MILLION, usd

KEY = 'note"book\\ \x7f\u202e\n[x]\U0001f600'


def config_lines(printed):
    return "\n".join(line for line in printed.split("\n") if line.startswith("    "))


def test_a_keys_days_are_one_gap_and_its_lines_of_config_settle_it(team):
    for day in (DAY + timedelta(days=offset) for offset in range(5)):
        team.task(f"T-{day}", "0.30", day=day, provider="anthropic")
        team.bill("0.30", day=day, model="flat", component="output", quantity=300_000, api_key_id="fleet")
        team.bill(100, day=day, quantity=25 * MILLION, api_key_id=KEY)
        team.call(None, day=day + timedelta(days=5), provider="anthropic", input_tokens=1)
    team.run()
    printed = team.tieout("gaps").out
    assert printed.count("unlogged_usage: ") == 1
    assert "unlogged_usage: $500.00 unattributed" in printed and "2026-12-01 to 2026-12-05" in printed
    assert printed.count("missing_bill: ") == 1 and "2026-12-06 to 2026-12-10" in printed
    assert "[[tags]]" not in printed
    assert len(team.tieout("gaps", "--cause", "unlogged_usage", "--json").json) == 5
    assert tomllib.loads(config_lines(printed))["owners"][0]["api_key_id"] == KEY

    team.configure(config_lines(printed))
    team.run()
    settled = team.tieout("gaps").out
    assert "unlogged_usage" not in settled and "$500.00 has an owner" in settled
    assert team.tieout("report", "--json").json["cost_per_accepted"] == usd("0.30")


def test_names_prices_discounts_and_days_have_their_lines(team):
    team.configure(source='provider = "anthropic"')
    team.call("a", model='my "own"', input_tokens=MILLION)
    team.bill(3, model="theirs", quantity=MILLION)
    team.call("b", input_tokens=2 * MILLION)
    team.bill("6.40", quantity=2 * MILLION)
    team.call("c", day=DAY - timedelta(days=3), input_tokens=MILLION)
    team.run()
    expected = {
        "unmatched_model": {"model_aliases": {'my "own"': "theirs"}},
        "unpriced_model": {"prices": [{"model": 'my "own"'}]},
        "rate_difference": {"providers": {"anthropic": {"discount": 0.2}}},
        "missing_bill": {"start": DAY - timedelta(days=3)},
    }
    for cause, settings in expected.items():
        assert tomllib.loads(config_lines(team.tieout("gaps", "--cause", cause).out)) == settings
