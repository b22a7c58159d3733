"""One reader of usage: each dialect, each format that can carry it, and replies that providers really sent."""

import json
from collections import Counter
from dataclasses import make_dataclass
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from tieout.connectors.logs.dialects import meanings
from tieout.connectors.logs.files import Block, split_lines
from tieout.connectors.logs.parsing import open_lines
from tieout.pipelines.database import working_connection
from tieout.pipelines.onboarding.doctor_logs import check_sources
from tieout.schemas.config.logs import LogSource
from tieout.schemas.project import load_project
from tieout.tagging import log_call, task

from .lines import MARKER, OPUS, claude, codex, langfuse, litellm, span

COUNTS = "input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"
UNTIED = "its counts do not come to its stated total"

# Each is a call of 50 uncached tokens, 30 read from the cache, 20 written to it and 9 of output, 4 of them reasoning.
SAME_CALL = {
    "anthropic": """"input_tokens": 50, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20,
        "output_tokens": 9""",
    "bedrock": """"inputTokens": 50, "cacheReadInputTokens": 30, "cacheWriteInputTokens": 20, "outputTokens": 9,
        "cacheDetails": [{"ttl": "5m", "inputTokens": 20}]""",
    "chat": """"prompt_tokens": 100, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 4},
        "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20}""",
    "chat in camel case": """"promptTokens": 100, "completionTokens": 9,
        "promptTokensDetails": {"cachedTokens": 30, "cacheWriteTokens": 20}""",
    "reasoning beside": """"prompt_tokens": 100, "completion_tokens": 5, "reasoning_tokens": 4, "total_tokens": 109,
        "cached_tokens": 30, "cache_write_tokens": 20""",
    "cache beside": """"prompt_tokens": 50, "completion_tokens": 9, "total_tokens": 109,
        "cache_read_input_tokens": 30, "cache_creation_input_tokens": 20""",
    "writes beside": """"prompt_tokens": 80, "completion_tokens": 9, "total_tokens": 109,
        "prompt_tokens_details": {"cached_tokens": 30}, "cache_creation_input_tokens": 20""",
    "gemini": """"prompt_token_count": 90, "tool_use_prompt_token_count": 10, "cached_content_token_count": 30,
        "cache_write_tokens": 20, "candidates_token_count": 5, "thoughts_token_count": 4""",
    "thoughts inside": """"promptTokenCount": 100, "cachedContentTokenCount": 30, "cache_write_tokens": 20,
        "candidatesTokenCount": 9, "thoughtsTokenCount": 4, "totalTokenCount": 109""",
    "codex": '"input_tokens": 100, "cached_input_tokens": 30, "cache_write_input_tokens": 20, "output_tokens": 9',
    "langchain": """"input_tokens": 100, "output_tokens": 9, "output_token_details": {"reasoning": 4},
        "input_token_details": {"cache_read": 30, "cache_creation": 20}""",
    "pydantic ai": """"input_tokens": 100, "cache_read_tokens": 30, "cache_write_tokens": 20, "output_tokens": 9,
        "details": {"input_tokens": 50, "cache_read_input_tokens": 30}, "requests": 1""",
    "agents sdk": """"requests": 1, "input_tokens": 100, "output_tokens": 9, "total_tokens": 109,
        "input_tokens_details": [{"cached_tokens": 30, "cache_write_tokens": 20}],
        "request_usage_entries": [{"input_tokens": 100, "output_tokens": 9}]""",
    "vercel": """"inputTokens": 100, "outputTokens": 9, "reasoningTokens": 4,
        "inputTokenDetails": {"noCacheTokens": 50, "cacheReadTokens": 30, "cacheWriteTokens": 20}""",
    "vercel's providers": """"inputTokens": {"total": 100, "noCache": 50, "cacheRead": 30, "cacheWrite": 20},
        "outputTokens": {"total": 9, "text": 5, "reasoning": 4}""",
    "crewai": '"prompt_tokens": 100, "cached_prompt_tokens": 30, "cache_creation_tokens": 20, "completion_tokens": 9',
    "qwen": """"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 30,
        "cache_creation_input_tokens": 20, "cache_creation": {"ephemeral_5m_input_tokens": 20}}""",
    "langfuse with predictions": """"input": 50, "input_cached_tokens": 30, "input_cache_creation": 20, "output": 5,
        "output_accepted_prediction_tokens": 1, "output_rejected_prediction_tokens": 3, "total": 109""",
    "langfuse": """"input": 50, "input_cached_tokens": 30, "input_cache_creation": 20, "output": 5,
        "output_reasoning_tokens": 4""",
}
USAGES = {name: json.loads(f"{{{members}}}") for name, members in SAME_CALL.items()}
CARRIERS = {
    "native": lambda name, usage: {"request_id": name, "model": OPUS, "usage": usage},
    "claude-code": lambda name, usage: claude(name, 0) | {"message": {"id": name, "usage": usage}},
    "codex": lambda name, usage: codex("token_usage_record", response_id=name, usage=usage),
    "litellm": lambda name, usage: litellm(name, 0, metadata={"usage_object": usage}),
    "langfuse": lambda name, usage: langfuse(name, usage),
}


