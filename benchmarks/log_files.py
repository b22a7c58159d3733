"""Logs of each format, of any size, shaped like the real ones: most bytes are prompts and tool output."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import duckdb

FIRST_DAY = date(2026, 11, 1)
CLAUDE = ("claude-opus-5-5", "claude-sonnet-5-5")
GPT = ("gpt-5", "gpt-5-mini")
SOURCE_CODE = json.dumps(
    'def total(rows):\n    """Add up the "amount" column."""\n    return sum(rows)\n' * 400
)[1:-1]


@dataclass(frozen=True)
class Call:
    id: str
    task: str
    at: datetime
    pick: int  # which of two models
    input: int
    cache_read: int
    cache_write: int
    output: int

    @property
    def time(self) -> str:
        return self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def text(self, scale: int) -> str:
        """About `scale` bytes on average, as the inside of a JSON string."""
        return SOURCE_CODE[: self.input * scale // 2000].rstrip("\\")


@dataclass(frozen=True)
class Written:
    bytes: int
    calls: int
    output_tokens: int


def native(calls: list[Call]) -> Iterator[str]:
    for call in calls:
        yield (
            f'{{"timestamp":"{call.time}","task_id":"{call.task}","attempt":1,"agent":"triage",'
            f'"model":"{(CLAUDE[0], GPT[0])[call.pick]}","request_id":"req_{call.id}","input_tokens":{call.input},'
            f'"cache_read_tokens":{call.cache_read},"cache_write_tokens":{call.cache_write * (1 - call.pick)},'
            f'"output_tokens":{call.output}}}'
        )


def native_with_usage(calls: list[Call]) -> Iterator[str]:
    """As tieout.tagging logs a gateway's reply: the usage whole, with a member that no dialect names."""
    for call in calls:
        prompt = call.input + call.cache_read
        yield (
            f'{{"timestamp":"{call.time}","task_id":"{call.task}","model":"{GPT[call.pick]}",'
            f'"request_id":"gen-{call.id}","usage":{{"prompt_tokens":{prompt},"completion_tokens":{call.output},'
            f'"total_tokens":{prompt + call.output},'
            f'"prompt_tokens_details":{{"cached_tokens":{call.cache_read},"audio_tokens":0}},'
            f'"completion_tokens_details":{{"reasoning_tokens":0}},"cost":0.0123,"region":"eu"}}}}'
        )


def claude_code(calls: list[Call]) -> Iterator[str]:
    for call in calls:
        common = (
            f'"parentUuid":"{call.id}","isSidechain":false,"uuid":"{call.id}","timestamp":"{call.time}",'
            f'"userType":"external","cwd":"/project/app","sessionId":"{call.task}","version":"2.1.235","gitBranch":"main"'
        )
        for output, block in (
            (1, f'{{"type":"text","text":"{call.text(400)}"}}'),
            (
                call.output,
                f'{{"type":"tool_use","id":"toolu_{call.id}","name":"Bash","input":{{"command":"{call.text(300)}"}}}}',
            ),
        ):
            yield (
                f'{{{common},"message":{{"model":"{CLAUDE[call.pick]}","id":"msg_{call.id}","type":"message",'
                f'"role":"assistant","content":[{block}],"stop_reason":null,"usage":{{"input_tokens":{call.input},'
                f'"cache_creation_input_tokens":{call.cache_write},"cache_read_input_tokens":{call.cache_read},'
                f'"output_tokens":{output},"service_tier":"standard","cache_creation":{{"ephemeral_5m_input_tokens":0,'
                f'"ephemeral_1h_input_tokens":{call.cache_write}}}}}}},"requestId":"req_{call.id}","type":"assistant"}}'
            )
        yield (
            f'{{{common},"type":"user","message":{{"role":"user","content":[{{"tool_use_id":"toolu_{call.id}",'
            f'"type":"tool_result","content":"{call.text(2500)}"}}]}},"toolUseResult":{{"stdout":"{call.text(2500)}"}}}}'
        )


