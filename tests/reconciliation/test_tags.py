"""The two rungs on which the provider itself says whose a line is: `request` and `tag`."""

from datetime import timedelta

from scenario import DAY, MILLION, NEXT_DAY, OPUS, UNATTRIBUTED, usd

TAG = '[[tags]]\nprovider = "anthropic"\n'
EVALS = TAG + 'api_key_id = "key_evals"\ntask_id = "evals"'


def methods(scenario):
    return set(scenario.rows("select task_id, method from allocations"))


def test_a_request_is_charged_as_billed_whatever_its_tokens(scenario):
    scenario.bill("1.00", component="tokens", request_id="gen-a")
    scenario.bill("9.00", component="tokens", request_id="gen-b")
    scenario.bill("5.00", component="tokens", request_id="gen-unlogged")
    scenario.call("a", request_id="gen-a", input_tokens=MILLION)
    scenario.call("b", request_id="gen-b", input_tokens=10)
    assert scenario.cost_by_task() == {"a": 1, "b": 9, UNATTRIBUTED: 5}
    assert methods(scenario) == {("a", "request"), ("b", "request"), (None, "none")}
    assert scenario.gaps() == {"unlogged_usage": (5, None)}


def test_a_request_is_found_across_midnight_and_without_usage(scenario):
    scenario.bill("2.00", component="tokens", request_id="gen-a", day=NEXT_DAY)
    scenario.bill("3.00", component="tokens", request_id="gen-b")
    scenario.call("a", request_id="gen-a", input_tokens=500, clock="23:20", day=DAY)
    scenario.call("b", request_id="gen-b")
    assert scenario.cost_by_task() == {"a": 2, "b": 3}
    assert scenario.rows("select sum(total_usd), bool_and(is_complete) from task_costs") == [(5, True)]
    assert scenario.gaps() == {}


def test_calls_with_no_id_claim_only_the_requests_that_are_left(scenario):
    scenario.bill("7.00", quantity=MILLION, request_id="gen-a")
    scenario.bill("4.00", quantity=MILLION, request_id="gen-b")
    scenario.call("a", request_id="gen-a", input_tokens=MILLION)
    scenario.call("b", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"a": 7, "b": 4}


def test_a_tagged_key_is_its_tasks_whether_logged_or_not(scenario):
    scenario.configure(EVALS)
    scenario.bill("8.00", api_key_id="key_evals", quantity=2 * MILLION)
    scenario.bill("0.50", api_key_id="key_evals", component="code_execution", model=None)
    assert scenario.cost_by_task() == {"evals": usd("8.50")}
    assert methods(scenario) == {("evals", "tag")}


def test_a_task_that_is_tagged_and_logged_is_charged_once(scenario):
    scenario.configure(EVALS)
    scenario.bill("4.00", api_key_id="key_evals", quantity=MILLION)
    scenario.bill("12.00", api_key_id="key_fleet", quantity=3 * MILLION)
    scenario.call("evals", input_tokens=MILLION)
    scenario.call("other", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"evals": 4, "other": 4, UNATTRIBUTED: 8}
    assert scenario.rows("select total_usd from task_costs where task_id = 'evals'") == [(4,)]


def test_calls_beyond_the_tagged_lines_units_claim_elsewhere(scenario):
    scenario.configure(EVALS)
    scenario.bill("4.00", api_key_id="key_evals", quantity=MILLION)
    scenario.bill("8.00", api_key_id="key_fleet", quantity=2 * MILLION)
    scenario.call("evals", input_tokens=2 * MILLION)
    assert scenario.cost_by_task() == {"evals": 8, UNATTRIBUTED: 4}


def test_a_pattern_over_names_gives_the_task(scenario):
    scenario.configure(TAG + "pattern = '^task-(.+)$'")
    scenario.bill("1.00", api_key_id="key_1", api_key_name="task-alpha")
    scenario.bill("2.00", scope_id="wrkspc_1", scope_name="task-beta")
    scenario.bill("4.00", api_key_id="key_2", api_key_name="laptop")
    assert scenario.cost_by_task() == {"alpha": 1, "beta": 2, UNATTRIBUTED: 4}


def test_a_session_covers_its_own_task_and_no_other_on_the_key(scenario):
    scenario.bill("4.00", api_key_id="key", quantity=MILLION, task_tag="a")
    scenario.bill("2.00", api_key_id="key", quantity=MILLION, task_tag="never-logged")
    scenario.bill("8.00", api_key_id="key", quantity=2 * MILLION)
    scenario.call("a", api_key_id="key", input_tokens=MILLION)
    scenario.call("b", api_key_id="key", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"a": 4, "never-logged": 2, "b": 4, UNATTRIBUTED: 4}
    assert methods(scenario) == {("a", "tag"), ("never-logged", "tag"), ("b", "usage"), (None, "none")}


