"""What providers accept on a request, and what their responses say about its cost."""

import re
from typing import Any, Literal

from tieout.tagging.variables import current

# The task ids that each API accepts. Anthropic forbids email addresses.
ACCEPTED_IDS = {
    "anthropic": r"[^@]{1,256}",
    "openai": r".{1,512}",
    "openrouter": r".{1,256}",
    "bedrock": r"(?a)[a-zA-Z0-9\s:_@$#=/+,.-]{1,256}",
}
# Resellers serve other makers' models. Their response ids tell whose bill the call is on.
RESELLERS = {"gen-": "openrouter", "msg_bdrk_": "bedrock", "msg_vrtx_": "vertex"}
ID_NAMES = ("id", "response_id", "responseId", "provider_response_id")
MODEL_NAMES = ("model", "model_version", "modelVersion")
USAGE_NAMES = ("usage", "usage_metadata", "usageMetadata")
# The only text of a usage that is logged: these label its counts.
LABELS = {"type", "model", "modality", "ttl", "speed", "inference_geo"}
LABELS |= {"service_tier", "serviceTier", "traffic_type", "trafficType"}


def request_fields(provider: Literal["anthropic", "openai", "openrouter", "bedrock"]) -> dict[str, Any]:
    """Keyword arguments that send the task id with a request, or none where it would get the request refused.

    OpenAI's Chat Completions takes them only with `store=True`; its Responses API always does.
    """
    if provider not in ACCEPTED_IDS:
        raise ValueError(f"Unknown provider {provider!r}. Choose from: {', '.join(ACCEPTED_IDS)}.")
    task_id = current().fields.get("task_id", "")
    if not re.fullmatch(ACCEPTED_IDS[provider], task_id):
        return {}
    return {
        "anthropic": {"metadata": {"user_id": task_id}},
        "openai": {"metadata": {"task_id": task_id}},
        "openrouter": {"extra_body": {"session_id": task_id}},
        "bedrock": {"requestMetadata": {"task_id": task_id}},
    }[provider]


def members(value: object) -> dict[str, Any]:
    """The fields of a dict, a dataclass or an SDK object, with those that are newer than the SDK. Not to be changed."""
    if isinstance(value, dict):
        return value
    if not hasattr(value, "__pydantic_extra__"):
        return {name: getattr(value, name, None) for name in getattr(value, "__dataclass_fields__", ())}
    return vars(value) | value.__pydantic_extra__ if value.__pydantic_extra__ else vars(value)


def numbers(value: object) -> Any:
    """The numbers in a usage, under the provider's own names, with their labels. None where there are none."""
    if isinstance(value, (int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [numbers(part) for part in value]
    kept = {
        name: part if name in LABELS and isinstance(part, str) else numbers(part)
        for name, part in members(value).items()
        if part is not None
    }
    return {name: part for name, part in kept.items() if part is not None} or None


def first_of(reply: dict[str, Any], *names: str) -> Any:
    return next(filter(None, map(reply.get, names)), None)


def call_line(response: object) -> dict[str, Any]:
    """The usage goes in as the provider gave it, so that the log reader alone knows each one's rules."""
    reply = members(response)
    if reply.keys().isdisjoint(("model", *USAGE_NAMES)):
        raise TypeError(
            "give log_call the response itself, awaited and parsed, or the result of `stream=True`. "
            "From a `.stream()` helper, give it the result of `get_final_...()`."
        )
    # A LangChain message can have an id of its own.
    request_id = members(reply.get("response_metadata")).get("id") or first_of(reply, *ID_NAMES)
    usage = numbers(first_of(reply, *USAGE_NAMES))
    return {
        "provider": reseller(request_id or ""),
        "model": first_of(reply, *MODEL_NAMES),
        "request_id": request_id,
        "scope_id": reply.get("_workspace_id"),
        "service_tier": reply.get("service_tier") or members(reply.get("serviceTier")).get("type"),
        "web_search_requests": members(members(reply.get("tool_usage")).get("web_search")).get(
            "num_requests"
        ),
        "usage": usage,
        "action": None if usage else "llm_call",
    }


def reseller(request_id: str) -> str | None:
    for prefix, name in RESELLERS.items():
        if request_id.startswith(prefix):
            return name
    return None