def codex(calls: list[Call]) -> Iterator[str]:
    def line(call: Call, kind: str, payload: str) -> str:
        return f'{{"timestamp":"{call.time}","type":"{kind}","payload":{{{payload}}}}}'

    def usage(prompt: int, cached: int, output: int) -> str:
        return f'{{"input_tokens":{prompt},"cached_input_tokens":{cached},"output_tokens":{output}}}'

    yield line(
        calls[0], "session_meta", f'"id":"{calls[0].task}","cwd":"/project/app","model_provider":"openai"'
    )
    prompt = cached = output = 0
    for index, call in enumerate(calls):
        if index % 10 == 0:
            yield line(call, "turn_context", f'"turn_id":"{call.id}","model":"{GPT[call.pick]}"')
        own = call.input + call.cache_read, call.cache_read, call.output
        prompt, cached, output = prompt + own[0], cached + own[1], output + own[2]
        tool = f'"call_id":"call_{call.id}","type":"function_call'
        yield line(call, "response_item", f'"type":"reasoning","encrypted_content":"{call.text(1200)}"')
        yield line(call, "response_item", f'{tool}","name":"shell","arguments":"{call.text(300)}"')
        yield line(call, "response_item", f'{tool}_output","output":"{call.text(3000)}"')
        info = f'"total_token_usage":{usage(prompt, cached, output)},"last_token_usage":{usage(*own)}'
        yield line(call, "event_msg", f'"type":"token_count","info":{{{info}}}')


def otel(calls: list[Call]) -> Iterator[str]:
    def span(call: Call, span_id: str, parent: str, values: dict[str, str | int]) -> str:
        attributes = ",".join(
            f'{{"key":"{key}","value":{{"{"intValue" if isinstance(value, int) else "stringValue"}":"{value}"}}}}'
            for key, value in values.items()
        )
        return (
            f'{{"traceId":"{calls[0].id}","spanId":"{span_id}","parentSpanId":"{parent}","name":"step","kind":3,'
            f'"startTimeUnixNano":"{int(call.at.timestamp())}000000000","attributes":[{attributes}],"status":{{}}}}'
        )

    spans = []
    for call in calls:
        usage: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "anthropic",
            "gen_ai.response.model": CLAUDE[call.pick],
            "gen_ai.response.id": f"msg_{call.id}",
            "gen_ai.usage.input_tokens": call.input + call.cache_read,
            "gen_ai.usage.cache_read.input_tokens": call.cache_read,
            "gen_ai.usage.output_tokens": call.output,
        }
        spans.append(span(call, call.id[:16], call.id[16:], usage))
        spans.append(span(call, call.id[16:], "root", usage | {"gen_ai.input.messages": call.text(2000)}))
    spans.append(span(calls[0], "root", "", {"task.id": calls[0].task}))
    for start in range(0, len(spans), 32):
        scope = f'{{"scope":{{"name":"app"}},"spans":[{",".join(spans[start : start + 32])}]}}'
        yield f'{{"resourceSpans":[{{"resource":{{"attributes":[]}},"scopeSpans":[{scope}]}}]}}'


def litellm(calls: list[Call]) -> Iterator[str]:
    for call in calls:
        counts = f'"prompt_tokens":{call.input + call.cache_read},"completion_tokens":{call.output}'
        yield (
            f'{{"id":"chatcmpl-{call.id}","trace_id":"{call.task}","call_type":"acompletion","cache_hit":null,'
            f'"status":"success","custom_llm_provider":"openai","startTime":{call.at.timestamp()},'
            f'"model":"{GPT[call.pick]}","metadata":{{"spend_logs_metadata":{{"task_id":"{call.task}"}},'
            f'"usage_object":{{{counts},"prompt_tokens_details":{{"cached_tokens":{call.cache_read}}}}}}},{counts},'
            f'"request_tags":[],"messages":[{{"role":"user","content":"{call.text(3000)}"}}]}}'
        )


def langfuse(calls: list[Call]) -> Iterator[str]:
    for call in calls:
        yield (
            f'{{"id":"{call.id}","trace_id":"{call.task}","type":"GENERATION","name":"chat","start_time":"{call.time}",'
            f'"provided_model_name":"{GPT[call.pick]}","metadata":{{"task_id":"{call.task}"}},"usage_details":'
            f'{{"input":{call.input},"input_cached_tokens":{call.cache_read},"output":{call.output}}},'
            f'"input":"{call.text(2000)}","output":"{call.text(400)}","updated_at":"{call.time}"}}'
        )


def agent_sdk(calls: list[Call]) -> Iterator[str]:
    """A run's stream of messages, and its result."""
    for line in claude_code(calls):
        yield line.replace('"sessionId"', '"session_id"')
    totals = {
        "inputTokens": sum(call.input for call in calls),
        "cacheReadInputTokens": sum(call.cache_read for call in calls),
        "cacheCreationInputTokens": sum(call.cache_write for call in calls),
        "outputTokens": sum(call.output for call in calls),
    }
    last = calls[-1]
    result = {"type": "result", "uuid": f"end-{last.id}", "session_id": last.task, "timestamp": last.time}
    yield json.dumps(result | {"modelUsage": {CLAUDE[last.pick]: totals}})


