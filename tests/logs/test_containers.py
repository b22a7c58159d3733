"""JSON arrays, indented documents, Parquet and CSV hold the same logs as JSON Lines."""

import csv
import gzip
import io
import json
import os
import random
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scenario import OPUS, Scenario

from tieout.connectors.logs import files
from tieout.connectors.logs.files import LogReader
from tieout.connectors.logs.reading import open_log

from .lines import MARKER, NOON, claude, codex, codex_count, langfuse, litellm, span


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def columns_of(records):
    return {name: [record.get(name) for record in records] for record in records for name in record}


def as_text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=3)
    return file.getvalue()


def as_csv(records):
    columns, file = columns_of(records) | {"note": [None] * len(records)}, io.StringIO()
    csv.writer(file).writerows(
        [columns, *zip(*(map(as_text, cells) for cells in columns.values()), strict=True)]
    )
    return file.getvalue().encode()


CONTAINERS = {
    "lines.jsonl": as_lines,
    "array.json": lambda records: json.dumps(records).encode(),
    "indented.json.gz": lambda records: gzip.compress(json.dumps(records, indent=2).encode()),
    "documents.log": lambda records: "".join(json.dumps(record, indent=1) for record in records).encode(),
    "typed.parquet": lambda records: parquet(columns_of(records)),
    "text.parquet.gz": lambda records: gzip.compress(
        parquet({name: list(map(as_text, cells)) for name, cells in columns_of(records).items()})
    ),
    "sheet.csv": as_csv,
}


def call(task, tokens, second=0, **more):
    return {"timestamp": NOON + second, "task_id": task, "model": OPUS, "input_tokens": tokens} | more


def records_of(format, task, counts):
    """A call of this task for each count. Native ones have no id, and two with the same count are identical."""
    ids = [f"{task}-{number}" for number in range(len(counts))]
    made = {
        "native": lambda _, count: call(task, None, usage={"input_tokens": count, "output_tokens": 1}),
        "claude-code": lambda id, count: claude(f"msg_{id}", count, session=task),
        "otel": lambda id, count: span(id, tokens=count, trace=task),
        "litellm": lambda id, count: litellm(id, count, trace_id=task),
        "langfuse": lambda id, count: langfuse(id, {"input": count}, trace_id=task),
    }
    if format in made:
        return list(map(made[format], ids, counts))
    opening = [codex("session_meta", id=task), codex("turn_context", model="gpt-5")]
    return opening + [codex_count(count, sum(counts[: n + 1]), n) for n, count in enumerate(counts)]


def test_the_same_calls_give_the_same_rows_from_every_container_as_it_grows(tmp_path):
    chance = random.Random(4)
    formats = ["native", "claude-code", "codex", "otel", "litellm", "langfuse"]
    counts = {format: [chance.choice([5, 5, 70, 900]) for _ in range(8)] for format in formats}
    queries = {"plain": "", "queried": 'query = "from records"'}
    scenario = Scenario(tmp_path)
    scenario.configure(
        "".join(
            f'[[logs]]\npaths = ["{format}/{way}/*"]\nformat = "{format}"\n{query}\n'
            for format in formats
            for way, query in queries.items()
        )
    )
    for size in (chance.randint(1, 7), 8):
        for format in formats:
            for way in queries:
                (tmp_path / format / way).mkdir(parents=True, exist_ok=True)
                for name, write in CONTAINERS.items():
                    task = f"{format}/{way}/{name}"
                    (tmp_path / task).write_bytes(write(records_of(format, task, counts[format][:size])))
        assert scenario.tokens_by_task() == {
            f"{format}/{way}/{name}": sum(counts[format][:size])
            for format in formats
            for way in queries
            for name in CONTAINERS
        }
    assert scenario.rows("from rejected_lines") == []
    assert scenario.rows(
        """with by_file as (
            select task_id, list(rest order by rest) as rows
            from (
                select task_id, struct_pack(*columns(* exclude (
                    task_id, run_id, request_id, source_file, source_line, log_source, log_head
                ))) as rest
                from calls
            )
            group by task_id
        )
        select count(distinct rows) from by_file group by split_part(task_id, '/', 1)"""
    ) == [(1,)] * len(formats)
    assert not any(MARKER.encode() in path.read_bytes() for path in tmp_path.glob("data/**/*.*"))


def read(path, query=None):
    with open_log(path, query, path.name) as reader:
        return {
            first + offset: line.strip()
            for first, lines in reader.blocks()
            for offset, line in enumerate(lines.to_pylist())
            if line.strip()
        }


@pytest.mark.parametrize("name", ["array.json", "documents.log", "typed.parquet"])
def test_a_file_cut_anywhere_gives_only_whole_records_and_is_never_called_damaged(tmp_path, name):
    records = [{"a": 'é "}]\\', "b": [1.5e-7, None, True], "c": {"d": -12}}] * 2
    content, path = CONTAINERS[name](records), tmp_path / name
    for size in range(4, len(content), 1 if len(content) < 300 else 97):
        path.write_bytes(content[:size])
        found = [json.loads(line) for line in read(path).values()]
        assert found == records[: len(found)]
        assert LogReader(path).ending == "short" or content[:size].endswith(b"\n}")