@pytest.fixture
def read(tmp_path):
    def calls(format, lines, columns=COUNTS):
        """The columns of each call, by its id."""
        text = lines if isinstance(lines, str) else "".join(json.dumps(line) + "\n" for line in lines)
        block = Block(0, "head", "log", 1, split_lines(text.encode()))
        with working_connection(tmp_path) as connection:
            open_lines(connection, LogSource(paths=["log"], format=format), [block])
            query = f"select request_id, {columns} from new_lines where kind in ('call', 'rejected')"
            rows = connection.sql(query).fetchall()
        assert len({row[0] for row in rows}) == len(rows)
        return {row[0]: row[1:] for row in rows}

    return calls


def native(**usages):
    return [CARRIERS["native"](name, usage) for name, usage in usages.items()]


@pytest.mark.parametrize("format", CARRIERS)
def test_every_dialect_gives_the_same_counts_in_every_format(read, format):
    lines = [CARRIERS[format](name, usage) for name, usage in USAGES.items()]
    assert read(format, lines, f"{COUNTS}, usage_doubt") == dict.fromkeys(USAGES, (50, 30, 20, 9, None))


def test_tagging_logs_every_dialect_whole_and_no_text(read, tmp_path):
    with task("T", log=tmp_path / "log"):
        for name, usage in USAGES.items():
            log_call({"id": name, "usage": usage | {"note": MARKER, "more": [{"text": MARKER}]}})
        held = make_dataclass("Usage", USAGES["pydantic ai"])(**USAGES["pydantic ai"])
        log_call({"response_id": "object", "model_version": OPUS, "usage_metadata": held})
    text = (tmp_path / "log").read_text()
    assert MARKER not in text
    assert read("native", text) == dict.fromkeys([*USAGES, "object"], (50, 30, 20, 9))


def test_every_emitter_of_spans_gives_the_same_counts(read):
    def named(prefix, usage):
        return {prefix + name: count for name, count in usage.items()}

    vercel = {"inputTokens": 100, "cachedInputTokens": 30, "inputTokenDetails.cacheWriteTokens": 20}
    strands = {"input_tokens": 50, "cache_read_input_tokens": 30, "cache_write_input_tokens": 20}
    conventions = {"input_tokens": 100, "cache_read.input_tokens": 30, "cache_creation.input_tokens": 20}
    inference = {"prompt": 100, "prompt_details.cache_read": 30, "prompt_details.cache_write": 20}
    emitted = {
        "vercel": named("ai.usage.", vercel | {"outputTokens": 9}),
        "strands": named("gen_ai.usage.", strands | {"output_tokens": 9, "total_tokens": 109}),
        "conventions": named("gen_ai.usage.", conventions | {"output_tokens": 9}),
        "openinference": named("llm.token_count.", inference | {"completion": 9, "total": 109}),
        "claude": {
            "input_tokens": 50,
            "cache_read_tokens": 30,
            "cache_creation_tokens": 20,
            "output_tokens": 9,
        },
    }
    lines = [span(name, "", values | {"gen_ai.response.id": name}) for name, values in emitted.items()]
    assert read("otel", lines, f"{COUNTS}, usage_doubt") == dict.fromkeys(emitted, (50, 30, 20, 9, None))