def bedrock(calls: list[Call]) -> Iterator[str]:
    for call in calls:
        yield (
            f'{{"schemaType":"ModelInvocationLog","timestamp":"{call.time}","requestId":"{call.id}",'
            f'"modelId":"us.anthropic.{CLAUDE[call.pick]}","requestMetadata":{{"task_id":"{call.task}"}},'
            f'"input":{{"inputBodyJson":{{"system":"{call.text(3000)}"}},"inputTokenCount":{call.input},'
            f'"cacheReadInputTokenCount":{call.cache_read}}},"output":{{"outputBodyJson":{{"id":"msg_{call.id}",'
            f'"content":"{call.text(400)}"}},"outputTokenCount":{call.output}}}}}'
        )


def gemini_cli(calls: list[Call]) -> Iterator[str]:
    yield f'{{"sessionId":"{calls[0].task}","startTime":"{calls[0].time}","kind":"main"}}'
    for call in calls:
        prompt = call.input + call.cache_read
        yield f'{{"id":"user-{call.id}","timestamp":"{call.time}","type":"user","content":"{call.text(2500)}"}}'
        yield (
            f'{{"id":"{call.id}","timestamp":"{call.time}","type":"gemini","content":"{call.text(400)}",'
            f'"model":"gemini-2.5-pro","tokens":{{"input":{prompt},"cached":{call.cache_read},'
            f'"output":{call.output},"total":{prompt + call.output}}}}}'
        )


# Each format's writer, its calls to a task, and whether a task has a file of its own.
WRITERS: dict[str, tuple[Callable[[list[Call]], Iterator[str]], int, bool]] = {
    "native": (native, 20, False),
    "native+usage": (native_with_usage, 20, False),
    "claude-code": (claude_code, 100, True),
    "codex": (codex, 100, True),
    "otel": (otel, 20, False),
    "litellm": (litellm, 20, False),
    "langfuse": (langfuse, 20, False),
    "agent-sdk": (agent_sdk, 100, True),
    "bedrock": (bedrock, 20, False),
    "gemini-cli": (gemini_cli, 100, True),
}


def write_logs(format: str, folder: Path, size: int, days: int = 30, first_day: date = FIRST_DAY) -> Written:
    """About `size` bytes of `*.jsonl`, spread evenly over the days. A later `first_day` adds to what is there."""
    writer, length, has_own_file = WRITERS[format]
    folder.mkdir(parents=True, exist_ok=True)
    written = call_count = output_tokens = 0
    for offset in range(days):
        day = first_day + timedelta(days=offset)
        dice = random.Random(day.toordinal())
        while written < size * (offset + 1) // days:
            calls = task_calls(dice, day, length)
            with (folder / f"{calls[0].task if has_own_file else day}.jsonl").open(
                "a", encoding="utf-8"
            ) as file:
                written += file.write("\n".join(writer(calls)) + "\n")
            call_count += length
            output_tokens += sum(call.output for call in calls)
    return Written(written, call_count, output_tokens)


def task_calls(dice: random.Random, day: date, length: int) -> list[Call]:
    bits = dice.getrandbits
    task, pick = f"task-{bits(48):012x}", bits(1)
    start = datetime.combine(day, time(), UTC) + timedelta(seconds=dice.randrange(86_400 - 10 * length))
    return [
        Call(
            f"{bits(128):032x}",
            task,
            start + timedelta(seconds=10 * step, milliseconds=bits(12)),
            pick,
            *(bits(12), bits(16), bits(11), bits(10) + 1),
        )
        for step in range(length)
    ]


def require_totals(folder: Path, *written: Written) -> None:
    """A timing counts only if the project in this folder found what was written."""
    with duckdb.connect(folder / "data" / "warehouse.duckdb", read_only=True) as warehouse:
        found = warehouse.execute(
            "select sum(calls * coalesce(summed_prompts, 1)), sum(output_tokens) from call_groups"
        ).fetchone()
    if found != (sum(each.calls for each in written), sum(each.output_tokens for each in written)):
        sys.exit(f"Wrote {written}, but the warehouse has {found}.")
