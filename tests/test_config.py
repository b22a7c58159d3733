"""Any config gives a project or one message. The listed cases were found by fuzzing."""

import json

import pytest
import requests
from hypothesis import example, given
from hypothesis import strategies as st
from urllib3.util import parse_url

from tieout.connectors.faults import Refused
from tieout.connectors.webhook import webhook_url
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tieout.toml"

    def load(settings):
        path.write_text(f"start = 2026-01-01\n{settings}", encoding="utf-8")
        return load_project(path)

    return load


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('data_dir = "~no-such-user/data"', "data_dir: a path starts with ~"),
        ('data_dir = "a\\u0000"', "data_dir: a path holds a null character"),
        ('[[logs]]\npaths = "~~"', r"logs\[1\].paths: a path starts with ~"),
        ('[providers.openai]\nfiles = "~no-such-user/*.csv"', "files: a path starts with ~"),
        ("tool_prices = {a = 1e9999999999999999999}", "too large"),
        (f"tool_prices = {{a = {'9' * 5000}}}", "too large"),
        (f"logs = {'[' * 2000}{']' * 2000}", "nested too deeply"),
        ('[providers.openai]\n[[tags]]\nprovider = "openai"\npattern = "(a{99999999999})"', "too large"),
        (f'outcomes = {{"a\\n{"b" * 2000}" = 1}}', "outcomes.a b"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_gives_one_short_line(load, settings, words):
    with pytest.raises(ConfigError, match=words) as raised:
        load(settings)
    assert "\n" not in str(raised.value)
    assert len(str(raised.value)) < 400


@pytest.mark.parametrize(
    "setting", ['key = "sk-SECRET"', 'key_env = "sk-SECRET"', 'base_url = "https://:SECRET@gateway.invalid"']
)
def test_a_secret_in_the_config_is_refused_and_not_repeated(load, setting):
    with pytest.raises(ConfigError) as raised:
        load(f"[providers.openai]\n{setting}")
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["https://gateway.invalid/openai", "http://127.0.0.1:8080", "http://localhost", "http://[::1]:80"]
)
def test_https_and_loopback_addresses_are_accepted(load, url):
    assert load(f'[providers.openai]\nbase_url = "{url}/"').config.providers["openai"].base_url == url


URL_PARTS = ["localhost", "127.0.0.1", "[::1]", "elsewhere.invalid", "SECRET", ":80", *":@\\/#?\t %\u2100"]


@given(
    st.sampled_from(["http://", "https://"]), st.lists(st.sampled_from(URL_PARTS), max_size=4).map("".join)
)
@example("http://", "elsewhere.invalid")
@example("HTTP://", "elsewhere.invalid\\[::1]")
@example("https://", "elsewhere.invalid?")
@example("https://", "SECRET\u2100/")
def test_plain_http_is_for_loopback_only(load, scheme, rest):
    """The address is parsed as requests would parse it. Nothing is sent."""
    try:
        project = load(f"[providers.openai]\nbase_url = {json.dumps(scheme + rest)}")
    except ConfigError as error:
        assert "SECRET" not in str(error)
        return
    base_url = project.config.providers["openai"].base_url
    target = parse_url(requests.Request("GET", f"{base_url}/v1/costs").prepare().url)
    assert target.scheme == "https" or target.host in ("localhost", "127.0.0.1", "[::1]")
    assert target.path.endswith("/v1/costs")
    assert target.auth is None


def test_a_webhook_cannot_pass_for_loopback(monkeypatch):
    monkeypatch.setenv("HOOK", "http://elsewhere.invalid\\@localhost/")
    with pytest.raises(Refused, match="https"):
        webhook_url("HOOK")
