import pytest


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, recorded in place of being slept."""
    seconds = []
    monkeypatch.setattr("tieout.connectors.retries.sleep", seconds.append)
    return seconds
