"""What the clouds' names for their charges say, and what they leave open."""

import pytest

from tieout.connectors.meters import model_in, read_meter


@pytest.mark.parametrize(
    ("name", "model", "component"),
    [
        ("gpt 4o 0513 Input global Tokens", "gpt-4o", "input"),
        ("gpt 4.1 mini Inp glbl Tokens", "gpt-4.1-mini", "input"),
        ("gpt-4o-mini-0718-Outp-regnl Tokens", "gpt-4o-mini", "output"),
        ("o3 mini 0131 cached input glbl Tokens", "o3-mini", "cache_read"),
        ("GPT 5 Chat Inpt Glbl 1M Tokens", "gpt-5-chat", "input"),
        ("5.4 cd inp Gl 1M Tokens", "gpt-5.4", "cache_read"),
        ("5.4 opt Dz 1M Tokens", "gpt-5.4", "output"),
        ("5.6 sol ShortCo Cd Wr Std Gl 1M Tokens", "gpt-5.6-sol", "cache_write"),
        ("6-luna LongCo Opt Flex Gl 1M Tokens", "gpt-6-luna", "output"),
        ("5.4 pp inp Gl 1M Tokens", "gpt-5.4", "input"),
        ("Gemini 2.5 Flash GA Audio Input - Predictions", "gemini-2.5-flash", "input_audio"),
        ("Gemini 2.5 Flash Image Output - Predictions", "gemini-2.5-flash", "other"),
        ("Phi-4-Output Tokens", "phi-4", "output"),
        ("Gemini 2.5 Flash GA Thinking Text Output - Predictions", "gemini-2.5-flash", "output"),
        ("Gemini 2.5 Flash Lite Text Input - Predictions", "gemini-2.5-flash-lite", "input"),
        (
            "Generate content output token count gemini 2.5 flash short input text",
            "gemini-2.5-flash",
            "output",
        ),
        (" Gemini 2.5 Flash Lite Input Text Caching", "gemini-2.5-flash-lite", "tokens"),
        ("Gemini 2.5 Pro Input Text Caching Storage", "gemini-2.5-pro", "other"),
        ("USE1-Nova2.0Lite-cache-read-input-token-count", "nova-2-lite", "cache_read"),
        ("USE1-MP:USE1_CacheWrite1hInputTokenCount_Global-Units", None, "cache_write_1h"),
        ("AWS Marketplace software usage|us-east-1|Million Response Tokens Standard", None, "output"),
        ("gpt 4.1 Tokens", "gpt-4.1", "tokens"),
        ("gpt 4.1 input and output Tokens", "gpt-4.1", "tokens"),
        ("Claude Consumption Units", None, "tokens"),
        ("gpt 4o aud Inp glbl Tokens", "gpt-4o", "other"),
        ("gpt 4.1 FT Training Tokens", "gpt-4.1-ft", "other"),
        ("Provisioned Managed Global Unit", None, "other"),
    ],
)
def test_a_meter_gives_only_what_it_says(name, model, component):
    assert (model_in(name, "Azure OpenAI"), read_meter(name).component) == (model, component)


def test_azure_meters_name_a_tier_and_a_context_band():
    names = ("6-sol ShortCo Inp PP Gl Tokens", "5.5 longco batch opt Dz Tokens", "5.4 inp Gl Tokens")
    assert [(meter.service_tier, meter.context_window) for meter in map(read_meter, names)] == [
        ("priority", "short"),
        ("batch", "long"),
        (None, None),
    ]


@pytest.mark.parametrize("name", ["x/-input-tokens", "x/ (Amazon Bedrock Edition)"])
def test_a_name_with_no_model_in_it_gives_none_rather_than_an_empty_one(name):
    assert model_in(name) is None
