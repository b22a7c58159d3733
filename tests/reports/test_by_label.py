"""Reports, comparisons, forecasts and budgets by label."""

import csv
import io
import random
from collections import Counter

import pytest
from scenario import DAY, MILLION, NEXT_DAY, at, usd

ODD = "=1+1 <b>'x"
CONFIG = (
    '[[lookups]]\nfile = "customers.csv"\non = "task_id"\n'
    '[[owners]]\nprovider = "anthropic"\napi_key_id = "notebook"\nlabels = { team = "research" }\n'
)


def spend(team, task, cost, model="flat", **fields):
    team.call(task, model=model, input_tokens=0, output_tokens=int(usd(cost) * MILLION), **fields)


def judge(team, task, result, clock="23:00", **fields):
    team.write(
        {"timestamp": at(clock).isoformat(), "task_id": task, "event": "outcome", "result": result} | fields
    )


def by(team, name, *arguments, columns="n accepted total_usd"):
    groups = team.tieout("report", "--json", "--by", name, *arguments).json[f"by_{name}"]
    return {group["name"]: tuple(group[column] for column in columns.split()) for group in groups}


@pytest.fixture(scope="module")
def shop(new_team):
    """A $1 planner on every task, and a coder at $10, $20, $30 and nothing. A notebook has $500 of the bill."""
    team = new_team()
    team.configure(CONFIG, source='provider = "anthropic"')
    (team.folder / "customers.csv").write_text(f"task_id,customer,n\na,acme,x\nb,acme,x\nc,{ODD},y\n")
    for task, cost, result in (
        ("a", 10, "accepted"),
        ("b", 20, "failed"),
        ("c", 30, "accepted"),
        ("d", 0, "accepted"),
    ):
        day = NEXT_DAY if task == "c" else DAY
        spend(team, task, 1, role="planner", clock="09:00", day=day)
        if cost:
            spend(team, task, cost, role="coder", day=day)
        team.call(task, model=None, tool="read", day=day)
        team.write({"task_id": task, "event": "outcome", "result": result})
    for day, cost in ((DAY, 33), (NEXT_DAY, 31)):
        team.bill(
            cost, day=day, model="flat", component="output", quantity=cost * MILLION, api_key_id="fleet"
        )
    team.bill("500", api_key_id="notebook")
    team.run()
    return team


def gates(team, budget, *arguments):
    team.configure(f"{CONFIG}[[budgets]]\n{budget}")
    return team.tieout("check", "--json", *arguments).json["gates"]


def test_each_role_has_its_own_dollars_and_the_tasks_that_it_worked_on(shop):
    assert by(shop, "role", columns="n accepted total_usd cost_per_accepted max") == {
        "coder": (3, 2, 60, 30, 30),
        "planner": (4, 3, 4, usd("1.333333333333"), 1),
    }
    assert by(shop, "model") == {"flat": (4, 3, 64)}


def test_any_label_splits_and_narrows_a_report(shop):
    assert by(shop, "customer") == {"acme": (2, 1, 32), ODD: (1, 1, 31), None: (1, 1, 1)}
    assert by(shop, "customer", "--where", "role=coder") == {"acme": (2, 1, 30), ODD: (1, 1, 30)}
    assert by(shop, "role", "--where", "customer=") == {"planner": (1, 1, 1)}
    report = shop.tieout("report", "--json", "--where", "customer=acme", "--where", "role=coder").json
    assert [(task["task_id"], task["total_usd"]) for task in report["tail"]] == [("b", 20), ("a", 10)]
    assert "\n(none)    " in shop.tieout("report", "--by", "customer").out
    assert "\nx       2" in shop.tieout("report", "--by", "n").out  # a label with a metric's name


