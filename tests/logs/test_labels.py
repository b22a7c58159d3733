"""Where labels come from: lines, mappings, files' places and constants."""

import json
import random

import pytest
from scenario import OPUS

from tieout.connectors.logs.files import Block, split_lines
from tieout.connectors.logs.parsing import open_lines
from tieout.pipelines.database import working_connection
from tieout.pipelines.store import logs
from tieout.schemas.config.logs import LogSource
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project

from .lines import MARKER, claude, codex, codex_count, langfuse, litellm, span
from .test_onboarding import tieout


def read(folder, lines, **settings):
    """Each call's labels as they would be stored, in the order of the calls' input tokens."""
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    with working_connection(folder) as connection:
        block = Block(0, "head", "logs/day.jsonl", 1, split_lines(text.encode()))
        open_lines(connection, LogSource(paths=["log"], **settings), [block])
        rows = connection.execute("select labels from new_lines where kind = 'call' order by input_tokens")
        return [labels for (labels,) in rows.fetchall()]


def labels_of(folder, lines, **settings):
    return [json.loads(text or "{}") for text in read(folder, lines, **settings)]


def native(tokens, labels):
    return f'{{"model": "{OPUS}", "input_tokens": {tokens}, "labels": {labels}}}'


def test_the_same_labels_are_the_same_text_however_they_are_written(tmp_path):
    dice = random.Random(1)
    values = ["acme", "é😀", 'a"b', "a\\b", "x,y", "=1+1", "'; drop", "007", "a\nb", "[eu", "1.50"]
    sets = [{name: dice.choice(values) for name in dice.sample("abcdéF_", 3)} for _ in range(60)]
    lines = [
        native(
            3 * number + copy,
            json.dumps(dict(dice.sample(list(labels.items()), 3)) | more, ensure_ascii=copy),
        )
        for number, labels in enumerate(sets)
        for copy, more in enumerate([{}, {}, {"empty": "", "none": None}])
    ]
    texts = read(tmp_path, lines)
    assert texts[::3] == texts[1::3] == texts[2::3]
    assert list(map(json.loads, texts[::3])) == sets


def test_a_bad_label_loses_neither_its_call_nor_the_other_labels(tmp_path):
    many = {f"n{number:02}": "v" for number in range(40)}
    cases = [
        ('{"a": 7, "b": true, "c": " x "}', {"a": "7", "b": "true", "c": "x"}),
        (json.dumps({"a": "x" * 1000, "b": "x" * 1001}), {"a": "x" * 1000, "b": "(too long)"}),
        (
            json.dumps({"a": {"prompt": MARKER}, "b": [1], "c": "x"}),
            {"a": "(not text)", "b": "(not text)", "c": "x"},
        ),
        ('{"a": ' + "[" * 5000 + "]" * 5000 + "}", {"a": "(too long)"}),
        ('{"cost centre": "x", "2nd": "y", "": "z"}', {"cost_centre": "x", "_2nd": "y", "_": "z"}),
        ('{"model": "x"}', {"logged_model": "x"}),
        (json.dumps({"n" * 65: "x"}), {"n" * 64: "x"}),
        ('{"a": "x", "a": "x"}', {"a": "x"}),
        (json.dumps(many), dict(list(many.items())[:32]) | {"more_labels": "(too many)"}),
        (json.dumps('{"a": "x"}'), {"a": "x"}),
        *((text, {}) for text in ('["bug"]', '"bug"', '"{bug"', "{}", "null", "3")),
    ]
    texts = read(tmp_path, [native(number, text) for number, (text, _) in enumerate(cases)])
    assert [json.loads(text or "{}", object_pairs_hook=list) for text in texts] == [
        sorted(labels.items()) for _, labels in cases
    ]


