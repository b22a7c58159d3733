"""`tieout route`. Each story is a label's value, so that one run of the pipeline serves them all."""

import csv
import io
import re
from datetime import timedelta
from decimal import Decimal
from random import Random

import pytest
from routing import DAY, WEAK, billed_fleet, climb, held_out_halves, log_lines, read_runs
from scenario import NEXT_DAY, at

from tieout.sandbox.ladders import simulate_ladder

ODD = 'big, "slow" =1'


def result(passed):
    return "accepted" if passed else "rejected"


@pytest.fixture(scope="module")
def lab(new_team):
    team = new_team()

    def work(story, task, variant, usd, passed, named=("variant",), **fields):
        """`named` is what the outcome line says of the work. With `passed` None there is no such line."""
        fields = {"variant": variant, "labels": {"story": story}, **fields}
        team.task(f"{story}-{task}", usd, None, **fields)
        if passed is not None:
            line = {"task_id": f"{story}-{task}", "event": "outcome", "result": result(passed)}
            team.write(line | {name: fields[name] for name in named})

    for task in range(100):
        # The cheap variant passes 60 tasks, and the dear one those and 20 more.
        cheap, dear = task < 60, task < 80
        work("suite", task, "cheap", 1, cheap)
        work("suite", task, ODD, 10, dear)
        work("hopeless", task, "cheap", 9, task < 5)
        work("hopeless", task, "dear", 10, dear)
        work("escalates", task, "cheap", 1, cheap or None, named=())
        work("untimed", task, "cheap", 1, cheap)
        if not cheap:
            work("escalates", task, "dear", 10, dear, named=(), attempt=2, clock="10:00")
            work("untimed", task, "dear", 10, dear)
        for attempt, (prompt, usd, passed) in enumerate([("short", 1, cheap), ("long", 10, dear)], 1):
            labels = {"story": "named", "prompt": prompt}
            work("named", task, None, usd, passed, named=("labels",), labels=labels)
            labels = {"story": "numbered", "prompt": prompt}
            work("numbered", task, None, usd, passed, named=("attempt",), labels=labels, attempt=attempt)
        work("holes", task, "cheap", 1, None if task == 0 else cheap)
        work("holes", task, "dear", 10, dear)
        if task < 5:
            work("few", task, "cheap", 1, task < 3)
            work("few", task, "dear", 10, True)
    team.call("holes-1", model="unpriced", variant="dear", input_tokens=5, output_tokens=5)

    work("one", "retried", "cheap", 1, False)
    work("one", "retried", "cheap", 2, True, attempt=2, clock="10:00")
    work("one", "nightly", "cheap", 1, True, run_id="monday")
    work("one", "nightly", "cheap", 2, False, run_id="tuesday", day=NEXT_DAY)
    work("one", "released", "cheap", 1, True, named=("release",), release="v1")
    work("one", "released", "cheap", 2, False, named=("release",), release="v2", day=NEXT_DAY)
    work("one", "resumed", "cheap", 1, None, run_id="monday")
    work("one", "resumed", "cheap", 2, True, run_id="tuesday", day=NEXT_DAY)
    work("one", "shared", "cheap", 1, None)
    work("one", "shared", "dear", 10, True, named=(), clock="10:00")
    for task, run_ids, results in (
        ("both", ("monday", "tuesday"), (True, False)),
        ("unfinished", ("monday", "tuesday"), (True, None)),
        ("unnamed", (None, None), (True, False)),
        ("was-rejected", (None, None), (False, True)),
    ):
        for day, usd, run_id, passed in zip(
            (NEXT_DAY - timedelta(1), NEXT_DAY), (1, 2), run_ids, results, strict=True
        ):
            timestamp = at("12:00", day).isoformat()
            team.task(f"twice-{task}", usd, None, variant="cheap", release="v3", run_id=run_id, day=day)
            if passed is not None:
                line = {"task_id": f"twice-{task}", "event": "outcome", "result": result(passed)}
                team.write(line | {"variant": "cheap", "timestamp": timestamp})
    for day, usd in ((NEXT_DAY - timedelta(1), 1), (NEXT_DAY, 2)):
        for story, variant, hour in (
            ("again", "cheap", "09"),
            ("again", "dear", "10"),
            ("alone", "cheap", "09"),
        ):
            team.task(
                f"{story}-1", usd, None, variant=variant, day=day, clock=f"{hour}:00", labels={"story": story}
            )
            line = {"task_id": f"{story}-1", "event": "outcome", "result": result(usd == 2)}
            team.write(line | {"timestamp": at(f"{hour}:30", day).isoformat()})
    team.run()
    return team


