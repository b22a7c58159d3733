def outcomes(scenario):
    scenario.run()
    return dict(scenario.rows("select task_id, outcome from task_costs"))


def test_a_sheet_of_outcomes_as_a_spreadsheet_saves_it(scenario):
    for task in ("007", "B", "C"):
        scenario.call(task, input_tokens=1)
    sheet = scenario.log.with_name("Outcomes.CSV")
    header = '\ufeffReview of December;;\r\n\r\nNote;Task ID;Result\r\n"two\r\nlines; one cell";007;Accepted\r\n;;\r\n'
    sheet.write_text(header + ";B;rejected\r\nstray;;C;accepted", newline="")
    assert outcomes(scenario) == {"007": "accepted", "B": "rejected", "C": "open"}
    assert scenario.rows("select line, reason from rejected_lines") == [
        (8, "the row does not have the same columns as the header")
    ]
    sheet.write_text(header + ";C;failed\r\n", newline="")
    assert outcomes(scenario) == {"007": "accepted", "B": "open", "C": "failed"}


def test_outcomes_under_other_names(scenario):
    scenario.configure(
        '[[logs]]\npaths = ["reviews.*"]\nfields = { task_id = "Ticket #", result = "state" }\n'
        '[outcomes]\nmerged = "accepted"'
    )
    for task in "AB":
        scenario.call(task, input_tokens=1)
    (scenario.folder / "reviews.csv").write_text("Ticket #,state\nA,merged\n")
    (scenario.folder / "reviews.jsonl").write_text('{"Ticket #": "B", "state": "failed"}\n')
    assert outcomes(scenario) == {"A": "accepted", "B": "failed"}
    assert scenario.run().warnings == []


def test_a_sheet_that_is_not_utf8_or_has_two_columns_for_one_field_says_so(scenario):
    scenario.log.with_name("wide.csv").write_text("task_id,result\nA,accepted\n", encoding="utf-16")
    scenario.log.with_name("twice.csv").write_text("task_id,result,Result\nA,accepted,failed\n")
    scenario.run()
    assert "Save it as CSV UTF-8" in scenario.evidence("rejected_lines")
    assert "two of its columns are named result" in scenario.evidence("rejected_lines")


def test_a_sheet_exported_for_a_later_window_loses_nothing(scenario):
    for task in "ABCDEFGH":
        scenario.call(task, input_tokens=1)
    for undated, dated in (("ABC", {"E": 1, "F": 3, "G": 2}), ("BCD", {"G": 2, "H": 4})):
        rows = "".join(f"{task},accepted\n" for task in undated)
        scenario.log.with_name("undated.csv").write_text(f"task_id,result\n{rows}")
        rows = "".join(f"{task},accepted,2026-12-0{day}\n" for task, day in dated.items())
        scenario.log.with_name("dated.csv").write_text(f"task_id,result,timestamp\n{rows}")
        found = outcomes(scenario)
    assert found == dict.fromkeys("ABCDEFGH", "accepted")
    assert scenario.rows("select count(*) from outcomes") == [(8,)]


def test_the_undated_outcome_that_was_read_last_wins(scenario):
    scenario.call("T", input_tokens=1)
    for file, task, result in (("a", "U", "failed"), ("b", "T", "rejected"), ("a", "T", "accepted")):
        scenario.write({"task_id": task, "result": result}, file=file)
        found = outcomes(scenario)
    assert found == {"T": "accepted"}
    scenario.log.with_name("a").unlink()
    (scenario.folder / "data" / "warehouse.duckdb").unlink()
    assert outcomes(scenario) == {"T": "accepted"}
