import shutil
from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright
from scenario import DAY, MILLION

MARKUP = '</script><img src=x onerror="alert(1)"><b>' + "long" * 30
QUESTIONS = [
    "Does it add up?",
    "What does an accepted task cost?",
    "Who is in the tail?",
    "Which role moved?",
    "What is unexplained?",
]


@pytest.fixture(scope="module")
def fortnight(new_team):
    """A coder's task goes from $1 to $3 between two weeks. Only the first day is billed: $1 logged, $4 not."""
    team = new_team()
    team.configure(source='provider = "anthropic"')
    for offset in range(14):
        team.task(f"T-{offset}", 1 if offset < 7 else 3, role="coder", day=DAY + timedelta(days=offset))
    team.task(MARKUP, 14, "failed", role=MARKUP, run_id=MARKUP, day=DAY + timedelta(days=3))
    team.call(MARKUP, model=None, tool=MARKUP, role=MARKUP, day=DAY + timedelta(days=3))
    team.bill(
        "5.00", model="flat", component="output", quantity=5 * MILLION, api_key_name=MARKUP, api_key_id="k"
    )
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
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 900}) as context:
        page, trouble = context.new_page(), []
        for event in ("pageerror", "console", "dialog", "request"):
            page.on(event, lambda what: trouble.append(getattr(what, "url", what)))
        page.goto(path.as_uri())
        yield page
        assert trouble == [path.as_uri()]


def test_the_page_answers_its_questions_in_order(browser, fortnight):
    with opened(browser, fortnight) as page:
        assert page.locator("h2").all_inner_texts() == QUESTIONS
        assert page.locator(".tile strong").all_inner_texts() == ["$5.00", "≈ $3.00", "$14.00*", "$4.00"]
        assert "coder: an accepted task went from ≈ $1.00 to ≈ $3.00" in page.inner_text("#roles")
        assert "Unlogged usage\n$4.00" in page.inner_text("#unexplained")

        def plotted(chart):
            page.wait_for_selector(f"{chart} .point", state="attached")
            return page.eval_on_selector(chart, "chart => chart.data.map(trace => trace.y)")

        assert [values[0] for values in plotted("#bills")[:3]] == [1, 4, 5]
        assert plotted("#histogram") == [[7, 7, 1]]
        assert plotted("[data-role='0']") == [[1] * 7 + [3] * 7]
        assert plotted("#failures") == [[0, 0, 0, 0.5] + [0] * 10]

        assert page.inner_text("#tail td").startswith(MARKUP)
        assert page.locator("main img, main b").count() == 0
        page.set_viewport_size({"width": 375, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 375")


def test_an_empty_period_makes_a_page(browser, fortnight):
    with opened(browser, fortnight, "--from", "2030-01-01") as page:
        assert "No task had its last activity" in page.inner_text("#cost")
        assert page.locator(".tile strong").all_inner_texts() == ["No bill", "-", "-", "-"]


def test_undated_tasks_of_unknown_cost_make_a_page(browser, team):
    team.write({"task_id": "T", "model": "mystery", "input_tokens": 5})
    team.run()
    with opened(browser, team) as page:
        assert "No task was accepted" in page.inner_text("#cost")
        assert "≥ $0.00" in page.inner_text("#tail")


def test_only_a_page_is_overwritten(fortnight):
    for target in (fortnight.folder / "tieout.toml", fortnight.folder):
        assert fortnight.tieout("report", "--html", target).status == 2


def test_a_long_trend_is_in_the_weeks_that_the_change_is_measured_on(browser, team):
    for offset in range(42):
        team.task(f"T-{offset}", 1 + offset // 7, day=DAY - timedelta(days=41 - offset))
    team.run()
    with opened(browser, team) as page:
        assert page.eval_on_selector("[data-role]", "chart => chart.data[0].y") == [1, 2, 3, 4, 5, 6]
        assert "from ≈ $5.00 to ≈ $6.00" in page.inner_text("#roles")