@pytest.mark.parametrize(
    ("format", "path", "lines"),
    [
        ("native", "job.org", [{"model": OPUS, "job": {"org": "acme", "note": MARKER}}]),
        ("claude-code", "cwd", [claude("m", 1, cwd="acme")]),
        (
            "codex",
            "cwd",
            [
                codex("session_meta", id="S", cwd="acme"),
                codex("turn_context", model="gpt-5"),
                codex_count(5, 5),
            ],
        ),
        ("litellm", "end_user", [litellm("r", 1, end_user="acme")]),
        (
            "litellm",
            "metadata.user_api_key_team_alias",
            [litellm("r", 1, metadata='{"user_api_key_team_alias": "acme"}')],
        ),
        ("litellm", "request_tags[org:]", [litellm("r", 1, request_tags=["x", "org:acme"])]),
        (
            "langfuse",
            "user_id",
            [
                langfuse("up", None, type="SPAN", user_id="acme"),
                langfuse("o", {"input": 1}, parent_observation_id="up"),
            ],
        ),
    ],
)
def test_each_format_maps_labels_and_keeps_no_others(tmp_path, format, path, lines):
    mapping = {"customer": path, "file": "$file", "absent": "no.such"}
    assert labels_of(tmp_path, lines, format=format, labels=mapping) == [
        {"customer": "acme", "file": "day.jsonl"}
    ]


def test_a_span_takes_each_label_from_the_nearest_above_and_then_from_its_resource(tmp_path):
    resource = {"org": "resource", "env": "prod"}
    lines = [
        span("root", values={"org": "far", "app": "far"}, resource=resource),
        span("step", "root", {"app": "near"}, resource=resource),
        span("a", "step", tokens=1, resource=resource),
        span("b", "step", {"org": "own"}, tokens=2, resource=resource),
        span("c", tokens=3, trace="t2", resource=resource),
        span("d", tokens=4, trace="t3"),
    ]
    assert labels_of(
        tmp_path, lines, format="otel", labels={"org": "org", "app": "app", "env": "resource.env"}
    ) == [
        {"org": "far", "app": "near", "env": "prod"},
        {"org": "own", "app": "near", "env": "prod"},
        resource,
        {},
    ]


def test_the_built_in_labels_of_a_span_above_come_before_the_resource(scenario):
    scenario.configure(
        source='format = "otel"\nfields = { release = "version", variant = "arm", role = "job" }'
    )
    resource = {"version": "resource", "arm": "resource", "job": "resource"}
    scenario.write(
        span("root", values={"version": "above", "gen_ai.agent.name": "above"}, resource=resource),
        span("a", "root", tokens=1, resource=resource),
        span("b", "root", {"version": "own", "arm": "own"}, tokens=2, resource=resource),
        span("c", tokens=3, trace="t2", resource=resource),
    )
    scenario.run()
    assert sorted(scenario.rows("select release, variant, role, cardinality(labels) from spend")) == [
        ("above", "resource", "above", 0),
        ("own", "own", "above", 0),
        ("resource", "resource", "resource", 0),
    ]


def test_copies_merge_their_labels_and_a_run_names_those_past_a_limit(scenario, monkeypatch):
    monkeypatch.setattr(logs, "MAX_DAILY_VALUES", 2)
    scenario.bill("5", quantity=5)
    scenario.call("copied", request_id="msg_a", input_tokens=1, labels={"customer": "acme", "app": "first"})
    scenario.call("copied", request_id="msg_a", input_tokens=1, labels={"app": "later", "team": "search"})
    scenario.call("long", input_tokens=1, labels={"customer": MARKER * 100})
    for number in range(3):
        scenario.call("varied", input_tokens=1, labels={"trace": number})
    too_varied, too_long = scenario.run().warnings
    assert "trace has 3 values in one day, and the limit is 2" in too_varied
    assert "customer is kept as (too long) on 1 new line" in too_long
    assert scenario.rows(
        "select labels, reconciled_usd from spend where task_id <> 'varied' order by task_id"
    ) == [
        ({"app": "first", "customer": "acme", "team": "search"}, 1),
        ({"customer": "(too long)"}, 1),
    ]


