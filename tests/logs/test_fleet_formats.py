"""What fleets write: Agent SDK results, Claude Code events, Bedrock invocation logs and Gemini CLI sessions."""

import json

import pytest
from scenario import usd

from .lines import NOON, OPUS, bedrock, claude, claude_event, counts, gemini, sdk_reply, sdk_result, span
from .test_formats import COUNTS, read_in_steps, tools, use, use_each

HAIKU = "claude-haiku-4-5"
SUMS = "sum(input_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(output_tokens)"


def start(session, version):
    return {"type": "system", "subtype": "init", "session_id": session, "claude_code_version": version}


def doubts(scenario):
    return dict(scenario.rows("select task_id, usage_doubt from calls where usage_doubt is not null"))


def test_running_totals_count_once_in_whatever_files_and_order_they_come(tmp_path):
    first, turn, both = counts(10, 100, 50, 5), counts(20, 300, 60, 7), counts(30, 400, 110, 12)
    held = [
        sdk_result(f"h{n}", {OPUS: all}, session="H", result_index=n) for n, all in enumerate((first, both))
    ]
    helper = {HAIKU: counts(3)}
    scenario = read_in_steps(
        tmp_path,
        "agent-sdk",
        [
            ("resumed.json", sdk_result("b", {OPUS: both} | helper, turn, session="goes on")),
            ("chat.jsonl", sdk_reply("msg_a", 10), sdk_result("c", {OPUS: first}), sdk_reply("msg_b", 20)),
            ("chat.jsonl", {"type": "system", "subtype": "task_started", "session_id": "S", "task_id": "shell"}),
            ("held.jsonl", *held),
            ("begun.json", sdk_result("a", {OPUS: first} | helper, session="goes on")),
            ("chat.jsonl", sdk_result("d", {OPUS: both}, turn), sdk_result("e", {OPUS: both}, counts(0, output=0))),
            ("again.jsonl", *(sdk_result(id, {OPUS: own}, session="R") for id, own in (("f", first), ("g", turn)))),
        ],
    )  # fmt: skip
    assert scenario.rows(f"select task_id, model, {SUMS} from calls group by all order by all") == [
        ("again", OPUS, 30, 400, 110, 12),
        ("begun", HAIKU, 3, 0, 0, 1),
        ("begun", OPUS, 10, 100, 50, 5),
        ("chat", OPUS, 30, 400, 110, 12),
        ("held", OPUS, 30, 400, 110, 12),
        ("resumed", OPUS, 20, 300, 60, 7),
    ]
    assert doubts(scenario) == {}


def test_what_a_result_does_not_settle_is_in_doubt(scenario):
    use(scenario, "agent-sdk")
    small, large = counts(10, 10, 10, 10), counts(900, 900, 900, 900)
    files = {
        "killed": [sdk_reply("msg_k", 40, session="K"), sdk_result("k", {}, counts(0, output=0), session="K")],
        "forked": [sdk_result("f", {OPUS: large}, small, session="F", subagent_stats={"spawned": 0})],
        "hour": [sdk_result("h", {OPUS: counts(0, 0, 1000, 0)}, session="H", long_writes=1000)],
        "mixed": [sdk_result("m", {OPUS: large}, small, session="M", long_writes=10)],
        "before": [sdk_result(f"{id}1", {OPUS: small}, session=id) for id in "OU"],
        "old": [start("O", "2.1.200"), sdk_result("O2", {OPUS: large}, small, session="O")],
        "one": [start("P", "2.1.200"), *(sdk_result(f"P{n}", {OPUS: counts(n)}, session="P") for n in (5, 8))],
        "unsure": [sdk_result("U2", {OPUS: large}, small, session="U")],
        "long": [sdk_result("l", {"claude-sonnet-4-5": counts(1_000_000, output=0)}, session="L", num_turns=50)],
    }  # fmt: skip
    for name, lines in files.items():
        scenario.write(*lines, file=f"{name}.jsonl")
    tokens = scenario.tokens_by_task()
    assert (tokens["killed"], tokens["old"], tokens["unsure"], tokens["one"]) == (40, 900, 890, 8)
    found = doubts(scenario)
    signs = {
        "killed": "no result",
        "forked": "forked",
        "mixed": "lifetime",
        "unsure": "go on",
        "long": "several",
    }
    assert found.keys() == signs.keys() and all(sign in found[task] for task, sign in signs.items())
    listed = dict(scenario.rows("select task_id, list_usd from calls"))
    [(hour_price,)] = scenario.rows(f"select distinct cache_write_1h_usd from prices where model = '{OPUS}'")
    assert (listed["long"], listed["hour"]) == (usd(3), 1000 * hour_price)


