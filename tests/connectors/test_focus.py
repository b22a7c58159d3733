"""FOCUS exports as bills."""

import gzip
import os
from datetime import date
from decimal import Decimal

import duckdb
import pytest
from focus_rows import OUTPUT, charge, write_export

from .wire import billed, columns, december, outcomes, validate

DECEMBER = {"BillingPeriodStart": "2026-12-01T00:00:00Z", "BillingPeriodEnd": "2027-01-01T00:00:00Z"}
MACHINE = {"ServiceName": "Azure Machine Learning", "ServiceCategory": "AI and Machine Learning"}


@pytest.fixture
def pull(connect, tmp_path):
    """Exports are lists of charges, or files by name. Those given later are written later."""

    def pull(*exports, days=None, **settings):
        for age, export in enumerate(exports):
            files = export if isinstance(export, dict) else {f"run-{9 - age}/export.csv": export}
            for name, charges in files.items():
                write_export(tmp_path / "bills" / name, charges)
                os.utime(tmp_path / "bills" / name, (1e9 + age, 1e9 + age))
        return list(connect("focus", files="bills/**/*.*", **settings).pull(days or december(5)))

    return pull


def test_an_export_covers_its_first_to_its_last_day(pull):
    results = pull([charge(5, 2, tokens=1000), charge(7, "1.5E-3", OUTPUT)], days=december(4, 8))
    assert outcomes(results) == ["absent", 2, 0, Decimal("0.0015"), "absent"]
    assert columns(results[1].lines, "model", "component", "quantity") == [("gpt-4.1", "input", 1000)]
    validate(results[1])


def test_an_exports_name_covers_its_idle_days(connect, tmp_path):
    write_export(path := tmp_path / "bills" / "2026-12-04_to_2026-12-06.csv", [charge(5, 2)])
    os.utime(path, (2e9, 2e9))
    assert outcomes(connect("focus", files="bills/*").pull(december(3, 7))) == ["absent", 0, 2, 0, "absent"]


def test_only_a_closed_period_is_final(pull):
    bills = pull([charge(30, 1, month=11), charge(5, 2)], days=[date(2026, 11, 30), *december(5)])
    assert [bill.is_final for bill in bills] == [True, False]


def test_other_spend_is_left_out_aloud_unless_chosen(pull):
    export = [charge(5, 2), charge(5, 40, "D4s v5", **MACHINE)]
    (bill,) = pull(export)
    assert billed(bill) == 2
    assert "Left out 40.00 USD of other spend (Azure Machine Learning)" in bill.notes[0]
    assert outcomes(pull(export, services="*") + pull(export, services="*machine*")) == [42, 40]


def test_a_newer_export_replaces_the_older_whatever_the_file_times(pull):
    older, newer = [charge(4, 1), charge(5, 2)], [charge(4, 1), charge(5, 3), charge(6, 4)]
    bills = pull(newer, older, days=december(4, 6))
    assert outcomes(bills) == [1, 3, 4]
    assert "A newer export replaces bills/run-8/export.csv." in bills[0].notes


def test_of_two_exports_that_end_together_the_later_counts(pull):
    assert outcomes(pull([charge(5, 9), charge(5, 1, OUTPUT)], [charge(5, 2)])) == [2]


def test_a_date_in_the_path_outranks_the_file_time(pull):
    assert outcomes(
        pull({"20261207T0100/a.csv": [charge(5, 2)]}, {"20261206T0100/a.csv": [charge(5, 9)]})
    ) == [2]


@pytest.mark.parametrize("name", ["part_{}_0001.csv", "export-0000{}.csv", "focus00000000000{}.csv"])
def test_parts_of_one_export_add_up_and_are_replaced_together(pull, name):
    older = {f"old/{name.format(part)}": [charge(5, 1)] for part in range(3)}
    newer = {f"new/{name.format(part)}": [charge(5, 2)] for part in range(2)}
    assert outcomes(pull(older, newer)) == [4]


