import os
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.connectors.bill import Bill
from tieout.connectors.bill_files import sheets
from tieout.connectors.bill_files.anthropic import model_id
from tieout.connectors.bill_files.spellings import read_numbers, read_times
from tieout.schemas.errors import ConfigError

from .wire import billed, columns, december

HEADER = "usage_date_utc,model,workspace,api_key,usage_type,context_window,token_type,cost_usd,cost_type\n"
TOKENS = (
    "usage_date_utc,model_version,api_key,workspace,usage_type,usage_input_tokens_no_cache,usage_output_tokens\n"
    "2026-12-13,claude-opus-5,nightly,Fleet,standard,12000,0\n"
)
OPENAI = (
    "start_time,end_time,start_time_iso,amount_value,amount_currency,"
    "line_item,project_id,project_name,user_email\n"
)


def row(day, usd, workspace="Fleet", key="nightly", model="Claude Opus 5"):
    return f"2026-12-{day:02},{model},{workspace},{key},message,≤ 200k,input_no_cache,{usd},token\n"


def openai_row(day, usd="", line_item="", project=""):
    start = int(datetime(2026, 12, day, tzinfo=UTC).timestamp())
    charge = f'{usd},usd,"{line_item}",{project},{project.upper()},ada@example.com' if usd else ",,,,,"
    return f"{start},{start + 86400},2026-12-{day:02}T00:00:00,{charge}\n"


CLEAN = HEADER + row(13, "1234.50") + row(13, "0.00") + row(15, "2.25")


@pytest.fixture
def pull(connect, tmp_path):
    def pull(*texts, api="analytics", days=(13, 15), names="abcd"):
        for name, text in zip(names, texts, strict=False):
            (tmp_path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(connect(api, files="*.csv").pull(december(*days)))

    return pull


def totals(results):
    return [billed(each) if isinstance(each, Bill) else None for each in results]


@pytest.mark.parametrize(
    ("name", "text", "saved_on", "expected"),
    [
        ("cost_2026_12_12_to_2026_12_14 (1)", HEADER + row(13, "2"), 15, [None, 0, 2, 0, None]),
        ("cost_2026-12-12_to_2026-12-14", HEADER, 15, [None, 0, 0, 0, None]),
        ("early_2026_12_12_to_2026_12_14", HEADER + row(13, "2"), 14, [None, 0, 2, None, None]),
        ("belied_2026_12_11_to_2026_12_12", HEADER + row(13, "2"), 15, [None, None, 2, None, None]),
        ("no_date_2026_12_12_to_2026_12_32", HEADER + row(13, "2"), 15, [None, None, 2, None, None]),
        ("tokens_2026_12_12_to_2026_12_14", TOKENS, 15, [None] * 5),
    ],
    ids=range(6),
)
def test_a_cost_files_name_covers_its_idle_days(connect, tmp_path, name, text, saved_on, expected):
    path = tmp_path / f"{name}.csv"
    path.write_text(text)
    os.utime(path, (0, datetime(2026, 12, saved_on, 12, tzinfo=UTC).timestamp()))
    assert totals(connect("analytics", files="*.csv").pull(december(11, 15))) == expected


def test_only_days_after_the_last_row_are_presumed_idle(connect, tmp_path):
    path = tmp_path / "cost_2026_12_11_to_2026_12_14.csv"
    path.write_text(HEADER + row(12, "2"))
    (tmp_path / "later.csv").write_text(HEADER + row(14, "1"))
    bills = connect("analytics", files="*.csv").pull(december(11, 14))
    assert [bill.is_presumed for bill in bills] == [False, False, True, False]


REQUESTS = "created_at,cost_total\n2026-12-15 09:00:00,1\n2026-12-13 09:00:00,2.25\n"
CHARGES = "ChargePeriodStart,BillingPeriodEnd,ServiceName,BillingCurrency,BilledCost\n" + "".join(
    f"2026-12-{day},2026-12-16,Bedrock,USD,2.25\n" for day in (13, 15)
)


@pytest.mark.parametrize(
    ("api", "text", "doubted"),
    [("analytics", CLEAN, [15]), ("openrouter", REQUESTS, [13]), ("focus", CHARGES, [13, 15])],
)
def test_a_file_cut_in_its_last_cell_is_noted(pull, api, text, doubted):
    assert not any("line end" in str(bill.notes) for bill in pull(text, api=api))
    cut = [bill for bill in pull(text[:-2], api=api) if "line end" in str(bill.notes)]
    assert [bill.day.day for bill in cut] == doubted
    assert "a.csv stops with no line end" in cut[0].notes[-1]


def test_a_file_saved_during_a_day_stops_there_until_a_later_one_comes(connect, tmp_path):
    noon = datetime(2026, 12, 15, 12, tzinfo=UTC)
    (tmp_path / "a.csv").write_text(CLEAN)
    os.utime(tmp_path / "a.csv", (0, noon.timestamp()))
    bills = connect("analytics", files="*.csv").pull(december(13, 15))
    assert [(bill.is_final, bill.covers_until) for bill in bills] == [
        (True, None),
        (True, None),
        (False, noon),
    ]
    (tmp_path / "b.csv").write_text(CLEAN + row(15, 1))
    [bill] = connect("analytics", files="*.csv").pull(december(15))
    assert bill.is_final and not bill.covers_until and not bill.notes


def test_a_file_covers_its_first_to_its_last_day(pull):
    results = pull(CLEAN, days=(12, 16))
    assert totals(results) == [None, Decimal("1234.50"), 0, Decimal("2.25"), None]
    assert not results[0].is_failure
    assert results[1].is_final
    names = ("scope_id", "api_key_name", "model", "component", "context_window", "rounding_usd")
    assert (
        columns(results[1].lines, *names)
        == [("Fleet", "nightly", "claude-opus-5", "input", "short", Decimal("0.005"))] * 2
    )


def test_today_is_never_final_and_tomorrow_is_not_zero(pull):
    today, tomorrow = pull(OPENAI + openai_row(20, "1") + openai_row(21), api="openai", days=(20, 21))
    assert not today.is_final
    assert not tomorrow.is_failure


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Claude Haiku 4.5", "claude-haiku-4-5"),
        ("Claude Haiku 3.5", "claude-3-5-haiku"),
        ("claude-opus-5", "claude-opus-5"),
    ],
)
def test_display_names_become_ids(name, expected):
    assert model_id(name) == expected