def test_another_tasks_key_in_the_same_scope_takes_nothing_from_a_call(scenario):
    scenario.configure(EVALS, source='scope_ids = ["wrkspc"]')
    for key in ("key_evals", "key_fleet"):
        scenario.bill("4.00", scope_id="wrkspc", api_key_id=key, quantity=MILLION)
    scenario.call("a", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"evals": 4, "a": 4}


def test_a_call_that_names_a_tagged_key_is_covered_before_the_tasks_keyless_calls(scenario):
    scenario.configure(EVALS)
    for key in ("key_evals", "key_fleet"):
        scenario.bill("4.00", api_key_id=key, quantity=MILLION)
    scenario.call("guest", api_key_id="key_evals", input_tokens=MILLION)
    scenario.call("evals", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"guest": 4, "evals": 4}
    assert scenario.gaps() == {}


def test_a_tag_covers_its_tasks_steps_where_the_source_has_other_keys_too(scenario):
    scenario.configure(EVALS, source='api_key_ids = ["key_evals", "key_fleet"]')
    for key in ("key_evals", "key_fleet"):
        scenario.bill("4.00", api_key_id=key, quantity=MILLION)
    scenario.call("evals")
    scenario.call("evals", attempt=2)
    scenario.call("a")
    assert scenario.cost_by_task() == {"evals": 4, "a": 4}
    assert scenario.rows("select retry_usd from task_costs where task_id = 'evals'") == [(2,)]


def test_an_undated_call_is_found_by_its_request_id_whichever_comes_first(scenario):
    def undated(task):
        return {"task_id": task, "model": OPUS, "request_id": f"gen-{task}", "input_tokens": MILLION}

    scenario.bill("1.00", component="tokens", request_id="gen-a")
    scenario.call("dated", day=NEXT_DAY, provider="openai", input_tokens=0)
    assert scenario.cost_by_task() == {UNATTRIBUTED: 1}
    scenario.write(undated("a"), undated("b"))
    assert scenario.cost_by_task() == {"a": 1}
    assert scenario.gaps()["undated_calls"] == (0, 4)
    scenario.bill("2.00", component="tokens", request_id="gen-b", day=DAY + timedelta(days=9))
    assert scenario.cost_by_task() == {"a": 1, "b": 2}
    assert scenario.rows("select sum(total_usd) from task_costs") == [(3,)]
    assert "undated_calls" not in scenario.gaps()


def test_many_sessions_and_unnamed_requests_are_not_matched_pair_by_pair(scenario):
    """Each task has a $1 session and $2 of other calls. A third of the other requests are nobody's."""
    tasks = [f"T-{number}" for number in range(200)]
    for task in tasks:
        scenario.bill("1.00", quantity=1000, task_tag=task)
        scenario.call(task, input_tokens=2000)
        for number in range(3):
            scenario.bill("1.00", quantity=500, request_id=f"gen-{task}-{number}")
    assert scenario.cost_by_task() == {**dict.fromkeys(tasks, 3), UNATTRIBUTED: 200}
    [(rows, lines)] = scenario.rows("select count(*), count(distinct line_id) from allocations")
    assert lines == 800
    assert rows <= lines + len(tasks) + 1


def test_tasks_that_spill_into_a_crowd_of_keys_take_a_few_rows_each(scenario):
    """Each task has $4 on its own key and $2 elsewhere. The 120 other keys come to $480, and a log names one more."""
    scenario.configure(TAG + 'pattern = "^own-(.+)$"')
    tasks = [f"t{number}" for number in range(120)]
    for task in tasks:
        for key in (f"own-{task}", f"other-{task}"):
            scenario.bill("4.00", quantity=MILLION, api_key_id=key, api_key_name=key)
        scenario.call(task, input_tokens=1_500_000)
    scenario.bill("8.00", quantity=2 * MILLION, api_key_id="named", api_key_name="named")
    scenario.call("keyed", input_tokens=2 * MILLION, api_key_id="named")
    costs = {task: round(amount, 6) for task, amount in scenario.cost_by_task().items()}
    assert costs == dict.fromkeys(tasks, 6) | {"keyed": 8, UNATTRIBUTED: 240}
    assert scenario.rows("select count(*) < 5 * 120 from allocations") == [(True,)]
    keys = scenario.rows("select distinct api_key from allocations where method <> 'tag' order by all")
    assert keys == [("(many keys)",), ("named",)]
