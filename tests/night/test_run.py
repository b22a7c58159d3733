"""`tieout run`, and what it leaves in Dagster's history."""

import socket
from datetime import UTC, date, datetime, timedelta

import dagster as dg
import duckdb
import pytest
from scenario import all_tables

from tieout.pipelines.definitions import tieout_definitions
from tieout.pipelines.orchestration import specs
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.refresh import due_days
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.warehouse import TABLES

from .history import colours, history, shown

SOURCES = {"anthropic/ledger", "openai/ledger", "logs"}


def checks(instance):
    keys = [Names().coverage("anthropic"), Names().coverage("openai"), Names().adds_up]
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return [records[key].evaluation for key in keys]


def assert_tables_are_as_shown(project, instance):
    for spec in specs.asset_specs(load_project(project.config), Names()):
        if (name := spec.key.to_user_string()) in TABLES:
            event = instance.get_latest_materialization_event(spec.key).asset_materialization
            assert project.rows(f"select count(*) from {name}") == [
                (event.metadata["dagster/row_count"].value,)
            ]
            assert [
                (column.name, duckdb.dtype(column.type), column.constraints.nullable)
                for column in spec.metadata["dagster/column_schema"].columns
            ] == [
                (column, duckdb.dtype(kind), null == "YES")
                for column, kind, null, *_ in project.rows(f"describe {name}")
            ]


def test_definitions(recent):
    definitions = tieout_definitions(recent.config, key_prefix=[])
    dg.Definitions.validate_loadable(definitions)
    assets = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert assets.keys() == {*SOURCES, "warehouse", *TABLES} - {"publication"}
    assert assets["openai/ledger"].partitions_def.get_partition_keys() == [
        str(day) for day in (*recent.days, recent.today)
    ]
    assert all(spec.description for spec in assets.values())
    for name in ("anthropic", "openai"):
        assert (assets[f"{name}/ledger"].group_name, assets[f"{name}/ledger"].kinds) == (name, {name})
    assert (assets["calls"].group_name, assets["task_costs"].group_name) == ("loaded", "reconciled")
    for name in (*SOURCES, "warehouse"):
        assert assets[name].freshness_policy.warn_window.to_timedelta() == timedelta(hours=26)

    def upstream(name):
        parents = {dep.asset_key.to_user_string() for dep in assets[name].deps}
        return parents.union(*map(upstream, parents))

    assert upstream("ledger") == SOURCES - {"logs"}
    assert upstream("outcomes") == {"logs"}
    assert upstream("allocations") > {"ledger", "calls"}
    assert upstream("task_costs") > {"allocations", "outcomes"}
    assert upstream("coverage_gaps") > {"daily_reconciliation", "allocations"}
    assert upstream("warehouse") == assets.keys() - {"warehouse"}

    nightly = definitions.resolve_schedule_def("nightly")
    assert nightly.default_status == dg.DefaultScheduleStatus.RUNNING
    tick = dg.build_schedule_context(
        scheduled_execution_time=datetime.now(UTC), repository_def=definitions.get_repository_def()
    )
    [request] = nightly.evaluate_tick(tick).run_requests
    assert not any("partition" in tag for tag in request.tags)  # the run works out which days are due


def test_a_provider_may_have_any_name_that_the_config_allows(tmp_path):
    names = ["eu-west", "2nd", "long" * 20, "ledger", "logs", "warehouse", "task_costs", "import"]
    sections = [f'[providers.{name}]\ntype = "openai"\nbase_url = "http://127.0.0.1:9"' for name in names]
    (tmp_path / "tieout.toml").write_text("\n".join(["start = 2026-09-01", *sections]))
    definitions = tieout_definitions(tmp_path / "tieout.toml", key_prefix=[])
    dg.Definitions.validate_loadable(definitions)
    [ledger] = [spec for spec in definitions.resolve_all_asset_specs() if spec.key.path == ["ledger"]]
    assert sorted(dep.asset_key.path for dep in ledger.deps) == sorted([name, "ledger"] for name in names)


