"""The demo tells the stories that it promises, and every option of every command works in it by itself.

The cases come from the commands' own declarations.
"""

import io
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import typer
from scenario import query_warehouse

from tieout.cli.main import app, main
from tieout.sandbox.demo import demo_fleet

TODAY = datetime.now(UTC).date()
# For an option or argument: by its command and name, by its name, or by its metavar. A number needs none.
VALUES = {
    "YYYY-MM-DD": TODAY - timedelta(days=2),
    "YYYY-MM": f"{TODAY.replace(day=1) - timedelta(days=1):%Y-%m}",
    "NAME": "role",
    "NAME=VALUE": "role=coder",
    "PATH": "out",
    "DIR": "out",
    "ID": "coder-runaway",
    "A": "v1.4",
    "B": "v1.5",
    "QUERY": "select 1",
    "--baseline": "v1.4",
    "--cause": "unlogged_usage",
    "--html": "out.html",
    "--invoice": "openai=100",
    "--label": "team=search",
    "--ladder": "small-model,large-model",
    "--mix": "small-model=1",
    "--provider": "openai",
    "--release": "v1.5",
    "--role": "coder",
    "command": "true",
    "compare --by": "release",
    "export focus path": "out.csv",
    "export tables folder": "tables",
    "init --logs": "../logs",
    "init --table": "calls",
}


def cases(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from cases(inner, (*words, name))
    if words and not hasattr(command, "commands"):
        # `--config` changes nothing else, so it stands for the bare command too.
        options = [each for each in command.params if not each.required]
        for option in options if any("--config" in each.opts for each in options) else [None, *options]:
            chosen = [each for each in command.params if each.required or each is option]
            chosen.sort(key=lambda each: not each.opts[0].startswith("--"))
            typed = [*words, *(word for each in chosen for word in typed_for(each, " ".join(words)))]
            yield pytest.param(typed, id=" ".join([*words, *(option.opts[:1] if option else [])]))


def typed_for(parameter, command):
    name = parameter.opts[0]
    if getattr(parameter, "is_flag", False):
        return [name]
    keys = [f"{command} {name}", name, (parameter.metavar or "").strip("[]")]
    value = next((VALUES[key] for key in keys if key in VALUES), getattr(parameter, "default", None) or 1)
    if name == "--config":
        value = "../tieout.toml"
    return [name, value] if name.startswith("--") else [value]


def tieout(*arguments):
    """The status. A traceback would be an exception here. What would never return is cut off where it begins."""
    with (
        patch.object(sys, "argv", ["tieout", *map(str, arguments)]),
        patch.dict(os.environ),
        patch("os.execvpe"),
        patch("signal.signal"),
        patch("tieout.pipelines.orchestration.server.serve", return_value=0),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return stop.value.code


@pytest.fixture(scope="module")
def made_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with redirect_stdout(io.StringIO()) as output:
        assert tieout("demo", folder) == 0
    return SimpleNamespace(folder=folder, output=output.getvalue())


def test_the_demo_has_labels_a_shared_task_an_owner_and_a_month_that_closes(made_demo, tmp_path, capsys):
    folder = shutil.copytree(made_demo.folder, tmp_path / "demo")

    def printed(*arguments):
        assert tieout(*arguments, "--config", folder / "tieout.toml") == 0
        return capsys.readouterr().out

    shown = made_demo.output
    assert "Retry storm: support-storm" in shown and "unlogged_usage" in shown
    month = shown.split("tieout close ")[1][:7]
    statement = json.loads(printed("close", month, "--by", "team", "--json"), parse_float=Decimal)
    assert {"engineering", "research", "support", "quality"} <= {line["name"] for line in statement["lines"]}
    shared = "select distinct role from spend where task_id like 'feature-%' order by role"
    assert query_warehouse(folder, shared) == [("coder",), ("researcher",)]
    assert query_warehouse(folder, "select count(distinct labels['customer']) from spend") == [(4,)]

    levers = json.loads(printed("savings", "--json"))["levers"]
    recommended = {(lever["lever"], lever["role"]) for lever in levers if lever["is_recommended"]}
    assert {("step_cap", "migrator"), ("attempt_cap", "tester"), ("routing", None)} <= recommended
    by_name = {lever["lever"]: lever for lever in levers}
    causes = {(each["cause"], each["role"]) for each in by_name["cache_misses"]["causes"]}
    assert {("off", "summarizer"), ("expired", "approver"), ("changed", "coder")} <= causes
    assert by_name["batch"]["saving_usd"] > 0
    assert "cache misses cost" in json.loads(printed("task", "coder-runaway", "--json"))["reason"]


@pytest.fixture(scope="module")
def demo(made_demo, tmp_path_factory):
    folder = shutil.copytree(made_demo.folder, tmp_path_factory.mktemp("options") / "demo")
    with (folder / "tieout.toml").open("a") as config:
        config.write("[[budgets]]\nmax_p95_rise = 1\n")  # for --baseline
    with patch("tieout.sandbox.demo.demo_fleet", cache(demo_fleet)):
        yield folder


@pytest.mark.parametrize(
    "typed", [case for case in cases(typer.main.get_command(app)) if case.id[:4] != "demo"]
)
def test_each_option_works_by_itself(demo, typed, tmp_path, monkeypatch, capsys):
    (demo / tmp_path.name).mkdir()
    monkeypatch.chdir(demo / tmp_path.name)
    if "--config" not in typed:
        monkeypatch.setenv("TIEOUT_CONFIG", str(demo / "tieout.toml"))
    if "--table" in typed:
        with closing(sqlite3.connect("calls.db")) as database:
            database.execute(
                "create table calls as select '2026-12-01T09:30:00Z' as timestamp, 'T' as task_id, "
                "'claude-opus-5-5' as model, 7 as input_tokens"
            )
        monkeypatch.setenv("DATABASE_URL", "sqlite:///calls.db")
    status = tieout(*typed)
    refusal = capsys.readouterr().err
    assert "Usage:" not in refusal, "VALUES needs a value for this"
    is_tripped = typed[0] == "check" and status == 1
    needs_another_option = any(
        word.strip("`.,") not in typed for word in refusal.split() if word.strip("`").startswith("--")
    )
    assert status == 0 or is_tripped or needs_another_option, refusal
