import csv
import json
import subprocess
import sys
from decimal import Decimal

import pytest
from scenario import MILLION, NEXT_DAY, OPUS, SONNET, Scenario, usd
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.schemas.errors import ConfigError

ODD_ID = "=x'; drop table calls; \x1b[2J"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """T-1 costs $1 and $2 of a billed $4 line, $2 at list price on a day with no bill, and a $0.25 fee."""
    scenario = Scenario(tmp_path_factory.mktemp("trace"))
    scenario.configure('[[tags]]\nprovider = "anthropic"\napi_key_id = "key_evals"\ntask_id = "evals"')
    scenario.bill("4", quantity=MILLION, line_item="Opus input", api_key_id="key_1", api_key_name="fleet")
    scenario.bill("7", model=SONNET, quantity=MILLION, api_key_id="key_evals")
    scenario.call("T-1", input_tokens=250_000)
    scenario.call("T-1", input_tokens=500_000, attempt=2)
    scenario.call("T-1", input_tokens=100_000, output_tokens=80_000, attempt=2, day=NEXT_DAY)
    scenario.call("T-1", model=None, tool="search", tool_fees_usd=0.25, attempt=2)
    scenario.write({"task_id": "T-1", "event": "outcome", "result": "accepted"})
    for _ in range(25):
        scenario.call(ODD_ID, input_tokens=10_000)
    scenario.call("T-2", model="home-made", input_tokens=5)
    scenario.write({"task_id": "evals", "model": SONNET, "input_tokens": MILLION})
    scenario.run()
    return scenario


def arguments(project, *given):
    return ["task", "--config", str(project.folder / "tieout.toml"), *given]


def show_task(project, *given):
    return CliRunner().invoke(app, arguments(project, *given), catch_exceptions=False).stdout


def as_json(project, task_id):
    return json.loads(show_task(project, task_id, "--json"), parse_float=Decimal)


def pick(records, *names):
    return [tuple(record[name] for name in names) for record in records]


def test_each_dollar_leads_to_its_bill_line_or_its_reason(project):
    found = as_json(project, "T-1")
    assert (found["total_usd"], found["outcome"]) == (usd("5.25"), "accepted")
    assert pick(found["costs"], "kind", "attempt", "usd", "line_item", "line_usd", "api_key", "reason") == [
        ("billed", 2, 2, "Opus input", 4, "fleet", None),
        ("billed", 1, 1, "Opus input", 4, "fleet", None),
        ("estimated", 2, usd("1.6"), None, None, None, "missing_bill"),
        ("estimated", 2, usd("0.4"), None, None, None, "missing_bill"),
        ("tool_fee", 2, usd("0.25"), None, None, None, None),
    ]
    assert pick(found["by_attempt"], "attempt", "model_calls", "tool_calls", "total_usd") == [
        (1, 1, 0, 1),
        (2, 2, 1, usd("4.25")),
    ]
    assert pick(found["calls"], "model", "source") == [(OPUS, f"logs/agent.jsonl:{n}") for n in (2, 3, 1)]


def test_the_parts_of_every_task_add_up_to_its_total(project):
    totals = dict(project.rows("select task_id, total_usd from task_costs"))
    assert totals == {"T-1": usd("5.25"), "T-2": 0, "evals": 7, ODD_ID: 1}
    for task_id, total in totals.items():
        parts = csv.DictReader(show_task(project, task_id, "--csv").splitlines())
        assert sum(Decimal(part["usd"] or 0) for part in parts) == total
        assert sum(attempt["total_usd"] for attempt in as_json(project, task_id)["by_attempt"]) == total


def test_people_see_the_total_the_methods_and_the_reasons(project):
    shown = " ".join(show_task(project, "T-1").split())
    for part in ("T-1: $5.25, accepted", "usage $3.00", "estimated $2.00", "Opus input", "missing_bill"):
        assert part in shown


def test_an_unknown_cost_is_not_shown_as_a_total(project):
    shown = show_task(project, "T-2")
    assert "at least $0.00" in shown and "unpriced_model" in shown


def test_long_tables_say_what_they_leave_out_and_an_id_stays_text(project):
    shown = show_task(project, ODD_ID)
    assert "And 5 more" in shown and r"\x1b[2J" in shown
    assert (
        show_task(project, ODD_ID, "--all").count("agent.jsonl")
        == len(as_json(project, ODD_ID)["calls"])
        == 25
    )


@pytest.mark.parametrize(
    ("given", "hint"), [("t-1", "Did you mean 'T-1'"), ("eval", "'evals'"), ("zzz\udcff", "tieout report")]
)
def test_an_unknown_id_gets_a_hint(project, given, hint):
    with pytest.raises(ConfigError, match=hint):
        show_task(project, given)


def test_no_heavy_library_is_imported(project):
    script = "import sys; from tieout.cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    words = subprocess.check_output(
        [sys.executable, "-c", script, *arguments(project, "T-1")], text=True
    ).split()
    assert "T-1:" in words
    assert not {"dagster", "pandera", "polars"} & set(words)
