"""The real SDKs, against a loopback server, and their log lines through the real pipeline."""

import asyncio
import re

import anthropic
import botocore.session
import openai
import pytest
from model_server import GPT, SECRET, TOKENS, model_server
from scenario import OPUS, SONNET, Scenario

from tieout.tagging import log_call, log_outcome, log_tool, request_fields, task
from tieout.tagging.providers import ACCEPTED_IDS

PROMPT = [{"role": "user", "content": SECRET}]


@pytest.fixture(scope="module")
def server():
    with model_server() as server:
        yield server


def endpoints(claude, gpt):
    """Each API, its arguments, what streaming adds to them, and the name of its helper's result."""
    with_usage = {"stream_options": {"include_usage": True}}
    return {
        "messages": (claude.messages, {"model": OPUS, "max_tokens": 9, "messages": PROMPT}, {}, "message"),
        "chat": (gpt.chat.completions, {"model": GPT, "messages": PROMPT}, with_usage, "completion"),
        "responses": (gpt.responses, {"model": GPT, "input": SECRET}, {}, "response"),
    }


@pytest.fixture(scope="module")
def apis(server):
    with anthropic.Anthropic(**server.client) as claude, openai.OpenAI(**server.client) as gpt:
        yield endpoints(claude, gpt)


def call_every_way(apis):
    for name, (api, given, streaming, final) in apis.items():
        with task(f"{name} whole"):
            log_call(api.create(**given))
        with task(f"{name} stream"):
            stream = log_call(api.create(**given, **streaming, stream=True))
        with task("whatever reads the stream"):
            list(stream)
        with task(f"{name} helper"), api.stream(**given, **streaming) as helper:
            log_call(getattr(helper, f"get_final_{final}")())
        with task(f"{name} closed"), log_call(api.create(**given, **streaming, stream=True)) as stream:
            next(stream)
        with task(f"{name} dropped"):
            next(log_call(api.create(**given, **streaming, stream=True)))


async def call_every_way_at_once(server):
    async def call(name, api, given, streaming, final):
        with task(f"{name} async whole"):
            log_call(await api.create(**given))
        with task(f"{name} async stream"):
            async with log_call(await api.create(**given, **streaming, stream=True)) as stream:
                assert [event async for event in stream]
        with task(f"{name} async helper"):
            async with api.stream(**given, **streaming) as helper:
                log_call(await getattr(helper, f"get_final_{final}")())
        with task(f"{name} async closed"):
            stream = log_call(await api.create(**given, **streaming, stream=True))
            await anext(stream)
            await stream.close()

    async with (
        anthropic.AsyncAnthropic(**server.client) as claude,
        openai.AsyncOpenAI(**server.client) as gpt,
    ):
        await asyncio.gather(*(call(name, *rest) for name, rest in endpoints(claude, gpt).items()))


@pytest.fixture(scope="module")
def logged(server, apis, tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("tagged"))
    chat = apis["chat"][0]
    with task(log=scenario.log):
        call_every_way(apis)
        asyncio.run(call_every_way_at_once(server))
        with task("no usage asked for"):
            list(log_call(chat.create(model=GPT, messages=PROMPT, stream=True)))
        with task("resold"):
            log_call(chat.create(model=f"anthropic/{OPUS}", messages=PROMPT))
        with task("advised"):
            advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 7, "output_tokens": 8}
            usage = {"input_tokens": 1, "output_tokens": 2, "iterations": [advice]}
            log_call({"id": "msg_advised", "model": SONNET, "usage": usage})
        with task(42, attempt=2, role="triage", variant="hard", release="v7", run_id=9):
            reply = chat.create(model=GPT, messages=PROMPT)
            log_call(log_call(reply))
            log_tool("search", 0.004)
        log_outcome("accepted", task_id=42)
    scenario.run()
    assert scenario.rows("from rejected_lines") == []
    return scenario


def calls_of(scenario, columns, task_id):
    return scenario.rows(f"select {columns} from calls where task_id = '{task_id}' order by all")


