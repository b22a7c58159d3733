import re
import shutil
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from scenario import DAY, MILLION, NOW

from tieout.connectors.bill import NoBill
from tieout.pipelines.page.render import Replay, prose, render_page
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store

MARKUP = '</style><img src=x onerror="alert(1)"><b>' + "long" * 30
QUESTIONS = [
    "Does it add up?",
    "Where will December 2026 land?",
    "How could we spend less?",
    "What does a task cost?",
    "Whose spend is it?",
    "Who is in the tail?",
    "Which role moved?",
    "What is unexplained?",
]


def day(offset):
    return DAY + timedelta(days=offset)


@pytest.fixture(scope="module")
def fortnight(new_team):
    """A coder's task goes from $1 to $3 between two weeks. Only the first day is billed: $1 logged, $4 not."""
    team = new_team()
    team.configure("[[budgets]]\nmax_month_usd = 20", source='provider = "anthropic"')
    for offset in range(14):
        cost = 1 if offset < 7 else 3
        team.task(f"T-{offset}", cost, role="coder", day=day(offset), labels={"customer": "acme"})
    for cost, clock in ((4, "09:00"), (10, "09:10")):
        fields = {"role": MARKUP, "run_id": MARKUP, "labels": {"customer": MARKUP}}
        team.task(MARKUP, cost, "failed", day=day(3), clock=clock, **fields)
    team.call(MARKUP, model=None, tool=MARKUP, role=MARKUP, day=day(3))
    team.bill(5, model="flat", component="output", quantity=5 * MILLION, api_key_name=MARKUP, api_key_id="k")
    team.run()
    return team


@pytest.fixture(scope="module")
def troubled(new_team):
    """Billed from 1 to 8 December, with a credit. Later, a role moves to a model with no price, and a pull fails."""
    team = new_team()
    team.configure(source='provider = "anthropic"')
    for offset in range(8):
        team.bill("7.20", day=day(offset), api_key_id="slow", api_key_name="steady")
    team.bill("9.60", model="other", api_key_id="big", api_key_name="spike")
    team.bill(-100, day=day(1), model=None, component="account_charge")
    team.task("priced", 2, role="coder", day=day(2))
    team.call("unpriced", model="mystery", input_tokens=5, role="coder", day=day(12))
    team.write({"task_id": "unpriced", "event": "outcome", "result": "accepted"})
    team.write({"task_id": "undated", "model": "flat", "input_tokens": MILLION})
    store = open_store(team.project.data_dir)
    save_pull(store, "anthropic", NoBill(day(8), "It answered HTTP 500.", is_failure=True), "", NOW)
    save_pull(store, "anthropic", NoBill(day(9), "No cost file covers this day.", is_failure=False), "", NOW)
    team.terms[day(7)] = {"is_final": False}
    for offset in range(7):
        team.terms[day(offset)] = {"is_final": True}
    team.run()
    return team


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, team, *arguments):
    """The page with no network. Any error, dialog or request for another file fails the test."""
    path = team.folder / "out" / "page.html"
    assert team.tieout("report", "--html", path, *arguments).status == 0
    assert path.stat().st_size < 2_000_000
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 900}) as context:
        page, trouble = context.new_page(), []
        for event in ("pageerror", "console", "dialog", "request"):
            page.on(event, lambda what: trouble.append(getattr(what, "url", what)))
        page.goto(path.as_uri())
        yield page
        assert trouble == [path.as_uri()]


def titles(page, marks):
    return page.locator(f"{marks} > title").all_text_contents()


def role_row(page, name):
    return [
        " ".join(cell.split())
        for cell in page.locator("#roles tr", has_text=name).locator("td").all_inner_texts()
    ]


def test_the_page_answers_its_questions_in_order(browser, fortnight):
    with opened(browser, fortnight) as page:
        assert page.inner_text("h1") == "An accepted task costs about $3.00."
        assert page.locator("section > h2").all_inner_texts() == QUESTIONS
        assert page.locator(".tile strong").all_inner_texts()[:3] == ["$5.00", "$4.00", "≈ $3.00"]
        assert "Over its budget of $20.00. $46.00 is spent so far" in page.inner_text("#month")
        assert "coder: an accepted task went from about $1.00 to about $3.00" in page.inner_text("#roles")
        assert "Unlogged usage\n$4.00" in page.inner_text("#unexplained")
        assert re.search(r"By customer\s+acme\s+≈ \$28.00\s+\$20\.\d\d to \$28\.", page.inner_text("#labels"))
        assert [title.split(": ")[1] for title in titles(page, "#histogram rect")] == [
            "7 tasks",
            "7 tasks",
            "1 task",
        ]
        assert titles(page, "#failures rect") == ["2026-12-04: 1 of 2 tasks"]

        assert page.inner_text("#tail .name") == MARKUP
        assert titles(page, "#tail details[open] rect") == ["Step 1: $4.00", "Step 2: $10.00"]
        second = page.locator("#tail details").nth(1)
        assert "went on output" not in second.inner_text()
        second.locator("summary").click()
        assert "$3.00 went on output" in second.inner_text()
        assert page.locator("main img, main b, script").count() == 0


