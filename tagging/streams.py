"""A streamed response, watched for its usage as the agent reads it."""

import weakref
from collections.abc import Callable
from typing import Any, Self

from tieout.tagging.providers import ID_NAMES, MODEL_NAMES, USAGE_NAMES, first_of, members

KEPT = (*ID_NAMES, *MODEL_NAMES, "usage", "service_tier", "tool_usage")


def is_finish(chunk: dict[str, Any]) -> bool:
    candidates = chunk.get("candidates")
    return isinstance(candidates, list) and any(
        first_of(members(candidate), "finish_reason", "finishReason") for candidate in candidates
    )


class WatchedStream:
    """Stands in for a stream. It is logged once: when it ends, fails, is closed or is dropped."""

    def __init__(self, stream: Any, log: Callable[[dict[str, Any]], None]) -> None:
        self._stream = stream
        self._opening_usage: dict[str, Any] = {}
        self._has_finished = False
        headers = getattr(getattr(stream, "response", None), "headers", {})
        self._reply = {"model": None, "_workspace_id": headers.get("anthropic-workspace-id")}
        self._finish = weakref.finalize(self, log, self._reply)

    def _watch(self, event: Any) -> Any:
        seen = members(event)
        if seen.get("type") == "message_start":
            # These counts are not final. A stream that stops here has an unknown cost, not a small one.
            message = members(seen.get("message"))
            self._opening_usage = members(message.get("usage"))
            seen = message | {"usage": None}
        elif seen.get("type") == "message_delta":
            totals = {name: count for name, count in members(seen.get("usage")).items() if count is not None}
            seen = {"usage": self._opening_usage | totals}
        else:
            seen = members(seen.get("response")) or seen
            # Gemini's chunks have the counts so far, and LangChain's have only their own.
            self._has_finished |= is_finish(seen)
            if self._has_finished:
                seen = seen | {"usage": first_of(seen, *USAGE_NAMES)}
        self._reply.update({name: seen[name] for name in KEPT if seen.get(name)})
        return event

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def close(self) -> Any:
        self._finish()
        return self._stream.close()


class SyncStream(WatchedStream):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self._watch(next(self._stream))
        except BaseException:
            self._finish()
            raise

    def __enter__(self) -> Self:
        self._stream.__enter__()
        return self

    def __exit__(self, *error: Any) -> Any:
        self._finish()
        return self._stream.__exit__(*error)


class AsyncStream(WatchedStream):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return self._watch(await anext(self._stream))
        except BaseException:
            self._finish()
            raise

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        self._finish()
        return await self._stream.__aexit__(*error)
