"""Whatever happens to a log file, each call counts once and history survives."""

import gzip
import json
import os
import random
from dataclasses import replace

import pyarrow as pa
import pytest
from scenario import query_warehouse
from stories import shares_runs

from tieout.connectors.logs import files
from tieout.pipelines.store import log_scan
from tieout.pipelines.store.manifest import load_manifest, save_manifest
from tieout.schemas.errors import TieoutError


def line(minute, tokens, task="T"):
    return {
        "timestamp": f"2026-12-01T{9 + minute // 60:02}:{minute % 60:02}:00Z",
        "task_id": task,
        "model": "claude-opus-5-5",
        "input_tokens": tokens,
    }


def overwrite(scenario, *lines):
    scenario.log.write_text("")
    scenario.write(*lines)


def test_only_new_lines_are_read(scenario):
    scenario.write(line(0, 1), line(1, 2))
    assert scenario.run().new_log_lines == 2
    assert not scenario.run().is_new
    scenario.write(line(2, 4))
    assert scenario.run().new_log_lines == 1
    assert scenario.tokens_by_task() == {"T": 7}


def test_a_half_written_line_waits_for_its_end(scenario):
    text = json.dumps(line(1, 2)) + "\n"
    scenario.log.write_text(json.dumps(line(0, 1)) + "\n" + text[:30])
    assert scenario.tokens_by_task() == {"T": 1}
    assert scenario.rows("from rejected_lines") == []
    os.utime(scenario.log, (0, 0))
    scenario.run()
    assert scenario.rows("select line, reason from rejected_lines") == [(2, "the last line is cut off")]
    with scenario.log.open("a") as log:
        log.write(text[30:])
    assert scenario.tokens_by_task() == {"T": 3}
    assert scenario.rows("from rejected_lines") == []


def test_rename_compress_and_delete(scenario):
    scenario.write(line(0, 1))
    scenario.run()
    scenario.write(line(1, 2))
    rotated = scenario.log.rename(scenario.log.with_name("agent.jsonl.1"))
    scenario.write(line(1, 4))
    assert scenario.tokens_by_task() == {"T": 7}

    with pa.output_stream(rotated.with_name("agent.jsonl.1.zst")) as compressed:
        compressed.write(rotated.read_bytes())
    rotated.unlink()
    assert scenario.run().new_log_lines == 0

    for file in scenario.log.parent.iterdir():
        file.unlink()
    (scenario.folder / "data" / "warehouse.duckdb").unlink()
    assert scenario.tokens_by_task() == {"T": 7}


@shares_runs
def test_truncation_keeps_history_even_where_times_overlap_a_little(story):
    story.write(line(0, 1), line(30, 2))
    yield
    overwrite(story, line(29, 4), line(31, 8))
    yield
    assert story.tokens_by_task() == {"T": 15}


def test_a_correction_replaces_the_times_that_it_covers(scenario):
    scenario.write(line(0, 1), line(1, 2), line(2, 4), "broken", {"task_id": "T", "input_tokens": 100})
    scenario.run()
    overwrite(scenario, line(1, 2), line(2, 8, task="U"))
    assert scenario.tokens_by_task() == {"T": 3, "U": 8}
    assert scenario.rows("from rejected_lines") == []
    overwrite(scenario, line(0, 16), line(1, 2), line(2, 8, task="U"))
    assert scenario.tokens_by_task() == {"T": 18, "U": 8}


@shares_runs
def test_a_later_correction_reaches_days_that_only_an_earlier_version_had(story):
    def on(day, tokens):
        return line(0, tokens) | {"timestamp": f"2026-12-0{day}T09:00:00Z"}

    story.write(on(1, 1), on(2, 2), on(3, 4))
    yield
    overwrite(story, on(3, 4), on(4, 8))
    yield
    assert story.tokens_by_task() == {"T": 15}
    overwrite(story, on(1, 16), on(3, 4), on(4, 8))
    yield
    assert story.tokens_by_task() == {"T": 28}


