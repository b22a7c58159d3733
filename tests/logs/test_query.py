"""A source's `query`, with the manual's own examples."""

import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from scenario import OPUS

from tieout.connectors.logs.reading import open_log

from .lines import MARKER, NOON
from .test_containers import as_lines, call, read

MANUAL = (Path(__file__).parents[2] / "docs" / "log-sources.md").read_text(encoding="utf-8")
COUNTS = "input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"


def save(scenario, name, content):
    (scenario.folder / name).parent.mkdir(parents=True, exist_ok=True)
    (scenario.folder / name).write_bytes(
        content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
    )


def trajectory(steps):
    def reply(number):
        usage = {"prompt_tokens": 100 * number, "completion_tokens": 5}
        usage |= {"prompt_tokens_details": {"cached_tokens": 60} if number > 1 else None}
        response = {"id": f"chatcmpl-{number}", "created": NOON + number, "model": "gpt-5", "usage": usage}
        return {"role": "assistant", "content": MARKER, "extra": {"response": response, "cost": 9.0}}

    usage = {"input_tokens": 300, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 7}
    responses_api = {"object": "response", "id": "resp_3", "model": "gpt-5", "usage": usage}
    told = {"role": "user", "content": [{"text": MARKER}], "extra": {"returncode": 0}}
    messages = [told, reply(1), told, reply(2), told, responses_api | {"extra": {"timestamp": NOON + 3.5}}]
    return {"info": {"model_stats": {"api_calls": steps}}, "messages": messages[: 2 * steps]}


def inspect_log():
    def event(model, usage, **more):
        output = {"model": model.split("/")[1], "choices": [MARKER], "usage": usage}
        return {
            "event": "model",
            "timestamp": "2026-12-01T08:00:00-04:00",
            "model": model,
            "output": output,
        } | more

    inside = {"input_tokens": 100, "output_tokens": 2, "total_tokens": 102, "input_tokens_cache_read": 30}
    beside = inside | {"input_tokens_cache_write": 8, "total_tokens": 140}
    first = [
        {"event": "state", "changes": [MARKER]},
        event("openai/gpt-5", inside, call={"response": {"id": "chatcmpl-a"}}),
        event("openai/gpt-5", inside, cache="read"),
        event("openai/gpt-5", None, error=MARKER),
    ]
    samples = [
        {"id": 1, "epoch": 1, "input": MARKER, "events": first},
        {"id": "b", "epoch": 2, "events": [event(f"anthropic/{OPUS}", beside, cache="write")] * 2},
    ]
    return {"version": 2, "eval": {"task": "quiz", "run_id": "R"}, "samples": samples}


def test_the_queries_in_the_manual(scenario):
    scenario.configure("".join(re.findall(r"```toml\n([^`]*query = [^`]*)```", MANUAL)))
    llm = {"name": OPUS, "prompt": 50, "completion": "3"}
    steps = [{"type": "note", "llm": MARKER}]
    steps += [
        {"type": "llm", "at": NOON, "llm": llm | more} for more in ({"cached": 20}, {}, {"prompt": None})
    ]
    save(scenario, "runs/T-1.jsonl", as_lines(steps))
    save(scenario, "evals/quiz.json", inspect_log())
    save(scenario, "evals/empty.json", {"eval": {"task": "none"}})
    for count in (2, 3):
        save(scenario, "runs/x/repo__1.2-34.traj.json", trajectory(count))
        scenario.run()
    assert scenario.rows(
        f"select task_id, source_line, attempt, {COUNTS}, usage_doubt from calls order by all"
    ) == [
        ("T-1", 2, 1, 30, 20, 0, 3, None),
        ("T-1", 3, 1, 50, 0, 0, 3, None),
        ("quiz/1", 1, 1, 70, 30, 0, 2, None),
        ("quiz/b", 2, 2, 100, 30, 8, 2, None),
        ("quiz/b", 3, 2, 100, 30, 8, 2, None),
        ("repo__1.2-34", 1, 1, 100, 0, 0, 5, None),
        ("repo__1.2-34", 2, 1, 140, 60, 0, 5, None),
        ("repo__1.2-34", 3, 1, 100, 200, 0, 7, None),
    ]
    assert scenario.rows("select distinct hour(timestamp) from calls") == [(12,)]
    assert scenario.rows("select file, line from rejected_lines") == [("runs/T-1.jsonl", 4)]
    assert not any(MARKER.encode() in path.read_bytes() for path in scenario.folder.glob("data/**/*.*"))


