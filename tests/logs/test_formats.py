"""The rules of each format that the public samples do not show."""

import base64
import json
import re

import duckdb
from scenario import MILLION, Scenario, all_tables, usd

from tieout.connectors.logs.formats import FORMATS

from .lines import (
    MARKER,
    NOON,
    OPUS,
    claude,
    codex,
    codex_count,
    codex_usage,
    langfuse,
    litellm,
    one_call_in_each_format,
    span,
)

COUNTS = "input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"


def use(scenario, format, task_id=None):
    scenario.configure(source=f'format = "{format}"\n' + (f'fields.task_id = "{task_id}"' if task_id else ""))


def use_each(scenario, *formats):
    """A source for each format, in a file named after it."""
    scenario.configure()
    config = scenario.folder / "tieout.toml"
    sources = "".join(f'[[logs]]\npaths = ["logs/{name}"]\nformat = "{name}"\n' for name in formats)
    config.write_text(config.read_text().split("[[logs]]")[0] + sources)


def tools(scenario):
    return scenario.rows("select task_id, tool, sum(calls) from tool_calls group by all order by all")


def read_in_steps(folder, format, steps):
    """The tables after a run for each step, which must be those of one run over it all."""
    stepped, whole = Scenario(folder / "stepped"), Scenario(folder / "whole")
    for scenario in (stepped, whole):
        use(scenario, format)
        for file, *lines in steps:
            scenario.write(*lines, file=file)
            if scenario is stepped:
                scenario.run()
    whole.run()
    assert all_tables(stepped.folder) == all_tables(whole.folder)
    return stepped


def test_claude_code_tools_advisors_and_forks(scenario):
    use(scenario, "claude-code")
    advisor = {
        "type": "advisor_message",
        "model": "claude-sonnet-5-5",
        "input_tokens": 50,
        "output_tokens": 2,
    }
    first = claude("msg_1", 1, tools=[("toolu_1", "Bash"), ("toolu_2", "Bash")], gitBranch="fix")
    scenario.write(first, claude("msg_2", 2, usage={"iterations": [advisor]}), file="z.jsonl")
    fork = first | {"sessionId": "F", "forkedFrom": {"sessionId": "S"}, "gitBranch": "other"}
    scenario.write(fork, claude("msg_3", 4, session="F"), file="a.jsonl")
    assert scenario.tokens_by_task() == {"S": 53, "F": 4}
    assert scenario.rows("select model from calls where input_tokens = 50") == [("claude-sonnet-5-5",)]
    assert tools(scenario) == [("S", "Bash", 2)]

    use(scenario, "claude-code", "gitBranch")
    assert scenario.tokens_by_task() == {"fix": 1, None: 56}


def test_the_output_of_claude_p_is_refused_and_not_undercounted(scenario):
    use(scenario, "claude-code")
    scenario.write({"type": "assistant", "session_id": "S", "message": claude("msg_1", 1)["message"]})
    scenario.write({"type": "result", "session_id": "S", "modelUsage": {}})
    assert "No call was found" in scenario.run().warnings[0]
    assert scenario.rows("select count(*) from rejected_lines where reason like '%agent-sdk%'") == [(2,)]


