"""Agents of four frameworks, each run every way under a task that its prompt names. The argument is the server."""

import asyncio
import sys
from contextlib import aclosing

from tieout.tagging import instrument, task

instrument()

# ruff: noqa: E402
import agents
import anthropic
import httpx
import openai
import pydantic_ai
from google import genai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

OPUS, GPT, GEMINI = "claude-opus-5-5", "gpt-5", "gemini-2.5-pro"
SERVER = {"base_url": sys.argv[1], "api_key": "test"}
agents.set_tracing_disabled(True)


def look_up() -> str:
    """Looks it up."""
    return "LOOKED-UP"


async def drain(events):
    return [event async for event in events]


def langchain(model):
    agent = create_agent(model, [look_up])
    return (
        lambda prompt: agent.invoke({"messages": prompt}),
        lambda prompt: list(agent.stream({"messages": prompt}, stream_mode="messages")),
        lambda prompt: agent.ainvoke({"messages": prompt}),
        lambda prompt: drain(agent.astream({"messages": prompt}, stream_mode="messages")),
    )


def pydantic(model):
    agent = pydantic_ai.Agent(model, tools=[look_up])

    async def stream(prompt):
        async with agent.run_stream(prompt) as result:
            await drain(result.stream_text())

    return agent.run_sync, None, agent.run, stream


def openai_agents(model):
    agent = agents.Agent("agent", model=model(GPT, openai.AsyncOpenAI(**SERVER)))
    agent.tools = [agents.function_tool(look_up)]
    agent.model_settings = agents.ModelSettings(include_usage=True)
    return (
        lambda prompt: agents.Runner.run_sync(agent, prompt),
        None,
        lambda prompt: agents.Runner.run(agent, prompt),
        lambda prompt: drain(agents.Runner.run_streamed(agent, prompt).stream_events()),
    )


def google_client(**options):
    return genai.Client(api_key="test", vertexai=False, http_options={"base_url": sys.argv[1], **options})


def google(client):
    chat = {"model": GEMINI, "config": {"tools": [look_up]}}

    async def stream(prompt):
        await drain(await client.aio.chats.create(**chat).send_message_stream(prompt))

    return (
        lambda prompt: client.chats.create(**chat).send_message(prompt),
        lambda prompt: list(client.chats.create(**chat).send_message_stream(prompt)),
        lambda prompt: client.aio.chats.create(**chat).send_message(prompt),
        stream,
    )


AGENTS = {
    "langchain anthropic": langchain(ChatAnthropic(model=OPUS, **SERVER)),
    "langchain openai": langchain(ChatOpenAI(model=GPT, stream_usage=True, **SERVER)),
    "pydantic anthropic": pydantic(AnthropicModel(OPUS, provider=AnthropicProvider(**SERVER))),
    "pydantic openai": pydantic(OpenAIChatModel(GPT, provider=OpenAIProvider(**SERVER))),
    "pydantic google": pydantic(GoogleModel(GEMINI, provider=GoogleProvider(**SERVER))),
    "agents responses": openai_agents(agents.OpenAIResponsesModel),
    "agents chat": openai_agents(agents.OpenAIChatCompletionsModel),
    "genai aiohttp": google(google_client(headers={"x-gzip": "yes"})),
    "genai httpx": google(google_client(httpx_async_client=httpx.AsyncClient())),
}


async def run(name, way):
    with task(name):
        await way(f"<{name}>")


async def one_client_inside_another(prompt):
    async with anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient(), **SERVER) as client:
        await client.messages.create(model=OPUS, max_tokens=9, messages=[{"role": "user", "content": prompt}])


async def abandon(prompt):
    models = (client := google_client(headers={"x-fault": "stall"})).aio.models
    async with (
        client.aio,
        aclosing(await models.generate_content_stream(model=GEMINI, contents=prompt)) as chunks,
    ):
        await anext(chunks)


async def all_at_once():
    await asyncio.gather(
        *(run(f"{name} async", ways[2]) for name, ways in AGENTS.items()),
        *(run(f"{name} async stream", ways[3]) for name, ways in AGENTS.items()),
        run("httpx over aiohttp", one_client_inside_another),
    )
    with task(log=sys.argv[2]):
        await run("abandoned", abandon)


for name, ways in AGENTS.items():
    for suffix, way in zip(("sync", "stream"), ways, strict=False):
        if way:
            with task(f"{name} {suffix}"):
                way(f"<{name} {suffix}>")
asyncio.run(all_at_once())
