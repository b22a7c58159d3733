"""The real webserver and daemon, with an operator in Chromium."""

import re
import shutil
import signal
from datetime import timedelta

import dagster as dg
import pytest
from fleet_project import FleetProject
from playwright.sync_api import expect, sync_playwright
from processes import PATIENCE_SECONDS, ROOT, TIEOUT, Ui, free_port, started, wait_for
from scenario import all_tables

from tieout.pipelines.store.layout import locked

from .history import colours, history

LEDGERS = ["anthropic/ledger", "openai/ledger"]
JOB_PAGE = "/locations/tieout.pipelines.definitions/jobs/refresh"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[loopback_only, "--disable-gpu"])
        page = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        yield page


def finished_runs(instance, count):
    """Oldest first."""
    wait_for(lambda: sum(run.is_finished for run in instance.get_runs()) >= count)
    return instance.get_runs()[::-1]


def test_the_checkout_and_a_project_have_the_same_dagster_settings():
    assert (ROOT / "dagster.yaml").read_text() == (ROOT / "pipelines/orchestration/dagster.yaml").read_text()


def test_a_bad_night_and_the_morning_after(recent, tieout, page, tmp_path):
    bad, terminal = recent.days[1], tmp_path / "terminal"
    recent.config.write_text(recent.config.read_text() + "[[budgets]]\nmax_task_usd = 0.0001\n")
    green = dict.fromkeys([*recent.days, recent.today], "green")
    with history(recent) as instance:
        switch_on_from_the_checkout(recent, instance)
        recent.sandbox.faults.add("bad_request", "openai", bad)
        port = free_port()
        with (
            terminal.open("w") as output,
            started(TIEOUT, "ui", "--port", port, env=recent.env, stdout=output, stderr=output) as server,
        ):
            ui = Ui(port)
            assert ui.assets() > {*LEDGERS, "logs", "warehouse", "task_costs"}
            [night] = finished_runs(instance, 1)
            assert night.tags["dagster/schedule_name"] == "nightly"
            assert night.status == dg.DagsterRunStatus.FAILURE
            assert colours(recent, instance, "anthropic") == green
            assert colours(recent, instance, "openai") == green | {bad: "red"}

            rerun_in_the_browser(recent, instance, page, ui, bad)
            assert colours(recent, instance, "openai") == green
            assert recent.misplaced_share() < 1e-9
            assert ui.checks() == {"adds_up": "SUCCEEDED", "max_task_usd": "FAILED"}

            overlap(recent, instance, ui, tmp_path)
            re_execute_a_failure_from_cron(recent, instance, page, ui, tieout)
            edit_a_budget_and_run_the_night(recent, instance, page, ui, terminal)
            server.send_signal(signal.SIGTERM)
            assert server.wait() == 0
            assert not ui.is_up()
    assert "HTTP 400" in terminal.read_text()
    assert not re.search("DEBUG|INFO", terminal.read_text())


def switch_on_from_the_checkout(recent, instance):
    """The daemon finds workspace.yaml and starts the schedule. Then the machine is off for three nights."""
    env = recent.env | {"DAGSTER_HOME": instance.root_directory}
    with started(TIEOUT.with_name("dagster-daemon"), "run", env=env, cwd=ROOT):
        [state] = wait_for(instance.all_instigator_state)
    then = state.instigator_data.start_timestamp - timedelta(days=3).total_seconds()
    data = state.instigator_data._replace(start_timestamp=then, last_iteration_timestamp=then)
    instance.update_instigator_state(state.with_data(data))


