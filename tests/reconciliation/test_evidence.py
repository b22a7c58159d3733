"""What settles a figure when two things have gone wrong at once, and what is marked when nothing does."""

import json
from datetime import timedelta

import pytest
from reconciliation.test_certainty import EVALS, OTHER_SOURCE, bill, bounds, day, elsewhere, figures, line
from scenario import DAY, MILLION, OPUS, SONNET, Scenario, all_tables, at, usd
from stories import shares_runs


def test_a_converted_log_counts_once_or_is_marked_where_no_bill_can_show_it(scenario):
    scenario.configure(
        '[[logs]]\npaths = ["plan/*"]\nsubscription = true\n[[prices]]\nmodel = "own"\ninput = 4'
    )
    logs = {
        "plan": [line("plan", 1)],
        "logs": [
            {"task_id": "undated", "model": OPUS, "input_tokens": MILLION},
            line("no-provider", 1) | {"model": "own"},
            {"timestamp": "2026-12-01T09:00:00Z", "task_id": "tool", "tool": "search", "tool_fees_usd": 3},
        ],
    }
    for name, lines in logs.items():
        (folder := scenario.folder / name).mkdir(exist_ok=True)
        (folder / "a.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
        (folder / "a.json").write_text(json.dumps(lines, indent=2))
    assert figures(scenario) == {
        "plan": (0, 4, "subscription"),
        "no-provider": (0, 4, "missing_bill"),
        "undated": (0, 8, "possible_copies", "undated_calls"),
        "tool": (0, 6, "possible_copies"),
    }
    assert bounds(scenario, "tool") == (3, 6)
    assert bounds(scenario, "undated") == (4, 8)


def counted(scenario, millions, key, start, on=DAY, **fields):
    """An hour's input on a key, with its bill line."""
    scenario.count(millions * MILLION, start=start, api_key_id=key, day=on, **fields)
    scenario.bill(4 * millions, quantity=millions * MILLION, api_key_id=key, day=on, **fields)


def totals(scenario):
    return {task: total for task, (_, total, *_) in figures(scenario).items()}


def test_the_hours_of_each_key_show_which_calls_were_on_a_tagged_one(scenario):
    scenario.configure(EVALS)
    for on in (DAY, day(5)):
        counted(scenario, 4, "fleet", "09:00", on)
        scenario.write(line("own", 4, on=on))
    # The notebook has room for the guest, but not at that hour.
    counted(scenario, 5, "notebook", "20:00")
    counted(scenario, 3, "evals", "14:00")
    scenario.write(line("guest", 2, "14:30"))
    # Nor has the tagged key for work that is on no bill.
    counted(scenario, 3, "evals", "14:00", day(5))
    scenario.write(line("elsewhere", 2, "09:40", day(5)))
    assert totals(scenario) == pytest.approx({"own": 32, "guest": 8, "evals": 4 + 12, "elsewhere": 8})
    assert "shared_tag" in figures(scenario)["evals"]


def test_a_key_that_the_bill_lists_is_never_another_account(scenario):
    scenario.configure(EVALS + OTHER_SOURCE)
    bill(scenario, 5)
    bill(scenario, 3, "evals")
    scenario.write(line("own", 5), line("guest", 2) | {"api_key_id": "evals"})
    elsewhere(scenario, "other.jsonl", line("theirs", 4))
    assert figures(scenario) == {
        "own": (20, 20),
        "guest": (8, 8),
        "evals": (4, 4),
        "theirs": (0, 16, "another_account"),
    }


@shares_runs
def test_a_task_that_two_sources_log_call_for_call_counts_once(story):
    def calls(task, on, hour, cached_inside=0, second="00", minutes=0):
        counts = {"input_tokens": 50_000 + cached_inside, "cache_read_tokens": 60_000}
        return [
            line(task, 0, f"{hour}:{n + minutes}:{second}", on) | counts | {"output_tokens": 1000 * n}
            for n in range(10, 20)
        ]

    # Ten calls come to $2 of input, $0.12 of cache reads and $2.90 of output.
    stories = {
        "plain": ("12", 0),
        "local time": ("17", 0),
        "cache inside": ("12", 60_000),
        "billed twice": ("12", 0),
    }
    stories |= {"room for both": ("12", 0), "half hour": ("17", 0)}
    for number, (task, (hour, cached_inside)) in enumerate(stories.items()):
        on, times = day(4 * number), {"billed twice": 2, "room for both": 3}.get(task, 1)
        story.write(*calls(task, on, "12"))
        minutes = 30 if task == "half hour" else 0
        elsewhere(story, "other.jsonl", *calls(task, on, hour, cached_inside, "05", minutes))
        for component, tokens, rate in (
            ("input", 500_000, 4),
            ("cache_read", 600_000, "0.2"),
            ("output", 145_000, 20),
        ):
            story.bill(
                times * tokens * usd(rate) / MILLION, quantity=times * tokens, component=component, day=on
            )
    once = usd("5.02")
    yield
    assert figures(story) == {
        **dict.fromkeys(["plain", "local time", "half hour", "cache inside"], (once, once)),
        "billed twice": (2 * once, 2 * once, "possible_copies"),
        "room for both": (once, once, "possible_copies"),
    }
    assert bounds(story, "room for both") == (once, 2 * once)


@shares_runs
def test_logs_that_equal_no_counts_must_still_fit_in_their_hours(story):
    counted(story, 5, "fleet", "09:00")
    counted(story, 9, "notebook", "20:00")
    story.write(line("ours", 4))
    elsewhere(story, "other.jsonl", line("theirs", 2, "13:00") | {"model": SONNET})
    counted(story, 5, "fleet", "02:00", day(6))
    story.lines[day(5)] = []
    story.write(line("local", 4, "18:30", day(5)))
    counted(story, 3, "fleet", "20:00", day(6))
    story.write(line("local", 2, "12:30", day(6)))
    yield
    assert figures(story) == {"ours": (16, 16), "theirs": (0, 4, "another_account"), "local": (24, 24)}


@shares_runs
def test_batches_are_seen_to_be_late_whatever_the_other_calls_lack(story):
    for number, millions in enumerate((2, 3, 0)):
        bill(story, 9, on=day(number), service_tier="standard")
        story.write(line("plain", 4, on=day(number)))
        if millions:
            story.write(line("batch", millions, on=day(number)) | {"service_tier": "batch"})
            bill(story, millions, on=day(number + 1), rate=2, service_tier="batch")
    yield
    assert figures(story) == {"plain": (48, 48), "batch": (10, 10)}


@shares_runs
def test_lines_with_no_counts_take_no_more_than_a_usual_call_from_a_daily_bill(story):
    bill(story, 40)
    story.write(*(line("retried", millions, f"09:0{n}") for n, millions in enumerate([9] + [1] * 7)))
    story.call("retried", clock="09:30")
    story.write({"timestamp": "2026-12-01T10:00:00Z", "task_id": "waiting", "action": "queued"})
    yield
    assert totals(story) == pytest.approx({"retried": 64 + 8, "waiting": 0}, abs=1e-6)
    assert bounds(story, "waiting")[1] > 4


def test_lines_that_are_lost_are_allowed_for_beside_a_tagged_key(scenario):
    scenario.configure(EVALS)
    for hour in ("09", "10", "11", "14"):
        counted(scenario, 10, "fleet", f"{hour}:00")
        scenario.write(line("own", 9, f"{hour}:30"))
    counted(scenario, 8, "evals", "14:00")
    scenario.write(line("guest", 6, "14:30"))
    assert totals(scenario) == pytest.approx({"own": 144, "guest": 24, "evals": 8})


def test_hours_that_the_provider_counted_are_not_left_off_its_bill(scenario):
    scenario.configure(EVALS)
    counted(scenario, 4, "fleet", "09:00")
    counted(scenario, 3, "evals", "14:00")
    scenario.write(
        line("own", 4), line("guest", 2, "14:30") | {"api_key_id": "evals"}, line("elsewhere", 5, "20:00")
    )
    assert totals(scenario) == pytest.approx({"own": 16, "guest": 8, "evals": 4, "elsewhere": 20})


@pytest.mark.parametrize(("offset", "local_clock"), [(-8, "18:00"), (9, "03:00")])
@shares_runs
def test_calls_that_a_zone_moves_onto_a_bill_have_its_other_corrections(story, offset, local_clock):
    for number, millions in enumerate((1, 2, 5), 1):
        made = at(local_clock, day(number)) - timedelta(hours=offset)
        cached, where = (
            10 * millions * MILLION,
            {"day": made.date(), "component": "cache_read", "api_key_id": "fleet"},
        )
        story.write(
            line(f"T{number}", 11 * millions, local_clock, day(number)) | {"cache_read_tokens": cached}
        )
        counted(story, millions, "fleet", f"{made:%H:%M}", made.date())
        story.count(cached, start=f"{made:%H:%M}", **where)
        story.bill(2 * millions, quantity=cached, **where)
    yield
    assert totals(story) == {"T1": 6, "T2": 12, "T3": 30}


TAGS = '[[tags]]\nprovider = "anthropic"\npattern = "^own-(.+)$"\n'


def test_room_on_one_other_key_does_not_show_that_calls_kept_off_a_busy_tagged_one(scenario):
    scenario.configure(TAGS)
    stories = {"visited": ("guest", "09:00"), "away": ("away", "09:00"), "idle": ("neighbour", "20:00")}
    stories["spilt"] = ("spilt", "09:00")
    for number, (tag, (caller, busy_at)) in enumerate(stories.items()):
        on = day(4 * number)
        counted(scenario, 5, "fleet", "09:00", on)
        counted(scenario, 3, f"own-{tag}", busy_at, on, api_key_name=f"own-{tag}")
        scenario.write(line(caller, 4 if tag == "spilt" else 2, on=on))
    found = figures(scenario)
    assert found["idle"] == (12, 12)
    # The $8 of calls fit on either key.
    assert bounds(scenario, "visited") == (4, 12)
    assert bounds(scenario, "away") == (12, 20)
    # These $16 overfill the tag's $12, and all fit on the other key.
    assert bounds(scenario, "spilt") == (16, 28)


@pytest.mark.parametrize("tasks", [2, 102])
def test_tasks_that_spill_from_their_tags_onto_keys_at_two_rates_may_have_had_either(scenario, tasks):
    scenario.configure(TAGS)
    for number in range(tasks):
        bill(scenario, 1, f"own-{number}", api_key_name=f"own-{number}")
        bill(scenario, 1, f"other-{number}", rate=4 if number % 2 else 2)
        scenario.write(line(str(number), 2))
    assert all("mixed_rates" in found for found in figures(scenario).values())
    assert bounds(scenario, "0") == pytest.approx((6, 8))


def test_a_tagged_tasks_keyless_calls_and_steps_may_have_used_another_key(scenario):
    scenario.configure(TAGS)
    for number, (tag, millions) in enumerate((("guest", 3), ("host", 2), ("tidy", 1))):
        bill(scenario, millions, f"own-{tag}", api_key_name=f"own-{tag}")
        bill(scenario, number + 1, f"own-{tag}-2", day(5), api_key_name=f"own-{tag}-2")
        scenario.write(line(f"{tag}-2", number + 1, on=day(5)))
    scenario.write(line("guest", 1.5), line("tidy", 1))
    bill(scenario, 1, "own-stepper", day(9), api_key_name="own-stepper")
    bill(scenario, 5, "fleet", day(9))
    scenario.call("stepper", day=day(9))
    found = figures(scenario)
    # The guest's $6 of calls fit on its own key, and on the host's.
    assert bounds(scenario, "guest") == (12, 18)
    assert bounds(scenario, "host") == (2, 8)
    # Calls that equal their own tag are on it.
    assert [found[task] for task in ("tidy", "guest-2", "host-2")] == [(4, 4), (4, 4), (8, 8)]
    assert bounds(scenario, "stepper") == (4, 5)


@shares_runs
def test_a_daily_bill_does_not_show_which_steps_were_the_dear_ones(story):
    bill(story, 3)
    story.write(line("counted", 0.01))
    story.call("counted", clock="10:00")
    bill(story, 1, on=day(5))
    for task in ("one", "other"):
        story.call(task, day=day(5))
    yield
    assert totals(story) == pytest.approx({"counted": usd("0.08"), "one": 2, "other": 2})
    assert bounds(story, "counted")[1] == 12
    assert bounds(story, "one") == (0, 4)


def test_what_a_tag_or_time_takes_from_a_bill_in_cents_is_as_rounded_as_the_bill(scenario):
    """The tagged call cost $0.014 of input and $0.004 of output."""
    scenario.configure(EVALS)
    cents = {"rounding_usd": "0.005", "api_key_id": "evals"}
    scenario.bill("0.01", quantity=3500, **cents)
    scenario.bill("0.00", quantity=200, component="output", **cents)
    scenario.call("evals", input_tokens=3500, output_tokens=200)
    scenario.bill("0.02", day=day(5), rounding_usd="0.005", api_key_id="fleet")
    scenario.call("step", day=day(5))
    found = figures(scenario)
    assert found["evals"] == (usd("0.01"), usd("0.01"), "rounded_bill")
    low, high = bounds(scenario, "evals")
    assert low <= usd("0.018") <= high < usd("0.025")
    assert bounds(scenario, "step") == (0, usd("0.025"))


def test_a_price_that_changes_within_a_day_is_in_doubt_in_any_order_of_runs(tmp_path):
    """Input falls from $4 to $2 at noon on day 2, and goes back at the midnight before day 5."""

    def nights(scenario, numbers):
        for number in numbers:
            bill(scenario, 2, on=day(number), rate=[4, 4, 3, 2, 2, 4, 4][number])
            scenario.write(*(line(f"{hour}h-{number}", 1, f"{hour}:00", day(number)) for hour in (10, 14)))
        return figures(scenario)

    at_once, patched = Scenario(tmp_path / "at once"), Scenario(tmp_path / "patched")
    found = nights(at_once, range(7))
    assert {task: each for task, each in found.items() if each[2:]} == dict.fromkeys(
        ["10h-2", "14h-2"], (3, 3, "mixed_rates")
    )
    assert bounds(at_once, "10h-2") == pytest.approx((2, 4), rel=usd("0.001"))
    nights(patched, [1, 2, 3])
    nights(patched, [4, 5, 6])
    assert nights(patched, [0]) == found
    assert all_tables(patched.folder)["task_doubts"] == all_tables(at_once.folder)["task_doubts"]