def test_labels_stay_text(shop, tmp_path):
    for command in (["report"], ["compare", DAY, NEXT_DAY], ["forecast", "--tasks", 1]):
        rows = csv.DictReader(io.StringIO(shop.tieout(*command, "--by", "customer", "--csv").out))
        assert f"'{ODD}" in {row["name"] for row in rows}
    shop.tieout("report", "--by", "customer", "--where", f"customer={ODD}", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<td>=1+1 &lt;b&gt;&#39;x</td>" in page and ODD not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--by", "custmer"], "The nearest: 'customer'"),
        (["check", "--where", "custmer=acme"], "The nearest: 'customer'"),
        (["forecast", "--tasks", 1, "--where", "customer=acne"], "The nearest: 'acme'"),
        (["compare", "acne", ODD, "--by", "customer"], "The nearest: 'acme'"),
        (["compare", "role=coder", "role=planner", "--where", "role=coder"], "Nothing has both"),
        (["report", "--where", "customer"], "not a label and its value"),
        (["report", "--where", "role=coder", "--where", "role=planner"], "two values"),
        (["sql", "from metrics_by('custmer')"], "Nothing has the label custmer"),
    ],
)
def test_a_mistake_in_a_label_is_refused(shop, arguments, message):
    result = shop.tieout(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_compare_takes_two_values_or_splits_two_periods(shop):
    for sides in (["role=planner", "role=coder"], ["planner", "coder", "--by", "role"]):
        result = shop.tieout("compare", *sides, "--where", "customer=acme", "--json").json
        assert (result["a"]["mean"], result["b"]["mean"], result["mean_change_from_mix_usd"]) == (1, 15, 0)
    split = shop.tieout("compare", DAY, NEXT_DAY, "--by", "role", "--json").json["by_role"]
    assert [(row["name"], row["a"]["mean"], row["b"]["mean"]) for row in split] == [
        ("coder", 15, 30),
        ("planner", 1, 1),
    ]
    assert "(none)" in shop.tieout("compare", DAY, NEXT_DAY, "--by", "customer").out


def test_a_forecast_counts_a_shared_task_once(shop):
    result = shop.tieout("forecast", "--tasks", 40, "--by", "role", "--json").json
    assert (result["total_usd"], result["accepted"]) == (640, 30)
    assert {row["name"]: row["total_usd"] for row in result["by_role"]} == {"coder": 600, "planner": 40}
    mixed = ["--by", "customer", "--mix", "acme=1", "--where", "role=coder"]
    assert shop.tieout("forecast", "--tasks", 10, *mixed, "--json").json["total_usd"] == 150


@pytest.mark.parametrize(
    ("budget", "arguments", "expected"),
    [
        ("role = 'planner'\nmax_task_usd = 1", [], [("passed", 1)]),
        ("role = 'coder'\nwhere = { customer = 'acme' }\nmax_task_usd = 15", [], [("tripped", 20)]),
        ("where = { customer = 'acne' }\nmax_task_usd = 99", [], [("tripped", None)]),
        ("where = { custmer = 'acme' }\nmax_task_usd = 99", [], [("tripped", None)]),
        ("max_task_usd = 25", ["--where", "customer=acme"], [("passed", 21)]),
        ("max_task_usd = 25", ["--by", "customer"], [("passed", 21), ("tripped", 31), ("passed", 1)]),
        ("role = 'coder'\nmax_task_usd = 0", ["--where", "role=planner"], []),
        ("role = 'coder'\nmax_p95_rise = 0.4", ["--from", NEXT_DAY, "--to", NEXT_DAY], [("tripped", 0.5)]),
        ("max_unattributed_share = 0", ["--by", "role"], [("passed", 0)]),
    ],
)
def test_a_budget_judges_only_its_own_dollars(shop, budget, arguments, expected):
    assert [(gate["status"], gate["value"]) for gate in gates(shop, budget, *arguments)] == expected


def test_owned_spend_is_shown_as_owned_and_is_in_no_metric(shop, tmp_path):
    report = shop.tieout("report", "--json").json
    assert (report["total_usd"], report["unattributed_usd"], report["owned_usd"]) == (64, 500, 500)
    assert report["owned"] == [{"labels": {"team": "research"}, "owned_usd": 500}]
    assert shop.tieout("report", "--json", "--where", "customer=acme").json["owned"] == []
    printed = shop.tieout("report", "--by", "team").out
    assert "$500.00 is owned, and $0.00 is unattributed." in printed and "\nowned " not in printed
    shop.tieout("report", "--html", tmp_path / "page.html")
    assert "No billed dollar is left unattributed" in (tmp_path / "page.html").read_text()


@pytest.fixture(scope="module")
def ladders(new_team):
    """Each role is one way to log that `small` tried five tasks at $1 and passed one, and `large` finished the rest."""
    team = new_team()
    team.configure('[[prices]]\nmodel = "big"\ninput = 1\noutput = 1\n')
    for role in ("numbered", "numbered late", "last only", "in turn", "named"):
        for number in range(5):
            task, attempt = f"{role} {number}", 1 if role in ("in turn", "named") else 2
            spend(team, task, 1, role=role, variant="small", clock="09:00")
            if not number:
                judge(team, task, "accepted")
                continue
            spend(team, task, 5, "big", role=role, variant="large", attempt=attempt, clock="11:00")
            if role == "named":
                judge(team, task, "accepted", "12:00", variant="large")
                judge(team, task, "rejected", "13:00", variant="small")
                continue
            if role != "last only":
                judge(team, task, "rejected", "12:00" if role == "numbered late" else "10:00")
            judge(team, task, "accepted", **({"attempt": 2} if "numbered" in role else {}))
    team.run()
    return team


@pytest.mark.parametrize("role", ["numbered", "numbered late", "last only", "in turn", "named"])
def test_a_model_or_variant_is_judged_on_its_own_attempts(ladders, role):
    assert by(ladders, "model", "--where", f"role={role}") == {"flat": (5, 1, 5), "big": (4, 4, 20)}
    small = ladders.tieout(
        "report", "--json", "--by", "week", "--where", f"role={role}", "--where", "variant=small"
    )
    assert (small.json["accepted"], small.json["cost_per_accepted"]) == (1, 5)


def test_every_labels_groups_get_their_own_calls_cost(team):
    draw, truth = random.Random(3), Counter()
    for number in range(200):
        fields = {name: draw.choice("xyz") for name in ("role", "variant", "release", "run_id")}
        labels = draw.choice([{"customer": "x"}, {"customer": "y"}, {"customer": ODD}])
        cost = draw.randint(1, 99)
        spend(
            team,
            f"T-{draw.randrange(80)}",
            cost,
            attempt=draw.randint(1, 2),
            clock=f"09:{number % 60:02}",
            labels=labels,
            **fields,
        )
        for name, value in (fields | labels).items():
            truth.update({(name, value, release): cost for release in (None, fields["release"])})
    team.run()
    for name in ("role", "variant", "release", "run_id", "customer"):
        for release in (None, "y"):
            found = by(team, name, *["--where", "release=y"] * bool(release), columns="total_usd")
            rounded = {value: round(total, 9) for value, (total,) in found.items()}
            assert rounded == {key[1]: cost for key, cost in truth.items() if key[::2] == (name, release)}


def test_waste_in_a_shared_task_is_the_role_that_spent_it(team):
    spend(team, "loop", "0.01", role="planner", clock="08:00")
    for step in range(12):
        team.call("loop", role="coder", input_tokens=100_000 + step, output_tokens=0)
    team.run()
    for arguments, roles in (
        ([], ["coder"]),
        (["--where", "role=coder"], ["coder"]),
        (["--where", "role=planner"], []),
    ):
        assert [
            each["role"] for each in team.tieout("report", "--json", *arguments).json["findings"]
        ] == roles


def test_an_estimated_part_is_marked_however_small_beside_its_task(team):
    for task, millions in (("large", 1000), ("even", 1)):
        team.call(task, role="coder", input_tokens=millions * MILLION)
        team.call(task, role=f"judge of {task}", day=NEXT_DAY, input_tokens=MILLION)
    team.call("alone", role="alone", day=NEXT_DAY, input_tokens=MILLION)
    team.bill("2002.00", quantity=1001 * MILLION)
    team.run()
    roles = by(team, "role", columns="approximate doubts low_usd total_usd high_usd")
    assert roles["judge of large"] == roles["judge of even"] == roles["alone"]
    assert roles["alone"][2] < roles["alone"][3] == 4


def test_printed_groups_add_up_to_the_printed_total(team):
    for customer in ("a", "b", "(none)", None):
        team.task(f"for {customer}", "1.004", labels={"customer": customer})
    team.run()
    printed = team.tieout("report", "--by", "customer").out
    assert "cost $4.02" in printed
    rows = [line.split() for line in printed.partition("By customer")[2].splitlines()[2:6]]
    assert {row[0] for row in rows} == {"a", "b", '"(none)"', "(none)"}
    assert sorted(row[4] for row in rows) == ["$1.00", "$1.00", "$1.01", "$1.01"]


def test_a_run_refuses_a_bad_lookup_as_bad_config(team):
    team.configure('[[lookups]]\nfile = "teams.csv"\non = "role"')
    (team.folder / "teams.csv").write_text("role,team\ncoder,search\ncoder,ads\n")
    config = team.folder / "tieout.toml"
    config.write_text("start = 2026-12-01\n[[logs]]" + config.read_text().partition("[[logs]]")[2])
    refused = team.tieout("run")
    assert refused.status == 2 and "lines 2 and 3 are both for 'coder'" in refused.err


def test_a_long_table_of_values_says_what_the_rest_cost(team):
    for number in range(60):
        team.task(f"t{number}", "1.00", labels={"customer": f"c{number}"})
    team.run()
    printed = " ".join(team.tieout("report", "--by", "customer").out.split())
    assert "The other values of customer cost $10.00." in printed
