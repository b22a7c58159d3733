"""What settles a figure when two things have gone wrong at once, and what is marked when nothing does."""

import json

from reconciliation.test_certainty import bounds, figures, line
from scenario import MILLION, OPUS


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
