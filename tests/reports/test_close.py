import csv
import io
import json
import random
import shutil
import tarfile
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP
from pathlib import Path

import polars as pl
import pytest
from scenario import MILLION, OPUS, SONNET, at, usd

LOOKUP = '[[lookups]]\nfile = "teams.csv"\non = "role"\n'
OWNER = '[[owners]]\nprovider = "anthropic"\napi_key_id = "notebook"\nlabels = { team = "search" }\n'
FEBRUARY, MARCH, APRIL = (date(2026, month, 1) for month in (2, 3, 4))


def start_in_february(team, extra=""):
    team.configure(extra, source='provider = "anthropic"')
    config = team.folder / "tieout.toml"
    config.write_text(config.read_text().replace("start = 2026-12-01", f"start = {FEBRUARY}"))


def quiet_days(team, first, end):
    for offset in range((end - first).days):
        team.bill(0, day=first + timedelta(days=offset))


def charges(lines):
    return {line["name"]: line["usd"] for line in lines}


def with_books(team):
    """In February three roles share a $10 line equally, and there is $1 of tax. March is one $5 task."""
    start_in_february(team)
    quiet_days(team, FEBRUARY, APRIL)
    for role in ("a", "b", "=c"):
        team.call(f"T-{role}", role=role, variant="v", day=FEBRUARY, model="flat", input_tokens=MILLION)
    team.bill("10.00", day=FEBRUARY, model="flat", quantity=3 * MILLION)
    team.bill("1.00", day=FEBRUARY, model=None, component="account_charge")
    team.call("T-a", role="a", day=MARCH, model="flat", input_tokens=MILLION)
    team.bill("5.00", day=MARCH, model="flat", quantity=MILLION)
    return team


@pytest.fixture(scope="module")
def first_run(new_team):
    team = with_books(new_team())
    team.run()
    return team.project.data_dir


@pytest.fixture
def books(team, first_run):
    shutil.copytree(first_run, team.project.data_dir)
    return with_books(team)


def test_a_restatement_is_an_adjustment_and_is_booked_once(books):
    assert books.tieout("close", "2026-02", "--preview", "--json").json["closed_at"] is None
    assert not list(books.folder.glob("data/statements/2026*"))
    closed = books.tieout("close", "2026-02", "--json").json
    assert sorted(charges(closed["lines"]).values()) == [1, usd("3.33"), usd("3.33"), usd("3.34")]
    assert (closed["billed_usd"], closed["adjustments"]) == (11, [])
    files = {path: path.read_bytes() for path in books.folder.glob("data/statements/2026-02.*")}

    books.lines[FEBRUARY][1]["billed_usd"] = usd("7.00")
    books.run()
    again = books.tieout("close", "2026-02", "--json").json
    assert again | {"adjustments": []} == closed
    assert charges(again["adjustments"]) == {"a": -1, "b": -1, "=c": -1}
    by_variant = books.tieout("close", "2026-02", "--by", "variant", "--json").json
    assert charges(by_variant["lines"]) == {"v": 10, "account_charge": 1}
    assert "Adjustments since closing" in books.tieout("close", "2026-02").out

    march = books.tieout("close", "2026-03", "--json").json
    assert (charges(march["lines"]), march["billed_usd"], march["total_usd"]) == ({"a": 5}, 5, 2)
    assert march["prior_adjustments"] == again["adjustments"]
    assert books.tieout("close", "2026-03", "--json").json == march
    assert books.tieout("close", "2026-02", "--json").json["carried_to"] == ["2026-03"]
    assert "prior_adjustment,2026-02,tasks,'=c,-1\n" in books.tieout("close", "2026-03", "--csv").out

    quiet_days(books, APRIL, date(2026, 5, 1))
    books.run()
    april = books.tieout("close", "2026-04", "--json").json
    assert (april["lines"], april["prior_adjustments"], april["total_usd"]) == ([], [], 0)
    assert len(files) == 2 and all(path.read_bytes() == content for path, content in files.items())