def rerun_in_the_browser(recent, instance, page, ui, bad):
    page.goto(f"{ui.url}/assets/openai/ledger?view=partitions&partition={bad}")
    expect(page.get_by_text("Failed (1)")).to_be_visible()
    page.get_by_role("button", name="View logs").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(f"openai, {bad}: .*HTTP 400"))
    expect(page.get_by_role("dialog")).to_contain_text("materialize the red partitions")
    page.get_by_role("button", name="Done").click()

    recent.sandbox.faults.lift()
    page.get_by_role("button", name="Materialize…").click()
    page.get_by_role("button", name="Launch 1 run").click()
    assert finished_runs(instance, 2)[1].is_success
    page.reload()
    expect(page.get_by_text("Materialized (4)")).to_be_visible()
    expect(page.get_by_text("Failed (0)")).to_be_visible()
    expect(page.get_by_role("cell", name="billed_usd")).to_be_visible()
    page.goto(f"{ui.url}/assets/warehouse?view=checks&checkDetail=max_task_usd")
    expect(page.get_by_role("cell", name="tasks cost more than").first).to_be_visible()
    expect(page.get_by_text("Not evaluated")).to_have_count(0)
    page.goto("about:blank")  # an open page keeps itself and the server busy


def re_execute_a_failure_from_cron(recent, instance, page, ui, tieout):
    bad, before = recent.days[0], instance.get_runs_count()
    recent.sandbox.faults.add("bad_request", "anthropic", bad)
    assert tieout("run", "--provider", "anthropic", "--from", bad, "--to", bad)[0] == 1
    [cron] = instance.get_runs(limit=1)
    page.goto(f"{ui.url}/overview/activity/timeline")
    # Four runs went well, and two failed: the first night and this one.
    expect(page.locator("body")).to_contain_text(re.compile(r"tieout\.pipelines\.definitions\D*4\D*2"))
    page.goto(ui.url + JOB_PAGE)
    expect(page.get_by_text("Latest run").first).to_be_visible()
    page.locator(f'a[href*="/runs/{cron.run_id}"]').first.click()

    recent.sandbox.faults.lift()
    recent.sandbox.requests.clear()
    page.get_by_role("button", name="Re-execute all").click()
    again = finished_runs(instance, before + 2)[-1]
    assert (again.parent_run_id, again.is_success) == (cron.run_id, True)
    assert {request.provider for request in recent.sandbox.requests} == {"anthropic"}
    assert colours(recent, instance, "anthropic")[bad] == "green"


def edit_a_budget_and_run_the_night(recent, instance, page, ui, terminal):
    before = instance.get_runs_count()
    recent.config.write_text(recent.config.read_text().replace("max_task_usd = 0.0001", "max_p95_usd = 1000"))
    wait_for(lambda: "the UI is reloaded" in terminal.read_text())
    recent.sandbox.requests.clear()
    page.goto(ui.url + JOB_PAGE)
    page.get_by_role("button", name="Materialize all").click()
    night = finished_runs(instance, before + 1)[-1]
    assert (night.job_name, night.is_success) == ("refresh", True)
    assert {request.provider for request in recent.sandbox.requests} == {"anthropic", "openai"}
    assert ui.checks() == {"adds_up": "SUCCEEDED", "max_p95_usd": "SUCCEEDED"}


def overlap(recent, instance, ui, tmp_path):
    """The schedule's job, a backfill and `tieout run` are all under way before any can go on."""
    recent.sandbox.discount = 0.15
    with recent.log.open("a") as log:
        log.write('{"task_id": "late", "tool": "search", "tool_fees_usd": 1}\n')
    with locked(recent.data / "store", "logs") as gate:
        ui.backfill(LEDGERS, recent.days)
        ui.launch()
        with started(TIEOUT, "run", env=recent.env) as command:
            wait_for(lambda: len(list(recent.data.glob("store/running/*"))) == 3)
            gate.release()
            assert command.wait() == 0
    assert [run.is_success for run in finished_runs(instance, 5)[2:]] == [True] * 3

    alone = FleetProject(tmp_path / "alone", recent.sandbox, start=recent.days[0])
    shutil.copy(recent.log, alone.log)
    alone.run()
    found, expected = all_tables(recent.folder), all_tables(alone.folder)
    for table in ("ledger", "allocations", "calls", "task_costs"):
        assert found[table] == expected[table]
    assert recent.rows("select count(*), count(distinct (provider, day)) from restatements") == [(6, 6)]