@pytest.mark.parametrize("format", ["native", "claude-code", "litellm"])
def test_advisors_and_declined_attempts_are_calls_on_their_own_models(read, format):
    def step(kind, model, tokens, output):
        return {"type": kind, "model": model, "input_tokens": tokens, "output_tokens": output}

    steps = [
        step("message", "refused at once", 100, 0),
        step("message", "declined", 200, 2),
        step("message", "served", 3, 1),
        step("advisor_message", "advisor", 400, 4),
        step("fallback_message", "served", 4, 1),
    ]
    line = CARRIERS[format]("msg", {"input_tokens": 7, "output_tokens": 2, "iterations": steps})
    assert read(format, [line], "model, input_tokens, output_tokens") == {
        "msg": ("served", 7, 2),
        "msg:declined1": ("declined", 200, 2),
        "msg:advisor1": ("advisor", 400, 4),
    }


def test_the_steps_give_the_counts_whichever_of_them_the_top_level_adds_up(read):
    steps = [
        {"type": kind, "input_tokens": tokens, "cache_read_input_tokens": 2 * tokens, "output_tokens": 1}
        for kind, tokens in [("compaction", 1000), ("message", 1), ("advisor_message", 100), ("message", 10)]
    ]
    tops = {"first reply": (1, 2), "replies": (11, 2), "all steps": (1111, 4)}
    usages = {
        name: {
            "input_tokens": tokens,
            "cache_read_input_tokens": 2 * tokens,
            "output_tokens": output,
            "iterations": steps,
        }
        for name, (tokens, output) in tops.items()
    }
    calls = read("native", native(**usages))
    for name in tops:
        assert (calls[name], calls[f"{name}:advisor1"]) == ((1011, 2022, 0, 3), (100, 200, 0, 1))


def test_usage_that_is_known_to_leave_out_a_cost_is_in_doubt(read):
    plain = {"prompt_tokens": 9, "completion_tokens": 1}
    vercel = {"inputTokens": 9, "outputTokens": 1, "totalTokens": 10, "cachedInputTokens": 2}
    doubted = native(
        vercel5=vercel,
        delta={"output_tokens": 1},
        seconds=plain | {"prompt_audio_seconds": 240},
        tools=plain | {"num_server_side_tools_used": 3},
        fee=plain | {"cost": {"request_cost": 0.005}},
    )
    sound = native(
        vercel6=vercel | {"inputTokenDetails": {"cacheReadTokens": 2}},
        uncached=vercel | {"cachedInputTokens": 0},
        idle=plain | {"num_sources_used": 0},
    )
    sound.append({"request_id": "no writes to hide", "model": "gpt-5", "usage": vercel})
    calls = read("native", doubted + sound, "usage_doubt is not null")
    assert calls == {line["request_id"]: (line in doubted,) for line in doubted + sound}


def test_counts_that_a_line_has_but_does_not_give_are_a_doubt(read):
    plain = {"prompt_tokens": 90, "completion_tokens": 1}
    flat = {"model": OPUS, "input_tokens": 90, "output_tokens": 1}
    doubted = native(
        printed=plain | {"prompt_tokens_details": "PromptTokensDetails(cached_tokens=60)"},
        hidden=plain | {"prompt_tokens_details": "[Object]"},
        pairs=plain | {"prompt_tokens_details": [["cached_tokens", 60]]},
        realtime=plain | {"realtime_tokens": 5},
        searches=plain | {"image_searches": 5},
        vercel4={"promptTokens": 90, "completionTokens": 1, "cacheReadInputTokens": 60},
    )
    doubted += [
        {"request_id": name} | line
        for name, line in {
            "blank": flat | {"output_tokens": None},
            "renamed": {"model": OPUS, "prompt_tokens": 90, "output_tokens": 1},
            "spread": flat | {"cache_read_input_tokens": 60},
            "written": flat | {"cache_creation_input_tokens": 60},
            "nested": flat | {"input_tokens_details": {"cached_tokens": 60}},
            "reasoned": flat | {"reasoning_tokens": 9, "total_tokens": 100},
        }.items()
    ]
    sound = native(timed=plain | {"time_to_first_token": 3, "tokens_per_second": 9, "promptTime": 1})
    sound += [
        {"request_id": name} | line
        for name, line in {
            "omitted": {"model": OPUS, "input_tokens": 90, "max_output_tokens": 5},
            "embedded": flat | {"model": "text-embedding-3-small", "output_tokens": None},
            "both": flat | {"cache_read_tokens": 60, "cached_tokens": 60, "total_tokens": 151},
            "uncached": flat | {"cached_tokens": 0, "total_tokens": 91},
        }.items()
    ]
    calls = read("native", doubted + sound, "usage_doubt is not null")
    assert calls == {line["request_id"]: (line in doubted,) for line in doubted + sound}


