"""`instrument()` under the real SDKs and HTTP clients, against a loopback server."""

import asyncio
import gc
import json
import pickle
import random
import sys
import tracemalloc

import anthropic
import boto3
import httpx2
import openai
import pytest
import requests
import urllib3
from model_server import APIS, GEMINI, GPT, OPUS, SECRET, TOKENS, amazon_frame, model_server, server_sent

from tieout.tagging import bodies, instrument, log_call, seen, task
from tieout.tagging.clients import HOOKS

PROMPT = [{"role": "user", "content": SECRET}]
CLAUDE = {"model": OPUS, "max_tokens": 9, "messages": PROMPT}
CHAT = {"model": GPT, "messages": PROMPT}
EMBED = {"model": "text-embedding-3-small", "input": SECRET}
STALL = {"stream": True, "extra_headers": {"x-fault": "stall"}}
COUNTS = "input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"


@pytest.fixture(scope="module")
def server():
    """With the hooks on, for this module alone. The clients are older than they are."""
    with model_server() as server, pytest.MonkeyPatch.context() as patch:
        server.claude, server.gpt = anthropic.Anthropic(**server.client), openai.OpenAI(**server.client)
        patch.setattr(sys, "meta_path", sys.meta_path.copy())
        for module, hooks in ((httpx2, HOOKS["httpx"]), (urllib3, HOOKS["urllib3"])):
            for owner, name in hooks:
                patch.setattr(getattr(module, owner), name, getattr(getattr(module, owner), name))
        for _ in range(2):
            instrument.cache_clear()
            instrument()
        yield server
    seen.BY_KEY.clear()
    seen.KEYS.clear()


@pytest.fixture
def lines(server, scenario, monkeypatch, caplog):
    monkeypatch.setenv("TIEOUT_LOG", str(scenario.log))
    scenario.log.touch()
    yield lambda *names: [
        tuple(map(json.loads(line).get, names)) for line in scenario.log.read_text().splitlines()
    ]
    assert SECRET not in scenario.log.read_text()
    assert not [record for record in caplog.get_records("call") if record.name == "tieout.tagging"]


def post(path, pieces, kind="application/json", host="127.0.0.1", **request):
    """A reply in the given pieces, with no socket."""
    reply = httpx2.Response(200, headers={"content-type": kind}, content=iter(pieces))
    with (
        httpx2.Client(transport=httpx2.MockTransport(lambda _: reply)) as client,
        client.stream("POST", f"http://{host}{path}", json=request) as response,
    ):
        return sum(map(len, response.iter_bytes()))


def test_every_api_and_client_gives_its_counts_once_with_what_log_call_adds(server, scenario, lines):
    claude, gpt = server.claude.with_options(default_headers={"x-gzip": "yes"}), server.gpt
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
    aws = boto3.client("bedrock-runtime", endpoint_url=server.url, **keys)
    on_aws = {"modelId": f"us.anthropic.{OPUS}-v1:0"}
    gemini = f"{server.url}/v1beta/models/{GEMINI}:%s?key={SECRET}"

    async def stream_async():
        async with openai.AsyncOpenAI(**server.client) as client:
            return [event async for event in await client.responses.create(model=GPT, stream=True)]

    def helper():
        with claude.messages.stream(**CLAUDE) as stream:
            return log_call(stream.get_final_message(), role="added")

    usage = {"stream_options": {"include_usage": True}}
    ways = {
        "messages": lambda: log_call(claude.beta.messages.create(**CLAUDE), role="added"),
        "helper": helper,
        "chat stream": lambda: list(
            log_call(gpt.chat.completions.create(**CHAT, **usage, stream=True), role="added")
        ),
        "converse": lambda: log_call(aws.converse(**on_aws), role="added"),
        "gemini": lambda: log_call(requests.post(gemini % "generateContent", json={}).json(), role="added"),
        "gemini stream": lambda: requests.post(
            gemini % "streamGenerateContent", json={}, headers={"x-gzip": "yes"}
        ),
        "preloaded": lambda: urllib3.request("POST", f"{server.url}/v1/messages", json=CLAUDE),
        "async": lambda: asyncio.run(stream_async()),
        "retried": lambda: claude.messages.create(**CLAUDE, extra_headers={"x-fault": "refuse"}),
        "converse stream": lambda: list(aws.converse_stream(**on_aws)["stream"]),
        "invoke": lambda: aws.invoke_model(**on_aws, body="{}")["body"].read(),
        "invoke stream": lambda: list(aws.invoke_model_with_response_stream(**on_aws, body="{}")["body"]),
    }
    for name, way in ways.items():
        with task(name, role="own"):
            way()
    with task("embeddings", role="own"):
        replies = [gpt.embeddings.create(**EMBED) for _ in range(2)]
        for reply in replies:
            log_call(reply, role="added")
    scenario.run()
    added = list(ways)[:5]
    assert scenario.rows(f"select task_id, role, {COUNTS} from calls order by all") == sorted(
        [
            (name, "added" if name in added else "own", *((100, 2000, 0, 40) if "gemini" in name else TOKENS))
            for name in ways
        ]
        + [("embeddings", "added", 7, 0, 0, 0)] * 2
    )
    assert (
        scenario.rows(
            "select task_id from calls where id_reuse is not null union all select task_id from activity"
        )
        == []
    )
    assert set(lines("provider", "model")) >= {("bedrock", on_aws["modelId"])}