def test_tools_tiers_and_unknown_types(pull):
    search = "2026-12-13,--,Fleet,--,--,--,--,0.10,web_search\n"
    odd = row(13, 1).replace("input_no_cache", "dreams")
    (bill,) = pull(HEADER + row(13, 1) + row(13, 1).replace("message", "batch") + search + odd, days=(13,))
    assert columns(bill.lines, "component", "service_tier", "api_key_id") == [
        ("input", "standard", "nightly"),
        ("input", "batch", "nightly"),
        ("web_search", None, "no key"),
        ("other", None, "nightly"),
    ]


@pytest.mark.parametrize(("ids", "expected"), [(["key_1"], "key_1"), (["key_1", "key_2"], "nightly")])
def test_cost_and_token_files_agree_on_key_ids(pull, ids, expected):
    costs = HEADER.replace("\n", ",api_key_id\n") + "".join(
        row(13, 1).replace("\n", f",{each}\n") for each in ids
    )
    (bill,) = pull(costs, TOKENS, days=(13,))
    assert {each["api_key_id"] for each in [*bill.lines, *bill.usage]} == {expected}
    assert columns(bill.usage, "component", "quantity") == [("input", 12000)]


def test_tokens_alone_are_not_a_bill(pull):
    assert totals(pull(TOKENS, days=(13,))) == [None]


OVERLAPS = {
    "a copy": ([row(13, 1) * 2], [row(13, 1) * 2], [2, None, None]),
    "a fuller last day": ([row(13, 1), row(14, 1)], [row(13, 1), row(14, 5)], [1, 5, None]),
    "a later, lower figure": ([row(13, 9), row(14, 1)], [row(13, 7), row(15, 2)], [7, 0, 2]),
    "two workspaces": ([row(13, 1, "A"), row(14, 1, "A")], [row(13, 2, "B")], [3, 1, None]),
    "two models": ([row(13, 1)], [row(13, 2, model="Claude Haiku 5")], [3, None, None]),
    "one key, later": ([row(13, 1), row(13, 4, key="b")], [row(13, 2), row(14, 1)], [6, 1, None]),
}


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("case", OVERLAPS)
def test_overlapping_downloads_count_once(pull, case, names):
    first, second, expected = OVERLAPS[case]
    assert totals(pull(HEADER + "".join(first), HEADER + "".join(second), names=names)) == expected


def test_a_renamed_key_is_not_counted_twice(pull):
    results = pull(
        HEADER + row(13, 3) + row(14, 1), HEADER + row(13, 3, key="renamed") + row(14, 2, key="renamed")
    )
    assert all(each.is_failure and "renamed, delete the older" in each.reason for each in results)


@pytest.mark.parametrize(
    ("summary", "expected"), [("3", [("input", 1), ("input", 2)]), ("10", [("total", 10)])]
)
def test_a_breakdown_replaces_a_summary_unless_it_is_only_a_part(pull, summary, expected):
    breakdown = openai_row(13, "1", "gpt-5, input", "a") + openai_row(13, "2", "gpt-5, input", "b")
    (bill,) = pull(OPENAI + openai_row(13, summary), OPENAI + breakdown, api="openai", days=(13,))
    assert columns(bill.lines, "component", "billed_usd") == expected


