"""Small hand-written lines of each format. Whatever could hold a prompt holds the marker."""

import json

MARKER = "zebra-9f3c-secret"
OPUS = "claude-opus-5-5"
NOON = 1796126400  # 2026-12-01T12:00:00Z


def claude(message_id, tokens, *, session="S", tools=(), usage=None, **more):
    blocks = [{"type": "text", "text": MARKER}]
    blocks += [
        {"type": "tool_use", "id": id, "name": name, "input": {"command": MARKER}} for id, name in tools
    ]
    usage = {"input_tokens": tokens, "output_tokens": 1} | (usage or {})
    return {
        "type": "assistant",
        "timestamp": "2026-12-01T12:00:00Z",
        "sessionId": session,
        "message": {"id": message_id, "model": OPUS, "content": blocks, "usage": usage},
    } | more


def codex(line_type, minute=0, **payload):
    return {"timestamp": f"2026-12-01T12:{minute:02}:00Z", "type": line_type, "payload": payload}


def codex_usage(tokens):
    return {"input_tokens": tokens, "cached_input_tokens": 0, "output_tokens": 1}


def codex_count(latest, running, minute=0):
    info = {"last_token_usage": codex_usage(latest), "total_token_usage": codex_usage(running)}
    return codex("event_msg", minute, type="token_count", info=info)


def attributes(values):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
    ]


def span(
    span_id, parent="", values=None, *, tokens=None, trace="t1", hour=0, resource=None, scope="app", **more
):
    values = {"gen_ai.input.messages": MARKER} | (values or {})
    if tokens is not None:
        values |= {"gen_ai.usage.input_tokens": tokens, "gen_ai.request.model": OPUS}
        values.setdefault("gen_ai.usage.output_tokens", 0)
    one = {
        "traceId": trace,
        "spanId": span_id,
        "parentSpanId": parent,
        "name": MARKER,
        "startTimeUnixNano": str((NOON + hour * 3600) * 10**9),
        "attributes": attributes(values),
    } | more
    scopes = [{"scope": {"name": scope}, "spans": [one]}]
    return {"resourceSpans": [{"resource": {"attributes": attributes(resource or {})}, "scopeSpans": scopes}]}


def litellm(request_id, tokens, **more):
    return {
        "id": request_id,
        "trace_id": "trace",
        "call_type": "acompletion",
        "status": "success",
        "startTime": NOON - 0.5,
        "model": OPUS,
        "custom_llm_provider": "anthropic",
        "prompt_tokens": tokens,
        "completion_tokens": 1 if tokens else 0,
        "messages": [{"role": "user", "content": MARKER}],
        "metadata": {"requester_metadata": MARKER},
    } | more


def langfuse(observation_id, usage, **more):
    return {
        "id": observation_id,
        "trace_id": "trace",
        "type": "GENERATION",
        "name": MARKER,
        "start_time": "2026-12-01 12:00:00.000000",
        "provided_model_name": OPUS,
        "usage_details": usage,
        "input": MARKER,
        "metadata": json.dumps({"note": MARKER}),
    } | more


def counts(tokens, reads=0, writes=0, output=1):
    names = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
    return dict(zip(names, (tokens, reads, writes, output), strict=True))


def sdk_result(uuid, totals, own=None, *, session="S", long_writes=0, **more):
    """`totals` has each model's running counts, and `own` the last turn's, which are by default the first model's."""
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    usage = dict(zip(names, (own or next(iter(totals.values()))).values(), strict=True))
    extras = {"costUSD": 99.0, "contextWindow": 200000, "maxOutputTokens": 32000, "webSearchRequests": 0}
    return {
        "type": "result",
        "uuid": uuid,
        "session_id": session,
        "num_turns": 3,
        "result": MARKER,
        "total_cost_usd": 99.0,
        "usage": usage | {"cache_creation": {"ephemeral_1h_input_tokens": long_writes}},
        "modelUsage": {model: each | extras for model, each in totals.items()},
    } | more


