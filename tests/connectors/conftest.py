from datetime import date

import pytest

from tieout.connectors import registry
from tieout.schemas.config import Config
from tieout.schemas.project import Project

from .wire import KEY, NOW, Server

APIS = {
    "openai": {"type": "openai"},
    "analytics": {"type": "anthropic"},
    "legacy": {"type": "anthropic", "api": "legacy"},
    "openrouter": {"type": "openrouter"},
    "bedrock": {"type": "bedrock"},
}


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The pauses between attempts, recorded in place of being slept."""
    monkeypatch.setenv("HOME", str(tmp_path))
    seconds = []
    monkeypatch.setattr("tieout.connectors.retries.sleep", seconds.append)
    return seconds


@pytest.fixture
def connect(server, tmp_path, monkeypatch):
    for name in ("ADMIN_KEY", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIADUMMY00000000000")

    def connect(api, now=NOW, **settings):
        provider = {
            **APIS.get(api, {"type": api}),
            "base_url": server.url,
            "key_env": "ADMIN_KEY",
            **settings,
        }
        config = Config.model_validate({"start": date(2026, 1, 1), "providers": {"acme": provider}})
        return registry.connect("acme", Project(tmp_path / "tieout.toml", config), now)

    return connect