def test_a_call_on_no_bill_is_said_in_an_owners_statement_and_not_charged(team):
    start_in_february(team, OWNER)
    quiet_days(team, FEBRUARY, MARCH)
    team.bill(2, day=FEBRUARY, model="flat", api_key_id="notebook", quantity=2 * MILLION)
    team.call(None, day=date(2026, 2, 2), model="flat", input_tokens=7 * MILLION)
    team.run()
    chosen = ("close", "2026-02", "--by", "team", "--where", "team=search")
    assert "$7.00 are on no bill, and are not charged. That is for all labels" in team.tieout(*chosen).out
    assert charges(team.tieout(*chosen, "--json").json["lines"]) == {"search": 2}


def test_missing_days_are_refused_and_provisional_ones_are_said(team):
    books = with_books(team)
    del books.lines[date(2026, 2, 9)]
    books.terms[date(2026, 2, 10)] = {"covers_until": at("12:00", date(2026, 2, 10)), "is_final": False}
    books.terms[date(2026, 3, 31)] = {"is_final": False}
    for day in books.lines:
        books.terms[day].setdefault("is_final", True)
    books.run()
    refusals = {
        "2026-02": (
            1,
            "anthropic: 2026-02-09 to 2026-02-10. Pull them with `tieout run --provider anthropic --from",
        ),
        "2026-01": (1, "moving `start` back"),
        f"{datetime.now(UTC):%Y-%m}": (1, "not over yet"),
        "2026-13": (2, "not a month"),
    }
    for month, (status, message) in refusals.items():
        result = books.tieout("close", month)
        assert (result.status, result.out) == (status, "")
        assert message in result.err
    assert "anthropic may still revise: 2026-03-31." in books.tieout("close", "2026-03").out


def test_a_lost_bill_is_no_refund_and_an_edited_statement_is_refused(books):
    books.tieout("close", "2026-02")
    config = books.folder / "tieout.toml"
    config.write_text(
        config.read_text().replace("[providers.anthropic]", '[providers.other]\ntype = "anthropic"')
    )
    books.run()
    again = books.tieout("close", "2026-02", "--json").json
    assert (again["billed_usd"], again["adjustments"], again["not_compared"]) == (11, [], ["2026-02"])

    record = books.folder / "data" / "statements" / "2026-02.json"
    record.write_text(record.read_text().replace("1100", "1200"))
    assert "has changed since it was closed" in books.tieout("close", "2026-02").err


def test_cents_add_up_to_the_bill_by_every_field(team):
    draw = random.Random(3)
    start_in_february(team)
    quiet_days(team, FEBRUARY, MARCH)
    for day in list(team.lines)[:5]:
        for number in range(40):
            fields = {
                name: f"{name}-{draw.randrange(7)}" for name in ("role", "variant", "release", "run_id")
            }
            team.call(f"{day}-{number}", day=day, input_tokens=draw.randrange(1, 9000), **fields)
        team.bill(usd(draw.randrange(10**6)) / 10**6, day=day, quantity=250_000)
        team.bill(usd(-draw.randrange(10**5)) / 10**6, day=day, model=None, component="account_charge")
    team.run()
    bill = sum(line["billed_usd"] for lines in team.lines.values() for line in lines)
    for field in ("role", "variant", "release", "model", "outcome", "run_id", "task_id"):
        lines = team.tieout("close", "2026-02", "--by", field, "--json").json["lines"]
        assert sum(line["exact_usd"] for line in lines) == bill
        assert all(abs(line["usd"] - line["exact_usd"]) < usd("0.01") for line in lines)
        rows = csv.DictReader(io.StringIO(team.tieout("close", "2026-02", "--by", field, "--csv").out))
        amounts = [usd(row["usd"]) for row in rows]
        assert sum(amounts) == round(bill, 2) and all(amount == round(amount, 2) for amount in amounts)


