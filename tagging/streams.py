"""A streamed response, watched for its usage as the agent reads it."""

import weakref
from collections.abc import Callable
from typing import Any

from tieout.tagging.providers import ID_NAMES, MODEL_NAMES, USAGE_NAMES, first_of, members

KEPT = (*MODEL_NAMES, "service_tier", "serviceTier", "tool_usage")


class Reply:
    """What a response has said so far about its cost. `parts` has a usage only once that is final."""

    def __init__(self) -> None:
        self.parts: dict[str, Any] = {"model": None}
        self.opening_usage: dict[str, Any] = {}
        self.has_begun = self.has_finished = self.has_error = False

    @property
    def is_refusal(self) -> bool:
        """An error in place of a reply, which some sellers send with the status 200."""
        return self.has_error and not self.has_begun and not self.parts.get("usage")

    def add_document(self, document: dict[str, Any]) -> None:
        self.keep(document)
        if document.get("status") not in ("queued", "in_progress"):
            self.parts["usage"] = first_of(document, *USAGE_NAMES) or self.parts.get("usage")

    def add_event(self, event: object) -> None:
        """A stream that stops before its final counts has an unknown cost, not a small one."""
        seen = members(event)
        if seen.get("type") == "message_start":
            message = members(seen.get("message"))
            self.keep(message)
            self.opening_usage = members(message.get("usage"))
        elif seen.get("type") == "message_delta":
            totals = {name: count for name, count in members(seen.get("usage")).items() if count is not None}
            if totals:
                self.parts["usage"] = self.opening_usage | totals
        elif response := members(seen.get("response")):
            self.add_document(response)
        else:
            self.add_chunk(seen)

    def add_chunk(self, chunk: dict[str, Any]) -> None:
        # Gemini's chunks and some sellers' have the counts so far, and LangChain's have only their own.
        self.keep(chunk)
        choices = first_of(chunk, "choices", "candidates")
        if (
            self.has_finished
            or (chunk.get("usage") and not choices)
            or "blockReason" in members(chunk.get("promptFeedback"))
            or (isinstance(choices, list) and any(map(is_finished, choices)))
        ):
            self.has_finished = True
            self.parts["usage"] = first_of(chunk, *USAGE_NAMES) or self.parts.get("usage")

    def keep(self, seen: dict[str, Any]) -> None:
        self.parts.update({name: seen[name] for name in KEPT if seen.get(name)})
        self.has_error |= bool(seen.get("error"))
        if isinstance(reply_id := first_of(seen, *ID_NAMES), str):
            self.parts["id"] = reply_id
            self.has_begun = True


def is_finished(choice: object) -> bool:
    return bool(first_of(members(choice), "finish_reason", "finishReason"))


class WatchedStream:
    """Stands in for a stream. It is logged once: when it ends, fails, is closed or is dropped."""

    def __init__(self, stream: Any, log: Callable[[dict[str, Any]], None]) -> None:
        self._stream = stream
        self._reply = Reply()
        headers = getattr(getattr(stream, "response", None), "headers", {})
        self._reply.parts["_workspace_id"] = headers.get("anthropic-workspace-id")
        self._finish = weakref.finalize(self, log, self._reply.parts)

    def _watch(self, event: Any) -> Any:
        self._reply.add_event(event)
        return event

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def close(self) -> Any:
        self._finish()
        return self._stream.close()


class SyncStream(WatchedStream):
    def __iter__(self) -> "SyncStream":
        return self

    def __next__(self) -> Any:
        try:
            return self._watch(next(self._stream))
        except BaseException:
            self._finish()
            raise

    def __enter__(self) -> "SyncStream":
        self._stream.__enter__()
        return self

    def __exit__(self, *error: Any) -> Any:
        self._finish()
        return self._stream.__exit__(*error)


class AsyncStream(WatchedStream):
    def __aiter__(self) -> "AsyncStream":
        return self

    async def __anext__(self) -> Any:
        try:
            return self._watch(await anext(self._stream))
        except BaseException:
            self._finish()
            raise

    async def __aenter__(self) -> "AsyncStream":
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> Any:
        self._finish()
        return await self._stream.__aexit__(*error)
