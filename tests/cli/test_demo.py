"""`tieout demo` tells the stories that it promises."""

import json
import os
from decimal import Decimal

from scenario import query_warehouse
from typer.testing import CliRunner

from tieout.cli.main import app


def test_the_demo_has_labels_a_shared_task_an_owner_and_a_month_that_closes(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the demo sets its keys
    monkeypatch.chdir(tmp_path)

    def tieout(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    shown = tieout("demo", ".")
    assert "Retry storm: support-storm" in shown and "unlogged_usage" in shown
    month = shown.split("tieout close ")[1][:7]
    statement = json.loads(tieout("close", month, "--by", "team", "--json"), parse_float=Decimal)
    assert {"engineering", "research", "support", "quality"} <= {line["name"] for line in statement["lines"]}
    shared = "select distinct role from spend where task_id like 'feature-%' order by role"
    assert query_warehouse(tmp_path, shared) == [("coder",), ("researcher",)]
    assert query_warehouse(tmp_path, "select count(distinct labels['customer']) from spend") == [(4,)]

    levers = json.loads(tieout("savings", "--json"))["levers"]
    recommended = {(lever["lever"], lever["role"]) for lever in levers if lever["is_recommended"]}
    assert {("step_cap", "migrator"), ("attempt_cap", "tester"), ("routing", None)} <= recommended
    by_name = {lever["lever"]: lever for lever in levers}
    causes = {(each["cause"], each["role"]) for each in by_name["cache_misses"]["causes"]}
    assert {("off", "summarizer"), ("expired", "approver"), ("changed", "coder")} <= causes
    assert by_name["batch"]["saving_usd"] > 0
    assert "cache misses cost" in json.loads(tieout("task", "coder-runaway", "--json"))["reason"]
