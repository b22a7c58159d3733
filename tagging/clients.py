"""Hooks in the HTTP clients that the SDKs share. Each watches a body as its caller reads it, once it is decompressed.

Anthropic's and OpenAI's SDKs use httpx or its fork httpx2, Google's those or aiohttp or requests, and boto3 urllib3.
"""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from tieout.tagging.calls import OPEN_CALLS, Call, model_endpoint
from tieout.tagging.hooks import Hook, Patch, patch_modules, wrap
from tieout.tagging.variables import warn_once

HTTPX_OR_FORK = re.compile(r"httpx[a-z0-9]*")
SENDING: ContextVar[Call | None] = ContextVar("tieout_sending", default=None)


@cache
def instrument() -> None:
    """Log every model call that this process makes from now on, under the task that is current at its request."""
    patch_modules(patch_for)


def patch_for(module_name: str) -> Patch | None:
    hooks = HOOKS.get("httpx" if HTTPX_OR_FORK.fullmatch(module_name) else module_name)
    return partial(patch, hooks) if hooks else None


def patch(hooks: dict[tuple[str, str], Hook], module: ModuleType) -> None:
    try:
        for (owner, name), hook in hooks.items():
            wrap(getattr(module, owner), name, hook)
    except Exception as error:
        warn_once(f"calls through {module.__name__} may not be logged: {error}")


def begin(
    describe: Callable[..., tuple[str, str, object] | None], /, *args: Any, **kwargs: Any
) -> Call | None:
    """The call that a request is, if any. `describe` gives a POST's host, path and body."""
    try:
        outer = SENDING.get()
        if outer and outer.is_sending:  # one client can be another's transport
            return None
        post = describe(*args, **kwargs)
        if post and (endpoint := model_endpoint(post[0], post[1])):
            return Call(endpoint, post[2])
    except Exception as error:
        warn_once(f"a request was not watched: {type(error).__name__}")
    return None


class Sending:
    def __init__(self, call: Call) -> None:
        self.call = call

    def __enter__(self) -> None:
        self.token = SENDING.set(self.call)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if SENDING.get() is self.call:  # a coroutine that is dropped ends in another context
            SENDING.reset(self.token)
        self.call.is_sending = False
        if error:
            self.call.fail(error)


def watch(call: Call, response: Any, status_name: str, read_body_name: str) -> bool:
    """Whether the body is still to come. A cache or a mock can answer with one that is read already."""
    try:
        if not call.answer(response, getattr(response, status_name), response.headers):
            return False
        if not isinstance(body := getattr(response, read_body_name, None), bytes):
            return True
        call.feed(body)
        call.finish()
    except Exception as error:
        warn_once(f"a response was not watched: {type(error).__name__}")
    return False