def sdk_reply(message_id, tokens, *, session="S", **more):
    reply = claude(message_id, tokens, session_id=session, **more)
    del reply["sessionId"]
    return reply


def bedrock(request_id, tokens, *, cache=None, reply=None, **more):
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": "2026-12-01T12:00:00Z",
        "requestId": request_id,
        "modelId": "us.anthropic.claude-opus-5-5",
        "requestMetadata": {"task_id": request_id},
        "input": {"inputBodyJson": {"system": MARKER}, "inputTokenCount": tokens} | (cache or {}),
        "output": {"outputBodyJson": reply or {"content": MARKER}, "outputTokenCount": 1},
    } | more


def gemini(message_id, tokens, **more):
    return {
        "id": message_id,
        "timestamp": "2026-12-01T12:00:00Z",
        "type": "gemini",
        "content": MARKER,
        "model": "gemini-2.5-pro",
        "tokens": tokens,
    } | more


def claude_event(name, values, **more):
    record = {
        "timeUnixNano": str(NOON * 10**9),
        "body": {"stringValue": f"claude_code.{name}"},
        "attributes": attributes({"event.name": name, "session.id": "S", "prompt": MARKER} | values),
    } | more
    scopes = [{"scope": {"name": "com.anthropic.claude_code.events"}, "logRecords": [record]}]
    return {"resourceLogs": [{"resource": {}, "scopeLogs": scopes}]}


def one_call_in_each_format():
    """Task T's call of 7 input tokens, among lines with a prompt, a response and a tool's output."""
    native = {"timestamp": NOON, "task_id": "T", "model": OPUS, "input_tokens": 7, "output_tokens": 1}
    tool_result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": MARKER}
    tool_span = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "x",
        "gen_ai.tool.call.result": MARKER,
    }
    return {
        "native": [
            native | {"prompt": MARKER, "action": MARKER, "result": MARKER, "role": {"content": MARKER}},
            {"timestamp": NOON, "task_id": "T", "tool": {"name": "x", "input": MARKER}, "result": MARKER},
        ],
        "claude-code": [
            {"type": "summary", "summary": MARKER},
            claude("msg_1", 7, session="T", tools=[("toolu_1", "Bash")]),
            {"type": "user", "message": {"content": [tool_result]}, "toolUseResult": {"stdout": MARKER}},
        ],
        "codex": [
            codex("session_meta", id="T", instructions=MARKER),
            codex("turn_context", model="gpt-5", user_instructions=MARKER),
            codex("response_item", type="message", content=[{"type": "output_text", "text": MARKER}]),
            codex("response_item", type="function_call", name="shell", call_id="call_1", arguments=MARKER),
            codex("response_item", type="function_call_output", call_id="call_1", output=MARKER),
            codex_count(7, 7),
        ],
        "otel": [
            span(
                "a",
                "",
                {"task.id": "T", "gen_ai.output.messages": MARKER},
                tokens=7,
                events=[{"name": MARKER}],
            ),
            span("b", "a", tool_span, status={"code": 2, "message": MARKER}),
        ],
        "litellm": [litellm("a", 7, trace_id="T", response={"choices": [MARKER]}, error_str=MARKER)],
        "langfuse": [
            langfuse("b", {"input": 7}, trace_id="T", output=MARKER),
            langfuse("c", {}, trace_id="T", type="TOOL", name="x", output=MARKER, status_message=MARKER),
        ],
        "agent-sdk": [
            {"type": "system", "subtype": "init", "session_id": "S", "task_id": "T", "cwd": MARKER},
            sdk_reply("msg_9", 7, tools=[("toolu_9", "Bash")]),
            sdk_result("u", {OPUS: counts(7)}),
        ],
        "bedrock": [bedrock("d", 7, requestMetadata={"task_id": "T", "note": MARKER})],
        "gemini-cli": [
            {"sessionId": "T", "summary": MARKER},
            {"id": "e", "type": "user", "content": MARKER},
            gemini("f", {"input": 7, "output": 1}, toolCalls=[{"id": "1", "name": "x", "args": MARKER}]),
        ],
    }
