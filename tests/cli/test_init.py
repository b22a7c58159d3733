import gzip
import json
from datetime import date

import pytest
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project

CALL = json.dumps(
    {"timestamp": "2026-12-03T09:30:00Z", "task_id": "T-1", "model": "claude-opus-5-5", "input_tokens": 9}
)


@pytest.fixture(autouse=True)
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("ANTHROPIC_ADMIN_KEY", "OPENAI_ADMIN_KEY", "TIEOUT_CONFIG"):
        monkeypatch.delenv(name, raising=False)


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False).output


def write(path, text=CALL):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(f"{text}\n".encode()) if path.suffix == ".gz" else f"{text}\n".encode())
    return path


def files_read(folder):
    project = load_project(folder / "tieout.toml")
    return [path for source in project.config.logs for path in project.find_files(source.paths)]


def test_writes_a_valid_config_and_says_what_is_next(tmp_path):
    write(tmp_path / "home" / ".claude" / "projects" / "a.jsonl")
    output = init("new/project")
    assert "cd new/project" in output and "tieout doctor" in output
    assert load_project(tmp_path / "new/project/tieout.toml").config.providers == {}
    assert files_read(tmp_path / "new/project") == []


def test_turns_on_providers_whose_key_is_set_without_writing_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-admin-secret")
    assert "secret" not in init() + (tmp_path / "tieout.toml").read_text()
    assert list(load_project().config.providers) == ["openai"]


def test_never_overwrites(tmp_path):
    config = write(tmp_path / "tieout.toml", "mine")
    with pytest.raises(ConfigError, match="exists"):
        init()
    write(tmp_path / "a.jsonl")
    assert '[[logs]]\npaths = ["a.jsonl"]' in init("--logs", "a.jsonl")
    assert config.read_text() == "mine\n"


@pytest.mark.parametrize("given", ["runs", "runs/**/a.*", "./runs/../runs/"])
def test_a_folder_or_glob_is_found_from_the_configs_folder(tmp_path, given):
    logs = [write(tmp_path / "runs" / name) for name in ("a.jsonl", "a.jsonl.1", "old/a.jsonl.gz")]
    write(tmp_path / "runs" / "settings.json", "{}")
    init("project", "--logs", given)
    assert files_read(tmp_path / "project") == logs
    assert load_project(tmp_path / "project/tieout.toml").config.start == date(2026, 12, 3)


@pytest.mark.parametrize("name", ['a"]\n[x]\n', "back\\slash", "[v2]*", "$start ${x}", "café 🙂\x7f", "~"])
def test_a_path_stays_text(tmp_path, name):
    log = write(tmp_path / name / "a.jsonl")
    init("--logs", f"./{name}")
    assert files_read(tmp_path) == [log]


@pytest.mark.parametrize(
    ("given", "message"),
    [("nowhere", "No log file matches"), ("a.txt", "No model call"), ("b.gz", "Cannot read")],
)
def test_logs_that_cannot_be_used_write_no_config(tmp_path, given, message):
    write(tmp_path / "a.txt", "hello")
    (tmp_path / "b.gz").write_text("not gzip")
    with pytest.raises(ConfigError, match=message):
        init("--logs", given)
    assert not (tmp_path / "tieout.toml").exists()