@shares_runs
def test_a_correction_in_the_middle_is_seen_under_an_append(story):
    story.write(line(0, 1), line(1, 2), line(2, 4))
    yield
    overwrite(story, line(0, 1), line(1, 3), line(2, 4), line(3, 8))
    yield
    assert story.tokens_by_task() == {"T": 16}


def test_changed_fields_replace_what_was_read(scenario):
    scenario.write(line(0, 1) | {"job": "J"}, {"job": "J", "input_tokens": 2})
    assert scenario.tokens_by_task() == {"T": 1, None: 2}
    scenario.configure(source='fields = { task_id = "job" }')
    assert scenario.tokens_by_task() == {"J": 3}
    assert scenario.rows("select task_id from task_costs") == [("J",)]


def test_a_damaged_archive_is_reported_and_read_once_it_is_whole(scenario):
    archive = scenario.log.with_name("old.jsonl.gz")
    whole = gzip.compress("".join(json.dumps(line(minute, 1)) + "\n" for minute in range(100)).encode())
    archive.write_bytes(whole[:-20])
    scenario.run()
    assert scenario.rows("select file from rejected_lines") == [("logs/old.jsonl.gz",)]
    archive.write_bytes(whole)
    assert scenario.tokens_by_task() == {"T": 100}
    assert scenario.rows("from rejected_lines") == []


def test_a_log_that_grows_while_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 16)
    path = tmp_path / "agent.jsonl"
    lines = [json.dumps(line(minute, 1)) + "\n" for minute in range(4)]
    rest = "".join(lines[2:])
    pieces = [rest[:20], rest[20:-20]]
    path.write_text("".join(lines[:2]))
    found = []
    with path.open("a") as log:
        with files.LogReader(path) as reader:
            for _, block in reader.blocks():
                found += block.to_pylist()
                print(pieces.pop(0) if pieces else "", end="", file=log, flush=True)
        assert found == lines[:3]
        log.write(rest[-20:])
    with files.LogReader(path) as next_night:
        assert next_night.skip_to(reader.position)
        assert [(first, block.to_pylist()) for first, block in next_night.blocks()] == [(4, lines[3:])]


def test_new_readers_read_again_the_logs_that_exist_and_keep_the_others(scenario, monkeypatch):
    scenario.write(line(0, 1), line(1, 2))
    scenario.write(line(2, 4, task="gone"), file="gone.jsonl")
    scenario.run()
    overwrite(scenario, line(1, 2), line(3, 8))  # a correction, which leaves the first line as it was
    scenario.run()
    scenario.log.with_name("gone.jsonl").unlink()
    monkeypatch.setattr(log_scan, "READERS_VERSION", log_scan.READERS_VERSION + 1)
    assert scenario.run().new_log_lines == 2
    assert scenario.tokens_by_task() == {"T": 11, "gone": 4}
    overwrite(scenario, line(0, 16), line(1, 2), line(3, 8))
    assert scenario.tokens_by_task() == {"T": 26, "gone": 4}


@pytest.mark.parametrize("seed", range(2))
@shares_runs
def test_any_life_counts_each_call_once(story, seed):
    dice = random.Random(seed)
    written = 0
    for night in range(4):
        for old in sorted(story.log.parent.glob("old-*")):
            if dice.random() < 0.3:
                old.unlink()
        for step in range(4):
            story.write(line(written, 1 << written), line(written + 1, 2 << written))
            written += 2
            content, old = story.log.read_bytes(), story.log.with_name(f"old-{night}-{step}")
            match dice.choice(["grow", "rename", "copy", "copy and truncate", "compress"]):
                case "rename":
                    story.log.rename(old)
                case "copy":
                    old.write_bytes(content)
                case "copy and truncate":
                    old.write_bytes(content)
                    story.log.write_bytes(b"")
                case "compress":
                    old.with_suffix(".gz").write_bytes(gzip.compress(content))
                    story.log.unlink()
        yield
        assert story.tokens_by_task() == {"T": (1 << written) - 1}