def test_a_call_stays_with_the_task_that_asked_and_a_bare_log_call_writes_nothing(server, lines):
    with task("asked"):
        stream = server.claude.messages.create(**CLAUDE, stream=True)
        reply = server.claude.messages.create(**CLAUDE)
    with task("read"):
        list(log_call(stream))
        log_call(reply)
    assert lines("task_id", "scope_id") == [("asked", "wrkspc_1")] * 2


def test_a_call_whose_usage_never_came_is_logged_with_none(server, lines):
    async def cancel():
        async with anthropic.AsyncAnthropic(**server.client) as client:
            stream = await client.messages.create(**CLAUDE, **STALL)
            await anext(stream)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.01)

    with task("closed"), server.claude.messages.create(**CLAUDE, **STALL) as closed:
        next(closed)
    with task("unread"):
        unread = log_call(server.claude.messages.create(**CLAUDE, **STALL))
        unread.close()
    with task("dropped"):
        next(server.claude.messages.create(**CLAUDE, **STALL))
        gc.collect()
    with task("cancelled"):
        asyncio.run(cancel())
    with task("timed out"), pytest.raises(anthropic.APITimeoutError):
        impatient = server.claude.with_options(max_retries=0, timeout=httpx2.Timeout(9, read=0.01))
        impatient.messages.create(**CLAUDE, extra_headers={"x-fault": "silence"})
    with task("not asked for"):
        list(server.gpt.chat.completions.create(model=OPUS, messages=PROMPT, stream=True))
    with task("running counts"):
        chunk = {"id": "chatcmpl-x", "choices": [{"finish_reason": None}], "usage": {"completion_tokens": 1}}
        post("/chat/completions", [server_sent(chunk)], "text/event-stream", model=OPUS)
    with task("background"):
        post(
            "/responses", [b'{"id": "resp_x", "status": "queued", "usage": {"input_tokens": 0}}'], model=OPUS
        )
    names = [
        "closed",
        "unread",
        "dropped",
        "cancelled",
        "timed out",
        "not asked for",
        "running counts",
        "background",
    ]
    assert lines("task_id", "model", "usage") == [(name, OPUS, None) for name in names]


def test_what_is_not_billed_is_not_logged(server, lines):
    server.claude.messages.count_tokens(model=OPUS, messages=PROMPT)
    server.claude.messages.batches.create(requests=[])
    server.gpt.responses.retrieve("resp_1")
    server.gpt.responses.cancel("resp_1")
    with pytest.raises(anthropic.APIStatusError):
        server.claude.with_options(max_retries=0).messages.create(
            **CLAUDE, extra_headers={"x-fault": "refuse"}
        )
    error = {"error": {"message": SECRET}}
    post("/chat/completions", [json.dumps(error).encode()], model=GPT)
    post("/v1/messages", [server_sent(error)], "text/event-stream", model=OPUS)
    post("/channels/1/messages", [b'{"id": "1"}'], text=SECRET)
    assert lines() == []


