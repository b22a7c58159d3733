"""What providers accept on a request, and what their responses say about its cost."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from tieout.tagging.context import current

# The task ids that each API accepts. Anthropic forbids email addresses.
ACCEPTED_IDS = {
    "anthropic": r"[^@]{1,256}",
    "openai": r".{1,512}",
    "openrouter": r".{1,256}",
    "bedrock": r"(?a)[a-zA-Z0-9\s:_@$#=/+,.-]{1,256}",
}
# Resellers serve other makers' models. Their response ids tell whose bill the call is on.
RESELLERS = {"gen-": "openrouter", "msg_bdrk_": "bedrock", "msg_vrtx_": "vertex"}


def request_fields(provider: Literal["anthropic", "openai", "openrouter", "bedrock"]) -> dict[str, Any]:
    """Keyword arguments that send the task id with a request, or none where it would get the request refused.

    OpenAI's Chat Completions takes them only with `store=True`; its Responses API always does.
    """
    if provider not in ACCEPTED_IDS:
        raise ValueError(f"Unknown provider {provider!r}. Choose from: {', '.join(ACCEPTED_IDS)}.")
    task_id = current().labels.get("task_id", "")
    if not re.fullmatch(ACCEPTED_IDS[provider], task_id):
        return {}
    return {
        "anthropic": {"metadata": {"user_id": task_id}},
        "openai": {"metadata": {"task_id": task_id}},
        "openrouter": {"extra_body": {"session_id": task_id}},
        "bedrock": {"requestMetadata": {"task_id": task_id}},
    }[provider]


def members(value: object) -> dict[str, Any]:
    """The fields of a dict or an SDK object, with those that are newer than the SDK. Not to be changed."""
    if isinstance(value, dict):
        return value
    if not hasattr(value, "__pydantic_extra__"):
        return {}
    return vars(value) | value.__pydantic_extra__ if value.__pydantic_extra__ else vars(value)


def call_lines(response: object, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The usage goes in as the provider gave it, so that the log reader alone knows each one's rules."""
    reply = members(response)
    if "model" not in reply and "usage" not in reply:
        raise TypeError(
            "give log_call the response itself, awaited and parsed, or the result of `stream=True`. "
            "From a `.stream()` helper, give it the result of `get_final_...()`."
        )
    request_id, usage = reply.get("id"), members(reply.get("usage"))
    line = {
        "provider": reseller(request_id or ""),
        "model": reply.get("model"),
        "request_id": request_id,
        "scope_id": reply.get("_workspace_id"),
        "service_tier": reply.get("service_tier"),
        "web_search_requests": members(members(reply.get("tool_usage")).get("web_search")).get(
            "num_requests"
        ),
        "usage": usage or None,
        "action": None if usage else "llm_call",
    } | fields
    yield line
    # An advisor is another model, whose tokens are billed on top of the response's own.
    for number, step in enumerate(map(members, usage.get("iterations") or ())):
        if step.get("type") == "advisor_message":
            own = {"model": step.get("model"), "request_id": f"{request_id}:{number}", "usage": step}
            yield line | own | {"tool_fees_usd": None}


def reseller(request_id: str) -> str | None:
    for prefix, name in RESELLERS.items():
        if request_id.startswith(prefix):
            return name
    return None