def test_totals_follow_a_log_as_it_grows_and_is_copied_and_a_bad_query_keeps_them(scenario):
    totals = """select record.task_id as task_id, any_value(record.model) as model, count(*) as requests,
        max(record.timestamp::bigint) as timestamp, sum(record.input_tokens::bigint) as input_tokens
        from records group by all order by random()"""
    other = '[[logs]]\npaths = ["other.jsonl"]'
    scenario.configure(other, source=f"query = '''{totals}'''")
    scenario.write(call("A", 1), call("B", 20), call("A", 300, 5))
    assert scenario.tokens_by_task() == {"A": 301, "B": 20}
    shutil.copy(scenario.log, scenario.log.with_name("backup.jsonl"))
    scenario.write(f'{{"cut": "{MARKER}', call("A", 4000, 86400), call("C", 5, 86400))
    for _ in range(2):
        assert scenario.tokens_by_task() == {"A": 4301, "B": 20, "C": 5}
    assert scenario.rows("select file, line from rejected_lines") == [("logs/agent.jsonl", 4)]

    scenario.configure(other, source="query = 'select tokens from records'")
    save(scenario, "other.jsonl", as_lines([call("other", 6)]))
    [failure] = scenario.run().log_failures.values()
    assert '"tokens" not found' in failure
    assert dict(scenario.rows("select task_id, sum(input_tokens) from calls group by all")) == {
        "A": 4301,
        "B": 20,
        "C": 5,
        "other": 6,
    }
    scenario.configure(other, source="query = \"from records where record.task_id = 'A'\"")
    assert scenario.tokens_by_task() == {"A": 4301, "other": 6}


def test_a_shorter_copy_adds_nothing_to_totals_and_a_file_that_only_begins_alike_does(scenario):
    totals = """select record.task_id as task_id, any_value(record.model) as model, count(*) as requests,
        max(record.timestamp::bigint) as timestamp, sum(record.input_tokens::bigint) as input_tokens
        from records where task_id is not null group by all"""
    scenario.configure(source=f"query = '''{totals}'''")
    header = [{"note": 1}, {"note": 2}]
    first, gone = ([call(name, 10**n, n) for n in range(4)] for name in "AG")
    save(scenario, "logs/a.jsonl", as_lines(header + first))
    save(scenario, "logs/b.jsonl", as_lines(header + first[:1]))
    save(scenario, "logs/c.jsonl", as_lines([*header, call("C", 5)]))
    save(scenario, "logs/g.jsonl", as_lines(gone))
    assert scenario.tokens_by_task() == {"A": 1111, "C": 5, "G": 1111}

    save(scenario, "logs/0.jsonl", as_lines(header + first)[:-9])
    save(scenario, "logs/b.jsonl", as_lines(header + first[:2]))
    save(scenario, "logs/bad.jsonl", as_lines([call("bad", 1) | {"input_tokens": MARKER}]))
    (scenario.folder / "logs/g.jsonl").unlink()
    save(scenario, "logs/h.jsonl", as_lines(gone[:2]))
    result = scenario.run()
    assert scenario.rows("select sum(input_tokens) from calls where task_id = 'A'") == [(1111,)]
    [warning], [failure] = result.warnings, result.log_failures.values()
    assert warning.startswith("logs/h.jsonl begins as a longer log did")
    assert failure.startswith("Cannot read logs/bad.jsonl: its source's query fails at line 1")


def test_a_document_on_one_line_that_is_caught_half_written_counts_once(scenario):
    scenario.configure(source="query = 'select unnest(record.calls::variant[]) as record from records'")
    before, after = (json.dumps({"calls": [call("T", 10**n, n) for n in range(size)]}) for size in (2, 3))
    for text, tokens in ((before, 11), (after[:-30], 11), (after, 111)):
        scenario.log.write_text(text)
        assert scenario.tokens_by_task() == {"T": tokens}


