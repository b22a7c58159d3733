"""The model APIs on loopback. A model that is offered a tool calls it once, and then answers."""

import base64
import json
import re
import struct
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPUS, GPT, GEMINI = "claude-opus-5-5", "gpt-5", "gemini-2.5-pro"
SECRET = "PRIVATE-TEXT"
# Every reply is 100 uncached, 2,000 read and 30 written input tokens, and 40 of output. Gemini writes none.
TOKENS = (100, 2000, 30, 40)
CACHED = {"cached_tokens": 2000, "cache_write_tokens": 30}
TOOL, TOOL_RESULT = "look_up", "LOOKED-UP"


def wants_tool(request):
    return bool(request.get("tools")) and TOOL_RESULT not in json.dumps(request)


def messages_api(number, request):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 30}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 10}
    block, stop = {"type": "text", "text": SECRET}, "end_turn"
    opening, delta = block | {"text": ""}, block | {"type": "text_delta"}
    if wants_tool(request):
        block = opening = {"type": "tool_use", "id": f"toolu_{number}", "name": TOOL, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": "{}"}, "tool_use"
    reply = {"id": f"msg_a{number}", "type": "message", "role": "assistant", "model": OPUS, "content": []}
    totals = {"output_tokens": 40, "server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0}}
    return reply | {"content": [block], "stop_reason": stop, "usage": usage | totals}, [
        {"type": "message_start", "message": reply | {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": totals},
        {"type": "message_stop"},
    ]


def chat_api(number, request):
    usage = {"prompt_tokens": 2130, "completion_tokens": 40, "total_tokens": 2170}
    usage["prompt_tokens_details"] = CACHED
    prefix = "gen" if "/" in request["model"] else "chatcmpl"
    reply = {"id": f"{prefix}-a{number}", "model": request["model"], "created": 1, "service_tier": "flex"}
    said, choice = {"role": "assistant", "content": SECRET}, {"index": 0, "finish_reason": "stop"}
    if wants_tool(request):
        call = {"index": 0, "id": f"call_{number}", "type": "function"}
        said = {"role": "assistant", "tool_calls": [call | {"function": {"name": TOOL, "arguments": "{}"}}]}
        choice["finish_reason"] = "tool_calls"
    chunk = reply | {"object": "chat.completion.chunk"}
    return reply | {"object": "chat.completion", "choices": [choice | {"message": said}], "usage": usage}, [
        chunk | {"choices": [choice | {"delta": said}], "usage": None},
        *([chunk | {"choices": [], "usage": usage}] if "stream_options" in request else []),
    ]


def responses_api(number, request):
    reply = {
        "id": f"resp_a{number}",
        "object": "response",
        "model": GPT,
        "instructions": SECRET,
        "output": [],
    }
    reply |= {"created_at": 1, "status": "in_progress"}
    text = {"type": "output_text", "text": SECRET, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if wants_tool(request):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": TOOL, "arguments": "{}"}
    item |= {"id": f"item_{number}", "status": "completed"}
    usage = {"input_tokens": 2130, "output_tokens": 40, "total_tokens": 2170, "input_tokens_details": CACHED}
    done = reply | {
        "status": "completed",
        "output": [item],
        "service_tier": "flex",
        "usage": usage | {"output_tokens_details": {"reasoning_tokens": 0}},
        "tool_usage": {"web_search": {"num_requests": 2}},
    }
    return done, [
        {"type": "response.created", "response": reply | {"service_tier": "auto"}, "sequence_number": 0},
        {"type": "response.completed", "response": done, "sequence_number": 1},
    ]


def embeddings_api(number, request):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
    return {"data": data, "model": request["model"], "usage": {"prompt_tokens": 7, "total_tokens": 7}}, []


def gemini_api(number, request):
    def chunk(part, output, **candidate):
        usage = {"promptTokenCount": 2100, "cachedContentTokenCount": 2000, "candidatesTokenCount": output}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, **candidate}],
            "usageMetadata": usage | {"totalTokenCount": 2100 + output},
            "modelVersion": GEMINI,
            "responseId": f"Zm9v{number}",
        }

    if wants_tool(request):
        last = chunk({"functionCall": {"name": TOOL, "args": {}}}, 40, finishReason="STOP")
        return last, [last]
    last = chunk({"text": SECRET}, 40, finishReason="STOP")
    return last, [chunk({"text": SECRET}, 15), last]


def converse_api(number, request):
    usage = {"inputTokens": 100, "cacheReadInputTokens": 2000, "cacheWriteInputTokens": 30}
    usage |= {"outputTokens": 40, "totalTokens": 2170}
    return {"output": {"message": {"role": "assistant", "content": [{"text": SECRET}]}}, "usage": usage}, [
        {"type": "contentBlockDelta", "contentBlockIndex": 0, "delta": {"text": SECRET}},
        {"type": "metadata", "usage": usage},
    ]


def invoke_api(number, request):
    reply, events = messages_api(number, request)
    return reply, [
        {"type": "chunk", "bytes": base64.b64encode(json.dumps(each).encode()).decode()} for each in events
    ]


APIS = {
    "messages": messages_api,
    "completions": chat_api,
    "responses": responses_api,
    "embeddings": embeddings_api,
    "generateContent": gemini_api,
    "streamGenerateContent": gemini_api,
    "converse": converse_api,
    "converse-stream": converse_api,
    "invoke": invoke_api,
    "invoke-with-response-stream": invoke_api,
}


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def amazon_frame(event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in [(b":message-type", b"event"), (b":event-type", event["type"].encode())]
    )
    payload = json.dumps({name: value for name, value in event.items() if name != "type"}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class Models(BaseHTTPRequestHandler):
    """`x-fault` makes it stall before or after the first event, or refuse a first try. `x-gzip` compresses."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(200, "application/json", [json.dumps(responses_api(0, {})[0]).encode()])

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])) or "{}")
        with self.server.lock:
            self.server.requests.append(request)
            number = len(self.server.requests)
        name = re.split("[/:]", self.path.partition("?")[0])[-1]
        fault = self.headers["x-fault"]
        if fault == "refuse" and self.headers.get("x-stainless-retry-count", "0") == "0":
            return self.answer(529, "application/json", [b'{"error": {"type": "overloaded_error"}}'])
        if fault == "silence":
            return self.rfile.read(1)
        reply, events = APIS.get(name, messages_api)(number, request)
        self.server.served.append((APIS.get(name), json.dumps(request)))
        if name.endswith("-stream"):
            kind, pieces = "application/vnd.amazon.eventstream", list(map(amazon_frame, events))
        elif request.get("stream") or name.startswith("stream"):
            kind, pieces = "text/event-stream", list(map(server_sent, events))
        else:
            kind, pieces = "application/json", [json.dumps(reply).encode()]
        return self.answer(200, kind, pieces, stalls=fault == "stall")

    def answer(self, status, kind, pieces, stalls=False):
        self.send_response(status)
        headers = {"content-type": kind, "connection": "close", "retry-after-ms": "1"}
        if self.path.partition("?")[0].endswith("messages"):
            headers["anthropic-workspace-id"] = "wrkspc_1"
        if self.headers["x-gzip"]:
            headers["content-encoding"] = "gzip"
            packed = zlib.compress(b"".join(pieces), wbits=31)
            pieces = [packed[start : start + 50] for start in range(0, len(packed), 50)]
        if kind == "application/json":
            headers["content-length"] = sum(map(len, pieces))
        else:
            headers["transfer-encoding"] = "chunked"
            pieces = [b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""]]
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.writelines(pieces[:1] if stalls else pieces)
            if stalls:
                self.rfile.read(1)  # until the client hangs up

    def log_message(self, *_):
        pass


@contextmanager
def model_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Models) as server:
        server.requests, server.served, server.lock = [], [], threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.client = {"base_url": server.url, "api_key": "test"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