def test_a_change_of_constants_reaches_deleted_logs(scenario):
    def configure(constants):
        (scenario.folder / "tieout.toml").write_text(
            "start = 2026-12-01\n"
            f'[[logs]]\npaths = ["logs/*.jsonl"]\n{constants}\n'
            f'[[logs]]\npaths = ["logs/*.otel"]\nformat = "otel"\n{constants}\n'
            f'[[logs]]\npaths = ["projects/**/*.jsonl"]\nformat = "claude-code"\n'
            f'labels = {{ app = "$folder" }}\n{constants}\n'
        )
        scenario.run()
        return scenario.rows("select task_id, role, labels from spend where total_usd > 0 order by task_id")

    scenario.call("A", input_tokens=1, role="own", labels={"env": "own"})
    scenario.write(span("a", values={"task_id": "B"}, tokens=1), file="a.otel")
    transcript = scenario.folder / "projects" / "shop" / "C" / "subagents" / "agent.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text(json.dumps(claude("msg_c", 1, session="C")) + "\n")
    assert configure('set = { env = "test", role = "coder", site = "eu" }') == [
        ("A", "own", {"env": "own", "site": "eu"}),
        ("B", "coder", {"env": "test", "site": "eu"}),
        ("C", "coder", {"app": "shop", "env": "test", "site": "eu"}),
    ]
    for path in (transcript, *scenario.log.parent.iterdir()):
        path.unlink()
    assert configure('set = { env = "prod" }') == [
        ("A", "own", {"env": "own"}),
        ("B", "agent", {"env": "prod"}),
        ("C", "main", {"app": "shop", "env": "prod"}),
    ]


def test_a_constant_can_make_a_sheet_of_tickets_outcomes(scenario):
    scenario.configure('[[logs]]\npaths = ["merged.csv"]\nset = { result = "accepted", team = "search" }')
    scenario.call("T", input_tokens=1)
    (scenario.folder / "merged.csv").write_text("task_id,Labels,Labels\nT,bug,urgent\n")
    scenario.run()
    assert scenario.rows("select outcome, labels from task_costs") == [("accepted", {"team": "search"})]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('set = { input_tokens = "5" }', "input_tokens cannot be a constant"),
        ('set = { "a b" = "x" }', "a label's name is"),
        ('labels = { week = "x" }', "tieout has its own 'week'"),
        ('labels = { role = "x" }\nfields = { role = "y" }', "role is given twice"),
        ('set = { a = "x" }\n[[logs]]\npaths = ["logs/*"]', "a first path of its own"),
    ],
)
def test_settings_that_cannot_work_are_refused(scenario, source, message):
    scenario.configure(source=source)
    with pytest.raises(ConfigError, match=message):
        load_project(scenario.folder / "tieout.toml")


def test_doctor_shows_labels_and_names_what_matches_nothing(scenario):
    scenario.call("T", input_tokens=1, role="coder", org="acme")
    sheets = {
        "role": "role,team\ncoder,search\n",
        "team": "team,unit\nsearch,web\n",
        "customer": "customer,tier\nACME,gold\n",
    }
    for name, text in sheets.items():
        (scenario.folder / f"{name}.csv").write_text(text)
    (scenario.folder / "bill.csv").write_text(
        "usage_date_utc,model,workspace,api_key,usage_type,context_window,token_type,cost_usd\n"
        f"2026-12-01,{OPUS},Default,fleet,message,0-200k,input_no_cache,1.00\n"
    )
    (scenario.folder / "tieout.toml").write_text(
        'start = 2026-12-01\n[providers.anthropic]\nfiles = ["bill.csv"]\nbase_url = "http://127.0.0.1:9"\n'
        '[[logs]]\npaths = ["logs/*"]\nlabels = { customer = "org", app = "ap", place = "$folder" }\n'
        '[[owners]]\nprovider = "anthropic"\napi_key_id = "notebok"\nlabels = { team = "research" }\n'
        + "".join(f'[[lookups]]\nfile = "{name}.csv"\non = "{name}"\n' for name in sheets)
    )
    _, shown = tieout("doctor", "--config", scenario.folder / "tieout.toml")
    for text in (
        "The label customer has 1 value: acme.",
        "The label place has 1 value: logs.",
        "labels.app = 'ap' gave nothing",
        "team.csv matches 1 value of team. It has no row for research.",
        "customer.csv matches nothing in the sample of logs and bills, whose customer is acme.",
        "customer.csv has 'ACME' for 'acme'.",
        "matches notebok",
    ):
        assert text in shown


def test_lines_that_end_in_cr_alone_are_reported(scenario):
    line = json.dumps({"task_id": "T", "model": OPUS, "input_tokens": 1})
    scenario.log.write_bytes(f"{line}\n{line}\r{line}\r".encode())
    assert scenario.tokens_by_task() == {"T": 1}
    [(number, reason)] = scenario.rows("select line, reason from rejected_lines")
    assert number == 2 and "end in CR alone" in reason