def test_a_line_of_totals_is_not_priced_as_one_long_prompt(scenario):
    long = {"model": "claude-sonnet-4-5"}  # $3 a million, and $6 past 200,000 tokens
    scenario.write(
        call("one", 400_000, **long),
        call("four", 400_000, requests=4, **long),
        call("listed", 1000, requests=[MARKER], **long),
        call("bad", 1, requests="some", **long),
    )
    scenario.run()
    assert scenario.rows("select task_id, list_usd::double from calls order by all") == [
        ("four", 1.2),
        ("listed", 0.003),
        ("one", 2.4),
    ]
    assert scenario.rows("select reason from rejected_lines") == [("requests is not a whole number from 0",)]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(as_lines([{"n": 1}, {"n": "2"}, {"m": 0}, {"n": MARKER}, {"n": 1}]))
    return tmp_path / "a.jsonl"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("selec 1", "syntax error"),
        ("select 1; select 2", "one SELECT"),
        ("set enable_external_access = true", "one SELECT"),
        ("copy (from records) to '{folder}/out.csv'", "one SELECT"),
        ("from read_json('{folder}/a.jsonl')", "disabled by configuration"),
        ("from '{folder}/a.jsonl'", "not valid"),
        ("from glob('{folder}/*')", "disabled by configuration"),
        ("select 1 as a, 2 as a", "two columns named a"),
        ("select record.n::bigint as n from records", r"fails at line 4 \(ConversionException\)"),
        ("select error(record.n::varchar) from records where source_line = 4", "fails at line 4"),
    ],
)
def test_a_query_reaches_only_its_records_and_its_errors_quote_none(log, query, cause):
    with pytest.raises(OSError, match=cause) as raised:
        read(log, query.format(folder=log.parent))
    assert MARKER not in str(raised.value)
    assert list(log.parent.iterdir()) == [log]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "select try_cast(record.n as int) as n from records where n > 0 order by n; -- why",
            {1: 1, 2: 2, 5: 1},
        ),
        ("select distinct try_cast(record.n as int) as n from records where n > 0 order by n", {1: 1, 2: 2}),
        ("select count(*) as n from records", {1: 5}),
        ("select count(*) over (order by source_line) as n from records qualify n > 3", {4: 4, 5: 5}),
        ("select unnest([7, 7]) as n from records where source_line = 3", {1: 7, 2: 7}),
        ("select 1 as n from records where false", {}),
    ],
)
def test_a_row_has_the_line_of_its_record_or_else_its_place(log, query, expected):
    assert {line: json.loads(text)["n"] for line, text in read(log, query).items()} == expected


def test_a_query_sees_mended_lines_and_passes_broken_ones_on(tmp_path):
    lines = [
        b'\0\0{"n": 1}',
        b"",
        b'{"n": 2, "text": "\\ud83d"}',
        b'{"n": "\xff"}',
        b"7",
        b'  {"n": 3}',
        b"\0\0",
    ]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join([*lines, b""]))
    with open_log(tmp_path / "a.jsonl", "select record.n as n from records") as reader:
        found = [(first, block.view(pa.binary()).to_pylist()) for first, block in reader.blocks()]
    assert found == [
        (1, [b'{"n":1}', b"", b'{"n":2}', b"", b"", b'{"n":3}']),
        (4, [b'!{"n": "\xff"}\n']),
        (5, [b"7\n"]),
        (7, [b"\0\0\n"]),
    ]


def test_every_run_warns_of_identical_files_whose_names_give_the_task(scenario):
    ways = {
        "query": 'query = "select record, filename as task_id from records"',
        "file": 'fields = { task_id = "$file" }',
        "folder": 'fields = { task_id = "$folder" }',
        "rotated": 'fields = { task_id = "$folder" }',
        "plain": "",
    }
    scenario.configure("".join(f'[[logs]]\npaths = ["{way}/*/*"]\n{how}\n' for way, how in ways.items()))
    scenario.call("other", input_tokens=1)
    for way in ways:
        for name in ("a/a.jsonl", "a/b.jsonl" if way == "rotated" else "b/b.jsonl"):
            save(scenario, f"{way}/{name}", as_lines([call(None, 5, note=way)]))
    for _ in range(2):
        assert [warning.partition(" hold the same records")[0] for warning in scenario.run().warnings] == [
            f"{way}/a/a.jsonl and {way}/b/b.jsonl" for way in ("query", "file", "folder")
        ]