def test_a_log_that_is_read_again_keeps_its_place_among_undated_outcomes(scenario):
    scenario.write(line(0, 1))
    scenario.write({"task_id": "T", "outcome": "rejected"}, file="a.jsonl")
    scenario.run()
    [stored] = scenario.folder.rglob("outcome-*")
    scenario.write({"task_id": "T", "outcome": "accepted"}, file="b.jsonl")
    scenario.run()
    stored.write_bytes(b"")
    scenario.run()
    assert query_warehouse(scenario.folder, "select outcome from task_costs") == [("accepted",)]


def test_a_damaged_file_whose_logs_are_unknown_is_lost_only_if_lines_are(scenario):
    scenario.write(line(0, 1))
    scenario.write(line(1, 2), file="away.jsonl")
    scenario.write(
        {"timestamp": "2026-12-01T10:00:00Z", "task_id": "T", "outcome": "failed"}, file="gone.jsonl"
    )
    scenario.run()
    scenario.log.with_name("gone.jsonl").unlink()
    [stored] = scenario.folder.rglob("work-*")
    stored.write_bytes(b"")
    store = stored.parents[2]
    manifest, name = load_manifest(store), f"2026-12-01/{stored.name}"
    manifest.stored[name] = replace(manifest.stored[name], log_ids=())  # as an upgrade leaves it
    save_manifest(store, manifest)

    away = scenario.log.with_name("away.jsonl").rename(scenario.folder / "away")
    scenario.write(line(2, 4), line(3, 8))
    with pytest.raises(TieoutError, match="no longer hold them all"):
        scenario.run()
    away.rename(scenario.log.with_name("away.jsonl"))
    assert scenario.tokens_by_task() == {"T": 15}


def test_only_a_correction_replaces_lines_and_the_run_says_how_many(scenario):
    versions = {
        "early": ([(60, 1), (300, 2), (540, 4)], [(0, 8), (800, 16)]),
        "early and repeated": ([(60, 1), (300, 2), (540, 4)], [(0, 8), (540, 4), (800, 16)]),
        "same second": ([(0, 1), (5, 2)], [(5, 4), (6, 8)]),
        "fixed": ([(0, 1), (5, 2), (9, 4)], [(0, 8), (5, 16), (9, 4)]),
        "shifted": ([(0, 1), (90, 2)], [(60, 1), (150, 2)]),
    }
    for version in (0, 1):
        for task, contents in versions.items():
            scenario.log.with_name(task).write_text("")
            scenario.write(*(line(minute, tokens, task) for minute, tokens in contents[version]), file=task)
        warnings = scenario.run().warnings
    expected = {"early": 31, "early and repeated": 31, "same second": 15, "fixed": 28, "shifted": 3}
    assert scenario.tokens_by_task() == expected
    assert [warning for warning in warnings if "replaced" in warning] == [
        "logs/fixed was corrected. Stored lines replaced: 2.",
        "logs/shifted was corrected. Stored lines replaced: 2.",
    ]
    assert any(warning.startswith("logs/early was") and warning.endswith(": 3.") for warning in warnings)


@pytest.mark.parametrize("short", ["a.jsonl", "z.jsonl"])
def test_a_log_and_its_prefix_keep_their_places_when_read_again(scenario, monkeypatch, short):
    first = {"task_id": "U", "outcome": "rejected"}
    scenario.write(line(0, 1), line(1, 1, "U"))
    scenario.write(first, file=short)
    scenario.run()
    scenario.write({"task_id": "T", "outcome": "rejected"}, first | {"outcome": "failed"}, file="b.jsonl")
    scenario.run()
    scenario.write(first, {"task_id": "T", "outcome": "accepted"}, file="m.jsonl")
    for _ in range(2):
        scenario.run()
        assert dict(scenario.rows("select task_id, outcome from task_costs")) == {
            "T": "accepted",
            "U": "failed",
        }
        monkeypatch.setattr(log_scan, "READERS_VERSION", log_scan.READERS_VERSION + 1)
