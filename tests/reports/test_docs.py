"""The pages that are generated, or that hold queries and settings, agree with the product."""

import json
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from dictionary import dictionary
from scenario import DAY, MILLION, NEXT_DAY, OPUS, usd, warehouse_in

from tieout.schemas.metrics import MACROS

DOCS = Path(__file__).parents[2] / "docs"
QUERIES = dict(
    re.findall(r"^### ([^\n]+).*?```sql\n(.*?)```", (DOCS / "queries.md").read_text(), re.S | re.M)
)
ANSWERS = {
    "What does an accepted task cost, by role?": [
        ("coder", 2, 1, 22, 20, 20, 0),
        ("triage", 1, 1, 4, 4, 4, 0),
    ],
    "What is our margin on each customer?": [
        ("007", 20, 22, -2, True),
        ("7", 10, 4, 6, False),
        ("8", 5, None, None, None),
    ],
    "Which tasks cost most?": [
        ("T-2", "failed", 10, 20, 18, "exact"),
        ("T-3", "accepted", 1, 4, 0, "approximate"),
    ],
    "How do the metrics look under my own grouping?": [
        ("first try", 2, 3, 3, 0),
        ("retried", 1, 20, None, 0),
    ],
    "How much goes on work that is not accepted, week by week?": [(date(2026, 11, 30), 20, 0, 26, 1)],
    "Which tasks wasted money?": [("retry_storm", "T-2", "coder", 18)],
    "Which tasks' costs are not billed money yet, and why?": [("T-3", "missing_bill", 4)],
    "Which tasks' costs are not exact, and how far off may they be?": [
        ("T-3", "approximate", 4, ["missing_bill"], usd("2.03"))
    ],
    "Does each month add up?": [("2026-12", "anthropic", 30, 22, 8, 1)],
    "What was each role billed, by the day of the charge?": [(DAY, "coder", 22), (DAY, "(unattributed)", 8)],
    "Which bill lines is one task's cost made of?": [(DAY, OPUS, "input", "usage", 2, 30)],
    "Which keys spend money that no task accounts for?": [("anthropic", "key", "unlogged_usage", 8)],
    "What do we really pay per million tokens?": [(OPUS, "input", 2)],
    "Which bills changed after we first saw them?": [("anthropic", DAY, -15)],
}


@pytest.fixture(scope="module")
def analyst(new_team):
    """A bill of 15 million tokens, restated to $2 a million. Eleven million are logged, and one more the next day."""
    team = new_team()
    team.configure('[[lookups]]\nfile = "customers.csv"\non = "role"')
    (team.folder / "customers.csv").write_text("role,customer\ncoder,007\ntriage,7\n")
    (team.folder / "revenue.csv").write_text("customer,revenue_usd\n007,15\n007,5\n7,10\n8,5\n")
    team.call("T-1", role="coder", input_tokens=MILLION)
    for attempt in range(1, 11):
        team.call("T-2", role="coder", attempt=attempt, input_tokens=MILLION)
    team.call("T-3", role="triage", day=NEXT_DAY, input_tokens=MILLION)
    for task, result in {"T-1": "accepted", "T-2": "failed", "T-3": "accepted"}.items():
        team.write({"task_id": task, "event": "outcome", "result": result})
    team.bill("45.00", quantity=15 * MILLION, api_key_id="key")
    team.run()
    team.lines[DAY][0]["billed_usd"] = usd(30)
    team.run()
    return team


def test_every_query_has_an_answer():
    assert QUERIES.keys() == ANSWERS.keys()
    assert (DOCS / "queries.md").read_text().count("```sql") == len(ANSWERS)


@pytest.mark.parametrize("question", QUERIES)
def test_each_query_answers_its_question(analyst, question, monkeypatch):
    monkeypatch.chdir(analyst.folder)
    assert analyst.rows(QUERIES[question]) == ANSWERS[question]


CLIENT = """
import json, sys, duckdb

def answer(connection, query):
    try:
        return sorted(map(str, connection.execute(query).fetchall()))
    except duckdb.Error as error:
        return str(error)

tables, others = json.load(sys.stdin)
with duckdb.connect("data/warehouse.duckdb", read_only=True) as file:
    opened = {query: answer(file, query) for query in [*(f"from {name}" for name in tables), *others]}
mine = duckdb.connect()
mine.execute("attach 'data/warehouse.duckdb' as costs (read_only)")
attached = {f"from {name}": answer(mine, f"from costs.{name}") for name in tables}
unused = answer(mine, "from costs.select_tasks()")
mine.execute("use costs")
attached |= {query: answer(mine, query) for query in others}
print(json.dumps([duckdb.__version__, opened, attached, unused]))
"""
# For macros' parameters, by name. Any other that has no default is given 1.
ARGUMENTS = {"tasks": "'tasks'", "part": "spend", "pairs": "[['role', 'coder']]"}
ARGUMENTS |= {"labels": "labels", "logged_labels": "labels", "owner_labels": """'{"customer": "8"}'"""}
ARGUMENTS |= dict.fromkeys(["field", "name"], "'customer'") | dict.fromkeys(
    ["day", "first_day", "last_day"], "day"
)


def call_of(name, kind):
    required = [each for each in MACROS[name].arguments.split(", ") if ":=" not in each]
    call = f"{name}({', '.join(ARGUMENTS.get(each, '1') for each in required)})"
    if kind == "macro":
        return f"select {call} from spend"
    return f"with tasks as (select *, role as name from task_costs) from {call}"


@pytest.mark.parametrize("version", ["1.4", "2"])
def test_every_table_view_macro_and_documented_query_works_opened_and_attached(analyst, version, monkeypatch):
    client = DOCS.parent / ".venv" / "duckdb-1.4"
    if version == "1.4" and not client.is_dir():
        pytest.skip(".ci/run installs DuckDB 1.4")
    monkeypatch.chdir(analyst.folder)
    tables = [name for (name,) in analyst.rows("show tables")]
    macros = analyst.rows("select function_name, function_type from duckdb_functions() where not internal")
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    others = [sql for page in pages for sql in re.findall(r"```sql\n(.*?)```", page.read_text(), re.S)]
    others += [call_of(*macro) for macro in macros]
    others.append("from metrics_by('customer', labelled := [['role', 'coder']])")
    printed = subprocess.check_output(
        [sys.executable, "-c", CLIENT],
        input=json.dumps([tables, others]),
        env={"PYTHONPATH": client} if version == "1.4" else {},
        text=True,
    )
    found, opened, attached, unused = json.loads(printed)
    assert found.startswith(f"{version}.") and len(macros) == len(MACROS)
    with warehouse_in(analyst.folder) as own:
        assert opened == {query: sorted(map(str, own.execute(query).fetchall())) for query in opened}
    assert attached == opened
    assert "does not exist" in unused, "Macros work without `use` now, so docs/queries.md is out of date."


def test_the_data_dictionary_is_current():
    assert (DOCS / "data-dictionary.md").read_text(encoding="utf-8") == f"{dictionary()}\n", (
        "Run `make docs`."
    )