def test_each_value_is_charged_its_own_calls_and_the_lines_add_up_to_the_bill(team):
    """Tasks are shared at random. A day's tokens all cost the same, so each call's true cost is known."""
    draw, calls, owned = random.Random(14), [], usd("7.005")
    teams = {"a": "search", "b": "search", "c": "=ads"}
    (team.folder / "teams.csv").write_text("role,team\n" + "".join(f"{a},{b}\n" for a, b in teams.items()))
    start_in_february(team, LOOKUP + OWNER)
    quiet_days(team, FEBRUARY, MARCH)
    for day in list(team.lines)[:4]:
        for model in (OPUS, SONNET):
            rate, tokens = usd(draw.randrange(100, 999)) / 10**8, 0
            for _ in range(25):
                call = {name: draw.choice("abcd") for name in ("role", "variant", "release", "run_id")}
                call |= {"model": model, "input_tokens": draw.randrange(1, 90_000)}
                own = {"customer": draw.choice(["acme", "o'neil", "(none)"])}
                team.call(task := f"T-{draw.randrange(12)}", day=day, labels=own, **call)
                tokens += call["input_tokens"]
                labels = {"task_id": task, "team": teams.get(call["role"]), "api_key": "fleet"}
                calls.append(call | own | labels | {"usd": call["input_tokens"] * rate})
            team.bill(tokens * rate, day=day, model=model, quantity=tokens, api_key_id="fleet")
    team.bill(owned, day=date(2026, 2, 20), quantity=MILLION, api_key_id="notebook")
    team.run()
    calls.append({"team": "search", "model": OPUS, "api_key": "notebook", "usd": owned})
    bill = sum(call["usd"] for call in calls)

    def true_costs(label, **where):
        costs = Counter()
        for call in calls:
            if all(call.get(name) == value for name, value in where.items()):
                costs[call.get(label, "owned")] += call["usd"]
        return pytest.approx(dict(costs), abs=usd("1e-9"))

    def shown(*options):
        result = team.tieout("close", "2026-02", "--json", *options).json
        assert sum(line["usd"] for line in result["lines"]) == result["billed_usd"]
        assert all(abs(line["usd"] - line["exact_usd"]) < usd("0.01") for line in result["lines"])
        assert result["adjustments"] == []
        return result["billed_usd"], {line["name"]: line["exact_usd"] for line in result["lines"]}

    for mistake in (["--by", "teem"], ["--where", "team=serch"], ["--invoice", "antropic=1"]):
        assert team.tieout("close", "2026-02", *mistake).status == 2
    assert not list(team.folder.glob("data/statements/2026*"))
    assert shown("--where", "team=search")[1] == true_costs("role", team="search")
    for label in ("customer", "team", "role", "variant", "release", "run_id", "model", "task_id", "api_key"):
        assert shown("--by", label) == (bill.quantize(usd("0.01"), ROUND_HALF_UP), true_costs(label))
    assert shown("--by", "model", "--where", "team=")[1] == true_costs("model", team=None)

    team.tieout("export", "focus", path := team.folder / "costs.parquet")
    for label in ("customer", "team", "role"):
        exported = Counter()
        for tags, cost in pl.read_parquet(path).select("Tags", "BilledCost").iter_rows():
            tags = json.loads(tags or "{}")
            exported[tags.get(label, None if "task_id" in tags else "owned")] += cost
        assert +exported == true_costs(label)

    start_in_february(team)
    team.run()
    assert team.tieout("close", "2026-02", "--by", "team", "--where", "team==ads").status == 0


