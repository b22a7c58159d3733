"""Lines that share a request id are one call only if they agree on what copies must."""

from datetime import timedelta

from scenario import OPUS, at

RESPONSE = "msg_01XFDUDYJgAACzvnptvVoYEL"


def line(task, request_id, seconds=0, *, prompt=100, output=50, **more):
    timestamp = (at("09:00") + timedelta(seconds=seconds)).isoformat()
    counts = {"input_tokens": prompt, "output_tokens": output}
    return {"timestamp": timestamp, "task_id": task, "model": OPUS, "request_id": request_id} | counts | more


def calls_and_output(scenario):
    scenario.run()
    rows = scenario.rows("select task_id, count(*), sum(output_tokens) from calls group by all")
    return {task: (calls, output) for task, calls, output in rows}


def test_different_calls_with_one_id_all_count(scenario):
    web = [line("web", "7f3c9a52-web", 10 * number) for number in range(5)]
    scenario.write(*web, *(line("retry", 1, attempt=attempt) for attempt in (1, 2)))
    scenario.write(*(line("parallel", "job-1", prompt=prompt) for prompt in (100, 200)))
    scenario.write(*(line("mock", RESPONSE, 30 * turn, prompt=100 + turn) for turn in range(3)))
    scenario.write(*web[1:], file="export.jsonl")
    scenario.write(
        *(line(None, "7f3c9a52-web", 10 * number + 1) for number in range(5)), file="gateway.jsonl"
    )
    for task in "AB":
        scenario.write(line(task, "req-1"), file=f"{task}.jsonl")
    for day in (0, 7):
        scenario.write({"event": "start"}, line("weekly", 1, day * 86400), file=f"run{day}.jsonl")
    expected = {"web": 5, "retry": 2, "parallel": 2, "mock": 3, "A": 1, "B": 1, "weekly": 2}
    assert calls_and_output(scenario) == {task: (calls, 50 * calls) for task, calls in expected.items()}
    assert "is not unique" in scenario.evidence("reused_request_id")
    assert scenario.rows("select distinct id_reuse from calls") == [("apart",)]


def test_true_copies_merge_and_a_doubtful_merge_is_said(scenario):
    scenario.write(line("stream", RESPONSE, output=20), line("stream", RESPONSE, 300, output=90))
    scenario.write(line("fork", RESPONSE, 9000, output=90), file="fork.jsonl")
    scenario.write(line("own stream", "r-1", output=1), line("own stream", "r-1", 20, output=90))
    scenario.write(line("twice", "r-2"), line("twice", "r-2"))
    scenario.write(line("proxied", "r-3", prompt=None, output=None))
    scenario.write(line(None, "r-3", 40), line("twice", "r-2", 30), file="gateway.jsonl")
    expected = {"stream": (1, 90), "own stream": (1, 90), "twice": (1, 50), "proxied": (1, 50)}
    assert calls_and_output(scenario) == expected
    assert "reused_request_id" not in scenario.gaps()

    scenario.write(line("unsure", "r-4", output=40), line("unsure", "r-4", 20, output=90))
    assert calls_and_output(scenario) == expected | {"unsure": (1, 90)}
    assert "may not be unique: lines that share one (r-4)" in scenario.evidence("reused_request_id")


def test_a_doubtful_merge_is_a_doubt_up_to_what_the_other_calls_would_cost(scenario):
    scenario.write(
        *(line("T", "job-1", turn, prompt=1_000_000, output=50_000 + turn // 2) for turn in range(3))
    )
    scenario.run()
    [(cost, more)] = scenario.rows(
        "select list_usd, more_usd from calls, task_doubts where doubt = 'merged_calls'"
    )
    assert (round(cost, 2), more) == (5, 2 * cost)