def test_counts_are_found_wherever_a_format_keeps_them(read):
    searched = {"input_tokens": 1, "output_tokens": 1}
    lines = native(
        pydantic=searched | {"details": {"web_search_requests": 3}},
        openrouter=searched | {"server_tool_use_details": {"web_search_requests": 3}},
    )
    assert read("native", lines, "web_search_requests") == {"pydantic": (3,), "openrouter": (3,)}
    spans = [
        span("searched", "", {"gen_ai.usage.details.web_search_requests": 3}, tokens=9),
        span(
            "cached",
            "",
            {"ai.response.providerMetadata": '{"anthropic":{"cacheReadInputTokens":5}}'},
            tokens=9,
        ),
    ]
    assert read("otel", spans, "web_search_requests, usage_doubt is not null") == {
        "t1:searched": (3, False),
        "t1:cached": (None, True),
    }
    reply = litellm("reply", 90, response={"usage": {"prompt_tokens_details": {"cached_tokens": 60}}})
    assert read("litellm", [reply], "input_tokens, cache_read_tokens") == {"reply": (30, 60)}


def test_a_call_that_was_turned_away_is_none_and_another_failure_is_in_doubt(read):
    def lines(name, error):
        failed = span(name, "", {"gen_ai.response.id": name, "error.type": error}, tokens=9)
        failed["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["status"] = {"code": 2}
        return {
            "native": {"request_id": name, "model": OPUS, "input_tokens": 9, "error": {"message": error}},
            "litellm": litellm(name, 9, status="failure", error_str=error, completion_tokens=0),
            "langfuse": langfuse(name, {"input": 9}, level="ERROR", status_message=error),
            "otel": failed,
        }

    refused, cut = lines("refused", "RateLimitError"), lines("cut", "cut after 60.429 s")
    for format in refused:
        calls = read(format, [refused[format], cut[format]], "input_tokens, usage_doubt is not null")
        assert calls == {"cut": (9, True)}, format
    own = [
        {
            "request_id": "replied",
            "model": OPUS,
            "input_tokens": 9,
            "output_tokens": 1,
            "error": "overloaded",
        },
        {"request_id": "fine", "model": OPUS, "input_tokens": 9, "error": False, "status": 200},
        {"request_id": "step", "model": OPUS, "status_code": 429},
    ]
    assert read("native", own, "usage_doubt is not null") == {"replied": (True,), "fine": (False,)}


def test_a_total_that_may_leave_out_the_cache_does_not_put_it_inside_the_input(read):
    plain = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    lines = native(
        small=plain | {"cache_read_input_tokens": 30},
        writes=plain | {"cacheWriteInputTokens": 30},
        large=plain | {"cache_read_input_tokens": 300},
        counted=plain | {"cache_read_input_tokens": 30, "total_tokens": 135},
        part=plain | {"input_tokens_details": {"cached_tokens": 30}},
    )
    columns = "input_tokens, usage_doubt is not null"
    assert read("native", lines, columns) == {
        "small": (100, True),
        "writes": (100, True),
        "large": (100, False),
        "counted": (100, False),
        "part": (70, False),
    }
    strands = {"gen_ai.usage.cache_read_input_tokens": 30, "gen_ai.usage.total_tokens": 100}
    assert read("otel", [span("a", "", strands, tokens=100)], columns) == {"t1:a": (70, True)}


def test_two_names_for_one_count_must_agree(read):
    plain = {"input_tokens": 50, "output_tokens": 5}
    doubted = native(
        output=plain | {"completion_tokens": 900},
        input=plain | {"prompt_tokens": 900},
        reads=plain | {"cached_tokens": 1, "cache_read_input_tokens": 2},
        writes=plain | {"cache_write_tokens": 1, "cache_creation_input_tokens": 2},
    )
    compacted = {"cache_read_input_tokens": 10, "compaction_cache_read_input_tokens": 20}
    compacted |= {"compaction_input_tokens": 7, "compaction_output_tokens": 2, "compaction_iterations": 1}
    sound = native(
        same=plain | {"completion_tokens": "5.0", "prompt_tokens": 50},
        blank=plain | {"completion_tokens": 0},
        whole=plain | {"prompt_tokens": 80, "cache_read_input_tokens": 30},
        pydantic=plain | {"cache_read_tokens": 30, "details": compacted},
    )
    differ = "it gives one count under two names, and they differ"
    assert read("native", doubted + sound, "usage_doubt") == {
        line["request_id"]: (differ if line in doubted else None,) for line in doubted + sound
    }


@pytest.mark.parametrize("format", ["native", "claude-code", "litellm", "langfuse"])
def test_a_usage_of_zeros_is_no_usage(read, format):
    line = CARRIERS[format]("zeros", {"input_tokens": 0, "output_tokens": 0})
    assert read(format, [line], "kind, input_tokens") == {"zeros": ("call", None)}


def test_an_advisor_that_has_a_line_of_its_own_too_counts_once(read):
    advice = {"type": "advisor_message", "input_tokens": 5}
    lines = native(**{"msg": {"input_tokens": 1, "iterations": [advice]}, "msg:0": advice})
    assert read("native", lines, "input_tokens") == {"msg": (1,), "msg:advisor1": (5,)}


def test_tiers_media_and_long_writes_are_read_from_the_usage(read):
    def modalities(**counts):
        return [{"modality": name, "tokenCount": count} for name, count in counts.items()]

    lines = native(
        vertex={
            "promptTokenCount": 100,
            "cachedContentTokenCount": 30,
            "promptTokensDetails": modalities(TEXT=10, AUDIO=60, IMAGE=20, DOCUMENT=10),
            "cacheTokensDetails": modalities(AUDIO=30),
            "trafficType": "ON_DEMAND_FLEX",
        },
        realtime={"input_tokens": 1, "output_tokens": 9, "output_token_details": {"audio_tokens": 6}},
        langchain={"input_tokens": 9, "input_token_details": {"priority": 6, "priority_cache_read": 3}},
        bedrock={"inputTokens": 1, "cacheDetails": [{"ttl": "1h", "inputTokens": 8}]},
    )
    assert read("native", lines, "input_tokens, cache_write_1h_tokens, service_tier, media_tokens") == {
        "vertex": (70, None, "flex", '{"input_audio":30,"cache_read_audio":30,"input_image":30}'),
        "realtime": (1, None, None, '{"output_audio":6}'),
        "langchain": (6, None, "priority", None),
        "bedrock": (1, 8, None, None),
    }


def test_litellm_counts_a_finished_batch_and_names_tiers(read):
    lines = [
        litellm("made", 0, call_type="acreate_batch"),
        litellm("poll", 0, call_type="aretrieve_batch"),
        litellm("batch_1_batch_cost", 25, call_type="aretrieve_batch"),
        litellm("row", 1, metadata={"cost_breakdown": {"service_tier": "flex"}}),
        litellm(
            "payload", 2, response={"service_tier": "default"}, model_parameters={"service_tier": "flex"}
        ),
    ]
    assert read("litellm", lines, "input_tokens, service_tier") == {
        "batch_1": (25, "batch"),
        "row": (1, "flex"),
        "payload": (2, "standard"),
    }


def test_writes_that_may_or_may_not_be_inside_an_old_litellm_prompt_are_in_doubt(read):
    usage = {"prompt_tokens_details": {"cached_tokens": 30}, "cache_creation_input_tokens": 20}
    lines = [litellm(f"of {prompt}", prompt, metadata={"usage_object": usage}) for prompt in (40, 80)]
    assert read("litellm", lines, "input_tokens, usage_doubt is not null") == {
        "of 40": (10, False),
        "of 80": (50, True),
    }


def test_a_langfuse_generation_that_repeats_those_inside_it_is_no_call(read):
    lines = [
        langfuse("wrapper", {"input": 7}),
        langfuse("between", {}, type="SPAN", parent_observation_id="wrapper"),
        langfuse("inner", {"input": 7}, parent_observation_id="between"),
        langfuse("asker", {"input": 0, "input_priority": 13}),
        langfuse(
            "asked", {"input": 2}, parent_observation_id="asker", model_parameters='{"service_tier": "flex"}'
        ),
    ]
    assert read("langfuse", lines, "input_tokens, service_tier") == {
        "inner": (7, None),
        "asker": (13, "priority"),
        "asked": (2, "flex"),
    }


def test_an_agents_span_counts_only_where_its_calls_are_missing(read):
    agent, tool = {"gen_ai.operation.name": "invoke_agent"}, {"ai.operationId": "ai.toolCall"}
    lines = [
        *(span("agent", "", agent, tokens=3), span("a", tokens=1), span("b", tokens=2)),
        span("agent", "", agent, tokens=4, trace="alone"),
        *(span("agent", "", agent, tokens=9, trace="part"), span("a", tokens=5, trace="part")),
        span("asks", tokens=6, trace="tool"),
        span("tool", "asks", tool, trace="tool"),
        span("inside", "tool", tokens=7, trace="tool"),
    ]
    calls = read("otel", lines, "input_tokens, usage_doubt is not null")
    assert sorted(calls.values()) == [*((tokens, False) for tokens in (1, 2, 4, 5, 6, 7)), (9, True)]


def test_a_call_in_doubt_keeps_its_counts_and_doctor_names_it(scenario):
    scenario.call("short", usage={"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 9})
    scenario.call("odd", usage={"input_tokens": 5, "extra": {"ocr_tokens": 3, "idle_tokens": 0}, "cost": 2})
    scenario.call("fee", input_tokens=5, tool_fees_usd="free")
    scenario.call("sound", usage={"prompt_tokens": 5, "total_tokens": 5, "prompt_time": 0.2})
    assert scenario.tokens_by_task() == dict.fromkeys(["short", "odd", "fee", "sound"], 5)
    doubts = {
        "short": UNTIED,
        "odd": "it has token counts under unknown names: extra.ocr_tokens",
        "fee": "its tool_fees_usd is not an amount from 0 to 999,999",
    }
    assert dict(scenario.rows("select task_id, usage_doubt from calls")) == doubts | {
        "fee": None,
        "sound": None,
    }
    of_fee = (
        "select doubt, less_usd, more_usd from task_doubts where task_id = 'fee' and doubt <> 'missing_bill'"
    )
    assert scenario.rows(of_fee) == [("unknown_fee", 0, None)]
    [checkup] = check_sources(load_project(scenario.folder / "tieout.toml"), datetime.now(UTC).date(), {})
    for number, doubt in enumerate(doubts.values(), 1):
        assert f"1 call in doubt, as at logs/agent.jsonl:{number}: {doubt}." in str(checkup.findings)


def test_every_token_count_that_genai_prices_extracts_has_a_meaning():
    def dotted(path):
        steps = [path] if isinstance(path, str) else path
        names = [step if isinstance(step, str) else step.match.equals.lower() for step in steps]
        return ".".join(names if all(isinstance(step, str) for step in steps) else names[:-1])

    paths = {
        dotted(mapping.path)
        for provider in providers
        for extractor in provider.extractors or ()
        for mapping in extractor.mappings
        if mapping.dest.endswith("_tokens")
    }
    # Perplexity's citations have a price of their own, which no column holds. They put a call in doubt.
    assert paths - meanings().keys() == {"citation_tokens"}


def extracted(reply):
    """What genai-prices makes of a reply, as the provider and API that its shape shows."""
    usage = reply.get("usage", {})
    provider, flavor = next(
        way
        for fits, *way in [
            ("usageMetadata" in reply, "google", "default"),
            ("meta" in reply, "cohere", "embeddings"),
            ("billed_units" in usage, "cohere", "default"),
            ("inputTokens" in usage, "aws", "default"),
            ("input_tokens_details" in usage, "openai", "responses"),
            ("input_tokens" in usage, "anthropic", "default"),
            ("completion_tokens" in usage, "openai", "chat"),
            (True, "openai", "embeddings"),
        ]
        if fits
    )
    [maker] = [each for each in providers if each.id == provider]
    return maker.extract_usage(reply, api_flavor=flavor)[1]


def test_recorded_replies_tie_and_agree_with_genai_prices(samples, scenario):
    replies = list(map(json.loads, (samples / "usage" / "recorded-replies.jsonl").read_text().splitlines()))
    for number, reply in enumerate(replies):
        usage = reply.get("usage") or reply.get("usageMetadata") or reply["meta"]
        model = reply.get("model") or reply.get("modelVersion")
        scenario.call(str(number), model=model, usage=usage, request_id=f"reply-{number}")
    scenario.run()
    rows = scenario.rows(
        f"select task_id::int, usage_doubt, provider, model, service_tier, list_usd::double, {COUNTS} "
        "from calls where not contains(request_id, ':advisor')"
    )
    assert len(rows) + 1 == len(replies) == 1577
    assert scenario.rows("select count(*) from activity where is_model_call") == [
        (1,)
    ]  # its usage is all zeros
    assert scenario.rows("select count(*) from calls where contains(request_id, ':advisor')") == [(3,)]
    assert Counter(doubt for _, doubt, *_ in rows if doubt) == {
        UNTIED: 2,
        "it counts output but no input": 1,
        "its list price leaves out the search that each request makes": 2,
        "its list price leaves out the price of audio tokens": 2,
    }

    priced, wrong = 0, []
    for number, doubt, provider, model, tier, dollars, uncached, reads, writes, output in rows:
        reply = replies[number]
        usage = reply.get("usage") or reply.get("usageMetadata") or {}
        total = usage.get("total_tokens") or usage.get("totalTokens") or usage.get("totalTokenCount")
        assert doubt or total in (None, uncached + reads + writes + output), reply

        theirs = extracted(reply)
        # genai-prices leaves out compactions, which Anthropic's SDK says are not in the top-level counts, and reads
        # that Mistral or a compatible seller lists under a name of its own.
        extra = [step for step in usage.get("iterations", ()) if step["type"] == "compaction"]
        own_reads = usage.get("num_cached_tokens") or (
            "prompt_tokens" in usage and usage.get("cached_tokens")
        )
        extra_writes = sum(step["cache_creation_input_tokens"] for step in extra)
        assert (uncached + reads + writes, reads, writes, output) == (
            (theirs.input_tokens or 0) + extra_writes + sum(step["input_tokens"] for step in extra),
            own_reads or theirs.cache_read_tokens or 0,
            (theirs.cache_write_tokens or 0) + extra_writes,
            (theirs.output_tokens or 0) + sum(step["output_tokens"] for step in extra),
        ), reply
        # It knows no tiers either, and charges for a free model that it does not list.
        if extra or own_reads or tier == "flex" or not model or model.endswith(":free"):
            continue
        try:
            when = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)
            price = genai_prices.calc_price(theirs, model, genai_request_timestamp=when)
        except LookupError:
            continue
        priced += 1
        if dollars != pytest.approx(float(price.total_price), abs=1e-9):
            wrong.append((number, provider, model, dollars, float(price.total_price)))
    # It takes this distillation, by how its name begins, for the far larger model.
    assert [row[2:4] for row in wrong] == [("deepseek-r1-distill-llama-70b", None)] * 2
    assert priced > 1000


def test_a_text_models_usage_with_no_count_of_output_is_in_doubt(read):
    doubted = native(absent={"prompt_tokens": 9}, blank={"input_tokens": 9, "output_tokens": None})
    sound = native(
        zero={"input_tokens": 9, "output_tokens": 0}, total={"promptTokenCount": 9, "totalTokenCount": 9}
    )
    sound.append({"request_id": "vector", "model": "text-embedding-3-small", "usage": {"prompt_tokens": 9}})
    sound.append({"request_id": "flat", "model": OPUS, "input_tokens": 9})
    calls = read("native", doubted + sound, "usage_doubt is not null")
    assert calls == {line["request_id"]: (line in doubted,) for line in doubted + sound}