def route(lab, story, *options):
    answer = lab.tieout("route", "--json", "--where", f"story={story}", *options)
    assert answer.status == 0, answer.err
    return answer.json


def brief(figures):
    return figures["ladder"], figures["cost_per_accepted"], figures["accepted_rate"] * 100


def test_a_trial_is_all_the_attempts_of_its_last_run_and_has_only_its_own_outcome(lab):
    trials = "select task_id[5:], variant, outcome, attempts, runs, total_usd from trials where task_id like 'one-%'"
    assert sorted(lab.rows(trials)) == [
        ("nightly", "cheap", "rejected", 1, 2, 2),
        ("released", "cheap", "rejected", 1, 2, 2),
        ("resumed", "cheap", "accepted", 1, 1, 3),
        ("retried", "cheap", "accepted", 2, 1, 3),
        ("shared", "cheap", "open", 1, 1, 1),
        ("shared", "dear", "open", 1, 1, 10),
    ]
    earlier = "select outcome, total_usd from trials_by('variant', of_release := 'v1')"
    assert lab.rows(earlier) == [("accepted", 1)]


def test_a_reruns_cost_and_outcome_are_of_one_run(lab):
    trials = "select task_id[7:], outcome, total_usd from {} where task_id like 'twice-%' order by task_id"
    assert lab.rows(trials.format("trials")) == [
        ("both", "rejected", 2),
        ("unfinished", "accepted", 1),
        ("unnamed", "open", 3),
        ("was-rejected", "accepted", 3),
    ]
    monday = "trials_by('variant', labelled := [['run_id', 'monday']])"
    assert lab.rows(trials.format(monday)) == [("both", "accepted", 1), ("unfinished", "accepted", 1)]


def test_a_retry_that_may_be_a_rerun_costs_from_its_last_run_to_both(lab):
    doubted = "select task_id, outcome, low_usd, total_usd from trials where may_be_rerun"
    assert sorted(lab.rows(doubted)) == [
        *[("again-1", "open", 2, 3)] * 2,
        ("alone-1", "accepted", 2, 3),
        ("twice-unnamed", "open", 2, 3),
        ("twice-was-rejected", "accepted", 2, 3),
    ]
    assert "1 trial went on after a verdict" in " ".join(route(lab, "alone", "--ladder", "cheap")["notes"])


def test_on_a_suite_the_lever_saves_against_the_baseline_and_not_against_every_run(lab):
    found = lab.tieout("savings", "--json", "--where", "story=suite").json
    [lever] = [each for each in found["levers"] if each["lever"] == "routing"]
    assert (lever["usual"], lever["saving_usd"], lever["accepted_lost"]) == ([ODD], 1000 - 500, 0)
    assert lever["low_usd"] < found["saving_usd"] == 500 < lever["high_usd"]


def test_a_ladder_is_replayed_task_by_task(lab):
    advice = route(lab, "suite")
    # 100 * $1 + 40 * $10 for 80 tasks. Were the two independent, 92 would pass.
    assert brief(advice) == (["cheap", ODD], Decimal("6.25"), 80) and advice["is_recommended"]
    assert brief(advice["baseline"]) == ([ODD], Decimal("12.5"), 80)
    assert [(row["total_usd"], row["accepted"]) for row in advice["frontier"]] == [(100, 60), (500, 80)]
    assert [advice["saving"][name] for name in ("spent_usd", "saving_usd", "accepted_lost")] == [1100, 600, 0]
    assert advice["cost_per_accepted_low"] < Decimal("6.25") < advice["cost_per_accepted_high"]