def test_a_failed_day_is_red_by_itself_until_it_is_run_again(recent, tieout):
    first, bad, last = recent.days
    green = dict.fromkeys([*recent.days, recent.today], "green")
    recent.sandbox.faults.add("bad_request", "openai", bad)

    status, out, err = tieout("run")
    assert status == 1
    assert f"openai, {bad}: " in err
    assert "materialize the red partitions" in err
    assert f"no bill for {bad}" in out
    assert recent.rows(
        "select provider, day from daily_reconciliation where status = 'missing' and day < today()"
    ) == [("openai", bad)]
    with history(recent) as instance:
        assert colours(recent, instance, "anthropic") == green
        assert colours(recent, instance, "openai") == green | {bad: "red"}
        assert [check.passed for check in checks(instance)] == [True, False, True]
        assert checks(instance)[1].severity == dg.AssetCheckSeverity.ERROR
        assert str(bad) in checks(instance)[1].description

    recent.sandbox.faults.lift()
    recent.sandbox.requests.clear()
    assert tieout("run", "--provider", "openai", "--from", bad, "--to", bad)[0] == 0
    assert {request.provider for request in recent.sandbox.requests} == {"openai"}
    assert recent.misplaced_share() < 1e-9
    with history(recent) as instance:
        assert colours(recent, instance, "openai") == green
        assert all(check.passed for check in checks(instance))
        assert_tables_are_as_shown(recent, instance)
        event = instance.get_latest_materialization_event(Names().ledger("openai")).asset_materialization
    metadata = {name: value.value for name, value in event.metadata.items()}
    assert event.partition == str(bad)
    assert (
        metadata["billed_usd"]
        == metadata["attributed_usd"]
        == float(recent.sandbox.billed_usd("openai", bad))
        > 0
    )
    assert metadata["attributed_share"] == 1
    [(rows,)] = recent.rows(f"select count(*) from ledger where provider = 'openai' and day = '{bad}'")
    assert metadata["dagster/partition_row_count"] == rows

    # A green day turns red when its next pull fails, with or without a range, and keeps its figures.
    costs = all_tables(recent.folder)["task_costs"]
    for provider, day, span in [("anthropic", first, ()), ("openai", last, ("--from", first))]:
        recent.sandbox.faults.lift()
        recent.sandbox.faults.add("bad_request", provider, day)
        assert tieout("run", *span)[0] == 1
        with history(recent) as instance:
            found = {name: colours(recent, instance, name) for name in ("anthropic", "openai")}
        assert found == {"anthropic": green, "openai": green} | {provider: green | {day: "red"}}
    assert all_tables(recent.folder)["task_costs"] == costs


def test_a_final_day_shows_its_late_log_lines_and_no_other_day_is_touched(recent, tieout, final_at_once):
    first, late, _ = recent.days
    lines = recent.log.read_text().splitlines(keepends=True)
    recent.log.write_text("".join(line for line in lines if str(late) not in line))
    assert tieout("run")[0] == 0
    recent.log.write_text("".join(lines))
    assert tieout("run", "--provider", "anthropic")[0] == 0
    with history(recent) as instance:
        for provider in ("anthropic", "openai"):
            billed = float(recent.sandbox.billed_usd(provider, late))
            assert [day["attributed_usd"] for day in shown(instance, provider, late)] == [billed, 0]
            assert len(shown(instance, provider, first)) == 1


def test_a_run_that_stops_on_an_unset_key_is_on_record(recent, tieout, monkeypatch):
    monkeypatch.delenv("OPENAI_ADMIN_KEY")
    assert tieout("run")[0] == 2
    with history(recent) as instance:
        [run] = instance.get_runs()
        [failure] = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    assert run.status == dg.DagsterRunStatus.FAILURE
    assert "OPENAI_ADMIN_KEY is not set" in failure.dagster_event.step_failure_data.error.message


