"""What a task may have cost, where one of its calls is in doubt or could not be read."""

from scenario import DAY, MILLION, NEXT_DAY


def test_a_task_with_a_line_that_cannot_be_read_may_have_cost_what_the_bill_leaves(scenario):
    scenario.bill(32, quantity=8 * MILLION)
    scenario.bill(4, quantity=MILLION, day=NEXT_DAY)
    for name in ("bad count", "cut", "printed", "undated", "chatty", "whole"):
        scenario.call(name, input_tokens=MILLION)
    scenario.call("bad count", input_tokens=MILLION, cache_read_tokens="n/a")
    scenario.call("all billed", day=NEXT_DAY, input_tokens=MILLION)
    scenario.call("all billed", day=NEXT_DAY, input_tokens=-1)
    scenario.write(
        f'INFO {{"timestamp": "{DAY}T09:00:00Z", "task_id": "cut", "input_tokens": 10',
        str({"timestamp": f"{DAY}T09:00:00Z", "task_id": "printed", "input_tokens": 1}),
        {"timestamp": "yesterday", "task_id": "undated", "input_tokens": 1},
        {"timestamp": f"{DAY}T09:00:00Z", "task_id": "chatty", "phase": "started"},
    )
    scenario.run()
    assert sorted(scenario.rows("select task_id, total_usd, high_usd, doubts from task_costs")) == [
        ("all billed", 4, 4, []),
        ("bad count", 4, 12, ["unread_lines"]),
        ("chatty", 4, 4, []),
        ("cut", 4, 12, ["unread_lines"]),
        ("printed", 4, 12, ["unread_lines"]),
        ("undated", 4, None, ["unread_lines"]),
        ("whole", 4, 4, []),
    ]


def test_a_doubted_call_with_no_list_price_puts_its_billed_dollars_in_doubt(scenario):
    scenario.bill(3, model="unlisted", quantity=3000)
    scenario.call("sound", model="unlisted", input_tokens=1000)
    scenario.call("failed", model="unlisted", input_tokens=1000, error="timed out")
    scenario.call("shared", model="unlisted", input_tokens=1000, shared_worker=True)
    scenario.run()
    assert sorted(scenario.rows("select task_id, total_usd, low_usd, doubts from task_costs")) == [
        ("failed", 1, 0, ["untied_usage"]),
        ("shared", 1, 0, ["shared_worker"]),
        ("sound", 1, 1, []),
    ]