@pytest.mark.parametrize("column", ["BillingAccountId", "SubAccountId"])
def test_exports_of_different_accounts_add_up(pull, column):
    assert outcomes(pull([charge(5, 1, **{column: "a"})], [charge(5, 2, **{column: "b"})])) == [3]


def test_an_export_that_overlaps_only_a_little_is_refused(pull):
    older = [charge(5, 1, ResourceId=number) for number in range(30)]
    (result,) = pull(older, older[:1])
    assert "neither replaces that export nor adds to it" in result.reason


def test_prepaid_usage_has_its_worth_and_the_day_still_equals_the_invoice(pull):
    purchase = charge(5, 500, "Commitment", days=365, ChargeCategory="Purchase", EffectiveCost=0)
    (bill,) = pull([purchase, charge(5, 0, tokens=1000, EffectiveCost=20)])
    assert sorted(columns(bill.lines, "component", "billed_usd")) == [
        ("account_charge", -20),
        ("account_charge", 500),
        ("input", 20),
    ]


def test_a_correction_comes_off_the_day_that_it_corrects(pull):
    refund = charge(30, -1, month=11, ChargeClass="Correction", **DECEMBER)
    november, december_bill = pull(
        [charge(30, 5, tokens=1000, month=11)],
        [refund, charge(1, 2)],
        days=[date(2026, 11, 30), *december(1)],
    )
    assert columns(november.lines, "component", "quantity", "billed_usd") == [("input", 1000, 4)]
    assert billed(december_bill) == 2


def test_a_correction_for_a_day_with_no_export_is_booked_where_it_was_billed(pull):
    refund = charge(30, -1, month=11, ChargeClass="Correction", **DECEMBER)
    november, bill = pull([refund, charge(1, 2)], days=[date(2026, 11, 30), *december(1)])
    assert outcomes([november]) == ["absent"]
    assert sorted(columns(bill.lines, "component", "billed_usd")) == [("account_charge", -1), ("input", 2)]


def test_a_months_fee_covers_the_month_unless_usage_may_follow(pull):
    seats, days = charge(1, 30, month=11, days=30, ChargeCategory="Purchase"), [date(2026, 11, 30)]
    assert outcomes(pull([seats], days=days)) == [0]
    assert outcomes(pull([seats, charge(2, 1, month=11)], days=days)) == ["absent"]


def test_a_month_long_charge_is_booked_whole_on_its_first_day(pull):
    first, later = pull([charge(1, 30, month=11, days=30)], days=[date(2026, 11, 1), date(2026, 11, 30)])
    assert columns(first.lines, "last_day", "billed_usd") == [(date(2026, 11, 30), 30)]
    assert billed(later) == 0


@pytest.mark.parametrize(
    ("tags", "task"),
    [
        ('{"task_id": "T-1", "team": "ml"}', "T-1"),
        ('"task_id": "T-1"', "T-1"),
        ('{"user:Task_ID": 17}', "17"),
        ('[{"key": "task_id", "value": "T-1"}]', "T-1"),
        ('{"task_id": true}', None),
        ('{"task_id": null}', None),
        ('{"parent_task_id": "T-1"}', None),
        ("NULL", None),
    ],
)
def test_a_tag_names_the_task(pull, tags, task):
    assert columns(pull([charge(5, 2, Tags=tags)])[0].lines, "task_tag") == [(task,)]


def test_broken_tags_fail_their_day(pull):
    results = pull([charge(5, 2, Tags='{"task_id": '), charge(6, 1)], days=december(5, 6))
    assert outcomes(results) == ["failed", 1]
    assert "Tags is not a JSON object" in results[0].reason