def test_a_role_has_the_terminals_figures_for_the_whole_period(browser, fortnight):
    coder = next(
        role for role in fortnight.tieout("report", "--json").json["by_role"] if role["name"] == "coder"
    )
    with opened(browser, fortnight) as page:
        assert role_row(page, "coder")[1:5] == [
            "14",
            "14",
            f"≈ $28.00 ${coder['low_usd']:.2f} to ${coder['high_usd']:.2f}",
            f"≈ $2.00 ${coder['cost_per_accepted_low']:.2f} to $2.00",
        ]
        assert titles(page, "#roles circle.exact") == ["2026-12-01: $1.00"]
        assert titles(page, "#roles circle.inexact")[-1].startswith("2026-12-14: ≈ $3.00 ($2.")


def test_no_screen_or_sheet_loses_a_column(browser, fortnight):
    lost = """() => [...document.querySelectorAll('td, svg text, summary > *')].filter(each => {
        const box = each.getBoundingClientRect()
        return each.checkVisibility() ? box.left < 0 || box.right > innerWidth : !each.closest('details')
    }).length"""
    with opened(browser, fortnight, "--by", "customer") as page:
        assert "`" not in page.inner_text("main") and page.locator("code").count()
        for media, width in (("screen", 390), ("print", 688), ("print", 1017)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 700})
            assert (page.evaluate(lost), page.evaluate("document.documentElement.scrollWidth")) == (0, width)
        assert page.locator("#tail details:not([open]) svg").first.evaluate("svg => svg.checkVisibility()")

        def brightness(**media):
            page.emulate_media(color_scheme="dark", **media)
            return int(
                re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]
            )

        assert brightness(media="screen") < 50 and brightness(media="print") == 255


def test_the_page_and_the_terminal_say_what_is_not_known(browser, troubled):
    period = ("--from", "2026-11-14", "--to", "2026-12-13")
    printed = " ".join(troubled.tieout("report", *period).out.replace("`", "").split())
    with opened(browser, troubled, *period) as page:
        for shown in (printed, page.inner_text("main")):
            assert (
                "No bill from anthropic was read for 17 days (2026-11-14 to 2026-11-30), before start."
                in shown
            )
            assert "The pull from anthropic failed for 1 day (2026-12-09)" in shown
            assert "No bill from anthropic was read for 4 days (2026-12-10 to 2026-12-13)" in shown
            assert "anthropic may still revise 1 day (2026-12-08)" in shown
            assert "There is no price for mystery" in shown
            assert "1 task had no timestamp: left out of this period" in shown
            assert "net of $100.00 in credits" in shown
            assert not re.search(r"-[\d.]+%|% of the bill|unattributed \(|all days final", shown)
        assert role_row(page, "coder")[-2:] == ["unknown", "unknown"]
        assert titles(page, "#adds-up .strip") == [
            "2026-11-14 to 2026-11-30: before start",
            "2026-12-01 to 2026-12-07: final",
            "2026-12-08 to 2026-12-08: provisional",
            "2026-12-09 to 2026-12-09: pull failed",
            "2026-12-10 to 2026-12-13: no bill read",
        ]


def test_the_key_that_spent_most_over_all_days_is_named_first(browser, troubled):
    with opened(browser, troubled) as page:
        named = page.locator("#unexplained article p strong", has_text="key ").all_inner_texts()
        assert [re.search(r"key (\w+).*: (.*)", text).groups() for text in named] == [
            ("steady", "$57.60 over 8 days."),
            ("spike", "$9.60."),
        ]


def test_timestamps_alone_are_unknown_and_never_zero(browser, team):
    team.call("dated")
    team.write({"task_id": "undated", "model": "mystery", "input_tokens": 5})
    team.run()
    with opened(browser, team) as page:
        assert page.inner_text("h1") == "The cost of an accepted task is unknown."
        assert "No outcome is logged" in page.inner_text("#known")
        assert page.locator(".tile strong").all_inner_texts() == ["unknown", "unknown"]
        assert not re.search(r"\$0\.00|nothing was billed|No task was accepted", page.inner_text("main"))
    printed = team.tieout("report").out
    assert "Cost per accepted task: no outcomes" in printed and "The cost of 2 tasks is unknown." in printed


@pytest.fixture(scope="module")
def half_priced(new_team):
    """A $10 estimate, which a bill may undercut. Two days later, a task whose only model has no price."""
    team = new_team()
    team.configure(source='provider = "anthropic"')
    team.bill(1, day=day(1), model=None, component="account_charge")
    team.task("priced", 10, role="`coder`")
    team.call("unpriced", model="my-`own`-model", input_tokens=5, day=day(2))
    team.run()
    return team