def test_half_written_broken_and_alike_files(scenario):
    folder = scenario.log.parent
    calls = [call("rewritten", 10**n, n) for n in range(4)]
    broken = json.dumps([call("broken", n) for n in (1, 20, 300)], indent=2).replace(": 20", f": {MARKER}")
    (folder / "broken.json").write_text(broken)
    (folder / "lost.json").write_text(
        json.dumps([call("lost", n) for n in (1, 20, 3)]).replace(": 20", ": ?")
    )
    (folder / "cut.json").write_text(json.dumps([call("cut", 1), call("cut", 20)])[:-9])
    (folder / "cut.parquet").write_bytes(parquet({"a": [1]})[:-9])
    for name in ("cut.json", "cut.parquet"):
        os.utime(folder / name, (0, 0))
    for name, tokens in (("a.json", 20), ("b.json", 300)):
        (folder / name).write_text(json.dumps([call("alike", 1), call("alike", tokens)]))
    (folder / "rewritten.json").write_text(json.dumps(calls[:3]))
    expected = {"broken": 301, "lost": 1, "cut": 1, "alike": 321, "rewritten": 111}
    assert scenario.tokens_by_task() == expected
    (folder / "rewritten.json").write_text(json.dumps(calls)[:230])
    assert scenario.tokens_by_task() == expected
    (folder / "rewritten.json").write_text(json.dumps(calls))
    assert scenario.tokens_by_task() == expected | {"rewritten": 1111}
    assert scenario.rows("select file, line, reason from rejected_lines order by all") == [
        ("logs/broken.json", 2, "the line is not valid JSON in UTF-8"),
        ("logs/cut.json", 2, "the last line is cut off"),
        ("logs/cut.parquet", 1, "the file is cut off"),
        ("logs/lost.json", 2, "the file cannot be read from here on: it is not valid JSON"),
    ]


@pytest.mark.parametrize("query", ["", 'query = "from records"'])
def test_typed_values_arrive_whole(scenario, query):
    scenario.configure(source=f'timezone = "-08:00"\n{query}')
    nanos = NOON * 10**9 + 123_456_000
    times = {
        "naive": pa.array([nanos], pa.timestamp("ns")),
        "zoned": pa.array([nanos], pa.timestamp("ns", "Asia/Tokyo")),
        "millis": pa.array([nanos // 10**6], pa.timestamp("ms", "UTC")),
    }
    for number, (name, timestamp) in enumerate(times.items()):
        columns = {
            "timestamp": timestamp,
            "task_id": pa.array([Decimal(10**30 + number)], pa.decimal128(38, 0)),
            "run_id": pa.array([2**64 - 1], pa.uint64()),
            "model": pa.array([OPUS.encode()]),
            "role": pa.array([name]).dictionary_encode(),
            "input_tokens": pa.array([Decimal("12.000")], pa.decimal128(9, 3)),
            "tool_fees_usd": pa.array([Decimal("0.123456789012")], pa.decimal128(38, 12)),
        }
        (scenario.log.parent / f"{name}.parquet").write_bytes(parquet(columns))
    scenario.run()
    noon = datetime.fromtimestamp(NOON, UTC).replace(tzinfo=None)
    assert scenario.rows("select role, task_id, timestamp from calls order by task_id") == [
        ("naive", str(10**30), noon.replace(hour=20, microsecond=123_456)),
        ("zoned", str(10**30 + 1), noon.replace(microsecond=123_456)),
        ("millis", str(10**30 + 2), noon.replace(microsecond=123_000)),
    ]
    assert scenario.rows("select distinct run_id, model, input_tokens from calls") == [
        (str(2**64 - 1), OPUS, 12)
    ]
    assert scenario.rows("select sum(tool_fees_usd) from task_costs") == [(Decimal("0.370370367036"),)]


def test_a_sheet_has_the_checksum_that_version_0_1_0_stored(tmp_path):
    sheet = 'title\nTask ID,result,note\nT-1,accepted,"{""a"": 1}"\nT-2,NULL,--\n\nT-3,é\n'
    (tmp_path / "a.csv").write_text(sheet, encoding="utf-8")
    with LogReader(tmp_path / "a.csv") as reader:
        assert reader.head() == "bd16bb664cec22d7"
        assert reader.skip_to(files.Position(161, 6, "86db7d5784119d6ed6e32d58c42d3c1f"))


def test_a_document_keeps_its_text(tmp_path):
    record = {"task_id": "à… 🙂 »", "n": 10**30}
    text = json.dumps([record], indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode("utf-8-sig"))
    assert [json.loads(line) for line in read(tmp_path / "a.json").values()] == [record]


def test_a_whole_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as huge:  # sparse, and never read
        huge.write(b"[{")
        huge.truncate(1 << 40)
    with pytest.raises(OSError, match="at most 512 MB"):
        read(tmp_path / "huge.json")
    monkeypatch.setattr(files, "MAX_WHOLE_BYTES", 30_000)
    for name in ("indented.json.gz", "typed.parquet", "lines.jsonl"):
        (tmp_path / name).write_bytes(CONTAINERS[name]([{"text": "x" * 11_000}] * 3))
        with pytest.raises(OSError, match="may hold at most"):
            read(tmp_path / name, "from records" if name == "lines.jsonl" else None)
    assert len(read(tmp_path / "lines.jsonl")) == 3


def test_calls_with_no_ids_count_once_in_a_log_that_is_converted_and_in_the_copy_that_is_kept(scenario):
    def calls(task, count):
        return [call(task, 1000)] * count

    folder = scenario.log.parent
    for task, count in {"indented": 2, "grown": 1, "converted": 1}.items():
        scenario.write(*calls(task, count), file=f"{task}.json")
    scenario.run()
    for task, count in {"indented": 2, "grown": 3}.items():
        (folder / f"{task}.json").rename(folder / f"{task}.old")
        (folder / f"{task}.json").write_text(json.dumps(calls(task, count), indent=2))
    (folder / "converted.parquet").write_bytes(parquet(columns_of(calls("converted", 2))))
    scenario.run()
    counted = scenario.rows("select task_id, sum(model_calls) from spend group by all")
    assert dict(counted) == {"indented": 2, "grown": 3, "converted": 2}
