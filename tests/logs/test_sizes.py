"""Many files, large files and long histories, with the store's limits turned down so that small inputs cross them."""

import json
import random
from datetime import date, timedelta

import pytest
from scenario import DAY, OPUS

from tieout.connectors.logs import files
from tieout.pipelines.store import id_index, line_writer, log_scan, logs
from tieout.pipelines.store.manifest import load_manifest

from .lines import codex, codex_count


def call(request_id, offset, tokens=1, **more):
    day = DAY + timedelta(days=offset)
    line = {"timestamp": f"{day}T12:00:00Z", "task_id": "T", "model": OPUS, "request_id": request_id}
    return line | {"input_tokens": tokens} | more


def manifest(scenario):
    return load_manifest(scenario.folder / "data" / "store")


def test_thousands_of_small_files_make_a_part_a_day_and_are_not_opened_again(scenario, monkeypatch):
    monkeypatch.setattr(line_writer, "BATCHES", 1)
    monkeypatch.setattr(line_writer, "FILE_ROWS", 1000)
    for number in range(3000):
        scenario.write(call(None, number % 3, tokens=number), file=f"{number}.jsonl")
    assert scenario.tokens_by_task() == {"T": sum(range(3000))}
    assert sorted(file.rows for file in manifest(scenario).stored.values()) == [1000] * 3
    assert scenario.rows("from calls where source_file <> 'logs/' || input_tokens || '.jsonl'") == []

    opened = []
    start = files.LogReader.__init__
    monkeypatch.setattr(
        files.LogReader, "__init__", lambda self, path: start(self, opened.append(path) or path)
    )
    scenario.write(call(None, 0), file="7.jsonl")
    assert scenario.run().new_log_lines == 1
    assert [path.name for path in opened] == ["7.jsonl"]


def test_one_file_of_many_blocks_and_parts_keeps_every_line_and_its_number(scenario, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(line_writer, "FILE_ROWS", 2048)
    monkeypatch.setattr(line_writer, "SMALL_ROWS", 600)
    dice = random.Random(1)
    numbers = range(1, 20_001)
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
    scenario.write(*[f'{start}, "prompt": "{"x" * (127 << 20)}"}}'] * 3)
    assert scenario.tokens_by_task() == {"T": 3}
    scenario.log.unlink()


def test_rollouts_are_parsed_a_few_files_at_a_time(scenario, monkeypatch):
    monkeypatch.setattr(log_scan, "GROUP_BYTES", 800)
    scenario.configure(source='format = "codex"')
    for name in "ABC":
        lines = codex("session_meta", id=name), codex("turn_context", model="gpt-5"), codex_count(5, 5)
        scenario.write(*lines, file=name)
    assert scenario.tokens_by_task() == dict.fromkeys("ABC", 5)
    assert sorted(file.rows for file in manifest(scenario).stored.values()) == [1, 2]


def test_the_index_links_just_the_days_that_share_an_id(scenario, monkeypatch):
    monkeypatch.setattr(id_index, "RUN_ENTRIES", 100)
    dice = random.Random(2)
    days_of = {}
    for night, size in enumerate([250, 30, 30, 30, 30]):
        new = [(f"req_{night}_{number}", dice.randrange(60)) for number in range(size)]
        copies = [(request_id, dice.randrange(60)) for request_id, _ in new[:3]]
        copies += [
            (request_id, dice.randrange(60)) for request_id in dice.sample(sorted(days_of), min(night, 3))
        ]
        for request_id, offset in new + copies:
            scenario.write(call(request_id, offset))
            days_of.setdefault(request_id, set()).add(DAY + timedelta(days=offset))
        scenario.run()
    assert scenario.rows("select count(*) from calls") == [(len(days_of),)]
    linked = {(day, other) for day, others in manifest(scenario).links.items() for other in others}
    assert linked == {(day, other) for days in days_of.values() for day in days for other in days - {day}}


def test_a_night_reads_no_stored_lines_of_other_days(scenario, monkeypatch):
    scenario.write(*(call(f"req_{offset}", offset) for offset in range(9)), file="old.jsonl")
    scenario.write(call("req_9", 9))
    scenario.run()
    viewed = set()
    view = logs.view_parquet

    def note(connection, name, paths, types):
        viewed.update(date.fromisoformat(path.parent.name) for path in paths)
        view(connection, name, paths, types)

    monkeypatch.setattr(logs, "view_parquet", note)
    scenario.log.write_text("")  # rotated, so its old lines have to be compared with the new
    scenario.write(call("req_10", 10), call("req_2", 10))
    assert scenario.tokens_by_task() == {"T": 11}
    assert viewed == {DAY + timedelta(days=offset) for offset in (2, 9, 10)}


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x")])
def test_a_damaged_index_is_made_again(scenario, damage):
    scenario.write(call("req_1", 0))
    scenario.run()
    [run] = (scenario.folder / "data/store/logs/ids").iterdir()
    damage(run)
    scenario.write(call("req_1", 5))
    assert scenario.tokens_by_task() == {"T": 1}
    assert not run.exists()