def test_codex_carries_its_state_from_run_to_run(tmp_path):
    parent = [
        codex("session_meta", id="P", git={"branch": "fix"}),
        codex("turn_context", turn_id="t1", model="gpt-5"),
        codex("response_item", type="function_call", name="shell", call_id="call_1"),
        codex_count(1, 1),
    ]
    later = [
        codex("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "fast"}),
        codex("turn_context", turn_id="t2", model="gpt-5-mini"),
        codex_count(1, 1),  # repeated at the start of a turn
        codex("token_usage_record", turn_id="t2", response_id="resp_1", usage=codex_usage(2)),
    ]
    fork = [codex("session_meta", id="F", forked_from_id="P"), *parent, codex_count(8, 9)]
    unrelated = [codex("session_meta", id="U"), codex("turn_context", model="gpt-5"), codex_count(1, 1)]
    scenario = read_in_steps(
        tmp_path,
        "codex",
        [
            ("a.jsonl", *fork),
            ("p.jsonl", *parent),
            ("p.jsonl", *later),
            ("p.jsonl", codex_count(2, 3), codex_count(4, 7)),
            ("u.jsonl", *unrelated),
        ],
    )
    assert scenario.rows("select task_id, input_tokens, model, service_tier from calls order by all") == [
        ("F", 8, "gpt-5", None),
        ("P", 1, "gpt-5", None),
        ("P", 2, "gpt-5-mini", "priority"),
        ("P", 4, "gpt-5-mini", "priority"),
        ("U", 1, "gpt-5", None),
    ]
    assert tools(scenario) == [("P", "shell", 1)]
    use(scenario, "codex", "git.branch")
    assert scenario.tokens_by_task() == {"fix": 15, None: 1}


def test_spans_find_ancestors_in_other_files_days_and_runs(tmp_path):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
    scenario = read_in_steps(
        tmp_path,
        "otel",
        [
            ("a.jsonl", span("wrapper", "step", tokens=1, hour=11), span("tool", "step", tool, hour=13)),
            ("b.jsonl", span("http", "wrapper", hour=11), span("sdk", "http", tokens=1, hour=12)),
            ("c.jsonl", span("step", "root", hour=10), span("lone", tokens=2, trace="t2", hour=13)),
            ("a.jsonl", span("root", "", {"task.id": "T"}, hour=-48), span("sdk", "http", tokens=1, hour=12)),
        ],
    )
    assert scenario.rows("select task_id, day::varchar, input_tokens from calls order by all") == [
        ("T", "2026-12-02", 1),
        ("t2", "2026-12-02", 2),
    ]
    assert tools(scenario) == [("T", "search", 1)]


def test_span_rules(scenario):
    use(scenario, "otel", "job")
    same, chat = {"gen_ai.response.id": "msg_1"}, {"gen_ai.operation.name": "chat", "job": "stream"}
    scenario.write(
        span("root", "", {"job": "ancestor"}, resource={"job": "resource"}),
        span("sibling", "root", same, tokens=3, resource={"job": "resource"}),
        span("sdk", "root", same, tokens=2, scope="com.anthropic.sdk.python"),
        span("a", "", {"gen_ai.usage.cache_read_input_tokens": 90}, tokens=4, resource={"job": "resource"}),
        span("b", tokens=8),
        span("circle", "circle", tokens=16),
        span("no usage", "", chat | {"gen_ai.request.model": OPUS}),
        span("refused", "", chat, status={"code": 2}),
        span("bad", "", tokens=-1),
        {"task_id": "native", "input_tokens": 1},
    )
    assert scenario.tokens_by_task() == {"ancestor": 2, "resource": 4, None: 24}
    assert scenario.rows("select model_calls, is_complete from task_costs where task_id = 'stream'") == [
        (1, False)
    ]
    assert scenario.rows("select line from rejected_lines order by all") == [(9,), (10,)]

    scenario.log.write_text(scenario.log.read_text().replace("ancestor", "corrected"))
    assert scenario.tokens_by_task() == {"corrected": 2, "resource": 4, None: 24}


def test_litellm_rules(scenario):
    use(scenario, "litellm", "request_tags[job:]")
    wrapped = base64.b64encode(
        b"litellm:custom_llm_provider:openai;model_id:None;response_id:resp_9"
    ).decode()
    scenario.write(
        litellm(f"resp_{wrapped}", 1, request_tags=["User-Agent: x", "job:A"]),
        litellm("b", 2, status="failure", request_tags='["job:A"]'),
        litellm("c", 4, call_type="aget_responses"),
        litellm("d", 0, request_tags=["job:B"]),
    )
    assert scenario.tokens_by_task() == {"A": 3}
    assert scenario.rows("select request_id from calls order by all") == [("b",), ("resp_9",)]
    assert scenario.rows("select is_complete from task_costs where task_id = 'B'") == [(False,)]


def test_langfuse_rules(scenario):
    use(scenario, "langfuse")
    apart = {"input": 70, "input_cached_tokens": 30, "output": 5, "output_reasoning_tokens": 4, "total": 109}
    anthropic = {"input": 7, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20, "output": 9}
    scenario.write(
        langfuse("apart", apart, metadata={"task_id": "T"}),
        langfuse("overlap", apart | {"input": 100, "output": 9}, session_id="S"),
        langfuse("text", json.dumps(anthropic), type=" generation "),
        langfuse("updated", {"input": 900}, updated_at="2026-12-01 12:00:01"),
        langfuse("updated", {"input": 800}, updated_at="2026-12-01 12:00:02"),
        langfuse("agent", {"input": 5000}, type="AGENT"),
        langfuse("refused", {}, level="ERROR"),
        langfuse("no usage", {}),
        langfuse("tool", {}, type="TOOL", name="search"),
    )
    scenario.run()
    assert scenario.rows(f"select request_id, task_id, {COUNTS} from calls order by all") == [
        ("apart", "T", 70, 30, 0, 9),
        ("overlap", "S", 70, 30, 0, 9),
        ("text", "trace", 7, 30, 20, 9),
        ("updated", "trace", 800, 0, 0, 0),
    ]
    assert scenario.rows("select request_id from activity") == [("no usage",)]
    assert tools(scenario) == [("trace", "search", 1)]


def test_a_proxy_and_a_transcript_merge_by_id_or_are_reported(scenario):
    use_each(scenario, "litellm", "claude-code")
    scenario.write(claude("msg_1", 7), file="claude-code")
    scenario.write(litellm("msg_1", 7), litellm("chatcmpl-1", MILLION, startTime=NOON - 7200), file="litellm")
    scenario.write(claude("msg_2", MILLION), file="claude-code")
    assert scenario.tokens_by_task() == {"S": MILLION + 7, "trace": MILLION}
    assert "overlapping_sources" not in scenario.gaps()

    scenario.write(claude("msg_3", 2 * MILLION), file="claude-code")
    scenario.write(litellm("chatcmpl-2", 2 * MILLION), file="litellm")
    scenario.run()
    assert scenario.gaps()["overlapping_sources"] == (0, usd("8.00002"))
    assert "logs/litellm (litellm)" in scenario.evidence("overlapping_sources")


def test_subscription_use_is_at_list_price_and_claims_no_bill(scenario):
    scenario.configure(source='format = "claude-code"\nsubscription = true')
    scenario.write(claude("msg_1", MILLION, usage={"output_tokens": 0}))
    scenario.bill("4.00", quantity=MILLION)
    assert scenario.cost_by_task() == {None: 4}
    assert scenario.rows("select reconciled_usd, estimated_usd from task_costs") == [(0, 4)]
    assert "unbilled_usage" not in scenario.gaps()

    use(scenario, "claude-code")
    assert scenario.cost_by_task() == {"S": 4}
    assert scenario.rows("select reconciled_usd, estimated_usd from task_costs") == [(4, 0)]


def test_a_source_with_no_call_is_said_on_every_run(scenario):
    use(scenario, "codex")
    scenario.write(claude("msg_1", 1))
    for _ in range(2):
        assert "No call was found in logs/*, read as codex" in scenario.run().warnings[0]
    use(scenario, "claude-code")
    for _ in range(2):
        assert scenario.run().warnings == []


def test_no_text_of_a_prompt_or_a_broken_line_is_kept(scenario):
    good = one_call_in_each_format()
    assert good.keys() == FORMATS.keys()
    use_each(scenario, *good)
    for name, lines in good.items():
        texts = [json.dumps(line) for line in lines]
        broken = [text[:-1] for text in texts] + [re.sub(r'"?\b7\b"?', f'"{MARKER}"', text) for text in texts]
        scenario.write(*texts, *broken, MARKER, json.dumps(MARKER), {MARKER: MARKER}, file=name)
    with (scenario.folder / "tieout.toml").open("a") as config:
        config.write('[[logs]]\npaths = ["logs/*.csv"]\n')
    scenario.write(
        "task_id,result,note", f"T,accepted,{MARKER}", f"T,,{MARKER},{MARKER}", file="outcomes.csv"
    )
    scenario.run()
    assert scenario.rows("select count(distinct source_file) from calls") == [(len(good),)]
    assert scenario.rows("select count(distinct file) from rejected_lines") == [(len(good) + 1,)]

    assert MARKER not in str(all_tables(scenario.folder))
    files = [path for path in (scenario.folder / "data").rglob("*") if path.is_file()]
    assert any(path.suffix == ".parquet" for path in files)
    for path in files:
        assert MARKER.encode() not in path.read_bytes()
        if path.suffix == ".parquet":
            assert MARKER not in str(duckdb.read_parquet(str(path)).fetchall())
