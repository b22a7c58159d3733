"""OpenRouter's analytics API and its activity download."""

import os
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tieout.connectors.bill import Bill
from tieout.connectors.providers import openrouter_queries

from .wire import NOW, Response, billed, columns, december, outcomes, validate
from .wire_queries import analytics, openrouter_reply

DAY = date(2026, 12, 5)
HEADER = (
    "generation_id,created_at,cost_total,cost_web_search,cost_cache,byok_usage_inference,"
    "tokens_prompt,tokens_completion,tokens_cached,model_permaslug,api_key_name,user\n"
)


def generation(number, usd, minute=0, **fields):
    at = datetime(2026, 12, 5, tzinfo=UTC) + timedelta(minutes=minute)
    return {"at": at, "generation_id": f"gen-{number}", "credits_usage": usd, **fields}


@pytest.fixture
def pull(connect, server):
    def pull(*generations, spoil=lambda request, reply: None, **settings):
        def script(request):
            reply = openrouter_reply(request, generations)
            return spoil(request, reply) or reply

        server.script = script
        (bill,) = connect("openrouter", **settings).pull([DAY])
        return bill

    return pull


def asking(dimension, answer):
    return lambda request, reply: dimension in request.body.get("dimensions", []) and answer


def test_each_request_has_its_key_and_session(pull):
    bill = pull(generation(1, 2, session_id="T-1"), generation(2, 3, api_key_id="evals"))
    assert columns(bill.lines, "request_id", "api_key_name", "task_tag", "quantity", "billed_usd") == [
        ("gen-1", "nightly", "T-1", 1000, 2),
        ("gen-2", "evals", None, 1000, 3),
    ]
    validate(bill)


def test_permaslugs_become_the_ids_that_callers_log(pull):
    slug = "meta-llama/llama-4-scout-17b-16e-instruct"
    calls = generation(1, 2, model=slug), generation(2, 3, model="retired/model")
    bill = pull(*calls)
    assert columns(bill.lines, "model", "line_item") == [
        ("meta-llama/llama-4-scout", slug),
        ("retired/model", "retired/model"),
    ]
    assert {row["model"] for row in bill.usage} == {"meta-llama/llama-4-scout", "retired/model"}

    bill = pull(*calls, spoil=lambda request, _: request.path.endswith("/models") and Response({}, 503))
    assert (bill.lines[0]["model"], billed(bill), bill.awaits_names) == (slug, 5, True)
    assert "could not be listed" in bill.notes[0]


def test_sessions_need_not_be_tasks(pull):
    assert columns(pull(generation(1, 2, session_id="chat-9"), task_tag=False).lines, "task_tag") == [(None,)]


def test_spend_on_own_keys_is_left_to_the_upstream_bill(pull):
    bill = pull(generation(1, 2), generation(2, 0.5, byok_usage=10))
    assert columns(bill.lines, "component", "billed_usd") == [("tokens", 2), ("other", Decimal("0.5"))]
    assert "$10.00 ran on your own provider keys" in bill.notes[0]


def test_without_request_ids_the_bill_is_by_session_and_says_so(pull):
    generations = [generation(1, 2, session_id="T-1"), generation(2, 3, session_id="T-1"), generation(3, 4)]
    bill = pull(*generations, spoil=asking("generation_id", Response(400)))
    assert columns(bill.lines, "request_id", "task_tag", "billed_usd") == [(None, "T-1", 5), (None, None, 4)]
    assert "no request ids" in bill.notes[0]


def test_a_passing_fault_does_not_coarsen_the_bill(pull):
    assert pull(generation(1, 2), spoil=asking("generation_id", Response(500))).is_failure


def test_parts_that_fall_short_of_the_total_fail_the_day(pull):
    def lose_a_row(request, reply):
        return asking("generation_id", analytics(reply["data"]["data"][1:]))(request, reply)

    result = pull(generation(1, 2), generation(2, 3), spoil=lose_a_row)
    assert "parts that are $2.00 off its total of $5.00" in result.reason


