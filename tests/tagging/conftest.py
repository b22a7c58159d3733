import pytest


@pytest.fixture
def log(tmp_path, monkeypatch):
    path = tmp_path / "not yet made" / "log.jsonl"
    monkeypatch.setenv("TIEOUT_LOG", str(path))
    return path
