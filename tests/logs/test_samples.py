"""Logs that real tools wrote, against totals that were worked out without tieout."""

import json

import pytest
from scenario import Scenario

COUNTS = ("calls", "input", "cache_read", "cache_write", "output")
SUMS = "count(*), sum(input_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(output_tokens)"
GROUPINGS = {
    "by_task": "task_id",
    "by_model": "model",
    "by_role": "role",
    "by_thread": "run_id",
    "by_utc_day": "day::varchar",
}
# Samples that hold the same calls as another one, and so need a warehouse of their own.
APART = {"litellm/v1.74.9-spend-logs.jsonl"}


def counts(expected):
    return tuple(expected[name] for name in COUNTS)


def load(folder, samples, names):
    scenario = Scenario(folder)
    sources = ""
    for name in names:
        path = samples / "logs" / name
        format = "native" if name == "swebench" else name.split("/")[0]
        sources += (
            f'[[logs]]\npaths = ["{path if path.is_file() else path / "**/*.jsonl*"}"]\nformat = "{format}"\n'
        )
        sources += 'fields = { task_id = "task.id" }\n' if format == "otel" else ""
    scenario.configure(sources)
    scenario.run()
    return scenario


@pytest.fixture(scope="module")
def expected(samples):
    entries = json.loads((samples / "logs" / "expected.json").read_text())
    return {name: entry for name, entry in entries.items() if not name.startswith("_")}


@pytest.mark.parametrize("format", ["claude-code", "codex", "otel", "litellm", "swebench"])
def test_every_sample_matches_to_the_token(format, samples, expected, tmp_path):
    names = {name for name in expected if name.startswith(format)}
    assert names
    for number, group in enumerate(filter(None, [names - APART, names & APART])):
        scenario = load(tmp_path / str(number), samples, sorted(group))
        assert scenario.rows("from rejected_lines") == []
        for name in group:
            entry, own = expected[name], f"from calls where contains(source_file, '{name}')"
            assert scenario.rows(f"select {SUMS} {own}") == [counts(entry)], name
            if "cache_write_1h" in entry:
                [(long_lived,)] = scenario.rows(f"select sum(cache_write_1h_tokens) {own}")
                assert (long_lived or 0) == entry["cache_write_1h"], name
            for grouping in GROUPINGS.keys() & entry.keys():
                rows = scenario.rows(f"select {GROUPINGS[grouping]}, {SUMS} {own} group by all")
                assert {key or "unknown": tuple(sums) for key, *sums in rows} == {
                    key: counts(sums) for key, sums in entry[grouping].items()
                }, name
