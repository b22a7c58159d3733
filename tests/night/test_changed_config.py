"""A changed config leaves no stale figure."""

from datetime import UTC, datetime

from scenario import DAY, MILLION, NEXT_DAY, NOW, OPUS

from tieout.connectors.bill import Bill
from tieout.pipelines.refresh import due_days
from tieout.pipelines.store import origins
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import load_project


def edit(scenario, old, new):
    config = scenario.folder / "tieout.toml"
    config.write_text(config.read_text().replace(old, new))


def test_days_before_a_later_start_are_left_out_until_it_moves_back(scenario):
    scenario.bill("4.00", quantity=MILLION)
    scenario.bill("8.00", quantity=2 * MILLION, day=NEXT_DAY)
    scenario.call("T", input_tokens=MILLION)
    assert scenario.cost_by_task() == {"T": 4, None: 8}
    scenario.lines.clear()
    edit(scenario, str(DAY), str(NEXT_DAY))
    assert scenario.cost_by_task() == {None: 8}
    edit(scenario, str(NEXT_DAY), str(DAY))
    assert scenario.cost_by_task() == {"T": 4, None: 8}


def test_a_sources_settings_reach_deleted_logs_and_outlast_the_source(scenario):
    def billing():
        scenario.run()
        return scenario.rows("select provider, source_keys, is_subscription from calls order by task_id")

    scenario.configure(source='provider = "acme"')
    scenario.call("A", input_tokens=1)
    scenario.call("B", input_tokens=1, provider="acme", model=OPUS)
    assert billing() == [("acme", None, False)] * 2
    scenario.log.unlink()
    scenario.configure(source='provider = "anthropic"\napi_key_ids = ["a", "b"]\nsubscription = true')
    expected = [("anthropic", '["a","b"]', True), ("acme", '["a","b"]', True)]
    assert billing() == expected

    scenario.write({"event": "start"}, file="left.jsonl")
    scenario.run()
    edit(scenario, "logs/*", "other/*")
    assert billing() == expected
    assert "No source matches logs/left.jsonl now" in scenario.run().warnings[-1]


def final_days(scenario, account):
    project = load_project(scenario.folder / "tieout.toml")
    for day, own in ((DAY, None), (NEXT_DAY, account)):  # the first as 0.1.0 stored it
        origin = origins.origin_of(project, "anthropic")
        save_pull(open_store(project.data_dir), "anthropic", Bill(day, [], is_final=True), origin, NOW, own)


def due(scenario):
    return due_days(load_project(scenario.folder / "tieout.toml"), datetime(2026, 12, 2, tzinfo=UTC))[
        "anthropic"
    ]


def test_final_days_are_due_again_for_another_key_or_address(scenario, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_ADMIN_KEY", "first-key")
    provider = load_project(scenario.folder / "tieout.toml").config.providers["anthropic"]
    final_days(scenario, origins.account_of(provider))
    assert due(scenario) == []
    monkeypatch.delenv("ANTHROPIC_ADMIN_KEY")
    assert due(scenario) == []
    monkeypatch.setenv("ANTHROPIC_ADMIN_KEY", "second-key")
    assert due(scenario) == [DAY, NEXT_DAY]
    monkeypatch.setenv("MOVED_KEY", "first-key")
    scenario.configure(provider='key_env = "MOVED_KEY"')
    assert due(scenario) == []
    edit(scenario, ":9", ":10")
    assert due(scenario) == [DAY, NEXT_DAY]


def test_bill_files_are_due_again_for_new_readers(scenario, monkeypatch):
    scenario.configure(provider='files = ["cost.csv"]')
    (scenario.folder / "cost.csv").touch()
    final_days(scenario, None)
    assert due(scenario) == []
    monkeypatch.setattr(origins, "readers_digest", lambda: "of a later version")
    assert due(scenario) == [DAY, NEXT_DAY]
