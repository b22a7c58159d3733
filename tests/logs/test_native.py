import gzip
import json
import os

from tieout.connectors.logs import files

LINE = {"timestamp": "2026-12-01T09:30:00Z", "task_id": "T", "model": "claude-opus-5-5", "input_tokens": 7}
COUNTS = "input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens"


def test_usage_objects_are_read_by_their_providers_rules(scenario):
    objects = {
        "anthropic": {
            "input_tokens": 100,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 20,
            "cache_creation": {"ephemeral_5m_input_tokens": 15, "ephemeral_1h_input_tokens": 5},
            "output_tokens": 9,
        },
        "compaction": {
            "input_tokens": 100,
            "output_tokens": 9,
            "iterations": [
                {"type": "compaction", "input_tokens": 1000, "output_tokens": 50},
                {"type": "message", "input_tokens": 100, "output_tokens": 9},
            ],
        },
        "chat": {
            "prompt_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 30},
            "completion_tokens": 9,
        },
        "responses": {
            "input_tokens": 100,
            "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20},
            "output_tokens": 9,
            "output_tokens_details": {"reasoning_tokens": 4},
        },
        "converse": {"inputTokens": 100, "cacheReadInputTokens": 30, "outputTokens": 9},
        "gemini": {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 30,
            "candidatesTokenCount": 5,
            "thoughtsTokenCount": 4,
        },
    }
    for name, usage in objects.items():
        scenario.call(name, usage=usage)
    scenario.run()
    assert {
        task: tuple(counts) for task, *counts in scenario.rows(f"select task_id, {COUNTS} from calls")
    } == {
        "anthropic": (100, 30, 20, 5, 9),
        "compaction": (1100, 0, 0, None, 59),
        "chat": (70, 30, 0, None, 9),
        "responses": (50, 30, 20, None, 9),
        "converse": (100, 30, 0, None, 9),
        "gemini": (70, 30, 0, None, 9),
    }


def test_fields_can_be_anywhere_in_a_line(scenario):
    scenario.configure(source="""fields = { task_id = "job.id", model = "it's", usage = "calls[0].usage" }""")
    scenario.write(
        {"job": {"id": 41}, "it's": "gpt-5-mini", "calls": [{"usage": {"prompt_tokens": 5}}]},
        {"job.id": "flat", "it's": "gpt-5-mini", "input_tokens": 6},
    )
    assert scenario.tokens_by_task() == {"41": 5, "flat": 6}
    assert scenario.rows("select distinct provider from calls") == [("openai",)]


def test_every_spelling_of_a_time_is_the_same_instant(scenario):
    spellings = [
        *(
            "2026-12-01T23:30:00Z",
            "2026-12-01 23:30:00",
            "2026-12-02T01:30:00+02:00",
            "2026-12-01T18:30:00.000-0500",
        ),
        *(1796167800, 1796167800.0, "1796167800", 1796167800000, 1796167800000000, 1796167800000000000),
    ]
    scenario.write(*(LINE | {"timestamp": spelling} for spelling in spellings))
    scenario.run()
    assert scenario.rows("select timestamp::varchar, count(*) from calls group by all") == [
        ("2026-12-01 23:30:00", 10)
    ]


def test_a_file_saved_on_windows_reads_the_same(scenario):
    loose = LINE | {"input_tokens": "7", "output_tokens": None, "attempt": 1.0, "task_id": " T "}
    scenario.log.write_bytes(
        b"\xef\xbb\xbf" + f"{json.dumps(LINE)}\r\n\r\n  \r\n{json.dumps(loose)}".encode()
    )
    assert scenario.tokens_by_task() == {"T": 14}
    assert scenario.rows("from rejected_lines") == []


def test_a_sound_line_is_read_through_what_writers_leave_in_it(scenario):
    cut_emoji = LINE | {"task_id": "🙂 \\ud83d", "prompt": "cut \ud83d", "reply": "\ude42 cut"}
    scenario.write("\0" * 500 + json.dumps(LINE), "\ufeff" + json.dumps(LINE), cut_emoji)
    assert scenario.tokens_by_task() == {"T": 14, "🙂 \\ud83d": 7}
    assert scenario.rows("from rejected_lines") == []


def test_json_that_is_not_lines_is_named_and_a_file_name_need_not_be_utf_8(scenario):
    scenario.write("start", json.dumps([LINE]), file="array.json")
    scenario.write("begin", json.dumps(LINE, indent=2), file="indented.json")
    scenario.write(LINE, file=os.fsdecode(b"caf\xe9.jsonl"))
    scenario.run()
    assert scenario.rows("select source_file from calls") == [(r"logs/caf\xe9.jsonl",)]
    assert scenario.rows("select file from rejected_lines where reason like '%its own' order by all") == [
        ("logs/array.json",),
        ("logs/indented.json",),
    ]


