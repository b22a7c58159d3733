"""Audio and image tokens, prices that change by the hour, and free tokens."""

import json
import random
from datetime import date

from genai_prices import Usage, calc_price
from scenario import MILLION, at, usd
from stories import shares_runs


def media_call(scenario, task, model, text=(0, 0, 0), audio=(0, 0, 0), image=(0, 0, 0), **fields):
    """Each triple is uncached input, cached input and output, written as the Realtime API writes them."""
    fresh, cached, output = map(sum, zip(text, audio, image, strict=True))
    kinds = {"text_tokens": text, "audio_tokens": audio, "image_tokens": image}
    usage = {
        "input_tokens": fresh + cached,
        "output_tokens": output,
        "input_token_details": {
            "cached_tokens": cached,
            "cached_tokens_details": {name: counts[1] for name, counts in kinds.items()},
            **{name: counts[0] + counts[1] for name, counts in kinds.items()},
        },
        "output_token_details": {name: counts[2] for name, counts in kinds.items()},
    }
    scenario.call(task, model=model, usage=usage, **fields)


def test_list_prices_and_estimates_agree_with_calc_price(scenario):
    draw = random.Random(3)
    expected = dict.fromkeys(map(str, range(20)), 0)
    for _ in range(100):
        task = draw.choice(list(expected))
        model = draw.choice(
            ["gpt-realtime", "gpt-audio", "gpt-image-1.5", "gemini-2.5-flash-lite", "gpt-5-mini"]
        )
        text, audio, image = ([draw.choice([0, draw.randrange(9000)]) for _ in range(3)] for _ in range(3))
        text[0] += 1
        usage = Usage(
            input_tokens=sum(text[:2] + audio[:2] + image[:2]),
            cache_read_tokens=text[1] + audio[1] + image[1],
            output_tokens=text[2] + audio[2] + image[2],
            input_audio_tokens=sum(audio[:2]),
            input_image_tokens=sum(image[:2]),
            cache_audio_read_tokens=audio[1],
            cache_image_read_tokens=image[1],
            output_audio_tokens=audio[2],
            output_image_tokens=image[2],
        )
        expected[task] += calc_price(usage, model, genai_request_timestamp=at("09:30")).total_price
        media_call(scenario, task, model, text, audio, image)
    scenario.run()
    assert dict(scenario.rows("select task_id, sum(list_usd) from calls group by all")) == expected
    assert dict(scenario.rows("select task_id, total_usd from task_costs")) == expected


@shares_runs
def test_audio_and_image_lines_go_to_the_calls_that_used_them(story):
    def line(model, component, tokens, amount):
        story.bill(amount, model=model, component=component)
        story.count(tokens, model=model, component=component)

    own = {"provider": "anthropic"}
    media_call(story, "talk", "gpt-realtime", text=(MILLION, 0, 0), audio=(MILLION, 0, MILLION), **own)
    media_call(story, "type", "gpt-realtime", text=(3 * MILLION, 0, 0), **own)
    line("gpt-realtime", "input", 4 * MILLION, 16)
    line("gpt-realtime", "input_audio", MILLION, 32)
    line("gpt-realtime", "output_audio", MILLION, 64)
    # This model's replies do not say that their output is an image.
    media_call(story, "draw", "gpt-image-1", text=(10_000, 0, 416_000), **own)
    line("gpt-image-1", "input", 10_000, "0.05")
    line("gpt-image-1", "output_image", 416_000, "16.64")
    # And this one's bill has one line for text and images.
    media_call(story, "look", "gpt-5-mini", text=(MILLION, 0, 0), image=(MILLION, 0, 0), **own)
    line("gpt-5-mini", "input", MILLION, "0.50")
    story.count(MILLION, model="gpt-5-mini", component="input_image")

    yield
    assert story.cost_by_task() == {"talk": 100, "type": 12, "draw": usd("16.69"), "look": usd("0.5")}
    assert story.gaps() == {}
    assert story.rows("select distinct certainty, other_usd from task_costs") == [("exact", 0)]
    [(media,)] = story.rows("select media_tokens from call_groups where task_id = 'talk'")
    assert json.loads(media) == {"input_audio": MILLION, "output_audio": MILLION}


def test_prices_that_change_by_the_hour(scenario):
    """DeepSeek's price pages. genai-prices gives the latest peak price on every date, weekends too."""
    calls = {
        "before peaks began": (date(2026, 8, 10), "07:00", "0.14"),
        "august peak": (date(2026, 8, 27), "06:00", "0.44"),
        "as the peak ends": (date(2026, 8, 27), "10:00", "0.22"),
        "between peaks": (date(2026, 8, 27), "05:00", "0.22"),
        "last instant": (date(2026, 8, 27), "23:59:59.999999", "0.22"),
        "saturday": (date(2026, 8, 29), "07:00", "0.22"),
        "december peak": (date(2026, 12, 1), "01:30", "0.3"),
    }
    for task, (day, clock, _) in calls.items():
        scenario.call(task, day=day, clock=clock, model="deepseek-v4-flash", input_tokens=MILLION)
    scenario.run()
    expected = {task: usd(price) for task, (_, _, price) in calls.items()}
    assert dict(scenario.rows("select task_id, list_usd from calls")) == expected
    assert dict(scenario.rows("select task_id, total_usd from task_costs")) == expected


@shares_runs
def test_free_tokens_cost_nothing_and_are_no_gap(story):
    story.call("partly free", input_tokens=3 * MILLION, service_tier="default")
    story.count(2 * MILLION, service_tier="incentivized")
    story.count(MILLION, service_tier="standard")
    story.bill(4, service_tier="standard")
    story.call("wholly free", model="claude-sonnet-5-5", input_tokens=MILLION)
    story.count(MILLION, model="claude-sonnet-5-5", service_tier="incentivized")
    yield
    assert story.rows("select task_id, total_usd, certainty from task_costs order by all") == [
        ("partly free", 4, "exact"),
        ("wholly free", 0, "exact"),
    ]
    assert story.gaps() == {}