def test_the_advice_is_the_same_when_the_tasks_are_read_in_parts(lab, monkeypatch):
    whole = route(lab, "suite")
    monkeypatch.setattr("tieout.pipelines.savings.trials.PART_ROWS", 500)
    assert route(lab, "suite") == whole


def test_each_verification_is_paid_for(lab):
    advice = route(lab, "suite", "--verify-usd", "2")
    assert brief(advice) == (["cheap", ODD], Decimal(500 + 2 * 140) / 80, 80)
    assert advice["baseline"]["cost_per_accepted"] == 15
    assert brief(route(lab, "suite", "--verify-usd", "20")) == ([ODD], Decimal(3000) / 80, 80)


def test_nothing_is_recommended_where_nothing_is_gained(lab):
    advice = route(lab, "hopeless")
    assert (advice["ladder"], advice["is_recommended"]) == (["dear"], False)


@pytest.mark.parametrize("story", ["escalates", "untimed"])
def test_a_fleet_that_escalates_is_not_judged_on_its_failures_alone(lab, story):
    advice = route(lab, story)
    assert brief(advice) == (["cheap", "dear"], Decimal("6.25"), 80) and not advice["is_recommended"]
    assert brief(advice["baseline"])[::2] == (["cheap"], 60)
    assert "'dear'" in advice["trial"]
    refused = lab.tieout("route", "--where", f"story={story}", "--ladder", "dear")
    assert refused.status == 2 and "picked by their outcomes" in refused.err


@pytest.mark.parametrize("story", ["named", "numbered"])
def test_any_label_can_be_routed(lab, story):
    assert brief(route(lab, story, "--by", "prompt")) == (["short", "long"], Decimal("6.25"), 80)


def test_a_trial_with_no_outcome_or_cost_is_neither_a_failure_nor_free(lab):
    advice = route(lab, "holes")
    assert (advice["tasks"], advice["accepted"], advice["total_usd"]) == (98, 78, 498)
    assert "Left out 2 tasks" in advice["notes"][0]


def test_too_few_tasks_get_a_trial_to_run_and_can_still_be_replayed(lab):
    advice = route(lab, "few")
    assert (advice["ladder"], advice["baseline"], advice["is_recommended"]) == ([], None, False)
    assert "5 tasks" in advice["reason"] and "'cheap', 'dear'" in advice["trial"]
    given = route(lab, "few", "--ladder", "cheap,dear")
    assert brief(given) == (["cheap", "dear"], 5, 100) and not given["is_recommended"]
    assert route(lab, "suite", "--from", NEXT_DAY)["ladder"] == []


def test_odd_names_survive_every_format(lab):
    quoted = 'cheap,"big, ""slow"" =1"'
    assert route(lab, "suite", "--ladder", quoted)["ladder"] == ["cheap", ODD]
    assert route(lab, "suite", "--ladder", ODD)["ladder"] == [ODD]
    assert f"Recommended: cheap, then {ODD}." in lab.tieout("route", "--where", "story=suite").out
    rows = list(csv.DictReader(io.StringIO(lab.tieout("route", "--csv", "--where", "story=suite").out)))
    assert (rows[0]["ladder"], rows[0]["total_usd"]) == ('["cheap", "big, \\"slow\\" =1"]', "500")


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--ladder", "chaep", "The nearest: 'cheap'"),
        ("--ladder", "cheap,cheap", "twice"),
        ("--ladder", "cheap,", "not a list"),
        ("--verify-usd", "nan", "not an amount"),
        ("--by", "promt", "The nearest: 'prompt'"),
    ],
)
def test_a_mistake_is_named(lab, option, value, said):
    answer = lab.tieout("route", "--where", "story=suite", option, value)
    assert answer.status == 2 and said in answer.err