def iterate(method: Hook, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    chunks = method(response, *args, **kwargs)
    call = OPEN_CALLS.get(id(response))
    return watched_chunks(call, chunks) if call else chunks


def watched_chunks(call: Call, chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        call.is_reading = True
        for chunk in chunks:
            call.is_reading = False
            call.feed(chunk)
            yield chunk
            call.is_reading = True
    finally:
        call.finish()


def iterate_async(method: Hook, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    chunks = method(response, *args, **kwargs)
    call = OPEN_CALLS.get(id(response))
    return WatchedAsyncChunks(call, chunks) if call else chunks


class WatchedAsyncChunks(AsyncGenerator[bytes, None]):
    """A class, because asyncio would race to close a generator and the one inside it."""

    def __init__(self, call: Call, chunks: AsyncGenerator[bytes, None]) -> None:
        self.call, self.chunks = call, chunks

    async def asend(self, value: None) -> bytes:
        self.call.is_reading = True
        try:
            chunk = await self.chunks.asend(value)
        except BaseException:
            self.call.finish()
            raise
        self.call.is_reading = False
        self.call.feed(chunk)
        return chunk

    async def athrow(self, *error: Any) -> bytes:
        self.call.finish()
        return await self.chunks.athrow(*error)

    async def aclose(self) -> None:
        self.call.finish()
        await self.chunks.aclose()


def close(method: Hook, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    # A client closes a response on reading its last bytes, before it hands them over.
    if (call := OPEN_CALLS.get(id(response))) and not call.is_reading:
        call.finish()
    return method(response, *args, **kwargs)


# httpx


def httpx_post(request: Any) -> tuple[str, str, object] | None:
    if request.method != "POST":
        return None
    return request.url.host, request.url.path, getattr(request, "_content", None)


def httpx_send(send: Hook, client: Any, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (call := begin(httpx_post, request)):
        return send(client, request, *args, **kwargs)
    with Sending(call):
        response = send(client, request, *args, **kwargs)
    watch(call, response, "status_code", "_content")
    return response


async def httpx_send_async(send: Hook, client: Any, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (call := begin(httpx_post, request)):
        return await send(client, request, *args, **kwargs)
    with Sending(call):
        response = await send(client, request, *args, **kwargs)
    watch(call, response, "status_code", "_content")
    return response


# urllib3, under requests and boto3


def urllib3_post(
    pool: Any, /, method: str, url: str, body: object = None, *_: Any, **__: Any
) -> tuple[str, str, object] | None:
    return host_path_and_body(url, pool.host, body) if method.upper() == "POST" else None


def host_path_and_body(url: str, host: str, body: object) -> tuple[str, str, object]:
    parts = urlsplit(url)
    return parts.hostname or host, parts.path, body


def urllib3_send(send: Hook, /, *args: Any, **kwargs: Any) -> Any:
    if not (call := begin(urllib3_post, *args, **kwargs)):
        return send(*args, **kwargs)
    with Sending(call):
        response = send(*args, **kwargs)
    watch(call, response, "status", "_body")
    return response


def urllib3_read(read: Hook, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = OPEN_CALLS.get(id(response))
    if not call or call.is_reading:  # `stream` is watched already
        return read(response, *args, **kwargs)
    size, data = args[0] if args else kwargs.get("amt"), b""
    call.is_reading = True
    try:
        data = read(response, *args, **kwargs)
        call.feed(data or b"")
        return data
    finally:
        call.is_reading = False
        if size is None or (size and not data):
            call.finish()


# aiohttp


def aiohttp_post(
    session: Any, /, method: str, str_or_url: object, *, data: object = None, json: object = None, **_: Any
) -> tuple[str, str, object] | None:
    return host_path_and_body(str(str_or_url), "", data or json) if method.upper() == "POST" else None


async def aiohttp_send(send: Hook, /, *args: Any, **kwargs: Any) -> Any:
    if not (call := begin(aiohttp_post, *args, **kwargs)):
        return await send(*args, **kwargs)
    with Sending(call):
        response = await send(*args, **kwargs)
    if watch(call, response, "status", "_body"):
        response.content = WatchedReader(call, response.content)
    return response


class WatchedReader:
    """Stands in for aiohttp's StreamReader."""

    def __init__(self, call: Call, reader: Any) -> None:
        self._call, self._reader = call, reader

    def __getattr__(self, name: str) -> Any:
        if name in ("read", "readany", "readline", "readuntil", "readexactly", "readchunk"):
            return partial(self._read, getattr(self._reader, name))
        if name.startswith("iter_"):  # these call the methods above
            return partial(getattr(type(self._reader), name), self)
        return getattr(self._reader, name)

    def __aiter__(self) -> Any:
        return type(self._reader).__aiter__(self)

    async def _read(self, read: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
        self._call.is_reading = True
        try:
            data = await read(*args, **kwargs)
        except BaseException:
            self._call.finish()
            raise
        self._call.is_reading = False
        self._call.feed(data[0] if isinstance(data, tuple) else data)
        if self._reader.at_eof():
            self._call.finish()
        return data


HOOKS: dict[str, dict[tuple[str, str], Hook]] = {
    "httpx": {
        ("Response", "iter_bytes"): iterate,
        ("Response", "aiter_bytes"): iterate_async,
        ("Response", "close"): close,
        ("Response", "aclose"): close,
        ("Client", "_send_single_request"): httpx_send,
        ("AsyncClient", "_send_single_request"): httpx_send_async,
    },
    "urllib3": {
        ("HTTPResponse", "stream"): iterate,
        ("HTTPResponse", "read"): urllib3_read,
        ("HTTPResponse", "close"): close,
        ("HTTPConnectionPool", "urlopen"): urllib3_send,
    },
    "aiohttp": {
        ("ClientResponse", "close"): close,
        ("ClientResponse", "release"): close,
        ("ClientSession", "_request"): aiohttp_send,
    },
}