def test_openai_rows_are_named_and_kept_without_e_mail_addresses(pull):
    (bill,) = pull(OPENAI + openai_row(13, "0E-6176", "gpt-5, output", "a"), api="openai", days=(13,))
    assert columns(bill.lines, "scope_id", "scope_name", "billed_usd", "rounding_usd") == [
        ("a", "A", 0, None)
    ]
    assert "0E-6176" in bill.replies[0].body
    assert "example.com" not in repr(bill)


@pytest.mark.parametrize(("name", "expected"), [("cost_2026", 0), ("completions_usage_2026", None)])
def test_an_openai_range_with_no_use_is_told_by_its_name(pull, name, expected):
    assert totals(
        pull("start_time,end_time\n1797120000,1797206400\n", api="openai", days=(13,), names=[name])
    ) == [expected]


def test_spoiled_unix_times_give_way_to_the_iso_ones(pull):
    text = OPENAI + openai_row(13, "1").replace("1797120000", "1.79712E+09")
    assert totals(pull(text, api="openai", days=(13,))) == [1]


RESAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank lines": CLEAN.replace("\n", "\n\n \n\t\n,,\n"),
    "title": "sep=,\nCosts, December\n\n" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "German": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "currency": CLEAN.replace("1234.50", '"$1,234.50"'),
    "day first": CLEAN.replace("2026-12-13", "13.12.2026").replace("2026-12-15", "15.12.2026"),
    "month first": CLEAN.replace("2026-12-13", "12/13/26 12:00 AM").replace("2026-12-15", "12/15/26"),
    "serial dates": CLEAN.replace("2026-12-13", "46369").replace("2026-12-15", "46371"),
    "reordered": "".join(",".join(["note", *line.split(",")[::-1]]) + "\n" for line in CLEAN.splitlines()),
    "header as words": CLEAN.replace("usage_date_utc", "Usage Date (UTC)"),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_gives_the_same_lines(pull, form):
    assert [bill.lines for bill in pull(RESAVED[form])] == [bill.lines for bill in pull(CLEAN)]


UNREADABLE = {
    "line 2: usage_date_utc '01/12/2026' is ambiguous": HEADER
    + row(1, 1).replace("2026-12-01", "01/12/2026"),
    "line 2: cost_usd '1,234' is ambiguous": HEADER + row(13, '"1,234"'),
    "line 2: usage_input_tokens_no_cache '12.000' is ambiguous": TOKENS.replace(",", ";").replace(
        "12000", "12.000"
    ),
    "line 6: cost_usd 'NaN' is not a number": CLEAN + "\n" + row(15, "NaN"),
    "line 2: usage_input_tokens_no_cache is empty": TOKENS.replace("12000", ""),
    "line 5: cost_usd is empty": CLEAN + row(15, ""),
    "line 5: usage_date_utc 'Total' is not a date": CLEAN + "Total,,,,,,,1236.75,\n",
    "line 5: usage_date_utc is empty": CLEAN + ",,,,,,,1236.75,\n",
    "line 4: the line does not split": CLEAN[:-9],
    "line 5: the line does not split": CLEAN + row(15, "2,25"),
    "line 3: the line does not split": CLEAN.replace("0.00", '"0.00'),
    "two columns are named cost_usd": CLEAN.replace("cost_type", "cost_usd"),
    "neither cost_usd nor": CLEAN.replace("cost_usd", "cost_eur"),
    "not one of this provider's downloads": OPENAI,
    "Save it as CSV UTF-8": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_an_unreadable_file_fails_every_day_with_its_cause(pull, message):
    results = pull(CLEAN, UNREADABLE[message])
    assert [each.is_failure for each in results] == [True] * 3
    assert results[0].reason.startswith("b.csv")
    assert message in results[0].reason


def test_a_file_past_the_limit_is_refused(pull, tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    assert "larger than 64 MB. Download shorter ranges" in pull()[0].reason


def test_files_must_match_something(connect):
    with pytest.raises(ConfigError, match=r"nothing matches bills/\*\.csv"):
        connect("openai", files="bills/*.csv")


def sheet_of(texts):
    return sheets.Sheet("a.csv", ";", ["cell"], range(len(texts)), {"cell": texts})


@given(
    st.lists(st.decimals(-(10**6), 10**6, places=3), min_size=1),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_numbers_are_read_right_or_called_ambiguous(values, marks):
    texts = [f"{value:,}".translate(dict(zip(map(ord, ",."), marks, strict=True))) for value in values]
    try:
        numbers = read_numbers(sheet_of(texts), ["cell"])
    except sheets.UnreadableFile as error:
        assert "ambiguous" in str(error)
    else:
        assert [numbers[text] for text in texts] == values


@given(
    st.lists(st.dates(date(2023, 1, 1), date(2035, 1, 1)), min_size=1),
    st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%Y%m%d", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_dates_are_read_right_or_called_ambiguous(days, spelling):
    texts = [day.strftime(spelling) for day in days]
    try:
        times = read_times(sheet_of(texts), ["cell"])
    except sheets.UnreadableFile as error:
        assert "ambiguous" in str(error)
    else:
        assert [times[text].date() for text in texts] == days