def test_an_invoice_is_tied_to_the_ledger_and_kept(books):
    for amount in ("", "1,5", "NaN", "1e3", "1.234"):
        assert books.tieout("close", "2026-02", "--invoice", f"anthropic={amount}").status == 2
    printed = books.tieout(
        "close", "2026-02", "--invoice", "anthropic=$1,012.5", "--invoice", "anthropic=-1000"
    ).out
    assert "invoice of $12.50 is $1.50 over the ledger's $11.00" in printed
    kept = {
        "provider": "anthropic",
        "invoice_usd": 12.5,
        "ledger_usd": 11,
        "variance_usd": 1.5,
        "is_kept": True,
    }
    late = kept | {"invoice_usd": 11, "variance_usd": 0, "is_kept": False}
    assert books.tieout("close", "2026-02", "--invoice", "anthropic=11", "--json").json["invoices"] == [
        kept,
        late,
    ]
    again = books.tieout("close", "2026-02", "--json").json
    assert (again["invoices"], again["total_usd"]) == ([kept], 11)


def test_a_statement_of_the_first_release_reads_as_it_did(team):
    """Version 0.1.0 closed October, and wrote `shown/`. It charged all of T-1 to its planner. Never regenerate this."""
    with tarfile.open(Path(__file__).with_name("closed_by_0.1.0.tar.xz")) as archive:
        archive.extractall(team.folder, filter="data")
    assert team.tieout("run", "--to", "2026-11-30").status == 0
    shown = [json.loads(path.read_text(), parse_float=usd) for path in team.folder.glob("shown/*.json")]
    assert len(shown) == 7
    for before in shown:
        assert team.tieout("close", "2026-10", "--by", before["by"], "--json").json.items() >= before.items()
    assert "recorded no api_key" in team.tieout("close", "2026-10", "--by", "api_key").out
    assert team.tieout("close", "2026-10", "--where", "api_key=fleet").status == 2
    assert team.tieout("close", "2026-11", "--preview", "--json").json["prior_adjustments"] == []

    with (team.folder / "tieout.toml").open("a") as config:
        config.write(OWNER)
    team.tieout("run", "--to", "2026-11-30")
    november = team.tieout("close", "2026-11", "--by", "team", "--json").json
    assert charges(november["prior_adjustments"]) == {"search": 5, "unlogged_usage": -5}
    assert team.tieout("close", "2026-11", "--by", "team", "--json").json == november


def test_logged_work_after_a_downloads_last_row_is_not_billed_at_nothing(team):
    config = team.folder / "tieout.toml"
    config.write_text(
        f'start = {FEBRUARY}\n[providers.anthropic]\nfiles = "*.csv"\n[[logs]]\npaths = "work.jsonl"\n'
    )
    call = {"task_id": "T", "model": "claude-sonnet-4-6", "input_tokens": 100_000, "output_tokens": 0}
    work = [call | {"timestamp": f"2026-02-{day}T10:00:00Z"} for day in (10, 20)]
    work.append(
        {"timestamp": "2026-02-21T10:00:00Z", "task_id": "U", "action": "llm_call", "provider": "anthropic"}
    )
    work.append(
        call | {"timestamp": "2026-02-22T10:00:00Z", "model": "gpt-5.4"}
    )  # on another provider's bill
    (team.folder / "work.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in work))

    def download(*days):
        rows = "".join(
            f"2026-02-{day},Claude Sonnet 4.6,Default,k,input_no_cache,0.30,token\n" for day in days
        )
        (team.folder / "cost_2026_02_01_to_2026_02_28.csv").write_text(
            f"usage_date_utc,model,workspace,api_key,token_type,cost_usd,cost_type\n{rows}"
        )
        assert team.tieout("run", "--to", "2026-02-28").status == 0
        return team.tieout("close", "2026-02", "--json")

    refused = download(10)
    assert refused.status == 1
    assert "anthropic: 2026-02-20 to 2026-02-21." in refused.err and "Download it again" in refused.err
    assert "unbilled_usage" not in team.tieout("gaps").out
    assert download(10, 20, 21).json["billed_usd"] == usd("0.90")
