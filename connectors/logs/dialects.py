"""Every name under which a usage object holds a count, and what it means. sql/usage.sql reads usage by this table.

A name is a path with dots, in snake case, and stands for its camel-case spelling too. An entry of a list is named by
its modality or its cache lifetime. These meanings say more than their word:

    prompt             input that includes the cached tokens
    input              input that includes them only if they are `cached` or `written`
    rest               input that includes no other count. Its output includes none either
    billed             the input that is charged for, whatever else is listed
    cached, written    cache reads and writes that are listed as a part of the input
    read, write        cache reads and writes that are listed on their own
    reasoning          a part of the output
    thoughts, fetched  reasoning beside the output, and what tools fetched, beside the input
    requests           how many requests the counts add up
    unpriced           something that is charged for, and that no column holds
    ignored            a part or a copy of another count, at no price of its own, or else a time or an amount of money
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache

Names = Mapping[str, str]  # each meaning's names, with spaces between them
MEDIA = ("audio", "image", "video")


def under(parents: str, names: Names) -> Iterator[tuple[str, str]]:
    """Each name after each parent, with its meaning."""
    for meaning, listed in names.items():
        for parent in parents.split() or [""]:
            yield from ((parent + name, meaning) for name in listed.split())


def media(side: str) -> dict[str, str]:
    return {f"{side}_{kind}": f"{kind} {kind}_tokens" for kind in MEDIA}


def gemini_list(parents: str, side: str) -> Iterator[tuple[str, str]]:
    return under(parents, media(side) | {f"{side}_pages": "document", "ignored": "text modality_unspecified"})


TOP = {
    "prompt": """prompt_tokens prompt_token_count request_tokens prompt prompt_eval_count total_input_tokens
        input_tokens.total""",
    "input": "input_tokens",
    "rest": "input",  # Langfuse
    "billed": "billed_units.input_tokens",  # Cohere
    "output": """output_tokens completion_tokens candidates_token_count response_token_count response_tokens output
        completion eval_count total_output_tokens billed_units.output_tokens output_tokens.total""",
    "total": "total_tokens total_token_count total",
    "cached": """cached_tokens cached_input_tokens cached_content_token_count prompt_cache_hit_tokens num_cached_tokens
        cached_prompt_text_tokens total_cached_tokens cache_read_tokens input_tokens.cached
        details.cached_tokens details.cache_read_tokens details.cache_read_input_tokens
        details.cached_content_tokens cached_prompt_tokens input_tokens.cache_read""",
    "written": """cache_write_tokens cache_write_input_tokens input_tokens.cache_write
        details.cache_write_tokens details.cache_creation_input_tokens""",
    # Bedrock's and Cursor's names are spelt out, since in snake case they are Codex's and Pydantic AI's.
    "read": "cache_read_input_tokens cache_read.input_tokens cache_read_input_token_count cacheReadTokens cache_read",
    "write": """cache_creation_input_tokens cache_creation.input_tokens cache_write.input_tokens cache_creation_tokens
        cache_write_input_token_count cacheWriteInputTokens cacheWriteTokens cache_creation cache_write""",
    "write_5m": """cache_creation.ephemeral_5m_input_tokens details.ephemeral_5m_input_tokens cache_details.5m
        ephemeral_5m_input_tokens cache_creation_5m""",
    "write_1h": """cache_creation.ephemeral_1h_input_tokens details.ephemeral_1h_input_tokens cache_details.1h
        ephemeral_1h_input_tokens cache_creation_1h""",
    "reasoning": """reasoning_tokens reasoning reasoning_output_tokens reasoning.output_tokens output_tokens.reasoning
        thinking_tokens details.reasoning_tokens details.thinking_tokens details.thoughts_tokens""",
    "thoughts": "thoughts_token_count total_thought_tokens",
    "fetched": "tool_use_prompt_token_count total_tool_use_tokens",
    "cached_audio": "cache_audio_read_tokens",
    "searches": """server_tool_use.web_search_requests web_search_requests num_search_queries
        details.web_search_requests server_tool_use_details.web_search_requests""",
    "requests": "requests successful_requests num_model_requests",
    "unpriced": """prompt_audio_seconds num_sources_used num_server_side_tools_used billed_units.search_units
        cost.request_cost""",
    "tier": "service_tier traffic_type",
    "speed": "speed",
    "geo": "inference_geo",
    "ignored": """prompt_cache_miss_tokens tokens.input_tokens tokens.output_tokens iterations request_usage_entries
        details.input_tokens details.output_tokens details.accepted_prediction_tokens details.rejected_prediction_tokens
        details.audio_tokens details.text_prompt_tokens details.audio_prompt_tokens details.text_cache_tokens
        details.audio_cache_tokens details.text_candidates_tokens details.tool_use_prompt_tokens
        details.text_tool_use_prompt_tokens details.prompt_cache_hit_tokens details.prompt_cache_miss_tokens
        details.compaction_input_tokens details.compaction_output_tokens details.compaction_cache_read_input_tokens
        details.compaction_cache_creation_input_tokens
        server_tool_use.web_fetch_requests input_tokens.no_cache output_tokens.text
        queue_time prompt_time completion_time total_time cost is_byok cost_details.upstream_inference_cost
        cost_details.upstream_inference_prompt_cost cost_details.upstream_inference_completions_cost
        cost_details.upstream_inference_input_cost cost_details.upstream_inference_output_cost""",
}
# LangChain puts a tier's name before some of these, and Langfuse joins them to `input_` and `output_`.
INPUT_DETAILS = media("input") | {
    "cached": """cached_tokens cache_read cache_read_tokens cache_read_input_tokens priority_cache_read
        flex_cache_read""",
    "written": """cache_write_tokens cache_write cache_creation cache_creation_tokens cache_creation_input_tokens
        priority_cache_creation flex_cache_creation""",
    "write_5m": """ephemeral_5m_input_tokens cache_creation_token_details.ephemeral_5m_input_tokens
        cache_creation_5m cache_creation.ephemeral_5m_input_tokens""",
    "write_1h": """ephemeral_1h_input_tokens cache_creation_token_details.ephemeral_1h_input_tokens
        cache_creation_1h cache_write_tokens_details.ttl_12h_tokens""",
    **{f"cached_{kind}": f"cached_tokens_details.{kind}_tokens" for kind in MEDIA},
    "input_text": "text text_tokens",
    "priority": "priority",
    "flex": "flex",
    "ignored": "no_cache_tokens cached_tokens_details.text_tokens cache_write_tokens_details.ttl_30m_tokens",
}
OUTPUT_DETAILS = media("output") | {
    "reasoning": "reasoning_tokens reasoning thinking_tokens priority_reasoning flex_reasoning",
    "output_text": "text text_tokens",
    "accepted": "accepted_prediction_tokens",
    "rejected": "rejected_prediction_tokens",
    "tier_output": "priority flex",
}


def camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


@cache
def meanings() -> dict[str, str]:
    names = dict(
        [
            *gemini_list("prompt_tokens_details. prompt_token_details.", "input"),
            *gemini_list("cache_tokens_details.", "cached"),
            *gemini_list("tool_use_prompt_tokens_details.", "fetched"),
            *gemini_list("candidates_tokens_details. response_tokens_details.", "output"),
            *under(
                "prompt_tokens_details. prompt_details. input_tokens_details. input_token_details. input_",
                INPUT_DETAILS,
            ),
            *under(
                "completion_tokens_details. completion_details. output_tokens_details. output_token_details. output_",
                OUTPUT_DETAILS,
            ),
            *under("", TOP),
        ]
    )
    return {camel_case(name): meaning for name, meaning in names.items()} | names
