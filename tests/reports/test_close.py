import csv
import io
import random
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from scenario import MILLION, at, usd

from tieout.pipelines.reports.statements import checksum, load_closing

FEBRUARY, MARCH, APRIL = (date(2026, month, 1) for month in (2, 3, 4))


def start_in_february(team):
    team.configure(source='provider = "anthropic"')
    config = team.folder / "tieout.toml"
    config.write_text(config.read_text().replace("start = 2026-12-01", f"start = {FEBRUARY}"))


def quiet_days(team, first, end):
    for offset in range((end - first).days):
        team.bill(0, day=first + timedelta(days=offset))


def charges(lines):
    return {line["name"]: line["usd"] for line in lines}


@pytest.fixture
def books(team):
    """In February three roles share a $10 line equally, and there is $1 of tax. March is one $5 task."""
    start_in_february(team)
    quiet_days(team, FEBRUARY, APRIL)
    for role in ("a", "b", "=c"):
        team.call(f"T-{role}", role=role, variant="v", day=FEBRUARY, model="flat", input_tokens=MILLION)
    team.bill("10.00", day=FEBRUARY, model="flat", quantity=3 * MILLION)
    team.bill("1.00", day=FEBRUARY, model=None, component="account_charge")
    team.call("T-a", role="a", day=MARCH, model="flat", input_tokens=MILLION)
    team.bill("5.00", day=MARCH, model="flat", quantity=MILLION)
    return team


def test_a_restatement_is_an_adjustment_and_is_booked_once(books):
    books.run()
    assert books.tieout("close", "2026-02", "--preview", "--json").json["closed_at"] is None
    assert not list(books.folder.glob("data/statements/2026*"))
    closed = books.tieout("close", "2026-02", "--json").json
    assert sorted(charges(closed["lines"]).values()) == [1, usd("3.33"), usd("3.33"), usd("3.34")]
    assert (closed["billed_usd"], closed["adjustments"]) == (11, [])
    files = {path: path.read_bytes() for path in books.folder.glob("data/statements/2026-02.*")}

    books.lines[FEBRUARY][1]["billed_usd"] = usd("7.00")
    books.run()
    again = books.tieout("close", "2026-02", "--json").json
    assert again | {"adjustments": []} == closed
    assert charges(again["adjustments"]) == {"a": -1, "b": -1, "=c": -1}
    by_variant = books.tieout("close", "2026-02", "--by", "variant", "--json").json
    assert charges(by_variant["lines"]) == {"v": 10, "account_charge": 1}
    assert "Adjustments since closing" in books.tieout("close", "2026-02").out

    march = books.tieout("close", "2026-03", "--json").json
    assert (charges(march["lines"]), march["billed_usd"], march["total_usd"]) == ({"a": 5}, 5, 2)
    assert march["prior_adjustments"] == again["adjustments"]
    assert books.tieout("close", "2026-03", "--json").json == march
    assert books.tieout("close", "2026-02", "--json").json["carried_to"] == ["2026-03"]
    assert "prior_adjustment,2026-02,tasks,'=c,-1\n" in books.tieout("close", "2026-03", "--csv").out

    quiet_days(books, APRIL, date(2026, 5, 1))
    books.run()
    april = books.tieout("close", "2026-04", "--json").json
    assert (april["lines"], april["prior_adjustments"], april["total_usd"]) == ([], [], 0)
    assert len(files) == 2 and all(path.read_bytes() == content for path, content in files.items())


def test_missing_days_are_refused_and_provisional_ones_are_said(books):
    del books.lines[date(2026, 2, 9)]
    books.terms[date(2026, 2, 10)] = {"covers_until": at("12:00", date(2026, 2, 10)), "is_final": False}
    books.terms[date(2026, 3, 31)] = {"is_final": False}
    for day in books.lines:
        books.terms[day].setdefault("is_final", True)
    books.run()
    refusals = {
        "2026-02": (1, "anthropic: 2026-02-09 to 2026-02-10."),
        "2026-01": (1, "moving `start` back"),
        f"{datetime.now(UTC):%Y-%m}": (1, "not over yet"),
        "2026-13": (2, "not a month"),
    }
    for month, (status, message) in refusals.items():
        result = books.tieout("close", month)
        assert (result.status, result.out) == (status, "")
        assert message in result.err
    assert "anthropic may still revise: 2026-03-31." in books.tieout("close", "2026-03").out


def test_a_lost_bill_is_no_refund_and_an_edited_statement_is_refused(books):
    books.run()
    books.tieout("close", "2026-02")
    config = books.folder / "tieout.toml"
    config.write_text(
        config.read_text().replace("[providers.anthropic]", '[providers.other]\ntype = "anthropic"')
    )
    books.run()
    again = books.tieout("close", "2026-02", "--json").json
    assert (again["billed_usd"], again["adjustments"], again["not_compared"]) == (11, [], ["2026-02"])

    record = books.folder / "data" / "statements" / "2026-02.json"
    record.write_text(record.read_text().replace("1100", "1200"))
    assert "has changed since it was closed" in books.tieout("close", "2026-02").err


def test_cents_add_up_to_the_bill_by_every_field(team):
    draw = random.Random(3)
    start_in_february(team)
    quiet_days(team, FEBRUARY, MARCH)
    for day in list(team.lines)[:5]:
        for number in range(40):
            fields = {
                name: f"{name}-{draw.randrange(7)}" for name in ("role", "variant", "release", "run_id")
            }
            team.call(f"{day}-{number}", day=day, input_tokens=draw.randrange(1, 9000), **fields)
        team.bill(usd(draw.randrange(10**6)) / 10**6, day=day, quantity=250_000)
        team.bill(usd(-draw.randrange(10**5)) / 10**6, day=day, model=None, component="account_charge")
    team.run()
    bill = sum(line["billed_usd"] for lines in team.lines.values() for line in lines)
    for field in ("role", "variant", "release", "model", "outcome", "run_id", "task_id"):
        lines = team.tieout("close", "2026-02", "--by", field, "--json").json["lines"]
        assert sum(line["exact_usd"] for line in lines) == bill
        assert all(abs(line["usd"] - line["exact_usd"]) < usd("0.01") for line in lines)
        rows = csv.DictReader(io.StringIO(team.tieout("close", "2026-02", "--by", field, "--csv").out))
        amounts = [usd(row["usd"]) for row in rows]
        assert sum(amounts) == round(bill, 2) and all(amount == round(amount, 2) for amount in amounts)


def test_a_statement_that_recorded_no_certainty_reads_as_it_did(books):
    books.run()
    closed = books.tieout("close", "2026-02", "--json").json
    path = books.folder / "data" / "statements" / "2026-02.json"
    closing, entries = load_closing(path), path.with_suffix(".parquet")
    pl.read_parquet(entries.read_bytes()).drop("is_exact", "doubts").write_parquet(entries)
    closing.checksum = checksum(closing, entries)
    path.write_text(closing.model_dump_json())
    for line in closed["lines"]:
        del line["approximate_usd"], line["doubts"]
    assert books.tieout("close", "2026-02", "--json").json == closed
    march = books.tieout("close", "2026-03", "--json").json
    assert (march["prior_adjustments"], march["lines"][0]["approximate_usd"]) == ([], 0)
    assert books.tieout("close", "2026-03", "--json").json == march