def test_the_definitions_run_inside_a_companys_own(recent, tieout):
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["eu"]))
    def logs(): ...

    @dg.op
    def reconcile(): ...

    @dg.job
    def refresh():
        reconcile()

    @dg.asset(deps=[["finance", "ai", "task_costs"]])
    def margins(): ...

    nightly = dg.ScheduleDefinition(name="nightly", job=refresh, cron_schedule="0 0 * * *")
    theirs = dg.Definitions([logs, margins], [nightly], jobs=[refresh], executor=dg.multiprocess_executor)
    recent.config.write_text(recent.config.read_text() + "[[budgets]]\nmax_task_usd = 0.0001\n")
    merged = dg.Definitions.merge(theirs, tieout_definitions(recent.config, key_prefix="finance/ai"))
    dg.Definitions.validate_loadable(merged)
    ours = {spec.key for spec in merged.resolve_all_asset_specs()} - {logs.key, margins.key}
    assert {key.to_user_string() for key in ours} == {
        f"finance/ai/{name}" for name in {*SOURCES, "warehouse", *TABLES} - {"publication"}
    }

    job = merged.resolve_job_def(merged.resolve_schedule_def("finance_ai_nightly").job_name)
    with dg.DagsterInstance.ephemeral() as instance:
        night = job.execute_in_process(instance=instance)
        assert {event.asset_key for event in night.get_asset_materialization_events()} == ours
        assert recent.misplaced_share() < 1e-9
        recent.sandbox.requests.clear()
        rerun = merged.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=instance,
            asset_selection=[dg.AssetKey(["finance", "ai", "openai", "ledger"])],
            partition_key=str(recent.days[0]),
        )
    assert {request.provider for request in recent.sandbox.requests} == {"openai"}
    for run in (night, rerun):
        assert {
            check.asset_check_key.to_user_string(): check.passed
            for check in run.get_asset_check_evaluations()
        } == {
            "finance/ai/anthropic/ledger:covers_every_day": True,
            "finance/ai/openai/ledger:covers_every_day": True,
            "finance/ai/warehouse:adds_up": True,
            "finance/ai/warehouse:max_task_usd": False,
        }
    with pytest.raises(ConfigError, match="key_prefix 'a b'"):
        tieout_definitions(recent.config, key_prefix="a b")


def test_only_days_that_can_still_change_are_due(settled):
    due = due_days(load_project(settled.config), datetime(2026, 9, 5, 5, tzinfo=UTC))
    assert due == {name: [date(2026, 9, 4), date(2026, 9, 5)] for name in ("anthropic", "openai")}


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        (["--provider", "opnai"], "", "There is no provider 'opnai'. The config has: anthropic, openai."),
        (["--from", "2020-01-01"], "", "Move `start` back"),
        (["--from", "2999-01-02", "--to", "2999-01-01"], "", "is after --to"),
        (["--from", "2999-01-01"], "", "is after today"),
        (["--config", "absent.toml"], "", "Run `tieout init`"),
        ([], "pahts = 1", "paths"),
        ([], "[oops", "is not valid TOML"),
        (
            [],
            '[providers.other]\ntype = "openai"\nbase_url = "http://127.0.0.1:9"\nkey_env = "UNSET"',
            "UNSET",
        ),
    ],
)
def test_bad_usage_is_one_message_and_status_2(recent, tieout, arguments, config, message):
    recent.config.write_text(recent.config.read_text() + config)
    status, out, err = tieout("run", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert recent.sandbox.requests == []
    assert not (recent.data / "store" / "bills").exists()


def test_ui_names_a_port_that_is_taken(tieout):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = tieout("ui", "--port", taken.getsockname()[1])
    assert status == 2
    assert "Pass another --port." in err


@pytest.mark.parametrize(
    ("file", "expected", "cure"),
    [
        ("history/runs.db", 1, "move that folder elsewhere"),
        ("dagster.yaml", 2, "delete it to get the default"),
    ],
)
def test_a_damaged_dagster_home_is_a_message(recent, tieout, file, expected, cure):
    path = recent.data / "dagster" / file
    path.parent.mkdir(parents=True)
    path.write_text("nonsense: " + "x" * 5000)
    status, _, err = tieout("run")
    assert status == expected
    assert cure in err


def test_the_history_is_the_one_that_plain_dagster_reads(recent):
    """The UI opens the home by its dagster.yaml alone, which may put the history elsewhere."""
    home, elsewhere = recent.data / "dagster", recent.folder / "elsewhere"
    for settings, asset in [("", "at_home"), (f"storage: {{sqlite: {{base_dir: '{elsewhere}'}}}}", "moved")]:
        home.mkdir(parents=True, exist_ok=True)
        (home / "dagster.yaml").write_text(settings)
        with history(recent) as instance:
            instance.report_runless_asset_event(dg.AssetMaterialization(asset))
        with dg.DagsterInstance.from_config(str(home)) as plain:
            assert plain.get_asset_keys() == [dg.AssetKey(asset)]


def test_loss_is_accepted_only_when_asked(recent, tieout):
    recent.run()
    recent.log.unlink()
    next(recent.data.rglob("work-*")).unlink()
    status, _, err = tieout("run")
    assert status == 1
    assert "tieout run --accept-loss" in err
    status, _, err = tieout("run", "--accept-loss")
    assert status == 0
    assert "are lost" in err
    assert recent.unattributed_usd() > 0


def test_demo_leaves_a_real_project_alone(recent, tieout):
    status, _, err = tieout("demo", recent.folder)
    assert status == 2
    assert "belongs to a real project" in err
    assert not recent.data.exists()