@pytest.mark.parametrize(
    ("api", "path", "encode", "kind", "output"),
    [
        ("messages", "/v1/messages", server_sent, "text/event-stream", "output_tokens"),
        ("completions", "/chat/completions", server_sent, "text/event-stream", "completion_tokens"),
        ("responses", "/responses", server_sent, "text/event-stream", "output_tokens"),
        (
            "generateContent",
            "/models/g:streamGenerateContent",
            server_sent,
            "text/event-stream",
            "candidatesTokenCount",
        ),
        (
            "invoke",
            "/model/m/invoke-with-response-stream",
            amazon_frame,
            "application/vnd.amazon.eventstream",
            "output_tokens",
        ),
    ],
)
def test_a_stream_cut_anywhere_has_its_final_counts_or_none(lines, api, path, encode, kind, output):
    chance = random.Random(1)
    whole = b"".join(map(encode, APIS[api](1, {"model": GPT, "stream_options": {}})[1]))
    for trial in range(60):
        body = (
            whole if encode is amazon_frame else whole.replace(b"\n", chance.choice([b"\n", b"\r\n", b"\r"]))
        )
        body = body[: chance.randrange(len(body))] if trial % 2 else body
        cuts = [0, *sorted(chance.choices(range(len(body) + 1), k=chance.choice([0, 3, 300]))), len(body)]
        assert post(path, map(body.__getitem__, map(slice, cuts, cuts[1:])), kind, model=GPT) == len(body)
    counts = [usage and usage[output] for (usage,) in lines("usage")]
    assert counts[::2] == [40] * 30
    assert None in counts[1::2]
    assert set(counts) == {40, None}


def test_a_body_of_any_size_is_read_in_bounded_memory(lines, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES", 2**18)
    middle = [b"0.5," * 2**14] * 300
    decoy = b'0], "usage": {"prompt_tokens": 1}}]'
    tracemalloc.start()
    for end in (b', "model": "m", "usage": {"prompt_tokens": 7}}', b"}"):
        post("/embeddings", [b'{"id": "e", "data": [{"embedding": [', *middle, decoy, end], model="m")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines("request_id", "usage") == [("e", {"prompt_tokens": 7}), ("e", None)]
    assert peak < 2**21


def test_only_the_latest_calls_are_remembered(lines, monkeypatch):
    monkeypatch.setattr(seen, "REMEMBERED_CALLS", len(seen.KEYS) + 3)
    for number in range(10):
        post("/responses", [b'{"id": "resp_%d"}' % number], model=GPT)
    assert sum(map(len, seen.BY_KEY.values())) == seen.REMEMBERED_CALLS


@pytest.mark.parametrize(
    ("host", "provider"),
    [
        ("x.openai.azure.com", "azure"),
        ("us-east5-aiplatform.googleapis.com", "vertex"),
        ("api.openai.com", None),
    ],
)
def test_a_resellers_address_names_the_bill(lines, host, provider):
    post("/chat/completions", [json.dumps(APIS["completions"](1, CHAT)[0]).encode()], host=host)
    assert lines("provider") == [(provider,)]


def test_the_agent_gets_the_same_response_whatever_it_holds(server, tmp_path, caplog):
    odd = [b"\xff\0", b"[" * 100_000, b'{"id": 7, "model": "m"}', b'{"id": ["%b"]}' % SECRET.encode()]
    with task(log=tmp_path / "log"):
        for body in odd:
            for kind in ("application/json", "text/event-stream", "application/vnd.amazon.eventstream"):
                sent = b"data: %b\n\n" % body if "text" in kind else body
                assert post("/responses", [sent], kind, model=GPT) == len(sent)
        with httpx2.Client() as client:
            response = client.post(f"{server.url}/v1/messages", json=CLAUDE)
    assert server.requests[-1] == CLAUDE
    assert pickle.loads(pickle.dumps(response)).json() == APIS["messages"](len(server.requests), CLAUDE)[0]
    assert SECRET not in caplog.text + (tmp_path / "log").read_text()
    assert len((tmp_path / "log").read_text().splitlines()) == 13
