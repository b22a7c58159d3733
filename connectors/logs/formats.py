"""Each log format: where its fields are. Its SQL file turns them into the `parsed` view."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tieout.connectors.logs.paths import Shape
from tieout.schemas.config.logs import LABEL_FIELDS, LOG_FIELDS


@dataclass(frozen=True)
class Format:
    paths: Mapping[str, str]  # each field's paths, best first, with spaces between them
    shapes: Mapping[str, Shape] = field(default_factory=dict)  # of the fields that are not wanted as text
    assumed: tuple[str, ...] = ()  # the fields that it fills in for want of the user's own
    has_context: bool = False  # a line's meaning depends on those above it, so a grown file is parsed whole
    sign: str = ""  # a pattern that some line of such a log matches. `init` tries no format without it
    root: str = ""  # what the user's paths begin with
    is_wrapped: bool = False  # a line can hold several records, which NAME-lines.sql takes out


def texts(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), "varchar")


NATIVE = Format(
    {name: name for name in LOG_FIELDS}
    | {
        "result": "result outcome",
        "status": "status_code status",
        # What a usage leaves in a line that it was spread into. These only check the line's own counts.
        "other_reads": """cached_tokens cached_input_tokens cache_read_input_tokens
            prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens""",
        "other_writes": "cache_creation_input_tokens cache_creation_tokens",
        "total": "total_tokens",
    }
)

CLAUDE_CODE = Format(
    {
        "type": "type",
        "timestamp": "timestamp",
        "run_id": "sessionId",
        "session_id": "sessionId",
        "stream_id": "session_id",
        "copied_from": "forkedFrom.sessionId",
        "is_sidechain": "isSidechain",
        "model": "message.model",
        "request_id": "message.id requestId uuid",
        "usage": "message.usage",
        "blocks": "message.content",
    },
    {"blocks": [texts("type id name")]},
    assumed=("task_id", "role", "run_id"),
    sign='"assistant"',
)

CODEX_USAGE = texts("input_tokens cached_input_tokens cache_write_input_tokens output_tokens")
CODEX = Format(
    {
        "type": "type",
        "subtype": "payload.type",
        "timestamp": "timestamp",
        "ordinal": "ordinal",
        "first_own_ordinal": "payload.subagent_history_start_ordinal",
        "run_id": "payload.id",
        "thread_id": "payload.id",
        "root_id": "payload.session_id",
        "spawned_by": "payload.parent_thread_id payload.source.subagent.thread_spawn.parent_thread_id",
        "forked_from": "payload.forked_from_id",
        "turn_id": "payload.turn_id",
        "provider": "payload.model_provider",
        "model": "payload.model payload.info.model",
        "service_tier": "payload.thread_settings.service_tier",
        "request_id": "payload.response_id payload.call_id",
        "tool": "payload.name",
        "reported": "payload.usage payload.info.last_token_usage",
        "running": "payload.info.total_token_usage",
    },
    {"running": CODEX_USAGE},
    assumed=("task_id", "role", "run_id"),
    has_context=True,
    root="payload.",
    sign='"payload"',
)

AGENT_SDK = Format(
    {
        "type": "type",
        "timestamp": "timestamp",
        "task_id": "task_id",
        "run_id": "session_id",
        "session_id": "session_id",
        "transcript_id": "sessionId",
        "subtype": "subtype",
        "uuid": "uuid",
        "result_index": "result_index",
        "version": "claude_code_version",
        "first_model": "model",
        "model": "message.model",
        "request_id": "message.id uuid",
        "usage": "message.usage",
        "blocks": "message.content",
        "own_usage": "usage",
        "by_model": "modelUsage model_usage",
        "turns": "num_turns",
        "spawned": "subagent_stats.spawned",
    },
    {"blocks": [texts("type id name")]},
    assumed=("task_id", "run_id"),
    sign='"(session_id|modelUsage|model_usage)"',
    has_context=True,
)

GEMINI_CLI = Format(
    {
        "type": "type",
        "timestamp": "timestamp",
        "run_id": "sessionId",
        "session_id": "sessionId",
        "session_kind": "kind",
        "change": "$set $rewindTo",
        "stats": "stats",
        "model": "model",
        "request_id": "id",
        "tokens": "tokens",
        "tools": "toolCalls",
    },
    {"tools": [texts("id name")]},
    assumed=("task_id", "role", "run_id"),
    has_context=True,
    is_wrapped=True,
    sign='"gemini"',
)

BEDROCK = Format(
    {name: f"requestMetadata.{name}" for name in LABEL_FIELDS if not name.endswith(("scope_id", "key_id"))}
    | {
        "type": "schemaType",
        "timestamp": "timestamp",
        "model": "modelId",
        "request_id": "requestId",
        "error": "errorCode",
        "prompt": "input.inputTokenCount",
        "cached": "input.cacheReadInputTokenCount",
        "written": "input.cacheWriteInputTokenCount",
        "completion": "output.outputTokenCount",
        "body": "output.outputBodyJson",
    },
    is_wrapped=True,
    sign="ModelInvocationLog",
)

LITELLM = Format(
    {
        "timestamp": "startTime",
        "task_id": "metadata.spend_logs_metadata.task_id request_tags[task:]",
        "run_id": "trace_id session_id",
        "session_id": "trace_id session_id",
        "provider": "custom_llm_provider",
        "model": "model",
        "request_id": "request_id id",
        "prompt": "prompt_tokens",
        "completion": "completion_tokens",
        "service_tier": "cost_breakdown.service_tier response.service_tier model_parameters.service_tier",
        "metadata": "metadata",  # wanted whole, because a spend row has it as JSON text
        "usage": "response.usage hidden_params.usage_object",
        "error": "error_information.error_code error_str",
        "call_type": "call_type",
        "status": "status",
        "cache_hit": "cache_hit",
    },
    assumed=("run_id",),
)

LANGFUSE = Format(
    {
        "type": "type",
        "timestamp": "start_time startTime",
        "updated_at": "updated_at updatedAt",
        "task_id": "metadata.task_id",
        "run_id": "trace_id traceId",
        "session_id": "session_id sessionId trace_id traceId",
        "release": "release",
        "model": "provided_model_name providedModelName model",
        "request_id": "id",
        "trace_id": "trace_id traceId",
        "parent_span_id": "parent_observation_id parentObservationId",
        "usage": "usage_details usageDetails",
        "parameters": "model_parameters modelParameters",
        "tool": "name",
        "level": "level",
        "error": "status_message statusMessage",
        "metadata": "metadata",  # wanted whole, because a CSV export has it as JSON text
    },
    assumed=("run_id",),
)

# These are names of span attributes. One span may have several names for one value. spans.sql finds the counts.
OTEL = Format(
    {
        "task_id": "task.id task_id",
        "attempt": "task.attempt",
        "agent": "gen_ai.agent.name",
        "provider": "gen_ai.provider.name gen_ai.system llm.provider llm.system ai.model.provider",
        "server": "server.address",
        "model": "gen_ai.response.model llm.model_name gen_ai.request.model embedding.model_name ai.model.id",
        "request_id": "gen_ai.response.id",
        "service_tier": """openai.response.service_tier gen_ai.openai.response.service_tier
            anthropic.response.service_tier openai.request.service_tier gen_ai.openai.request.service_tier""",
        "speed": "speed",
        "error": "error.type",
        "provider_metadata": "ai.response.providerMetadata",
        # Claude Code's own names, which mean other things elsewhere.
        "claude_session": "session.id",
        "claude_model": "model",
        "claude_request": "request_id",
        "action": "gen_ai.operation.name openinference.span.kind llm.request.type traceloop.span.kind ai.operationId",
        "tool": "gen_ai.tool.name tool.name traceloop.entity.name ai.toolCall.name",
    },
    sign='"(resourceSpans|batches|resourceLogs)"',
)

FORMATS = {
    "native": NATIVE,
    "otel": OTEL,
    "claude-code": CLAUDE_CODE,
    "codex": CODEX,
    "litellm": LITELLM,
    "langfuse": LANGFUSE,
    "agent-sdk": AGENT_SDK,
    "bedrock": BEDROCK,
    "gemini-cli": GEMINI_CLI,
}