def test_an_estimate_is_no_floor_and_a_name_keeps_its_backticks(browser, half_priced):
    with opened(browser, half_priced) as page:
        assert "cost about $10.00" in page.inner_text("#cost .answer")
        assert "$7.00 or more" in page.inner_text("#cost .answer")
        assert "cost about $10.00" in page.inner_text("#tail .answer")
        assert "cost $10.00, leaving out calls of unknown cost" in page.inner_text("#savings .answer")
        assert "There is no price for my-`own`-model." in page.inner_text("#known")
        assert not {"own", "coder"} & set(page.locator("code").all_text_contents())
        assert "tieout savings" in page.locator("code").all_text_contents()


def test_savings_do_not_call_an_unknown_cost_zero(half_priced):
    printed = half_priced.tieout("savings", "--from", day(2)).out
    assert "The cost of 1 task is unknown" in printed and "$0.00" not in printed


def test_every_setting_and_command_that_the_warehouse_words_name_is_set_as_code():
    files = (Path(__file__).parents[2] / "pipelines/warehouse/sql").rglob("*.sql")
    code = re.sub(r"-- .*", "", "\n".join(file.read_text() for file in files))
    named = set(re.findall(r"`[^`\n]+`", code))
    assert "`start`" in named
    assert [name for name in named if "`" in prose(name)] == []


def test_a_part_of_the_spend_is_not_held_to_the_whole_budget(browser, fortnight):
    with opened(browser, fortnight, "--where", "customer=acme") as page:
        assert "$28.00 is spent" in page.inner_text("#month") and "$20.00" not in page.inner_text("#month")


def test_an_empty_period_makes_a_page(browser, fortnight):
    with opened(browser, fortnight, "--from", "2030-01-01") as page:
        assert page.inner_text("h1") == "No task had its last activity in this period."


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (Replay(days=3, calls=100), "From 2026-12-12 to 2026-12-14: 3 tasks cost $9.00"),
        (Replay(days=28, calls=5), "From 2026-12-10 to 2026-12-14: 5 tasks cost $15.00"),
        (Replay(days=None, calls=5), "From 2026-12-10 to 2026-12-14: 5 tasks cost $15.00"),
        (Replay(days=28, calls=0), "Savings and routing were not replayed"),
    ],
)
def test_a_night_replays_only_so_much_and_says_so(fortnight, limit, expected):
    with open_warehouse(fortnight.project) as warehouse:
        assert expected in re.sub("<[^>]*>", "", render_page(warehouse, Selection(), [], replay=limit))


def test_a_page_on_request_is_bounded_only_where_its_period_has_too_many_calls(fortnight, monkeypatch):
    def savings():
        fortnight.tieout("report", "--html", path := fortnight.folder / "asked.html")
        return re.sub("<[^>]*>", "", path.read_text().split('id="savings"')[1].split("</section>")[0])

    assert "15 tasks cost" in savings() and "From 2026" not in savings()
    monkeypatch.setattr("tieout.pipelines.page.render.ON_REQUEST", Replay(days=None, calls=2))
    assert "From 2026-12-13 to 2026-12-14: 2 tasks cost $6.00" in savings()


def test_the_page_says_doubts_and_gaps_in_words_that_fit(browser, team):
    team.configure(source='provider = "anthropic"')
    team.bill(30, model="flat", component="total")
    team.task("T", 10)
    team.run()
    store = open_store(team.project.data_dir)
    for offset in (1, 2):
        save_pull(
            store,
            "anthropic",
            NoBill(day(offset), "No cost file covers this day.", is_failure=False),
            "",
            NOW,
        )
    team.task("U", 20, day=day(1))
    team.run()
    with opened(browser, team) as page:
        text = page.inner_text("main")
        assert "In doubt: there is no bill for that provider and day." in text
        assert not re.search(r"missing_bill|collapsed_grouping|no model", text)
        assert "one total for flat" in text
        assert "over 2 days. On 2026-12-02: No cost file covers this day" in text
        assert "(2026-12-02 to 2026-12-03). On 2026-12-03: " in text
        assert titles(page, "#adds-up .strip")[-1].startswith("2026-12-02 to 2026-12-03")
        assert "2026-12-01 to 2026-12-03" in page.inner_text(".eyebrow")


def test_only_a_page_is_overwritten(fortnight):
    for target in (fortnight.folder / "tieout.toml", fortnight.folder):
        assert fortnight.tieout("report", "--html", target).status == 2


def test_a_long_trend_is_in_the_weeks_that_the_change_is_measured_on(browser, team):
    for offset in range(42):
        team.task(f"T-{offset}", 1 + offset // 7, day=day(offset - 41))
    team.run()
    with opened(browser, team) as page:
        assert [title.split()[2] for title in titles(page, "#roles circle")] == [
            f"${n}.00" for n in range(1, 7)
        ]
        assert "from about $5.00 to about $6.00" in page.inner_text("#roles")
