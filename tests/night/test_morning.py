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


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[loopback_only])
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        yield page


def finished_runs(instance, count):
    """Oldest first."""
    wait_for(lambda: sum(run.is_finished for run in instance.get_runs()) >= count)
    return instance.get_runs()[::-1]


def test_the_checkout_and_a_project_have_the_same_dagster_settings():
    assert (ROOT / "dagster.yaml").read_text() == (ROOT / "pipelines/orchestration/dagster.yaml").read_text()


def test_a_bad_night_and_the_morning_after(recent, page, tmp_path):
    bad = recent.days[1]
    green = dict.fromkeys([*recent.days, recent.today], "green")
    with history(recent) as instance:
        switch_on_from_the_checkout(recent, instance)
        recent.sandbox.faults.add("bad_request", "openai", bad)
        port = free_port()
        with started(TIEOUT, "ui", "--port", port, env=recent.env) as server:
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

            overlap(recent, instance, ui, tmp_path)
            server.send_signal(signal.SIGTERM)
            assert server.wait() == 0
            assert not ui.is_up()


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