@pytest.mark.parametrize("is_end_included", [False, True])
def test_a_truncated_query_is_narrowed_until_each_request_is_in_once(pull, monkeypatch, is_end_included):
    monkeypatch.setattr(openrouter_queries, "MAX_ROWS", 4)
    generations = [generation(number, number, minute=number**2) for number in range(1, 31)]
    generations.append(generation(31, 31, minute=12 * 60))

    def truncate(request, reply):
        rows = reply["data"]["data"]
        if is_end_included and request.span[1] == generations[-1]["at"] and rows:
            column = f"date__{request.body['granularity']}"
            rows.append(rows[0] | {column: "2026-12-05 12:00:00", "credits_usage": 31})
        return analytics(rows[:4], truncated=len(rows) > 4)

    bill = pull(*generations, spoil=truncate)
    assert sorted(line["billed_usd"] for line in bill.lines) == list(range(1, 32))


def test_today_stops_at_a_whole_hour(connect):
    (bill,) = connect("openrouter", now=NOW + timedelta(minutes=20)).pull(december(20))
    assert (bill.covers_until, bill.is_final) == (NOW, False)


def row(request_id, day, usd, searches="", byok=0):
    return (
        f"{request_id},2026-12-{day:02} 21:46:57.670,{usd},{searches},-0.5,{byok},"
        "1000,50,400,openai/gpt-5,nightly,ada@example.com\n"
    )


@pytest.fixture
def read(connect, tmp_path):
    def read(*downloads, days=(5,)):
        for number, rows in enumerate(downloads):
            (tmp_path / f"{number}.csv").write_text(HEADER + rows)
        return list(connect("openrouter", files="*.csv").pull(december(*days)))

    return read


def test_a_download_has_a_line_for_each_request_search_and_fee(read):
    (bill,) = read(row("a", 5, "1.25", searches="0.25") + row("b", 5, "0.1", byok=2))
    assert sorted(columns(bill.lines, "request_id", "component", "billed_usd")) == [
        ("a", "tokens", 1),
        ("a", "web_search", Decimal("0.25")),
        ("b", "other", Decimal("0.1")),
    ]
    assert columns(bill.usage, "component", "quantity") == [
        ("input", 1200),
        ("cache_read", 800),
        ("output", 100),
    ]
    assert "ada@" not in repr(bill)
    validate(bill)


@pytest.mark.parametrize("ids", ["abc", ["", "", ""]], ids=["ids", "no ids"])
def test_overlapping_downloads_count_each_request_once(read, ids):
    twins = row(ids[0], 5, 1) + row(ids[1], 5, 1)
    assert outcomes(read(twins, row(ids[2], 7, 4) + twins, days=(4, 8))) == ["absent", 2, 0, 4, "absent"]


def test_a_request_with_tokens_and_no_cost_is_not_free(read):
    spoiled, good = read(row("a", 5, "") + row("b", 6, 1), days=(5, 6))
    assert "cost_total" in spoiled.reason
    assert billed(good) == 1


def test_a_downloads_name_covers_its_idle_days(connect, tmp_path):
    (path := tmp_path / "activity_2026-12-04_to_2026-12-06.csv").write_text(HEADER + row("a", 5, 1))
    os.utime(path, (2e9, 2e9))
    bills = connect("openrouter", files="*.csv").pull(december(3, 7))
    assert [len(each.lines) if isinstance(each, Bill) else None for each in bills] == [None, 0, 1, 0, None]


def test_a_download_gives_usage_by_the_minute(connect, read):
    read(row("a", 5, 1) + row("b", 5, 1) + row("c", 6, 1))
    connector = connect("openrouter", files="*.csv")
    for day, output in ((5, 100), (6, 50)):
        *_, last = connector.pull_minutes(date(2026, 12, day))
        start = datetime(2026, 12, day, 21, 46, tzinfo=UTC)
        assert (last["starts_at"], last["ends_at"], last["quantity"]) == (
            start,
            start + timedelta(minutes=1),
            output,
        )