def test_gzip_and_parquet_with_a_map_of_tags_give_the_same_lines(pull, tmp_path):
    (expected,) = pull({"a.csv": [charge(5, "2.25", tokens=1000, Tags='{"task_id": "T-1"}')]})
    plain, packed = tmp_path / "bills/a.csv", tmp_path / "bills/a.csv.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert pull()[0].lines == expected.lines
    duckdb.read_csv(packed).select("* replace (Tags::json::map(varchar, varchar) as Tags)").write_parquet(
        str(tmp_path / "bills/a.parquet")
    )
    packed.unlink()
    assert pull()[0].lines == expected.lines


def test_a_vague_meter_is_coarse_and_says_so(pull):
    (bill,) = pull([charge(5, 2, "gpt 4.1 Tokens", 1000), charge(5, 3, "Claude Consumption Units", 300)])
    assert sorted(columns(bill.lines, "billed_usd", "model", "component", "quantity")) == [
        (2, "gpt-4.1", "tokens", 1000),
        (3, None, "tokens", None),
    ]
    assert "coarser level: Claude Consumption Units; gpt 4.1 Tokens." in bill.notes[0]


def test_another_currency_needs_its_months_rate(pull):
    export = [charge(5, 200, BillingCurrency="INR")]
    assert (
        "'INR', which has no rate for 2026-12"
        in pull(export, exchange_rates={"INR": {"2026-11": 1}})[0].reason
    )
    (bill,) = pull(export, exchange_rates={"INR": {"2026-12": "0.012"}})
    assert columns(bill.lines, "billed_usd", "original_amount", "original_currency") == [
        (Decimal("2.4"), 200, "INR")
    ]


@pytest.mark.parametrize(
    ("columns_given", "message"),
    [
        ({"BilledCost": "n/a"}, "line 3: BilledCost 'n/a' is not a number"),
        ({"BilledCost": ""}, "line 3: BilledCost is empty"),
        ({"ChargePeriodStart": "Total"}, "line 3: ChargePeriodStart 'Total' is not a date"),
        ({"BilledCost": "1e30"}, "too large"),
    ],
)
def test_an_unreadable_export_fails_every_day_with_its_cause(pull, columns_given, message):
    results = pull([charge(5, 1), charge(6, 2) | columns_given], days=december(5, 6))
    assert all(message in each.reason for each in results)


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet"])
def test_an_export_cut_short_is_refused(pull, tmp_path, suffix):
    write_export(tmp_path / "a.csv", [charge(5, number, ResourceId=number) for number in range(3000)])
    (tmp_path / "bills").mkdir()
    path = tmp_path / f"bills/a.{suffix}"
    duckdb.execute(f"copy (from read_csv('{tmp_path}/a.csv', all_varchar = true)) to '{path}'")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert outcomes(pull()) == ["failed"]


@pytest.mark.parametrize("refund", ["(1.234,50)", "1.234,50-", "\N{MINUS SIGN}1\N{NO-BREAK SPACE}234,5"])
def test_an_export_saved_by_a_spreadsheet_gives_the_same_lines(pull, tmp_path, refund):
    (expected,) = pull(
        {"a.csv": [charge(15, "2000.25", tokens=1200), charge(15, "-1234.5")]}, days=december(15)
    )
    (tmp_path / "bills/a.csv").write_text(
        "\ufeffDecember\r\n"
        "Billed Cost;ChargeDescription;ChargePeriodStart;BillingCurrency;ServiceName;ConsumedQuantity;ConsumedUnit\r\n"
        "2.000,25;gpt 4.1 Inp glbl Tokens;15.12.2026 00:00:00,000;USD;Azure AI Services;1.200;Tokens\r\n\r\n"
        f"{refund};gpt\N{NO-BREAK SPACE}4.1 Inp glbl Tokens;15.12.2026 00:00:00,000;USD;Azure AI Services;;\r\n",
        encoding="utf-8",
    )
    assert pull(days=december(15))[0].lines == expected.lines
    assert columns(expected.lines, "quantity", "billed_usd") == [(1200, Decimal("765.75"))]
