"""What `tieout run` leaves behind when providers echo its keys, and what hostile text can do to it."""

import gzip
import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import duckdb
import pytest
from fleet_project import FleetProject

from tieout.pipelines.store.versions import open_store
from tieout.sandbox.faults import rewriting
from tieout.sandbox.fleet import FLEET_KEY, OTHER_KEY, Call, Fleet, midnight
from tieout.sandbox.server import Sandbox
from tieout.sandbox.web import Response

TODAY = datetime.now(UTC).date()
DAYS = [TODAY - timedelta(days=back) for back in range(6, 1, -1)]
MODELS = {"openai": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-5"}
# All that an operator can ask Dagster to record: its default compute logs, and every library's debug lines.
TALKATIVE_DAGSTER = """
telemetry: {enabled: false}
python_logs: {managed_python_loggers: [root], python_log_level: DEBUG}
"""


def call(provider, day, **known):
    """Either model lists this at $1."""
    known = {"task_id": "T", "output_tokens": 100_000, **known}
    return Call(provider=provider, model=MODELS[provider], started_at=midnight(day), **known)


def tieout_run(project, env):
    command = [sys.executable, "-c", "from tieout.cli.main import main; main()", "run"]
    return subprocess.run(
        command, cwd=project.folder, env=os.environ | env, capture_output=True, text=True, umask=0o022
    )


def unpacked(path):
    """A file's bytes, with whatever its format compresses."""
    if path.suffix == ".gz":
        return gzip.decompress(path.read_bytes())
    if path.suffix == ".parquet":
        return repr(duckdb.connect().execute("from read_parquet(?)", [str(path)]).fetchall()).encode()
    if path.suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as warehouse:
            tables = warehouse.sql("select table_name from duckdb_tables()").fetchall()
            return repr([warehouse.table(name).fetchall() for (name,) in tables]).encode()
    return path.read_bytes()


@pytest.fixture(scope="module")
def echoed(tmp_path_factory):
    """A run against providers that echo the key in every way."""
    fleet = Fleet([call(provider, day) for provider in MODELS for day in DAYS])
    fleet.names[FLEET_KEY] = "ada@example.com"
    with Sandbox(fleet) as sandbox:
        project = FleetProject(tmp_path_factory.mktemp("echoed"), sandbox)
        data = open_store(project.folder / "data").parent
        (data / "dagster").mkdir()
        (data / "dagster" / "dagster.yaml").write_text(TALKATIVE_DAGSTER)
        with project.log.open("a") as log:
            line = {
                "timestamp": f"{DAYS[0]}T01:00:00Z",
                "prompt": "my private prompt",
                "user": "ada@example.com",
            }
            print(
                json.dumps(line | {"task_id": "T", "tool": "search"}),
                json.dumps(line)[:-1],
                sep="\n",
                file=log,
            )

        def echo_as_amount(exchange):
            return rewriting(r'"(value|amount)": "?[\d.]+"?', rf'"\1": "{exchange.request.key}"')(exchange)

        sandbox.faults.add("echo_in_error", day=DAYS[0])
        sandbox.faults.add(echo_as_amount, day=DAYS[1])
        sandbox.faults.add("echo_in_headers", day=DAYS[2], times=1)
        sandbox.faults.add("echo_in_report")
        run = tieout_run(project, sandbox.env)
    files = {path.relative_to(data): unpacked(path) for path in data.rglob("*") if path.is_file()}
    keys = {request.key for request in sandbox.requests}
    return SimpleNamespace(run=run, data=data, files=files, keys=keys)


def holders(echoed, text):
    places = {"terminal": (echoed.run.stdout + echoed.run.stderr).encode(), **echoed.files}
    return {str(place) for place, content in places.items() if text.encode() in content}


def test_an_echoed_key_reaches_no_terminal_file_event_or_compute_log(echoed):
    assert echoed.run.returncode == 1
    assert "4 provider-days failed" in echoed.run.stderr
    assert "Traceback" not in echoed.run.stderr
    assert [holders(echoed, key) for key in echoed.keys] == [set(), set()]

    # The echoes did arrive, and the search does see into each kind of file.
    marked = " ".join(holders(echoed, "[key]"))
    for place in (
        "terminal",
        "bill.json",
        ".txt.gz",
        ".parquet",
        "warehouse.duckdb",
        "dagster/history/runs/",
    ):
        assert place in marked
    assert any("compute_logs" in path.parts for path in echoed.files)


def test_no_address_or_prompt_is_stored(echoed):
    assert holders(echoed, "@example.com") == set()
    assert holders(echoed, "private prompt") == set()
    assert "warehouse.duckdb" in holders(echoed, "[e-mail]")


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """A first run with ordinary keys, in a data folder that someone had made open to all."""
    with Sandbox(Fleet([call(provider, DAYS[0]) for provider in MODELS])) as sandbox:
        project = FleetProject(tmp_path_factory.mktemp("refused"), sandbox)
        data = project.folder / "data"
        data.mkdir()
        data.chmod(0o755)
        keys = {"OPENAI_ADMIN_KEY": "sk-proj-ordinary", "ANTHROPIC_ADMIN_KEY": "sk-ant-api03-ordinary"}
        return SimpleNamespace(run=tieout_run(project, keys), requests=sandbox.requests, data=data)


def test_the_data_is_private_to_its_owner_and_group(echoed, refused):
    paths = [echoed.data, *refused.data.iterdir()]
    assert {"store", "dagster", "warehouse.duckdb"} <= {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o007] == []


def test_an_ordinary_key_is_tried_once_and_told_what_is_needed(refused):
    run = refused.run
    assert run.returncode == 1
    assert sorted(request.provider for request in refused.requests) == sorted(MODELS)
    for advice in (
        "platform.openai.com/settings/organization/admin-keys",
        "platform.claude.com/settings/admin-keys",
    ):
        assert run.stderr.count(advice) == 1
    assert "-ordinary" not in run.stdout + run.stderr


def test_a_redirect_is_not_followed_to_another_origin(tmp_path):
    fleet = Fleet([call(provider, DAYS[0]) for provider in MODELS])
    with Sandbox(fleet) as sandbox, Sandbox(fleet) as elsewhere:
        sandbox.faults.add(
            lambda exchange: Response({}, 307, {"Location": elsewhere.base_url + exchange.request.path})
        )
        failures = FleetProject(tmp_path, sandbox).run(DAYS[:1]).failures
    assert ["redirect" in reason for reason in failures.values()] == [True, True]
    assert elsewhere.requests == []


def test_text_from_the_config_logs_and_providers_never_becomes_sql(tmp_path):
    text = "x'); drop table ledger; --\" $day ? {0} %s \\ [*]"
    quoted = json.dumps(text)
    calls = [
        call("openai", DAYS[0], task_id=text, role=text, variant=text, request_id=text, api_key_id=text),
        call("openai", DAYS[0], task_id=None, api_key_id=OTHER_KEY),
    ]
    settings = f"""
        [[tags]]
        provider = "openai"
        api_key_id = "{OTHER_KEY}"
        task_id = {json.dumps(f"tagged {text}")}
        [[prices]]
        model = {quoted}
        output = 3
        [tool_prices]
        {quoted} = 5
        [outcomes]
        {quoted} = "accepted"
    """
    lines = [
        {"model": text, "input_tokens": 0, "output_tokens": 10**6},
        {"tool": text},
        {"event": "outcome", "result": text},
    ]
    with Sandbox(Fleet(calls, names={text: text})) as sandbox:
        folder = tmp_path / 'it\'s "here"; -- [*]'
        project = FleetProject(folder, sandbox, source=f"api_key_ids = [{quoted}]", extra=settings)
        (project.log.parent / "o'brien [1].jsonl").write_text(
            "".join(
                json.dumps({"timestamp": f"{DAYS[0]}T01:00:00Z", "task_id": text, **each}) + "\n"
                for each in lines
            )
        )
        assert project.run(DAYS[:1]).failures == {}
    costs = "select task_id, role, outcome, reconciled_usd, estimated_usd, tool_fees_usd from task_costs order by all"
    assert project.rows(costs) == [
        (f"tagged {text}", "agent", "open", 1, 0, 0),
        (text, text, "accepted", 1, 3, 5),
    ]