def test_bad_lines_are_listed_and_the_others_load(scenario):
    bad = {
        '{"task_id": "T", "input_tokens": ': "not valid JSON",
        json.dumps(LINE | {"input_tokens": -1}): "input tokens",
        json.dumps(LINE | {"output_tokens": 1.7}): "output tokens",
        json.dumps(LINE | {"cache_read_tokens": "many"}): "cache tokens",
        json.dumps(LINE | {"timestamp": "01/02/2026"}): "timestamp",
        json.dumps(LINE | {"timestamp": 0}): "timestamp",
        json.dumps(LINE | {"timestamp": "9999-01-01T00:00:00Z"}): "timestamp",
        json.dumps(LINE | {"attempt": "first"}): "attempt",
        json.dumps({"task_id": "T", "tool": "search", "tool_fees_usd": "free"}): "tool_fees_usd",
        json.dumps(LINE | {"task_id": {"id": 1}}): "task_id",
        json.dumps(LINE | {"usage": {"prompt_tokens": "five"}}): "input tokens",
        '{"event": "outcome", "result": "accepted"}': "task_id",
        "[1, 2]": "no model",
    }
    scenario.write(LINE, *bad, LINE)
    with scenario.log.open("ab") as log:
        log.write(b'{"task_id": "caf\xe9", "input_tokens": 1}\n')
    assert scenario.tokens_by_task() == {"T": 14}
    rejected = scenario.rows("select file, line, reason from rejected_lines order by line")
    assert [(file, line) for file, line, _ in rejected] == [
        ("logs/agent.jsonl", n) for n in [*range(2, 15), 16]
    ]
    for (_, _, reason), expected in zip(rejected, [*bad.values(), "UTF-8"], strict=True):
        assert expected in reason
    assert "rejected_lines" in scenario.gaps()


def test_a_line_past_the_limit_is_rejected_alone(scenario, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 256)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1024)
    scenario.write(LINE, LINE | {"prompt": "x" * 5000}, LINE)
    assert scenario.tokens_by_task() == {"T": 14}
    assert scenario.rows("select line, reason from rejected_lines") == [(2, "the line is longer than 128 MB")]
    assert scenario.rows("select source_line from calls order by all") == [(1,), (3,)]


def test_copies_of_a_request_merge_across_files_and_days(scenario):
    scenario.write(LINE | {"request_id": "req_1", "timestamp": "2026-12-01T23:59:59Z"})
    assert scenario.tokens_by_task() == {"T": 7}
    proxy = LINE | {"request_id": "req_1", "task_id": None, "api_key_id": "key_1", "output_tokens": 3}
    scenario.write(proxy | {"timestamp": "2026-12-09T00:00:01Z"}, file="proxy.jsonl")
    scenario.run()
    assert scenario.rows("select day::varchar, task_id, api_key_id, output_tokens from calls") == [
        ("2026-12-01", "T", "key_1", 3)
    ]


def test_counters_and_placeholders_are_not_shared_between_files(scenario):
    ids = {"counter": 1, "null": None, "blank": "", "placeholder": "unknown"}
    for task, request_id in ids.items():
        line = LINE | {"task_id": task, "request_id": request_id}
        scenario.write(line, file=f"{task}.jsonl")
        scenario.write(line | {"input_tokens": 8}, file=f"other {task}.jsonl")
    assert scenario.tokens_by_task() == dict.fromkeys(ids, 15)


def test_identical_lines_in_one_file_are_separate_calls_but_a_copy_of_the_file_is_not(scenario):
    scenario.write(LINE, LINE)
    scenario.log.with_name("backup.jsonl.gz").write_bytes(gzip.compress(scenario.log.read_bytes()))
    scenario.write(LINE)
    assert scenario.tokens_by_task() == {"T": 21}


def test_a_source_that_matches_nothing_is_said(scenario):
    assert "No log file matches logs/*" in scenario.run().warnings[0]


def test_a_field_is_read_however_many_lines_come_before_the_first_that_has_it(scenario, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 20)
    late = [
        '"cache_write_1h_tokens" : 3',
        '"outcome": "accepted", "event": "outcome"',
        '"usage": {"input_tokens": 40}',
        r'"r\u006fle": "escaped"',
    ]
    plain = json.dumps(LINE)
    scenario.write(*(line for more in late for line in [plain] * 3 + [f"{plain[:-1]}, {more}}}"]))
    scenario.run()
    assert scenario.rows("select source_line, result from outcomes") == [(8, "accepted")]
    assert scenario.rows(
        "select input_tokens, cache_write_tokens, role, count(*) from calls group by all order by all"
    ) == [(7, 0, "escaped", 1), (7, 0, None, 12), (7, 3, None, 1), (40, 0, None, 1)]


def test_an_applications_other_lines_are_no_gap_but_broken_calls_are(scenario):
    broken = [
        {"level": "info", "msg": "done", "llm": {"tokens_in": 5}},
        {"timestamp": LINE["timestamp"], "task_id": "T"},
        {"modelName": "gpt-5"},
        f"2026-12-01 09:00:00 INFO {json.dumps(LINE)}",
        "INFO the reply used 1200 tokens",
        "INFO it took 1200 prompt tokens",
        "INFO:root:Usage(prompt=100, completion=3)",
        '{"level": "info", "msg": "cut',
        'okens": 7}',
    ]
    ordinary = [
        {"timestamp": "01/Dec/2026 09:00", "level": "info", "message": "started", "task_id": "T"},
        {"timestamp": "09:00:00,123", "event": "connected", "token": "abc"},
        {"path": "/health", "status": 200, "model": None},
        '2026-12-01 09:00:00,123 INFO GET /health {"status": 200}',
        "[WARN] the model is slow",
        "Traceback (most recent call last):",
        '  File "app.py", line 3, in main',
        "    connect(host)",
        "ConnectionError: refused",
    ]
    scenario.write(*broken, *ordinary, LINE)
    assert scenario.tokens_by_task() == {"T": 7}
    assert scenario.rows("select list(line order by line) from rejected_lines") == [([*range(1, 10)],)]
