"""Many files, large files and long histories, with the store's limits turned down so that small inputs cross them."""

import json
import random
import sys
from datetime import timedelta

import pyarrow.parquet as pq
import pytest
from scenario import DAY, OPUS

from tieout.connectors.logs import files
from tieout.pipelines.store import line_writer, log_scan, manifest

from .lines import codex, codex_count


def call(request_id, offset, tokens=1, **more):
    day = DAY + timedelta(days=offset)
    line = {"timestamp": f"{day}T12:00:00Z", "task_id": "T", "model": OPUS, "request_id": request_id}
    return line | {"input_tokens": tokens} | more


def stored_files(scenario):
    return sorted(scenario.folder.glob("data/store/logs/*/*.parquet"))


def rows_in_each_file(scenario):
    return sorted(pq.read_metadata(path).num_rows for path in stored_files(scenario))


def test_many_small_files_make_one_stored_file_a_day_and_are_not_opened_again(scenario, monkeypatch):
    monkeypatch.setattr(line_writer, "BATCHES", 1)
    monkeypatch.setattr(line_writer, "FILE_ROWS", 200)
    for number in range(600):
        scenario.write(call(None, number % 3, tokens=number), file=f"{number}.jsonl")
    assert scenario.tokens_by_task() == {"T": sum(range(600))}
    assert rows_in_each_file(scenario) == [200] * 3
    assert scenario.rows("from calls where source_file <> 'logs/' || input_tokens || '.jsonl'") == []

    scenario.write(call(None, 0), file="7.jsonl")
    opened = set()
    # Python tells a hook of every file that is opened. A hook cannot be removed, so this one holds little.
    folder = str(scenario.log.parent)
    sys.addaudithook(
        lambda event, args: event == "open" and str(args[0]).startswith(folder) and opened.add(str(args[0]))
    )
    assert scenario.run().new_log_lines == 1
    assert opened == {f"{folder}/7.jsonl"}


def test_one_file_of_many_blocks_and_stored_files_keeps_every_line_and_its_number(scenario, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(line_writer, "FILE_ROWS", 512)
    monkeypatch.setattr(line_writer, "SMALL_ROWS", 150)
    dice = random.Random(1)
    numbers = range(1, 5001)
    text = "".join(
        json.dumps(
            call(
                f"req_{number}",
                dice.choice([0, 0, 1, 2]),
                number,
                prompt="x" * dice.choice([0] * 500 + [30_000]),
            )
        )
        + dice.choice(["\n", "\r\n"])
        for number in numbers
    ).encode()
    for end in (len(text) // 3, len(text) // 2, len(text)):  # it is read while it is written, in mid-line
        scenario.log.write_bytes(text[:end])
        scenario.run()
    assert scenario.rows("select source_line, input_tokens from calls order by all") == [
        (n, n) for n in numbers
    ]
    assert scenario.rows("from rejected_lines") == []


@pytest.mark.parametrize("ending", ["\n", ""])
def test_the_line_limit_is_exact_wherever_a_line_falls(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(files, "BLOCK_BYTES", 16)
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 64)
    path = tmp_path / "a.jsonl"
    for before in range(1, 40):
        for size in (63, 64, 65, 66, 500):
            path.write_text("1" * before + "\n" + "2" * size + ending + "3" * len(ending))
            with files.LogReader(path) as reader:
                found = {
                    first + offset: line.strip()
                    for first, lines in reader.blocks()
                    for offset, line in enumerate(lines.to_pylist())
                }
            long = "2" * size if size <= 64 else files.OVERLONG.decode()
            assert found == {1: "1" * before, 2: long} | ({3: "3"} if ending else {})


def test_lines_just_under_the_real_limit_are_read(scenario):
    start = json.dumps(call(None, 0)).removesuffix("}")
    scenario.write(*[f'{start}, "prompt": "{"x" * (127 << 20)}"}}'] * 2)
    assert scenario.tokens_by_task() == {"T": 2}
    scenario.log.unlink()


def test_rollouts_are_parsed_a_few_files_at_a_time(scenario, monkeypatch):
    monkeypatch.setattr(log_scan, "GROUP_BYTES", 800)
    scenario.configure(source='format = "codex"')
    for name in "ABC":
        lines = codex("session_meta", id=name), codex("turn_context", model="gpt-5"), codex_count(5, 5)
        scenario.write(*lines, file=name)
    assert scenario.tokens_by_task() == dict.fromkeys("ABC", 5)
    assert rows_in_each_file(scenario) == [1, 2]


def test_copies_of_a_call_count_once_whichever_days_and_nights_they_come_on(scenario, monkeypatch):
    monkeypatch.setattr("tieout.pipelines.store.lines.SORTED_IDS", 5)
    monkeypatch.setattr(manifest, "BATCH_LINES", 1)
    dice = random.Random(2)
    first_day = {}
    for night, size in enumerate([12, 2]):
        # Days that lie far apart, which are read together only if they are known to share an id.
        new = [(f"msg_n{night}_{number}", dice.randrange(0, 200, 10)) for number in range(size)]
        copied = [request_id for request_id, _ in new[:4]] + dice.sample(sorted(first_day), min(night, 1) * 4)
        for request_id, offset in new + [(each, dice.randrange(0, 200, 10)) for each in copied]:
            scenario.write(call(request_id, offset))
            day = DAY + timedelta(days=offset)
            first_day[request_id] = min(day, first_day.get(request_id, day))
        scenario.run()
        assert scenario.rows("select request_id, day from calls order by all") == sorted(first_day.items())


def test_a_night_writes_only_its_own_day(scenario):
    scenario.write(*(call(f"msg_n{offset}", offset) for offset in range(9)), file="old.jsonl")
    scenario.write(call("msg_n9", 9))
    scenario.run()
    before = set(stored_files(scenario))
    scenario.log.write_text("")  # rotated, so its old lines have to be compared with the new
    scenario.write(call("msg_n10", 10), call("msg_n2", 10))
    assert scenario.tokens_by_task() == {"T": 11}
    assert [path.parent.name for path in before ^ set(stored_files(scenario))] == [
        str(DAY + timedelta(days=10))
    ]