def test_a_result_takes_its_task_and_time_from_its_file(scenario):
    config = scenario.folder / "tieout.toml"
    config.write_text(config.read_text().replace('"logs/*"]', '"logs/**/*.json"]\nformat = "agent-sdk"'))
    names = [
        "pr-1/claude-execution-output.json",
        "2026-12-02/fix.json",
        "b_20261203T081500Z.json",
        "9202612011.json",
    ]
    for name in names:
        path = scenario.log.parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(sdk_result(name, {OPUS: counts(7)}, session=name)))
    scenario.write(
        sdk_reply("msg_a", 7, tools=[("t", "Bash")]),
        sdk_result("u", {OPUS: counts(7)}),
        file="2026-12-09.json",
    )
    scenario.run()
    assert scenario.rows("select task_id, strftime(timestamp, '%d %H:%M') from calls order by all") == [
        ("2026-12-09", "01 12:00"),
        ("9202612011", None),
        ("b_20261203T081500Z", "03 08:15"),
        ("fix", "02 12:00"),
        ("pr-1", None),
    ]
    assert tools(scenario) == [("2026-12-09", "Bash", 1)]


def test_claude_codes_event_and_span_of_one_call_count_once(scenario):
    use(scenario, "otel")
    usage = {
        "model": OPUS,
        "input_tokens": 900,
        "cache_read_tokens": 20,
        "cache_creation_tokens": 3,
        "output_tokens": 4,
    }
    named = usage | {"request_id": "req_1"}
    unnamed = claude_event("api_request", usage | {"input_tokens": "5", "session.id": "old"})
    scenario.write(
        claude_event("user_prompt", {}),
        claude_event("api_error", {"model": OPUS}),
        {"resourceMetrics": [{"scopeMetrics": []}]},
        claude_event("api_request", named),
        span("a", "", named, scope="com.anthropic.claude_code.tracing"),
        unnamed,
        unnamed,
        span("b", "", {"task.id": "T"}, trace="t2"),
        claude_event("api_request", usage | {"request_id": "req_2"}, traceId="t2", spanId="b"),
    )
    scenario.run()
    assert scenario.rows(f"select task_id, model, {COUNTS} from calls order by all") == [
        ("S", OPUS, 900, 20, 3, 4),
        ("T", OPUS, 900, 20, 3, 4),
        ("old", OPUS, 5, 20, 3, 4),
    ]
    [(short, long)] = scenario.rows("select distinct cache_write_usd, cache_write_1h_usd from prices")
    [(more,)] = scenario.rows("select high_usd - total_usd from task_costs where task_id = 'old'")
    assert float(more) == pytest.approx(float(3 * (long - short)), rel=0.01)
    assert scenario.rows("from rejected_lines") == scenario.rows("from activity") == []