@pytest.mark.parametrize("way", ["whole", "stream", "helper", "async whole", "async stream", "async helper"])
def test_each_api_gives_the_same_tokens_however_it_is_called(logged, way):
    tokens = "input_tokens, cache_read_tokens, cache_write_tokens, output_tokens"
    assert calls_of(
        logged, f"provider, {tokens}, cache_write_1h_tokens, web_search_requests, scope_id", f"messages {way}"
    ) == [("anthropic", *TOKENS, 10, 2, None if "helper" in way else "wrkspc_1")]
    for api, searches in (("chat", None), ("responses", 2)):
        assert calls_of(logged, f"provider, {tokens}, service_tier, web_search_requests", f"{api} {way}") == [
            ("openai", *TOKENS, "flex", searches)
        ]


def test_a_stream_that_never_gave_its_usage_is_unknown_not_cheap(logged):
    ways = ("closed", "dropped", "async closed")
    expected = {f"{api} {way}" for api in ("messages", "chat", "responses") for way in ways}
    unknown = logged.rows("select task_id, count(*) from activity where is_model_call group by all")
    assert dict(unknown) == dict.fromkeys([*expected, "no usage asked for"], 1)


def test_a_resold_model_is_on_the_resellers_bill(logged):
    assert calls_of(logged, "provider", "resold") == [("openrouter",)]


def test_an_advisor_is_a_call_of_its_own(logged):
    assert calls_of(logged, "model, input_tokens, output_tokens", "advised") == [(OPUS, 7, 8), (SONNET, 1, 2)]


def test_labels_tools_and_outcomes_reach_the_task_and_a_call_logged_twice_counts_once(logged):
    assert logged.rows(
        "select role, variant, release, run_id, outcome, model_calls, tool_fees_usd::double "
        "from task_costs where task_id = '42'"
    ) == [("triage", "hard", "v7", "9", "accepted", 1, 0.004)]
    assert calls_of(logged, "attempt", "42") == [(2,)]


def test_no_prompt_or_response_is_logged(logged):
    assert SECRET not in logged.log.read_text()


def test_the_agent_sees_the_same_events(apis, tmp_path):
    api, given, _, _ = apis["messages"]
    with task(log=tmp_path / "log"):
        stream = log_call(api.create(**given, stream=True))
    assert stream.response.status_code == 200
    assert list(stream)[1:] == list(api.create(**given, stream=True))[1:]


def test_a_stream_helper_is_left_working_with_a_warning(apis, tmp_path, caplog):
    api, given, _, _ = apis["messages"]
    with task(log=tmp_path / "log"), log_call(api.stream(**given)) as helper:
        assert list(log_call(helper).text_stream) == [SECRET]
    assert caplog.text.count("get_final_") == 2
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("provider", "api", "sent"),
    [
        ("anthropic", "messages", {"metadata": {"user_id": "T-1"}}),
        ("openai", "responses", {"metadata": {"task_id": "T-1"}}),
        ("openrouter", "chat", {"session_id": "T-1"}),
    ],
)
def test_request_fields_reach_the_provider(server, apis, provider, api, sent):
    endpoint, given, _, _ = apis[api]
    with task("T-1"):
        endpoint.create(**given, **request_fields(provider))
    assert server.requests[-1] == given | sent


def test_bedrock_request_fields_fit_its_api_model():
    converse = botocore.session.Session().get_service_model("bedrock-runtime").operation_model("Converse")
    with task("T-1"):
        [(name, value)] = request_fields("bedrock").items()
    assert value == {"task_id": "T-1"}
    pattern = converse.input_shape.members[name].value.metadata["pattern"]
    for task_id in [*map(chr, range(256)), "x" * 256, "x" * 257]:
        with task(task_id):
            assert bool(request_fields("bedrock")) == bool(re.fullmatch(pattern, task_id, re.ASCII))


@pytest.mark.parametrize("task_id", [None, "x" * 513])
def test_an_id_that_would_get_a_request_refused_is_not_sent(task_id):
    with task(task_id):
        assert [request_fields(provider) for provider in ACCEPTED_IDS] == [{}] * 4