def test_dozens_of_variants_agree_with_a_plain_replay(team):
    random, tasks = Random(3), []
    for number in range(120):
        hardness = random.random()
        tasks.append(
            {
                f"v{skill}": (Decimal(1 + skill**2), hardness + random.random() / 3 < 0.7 + skill / 100)
                for skill in range(30)
            }
        )
        team.write(*log_lines(f"t{number}", tasks[-1]))
    team.run()
    advice = team.tieout("route", "--json").json
    assert advice["is_recommended"] and len(advice["frontier"]) > 2
    for row in (advice["replayed"], advice["baseline"], *advice["frontier"]):
        assert [
            float(figure) for figure in (row["cost_per_accepted"], row["accepted_rate"])
        ] == pytest.approx(list(map(float, climb(tasks, row["ladder"]))))
    assert advice["baseline"]["accepted"] == max(sum(task[name][1] for task in tasks) for name in tasks[0])


def test_real_ladders_have_their_known_figures(team, samples):
    for task, results in read_runs(samples / "logs" / "swebench-models").items():
        team.write(*log_lines(task, results))
    team.run()
    known = {
        "claude-opus-4-5-20251101": ("360.62", 372, "0.9694"),
        "gpt-5-mini": ("17.74", 299, "0.0593"),
        "gpt-5-mini,claude-opus-4-5-20251101": ("214.57", 386, "0.5559"),
        "gpt-5-mini,sonnet-4-5-20250929": ("160.21", 378, "0.4238"),
    }
    for ladder, figures in known.items():
        found = team.tieout("route", "--json", "--ladder", ladder).json
        assert (
            f"{found['total_usd']:.2f}",
            found["accepted"],
            f"{found['cost_per_accepted']:.4f}",
        ) == figures
    [lever] = [each for each in team.tieout("savings", "--json").json["levers"] if each["lever"] == "routing"]
    assert "$360.62" in lever["evidence"] and lever["accepted_lost"] == 0


def test_advice_from_half_of_the_real_tasks_holds_on_the_others(tmp_path, samples):
    runs = read_runs(samples / "logs" / "swebench-models")
    saved, lost = zip(*held_out_halves(tmp_path, runs, range(4)), strict=True)
    assert sum(saved) / 4 > 0.4 and sum(lost) / 4 <= 0.02


def test_a_fleet_that_takes_the_advice_saves_what_was_predicted(tmp_path):
    advice, bill = billed_fleet(tmp_path, simulate_ladder(1, DAY, 1500, ["large"], trial_share=0.3))
    after = simulate_ladder(2, DAY, 1500, advice.advised.ladder)
    assert advice.is_recommended and (advice.saving.tasks, advice.saving.spent_usd) == (1500, bill)
    assert advice.saving.usual == ("large",) and advice.saving.usual_usd < bill
    assert abs((bill - sum(after.true_costs("0.15").values())) / advice.saving.saving_usd - 1) < 0.1


def test_a_fleet_whose_cheap_models_seldom_pass_is_left_alone(tmp_path):
    fleet = simulate_ladder(1, DAY, 600, ["large"], trial_share=0.5, skills=WEAK)
    advice, _ = billed_fleet(tmp_path, fleet)
    assert (advice.advised.ladder, advice.is_recommended) == (("large",), False)


def test_the_page_draws_the_frontier(lab, tmp_path):
    lab.tieout("report", "--html", tmp_path / "page.html", "--where", "story=suite")
    routing = (tmp_path / "page.html").read_text().split('<section id="routing">')[1].split("</section>")[0]
    assert "Try cheap, then big, &#34;slow&#34; =1." in routing
    # $100 for 60 accepted, $500 for 80, and the dear variant alone: $1,000 for 80.
    assert re.findall(r"≈ (\$[\d.]+)", routing) == ["$1.67", "$6.25", "$12.50"]
    assert routing.count("<circle") == 3


def test_a_period_that_cuts_off_tasks_says_how_many(lab):
    def notes(story, last):
        return " ".join(route(lab, story, "--to", str(last))["notes"])

    first_day = NEXT_DAY - timedelta(1)
    # The nightly, the released and the resumed task ran on both days.
    assert f"Left out 3 tasks that began by {first_day} and went on after it" in notes("one", first_day)
    assert "went on after" not in notes("one", NEXT_DAY) + notes("few", first_day)