def test_bedrock_records_in_each_wrapping(scenario):
    use(scenario, "bedrock")
    arn = "arn:aws:bedrock:us-east-1:111122223333:"
    cached = {"cacheReadInputTokenCount": 20, "cacheWriteInputTokenCount": 30}
    usage = {"cache_read_input_tokens": 20, "cache_creation_input_tokens": 30, "output_tokens": 0}
    stream = [
        {"message": {"model": OPUS, "usage": usage | {"cache_creation": {"ephemeral_1h_input_tokens": 30}}}},
        {},
    ]

    def event(name):
        return {"timestamp": 1, "message": json.dumps(bedrock(name, 100))}

    delivery = json.dumps({"messageType": "DATA_MESSAGE", "logEvents": [event("firehose")]})
    scenario.write(
        bedrock("cached", 100, cache=cached, modelId=f"{arn}inference-profile/us.anthropic.{OPUS}"),
        bedrock("stream", 100, reply=stream, modelId=f"{arn}application-inference-profile/x1"),
        bedrock("hidden", 100, cache={"inputBodyJson": {"cachePoint": {}}}),
        bedrock("refused", None, errorCode="ThrottlingException", output={}),
        bedrock("image", None, output={}),
        "2026-12-01T12:00:01.000Z Permissions are correctly set for Amazon Bedrock logs.",
        "2026-12-01T12:00:01.000Z " + json.dumps(bedrock("export", 100)),
        {"events": [event("api"), event("export")]},
        delivery + delivery,
        json.dumps(bedrock("cut", 100))[:-9],
        bedrock("unlogged", 100, input={"inputTokenCount": 100}, output={"outputTokenCount": 1}),
        bedrock("written apart", 100, output={"outputBodyS3Path": "s3://logs/data/1", "outputTokenCount": 1}),
        bedrock("written as text", 100, reply="text"),
    )
    scenario.write("Permission Check Successful", file="aws-logs-write-test")
    scenario.run()
    plain = (100, 0, 0, 1, None)
    assert scenario.rows(f"select task_id, {COUNTS}, cache_write_1h_tokens from calls order by all") == [
        ("api", *plain),
        ("cached", 100, 20, 30, 1, None),
        *((name, *plain) for name in ("export", "firehose", "hidden")),
        ("stream", 100, 20, 30, 1, 30),
        *((name, *plain) for name in ("unlogged", "written apart", "written as text")),
    ]
    assert scenario.rows("select distinct provider, list_usd > 0 from calls") == [("bedrock", True)]
    assert list(doubts(scenario)) == ["hidden"]
    assert scenario.rows("select task_id from activity") == [("image",)]
    assert scenario.rows("select line from rejected_lines") == [(10,)]


def test_gemini_replies_count_once_however_often_they_are_written(tmp_path):
    tokens = {"input": 1000, "cached": 600, "output": 30, "thoughts": 50, "tool": 7, "total": 1087}
    reply = gemini("reply-1", tokens, toolCalls=[{"id": "1", "name": "ls"}])
    scenario = read_in_steps(
        tmp_path,
        "gemini-cli",
        [
            ("a.jsonl", {"sessionId": "A"}, gemini("reply-1", None), {"$set": {"lastUpdated": "now"}}),
            ("a.jsonl", reply, {"$set": {"messages": [reply, gemini("reply-2", tokens)]}}, {"$rewindTo": "reply-1"}),
            ("b.json", {"sessionId": "B", "messages": [{"type": "user"}, gemini("reply-three", tokens)]}),
        ],
    )  # fmt: skip
    assert scenario.rows(f"select task_id, {COUNTS}, usage_doubt from calls order by all") == [
        (task, 407, 600, 0, 80, None) for task in "AAB"
    ]
    assert tools(scenario) == [("A", "ls", 1)]
    assert scenario.rows("from rejected_lines") == scenario.rows("from activity") == []


def test_a_result_whose_transcript_is_read_too_is_in_doubt(scenario):
    use_each(scenario, "agent-sdk", "claude-code")
    times = {"A": NOON, "B": NOON, "next day": NOON + 86400, "undated": None}
    results = (
        sdk_result(id, {OPUS: counts(7)}, session=id, task_id=id, timestamp=time)
        for id, time in times.items()
    )
    scenario.write(*results, file="agent-sdk")
    scenario.write(claude("msg_1", 7, session="A"), file="claude-code")
    scenario.run()
    assert list(doubts(scenario)) == ["A"] and "another source" in doubts(scenario)["A"]
    scenario.write(
        *(claude(f"msg_{id}", 7, session=id) for id in ("next day", "undated")), file="claude-code"
    )
    scenario.run()
    assert sorted(doubts(scenario)) == ["A", "next day", "undated"]
