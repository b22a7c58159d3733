"""Which HTTP requests are model calls, and one such call from its request to its log line."""

import os
import re
import weakref
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from tieout.tagging.bodies import Body, body_reader, parsed
from tieout.tagging.log import own_id, write
from tieout.tagging.providers import call_line, members
from tieout.tagging.seen import BY_RESPONSE, SeenCall, counts_key, remember
from tieout.tagging.streams import Reply
from tieout.tagging.variables import current, warn_once

# What a POST is sent to. Counting tokens, batches and stored responses have longer paths.
MODEL_PATH = re.compile(
    r"(?:/(?:messages|completions|responses|responses/compact|embeddings|images/generations|interactions)"
    r"|/(?:models|tunedModels|endpoints)/(?!count-tokens:)(?P<google>[^/:]+):"
    r"(?:generateContent|streamGenerateContent|embedContent|batchEmbedContents|rawPredict|streamRawPredict)"
    r"|/model/(?P<bedrock>.+)/(?:converse|converse-stream|invoke|invoke-with-response-stream))/?$"
)
# Those who sell other makers' models, so that the model does not tell whose bill a call is on.
SELLER_HOSTS = {
    "azure": r"(openai|cognitiveservices|services\.ai)\.azure\.com",
    "vertex": r"aiplatform\.googleapis\.com",
    "bedrock": r"bedrock-runtime\.[\w-]+\.amazonaws\.com",
    "openrouter": r"openrouter\.ai",
    "cerebras": r"api\.cerebras\.ai",
    "fireworks": r"api\.fireworks\.ai",
    "groq": r"api\.groq\.com",
    "together": r"api\.together\.xyz",
}
# After these the provider has the request, and may finish it and bill it. The clients' classes share only names.
GAVE_UP = {"ReadTimeout", "ReadTimeoutError", "SocketTimeoutError", "TimeoutError"}
GAVE_UP |= {"CancelledError", "Cancelled", "KeyboardInterrupt"}


class Endpoint(NamedTuple):
    provider: str | None
    model: str | None


@lru_cache(maxsize=256)
def model_endpoint(host: str, path: str) -> Endpoint | None:
    if not (match := MODEL_PATH.search(unquote(path))):
        return None
    sellers = (name for name, pattern in SELLER_HOSTS.items() if re.search(rf"(^|[.-]){pattern}$", host))
    return Endpoint(
        "bedrock" if match["bedrock"] else next(sellers, None), match["google"] or match["bedrock"]
    )


class Call:
    """It is logged once: when its body ends, fails, is closed or is dropped. No method raises."""

    def __init__(self, endpoint: Endpoint, request_body: object) -> None:
        self.endpoint, self.request_body = endpoint, request_body
        self.seen = SeenCall(current(), datetime.now(timezone.utc), {})
        self.process = os.getpid()
        self.reply = Reply()
        self.headers: Mapping[str, str] = {}
        self.body: Body | None = None
        self.is_sending = True
        self.is_reading = self.is_remembered = False

    def fail(self, error: BaseException) -> None:
        """No response came."""
        if type(getattr(error, "reason", None) or error).__name__ in GAVE_UP:
            self.log()

    def answer(self, response: object, status: int, headers: Mapping[str, str]) -> bool:
        """Whether there is a body to watch. A refusal is not billed."""
        if not 200 <= status < 300:
            return False
        self.headers = headers
        self.body = body_reader(headers.get("content-type", ""), self.reply)
        self.key = id(response)
        self.finalizer = weakref.finalize(response, self.log_answer)
        OPEN_CALLS[self.key] = self
        BY_RESPONSE[self.key] = self.seen
        return True

    def feed(self, data: bytes) -> None:
        try:
            if self.body:
                self.body.feed(data)
            if self.reply.has_begun and not self.is_remembered:
                self.remember(self.reply.parts.get("id"))
        except Exception as error:
            self.body = None
            warn_once(f"a response's usage was not read: {type(error).__name__}")

    def finish(self) -> None:
        if self.finalizer.detach():  # unlike calling it, this also works while the program exits
            self.log_answer()

    def remember(self, key: Any) -> None:
        if key and not self.is_remembered:
            self.is_remembered = True
            remember(key, self.seen)

    def log_answer(self) -> None:
        del OPEN_CALLS[self.key], BY_RESPONSE[self.key]
        if os.getpid() == self.process:  # or else this is a forked copy
            self.log()

    def log(self) -> None:
        try:
            if self.body:
                self.body.end()
            if line := self.line():
                self.remember(line["request_id"] or counts_key(line["usage"]))
                line["request_id"] = self.seen.request_id = line["request_id"] or self.other_id()
                self.seen.model, self.seen.has_usage = line["model"], bool(line["usage"])
                write(self.seen.task, self.seen.started_at.isoformat(), line | self.seen.added)
        except Exception as error:  # its message could quote the response
            warn_once(f"a model call was not logged: {type(error).__name__}")
        self.body = self.request_body = None

    def line(self) -> dict[str, Any] | None:
        if self.reply.is_refusal:
            return None
        line = call_line(self.reply.parts)
        provider, named = self.endpoint
        # Bedrock's price depends on the id that was asked for, unless that only names the caller's own profile.
        if provider == "bedrock" and named and "application-inference-profile" not in named:
            line["model"] = named
        line["model"] = line["model"] or named or self.requested_model()
        line["provider"] = provider or line["provider"]
        if line["provider"] is None and str(line["request_id"]).startswith("msg_"):
            line["scope_id"] = self.headers.get("anthropic-workspace-id")
        # Other services have /messages and /responses too.
        return line if isinstance(line["model"], str) else None

    def requested_model(self) -> object:
        body = self.request_body.encode() if isinstance(self.request_body, str) else self.request_body
        return members(parsed(body) if isinstance(body, bytes) else body).get("model")

    def other_id(self) -> str:
        """For a reply that has none, so that `log_call` can add to its line."""
        return self.headers.get("x-amzn-requestid") or own_id()


OPEN_CALLS: dict[int, Call] = {}  # by the id() of the response, which is left as it is
