"""Each dollar carries the role, model and labels of the call that caused it."""

import pytest
from scenario import DAY, MILLION, NEXT_DAY, OPUS, SONNET, usd

from tieout.schemas.errors import ConfigError

TEAMS = '[[lookups]]\nfile = "teams.csv"\non = "role"\n'
NOTEBOOK = '[[owners]]\nprovider = "anthropic"\napi_key_id = "notebook"\nlabels = { team = "research" }\n'


def spend_by(scenario, name):
    query = (
        f"select label_of(spend, '{name}'), sum(total_usd) from spend group by all having sum(total_usd) <> 0"
    )
    return dict(scenario.rows(query))


def test_roles_that_share_a_task_are_each_charged_their_own_by_every_method(scenario):
    scenario.configure('[[tags]]\nprovider = "anthropic"\napi_key_id = "evals"\ntask_id = "tagged"')
    scenario.bill("12.00", quantity=3 * MILLION, api_key_id="fleet", scope_id="w1", scope_name="Agents")
    scenario.bill("6.00", quantity=3 * MILLION, api_key_id="evals", model=SONNET)
    scenario.bill("5.00", request_id="req_0123456789", component="tokens", api_key_id="fleet")
    for role, millions in (("planner", 1), ("coder", 2)):
        scenario.call("by-usage", role=role, input_tokens=millions * MILLION)
        scenario.call("tagged", role=role, model=SONNET, input_tokens=millions * MILLION)
        scenario.call("estimated", role=role, day=NEXT_DAY, input_tokens=millions * MILLION)
    scenario.call("by-usage", role="judge", request_id="req_0123456789", output_tokens=10)
    scenario.write({"task_id": "by-usage", "role": "judge", "tool": "search", "tool_fees_usd": 0.5})
    scenario.run()
    assert spend_by(scenario, "role") == {"planner": 10, "coder": 20, "judge": 5.5}
    assert spend_by(scenario, "model") == {OPUS: 29, SONNET: 6, None: 0.5}
    assert spend_by(scenario, "workspace") == {"Agents": 12, None: 23.5}
    columns = "total_usd low_usd reconciled_usd input_usd other_usd model_calls input_tokens"
    sums = f"select task_id, sum({'), sum('.join(columns.split())}) from {{}} group by all order by all"
    assert scenario.rows(sums.format("spend")) == scenario.rows(sums.format("task_costs"))


def test_steps_of_two_roles_share_their_attempts_dollars(scenario):
    scenario.bill("2.00", api_key_id="fleet")
    scenario.bill("1.00", api_key_id="fleet", model=SONNET)
    scenario.call("a", role="coder")
    scenario.call("a", role="planner", model=SONNET)
    scenario.run()
    assert spend_by(scenario, "role") == pytest.approx({"coder": 2, "planner": 1})


def test_a_changed_lookup_sheet_relabels_history_with_no_logs(scenario):
    scenario.configure(TEAMS + '[[lookups]]\nfile = "centres.csv"\non = "team"')
    (scenario.folder / "centres.csv").write_text("team,Cost Centre\nsearch,100\nads,200\n")
    sheet = scenario.folder / "teams.csv"
    sheet.write_text("\ufeffTeams\r\nRole;Team\r\ncoder; search\r\n;\r\n", newline="")
    scenario.call("a", role="coder", input_tokens=MILLION)
    scenario.call("a", role="planner", clock="10:00", input_tokens=2 * MILLION)
    scenario.run()
    assert spend_by(scenario, "team") == {"search": 4, None: 8}
    assert scenario.rows("select labels from task_costs") == [({"cost_centre": "100", "team": "search"},)]

    scenario.log.unlink()
    sheet.write_text("role,team\ncoder,ads\nplanner,search\n")
    scenario.run()
    assert spend_by(scenario, "cost_centre") == {"200": 4, "100": 8}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("role,team\ncoder,a\ncoder,b\n", "lines 2 and 3 are both for 'coder'"),
        ("agent,team\ncoder,a\n", "no column 'role'"),
        ("role,team,Team\ncoder,a,b\n", "two of its columns are named 'team'"),
        ("role,model\ncoder,a\n", "tieout has its own 'model'"),
        ("role,team\ncoder\n", "line 2"),
        (f"role,team\ncoder,{'a' * 1001}\n", "over 1,000 characters"),
        (None, "No such file"),
    ],
    ids=range(7),
)
def test_a_faulty_lookup_sheet_is_one_message(scenario, sheet, message):
    scenario.configure(TEAMS)
    if sheet:
        (scenario.folder / "teams.csv").write_text(sheet)
    with pytest.raises(ConfigError, match=f"The lookup teams.csv cannot be used: .*{message}"):
        scenario.run()


def test_an_owners_spend_is_on_no_task_and_is_no_gap_to_mend(scenario):
    scenario.configure(NOTEBOOK)
    scenario.bill("4.00", quantity=MILLION, api_key_id="fleet")
    scenario.bill("500.00", quantity=125 * MILLION, api_key_id="notebook")
    scenario.call("a", input_tokens=MILLION // 2)
    scenario.call("b", api_key_id="notebook", input_tokens=MILLION)
    scenario.call(None, api_key_id="notebook", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"a": 2, "b": 4, None: 498}
    assert scenario.gaps()["owned"] == (496, None)
    assert "owned by team research" in scenario.evidence("owned")
    assert scenario.rows(
        "select day, owner_labels, sum(allocated_usd) from allocations where cause = 'owned' group by all"
    ) == [(DAY, '{"team": "research"}', usd(496))]
