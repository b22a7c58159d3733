import pytest
from scenario import OPUS
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.pipelines.onboarding.doctor import check_project
from tieout.schemas.project import load_project

from ..connectors.wire import KEY, NOW, Response, Server  # noqa: TID252

SECRET = "PRIVATE-TEXT"
COSTS = (
    "start_time,end_time,amount_value,amount_currency,line_item\n1796083200,1796169600,2.50,usd,gpt-5 input\n"
)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_ADMIN_KEY", KEY)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)
    server = Server()
    yield server
    server.close()


@pytest.fixture
def configure(scenario, server):
    def write(source="", top="start = 2026-12-01", more=""):
        (scenario.folder / "tieout.toml").write_text(
            f'{top}\n[providers.anthropic]\nbase_url = "{server.url}"\n'
            f'[[logs]]\npaths = ["logs/*"]\n{source}\n{more}'
        )

    write()
    return write


def doctor(scenario):
    result = CliRunner().invoke(app, ["doctor", "--config", str(scenario.folder / "tieout.toml")])
    assert isinstance(result.exception, SystemExit | None)
    return result.exit_code, " ".join(result.output.split())


def findings(scenario, level):
    checkups = check_project(load_project(scenario.folder / "tieout.toml"), NOW)
    return [finding.text for checkup in checkups for finding in checkup.findings if finding.level == level]


def test_a_sound_setup_has_no_warning_and_each_key_is_tried(scenario, server, configure):
    configure(more=f'[providers.openai]\nbase_url = "{server.url}"')
    scenario.call("T-1", input_tokens=9)
    assert findings(scenario, "ok").count("The key works: $18.00 billed on 2026-12-18.") == 2
    assert sum(request.is_cost for request in server.requests) == 2
    assert findings(scenario, "warning") == []


def test_it_shows_lines_as_understood_without_their_text_and_stores_nothing(scenario, configure):
    usage = {"prompt_tokens": 1500, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 400}}
    scenario.call("T-\x1b[2J", usage=usage, prompt=SECRET)
    scenario.write(f'{{"prompt": "{SECRET}')
    before = set(scenario.folder.rglob("*"))
    status, shown = doctor(scenario)
    assert status == 0
    assert rf"logs/agent.jsonl:1 call 2026-12-01 09:30:00 T-\x1b[2J {OPUS} 1,100 400 0 7" in shown
    assert "1 line rejected, as at logs/agent.jsonl:2" in shown
    assert SECRET not in shown
    assert set(scenario.folder.rglob("*")) == before


def test_a_key_without_admin_scope_fails_and_the_logs_are_still_checked(scenario, server, configure):
    server.script = lambda _: Response(403, {"error": {"message": f"{KEY} lacks scope"}})
    scenario.call("T-1", input_tokens=9)
    status, shown = doctor(scenario)
    assert status == 1
    assert "An admin key" in shown and "1 call line" in shown
    assert KEY not in shown


def test_every_mistake_in_the_setup_is_named_at_once(scenario, server, configure, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_ADMIN_KEY")
    scenario.write("plain text")
    (scenario.log.parent / "old.gz").write_text("not gzip")
    configure(top='start = 2999-01-01\ndata_dir = "tieout.toml/data"', more='[[logs]]\npaths = ["absent/*"]')
    status, shown = doctor(scenario)
    assert status == 2
    for part in (
        "after today",
        "Change `data_dir`",
        "is not set",
        "Cannot read",
        "No call",
        "No file matches",
    ):
        assert part in shown
    assert server.requests == []


@pytest.mark.parametrize(
    ("line", "source", "expected"),
    [
        ({"task_id": None}, "", "No task_id on 1 of 1 line"),
        ({"timestamp": None}, "", "No timestamp on 1 of 1 line"),
        ({"input_tokens": None}, "", "No usage on 1 of 1 line"),
        ({"cached": 5}, 'fields = { cache_read_tokens = "cahced" }', "fields.cache_read_tokens = 'cahced'"),
        ({"model": "home-made", "provider": "anthropic"}, "", "No list price for home-made"),
        ({"model": "gpt-5"}, "", "No one provider in the config bills gpt-5"),
        ({"event": "outcome", "result": "done"}, "", "unless [outcomes] maps them: done"),
        ({"timestamp": "2026-11-30T00:00:00Z"}, "", "Lines go back to 2026-11-30"),
        ({}, '[[logs]]\npaths = ["logs/*.jsonl"]', "An earlier source takes 1 file"),
    ],
)
def test_one_weakness_is_one_warning(scenario, configure, line, source, expected):
    configure(source)
    scenario.call("T-1", **{"input_tokens": 9} | line)
    [warning] = findings(scenario, "warning")
    assert expected in warning


def test_prices_and_outcomes_in_the_config_are_heeded(scenario, configure):
    configure(
        'provider = "anthropic"',
        more='[[prices]]\nmodel = "home-made"\ninput = 1\n[outcomes]\nDone = "accepted"',
    )
    scenario.call("T-1", model="home-made", input_tokens=9)
    scenario.write({"task_id": "T-1", "event": "outcome", "result": "done"})
    assert findings(scenario, "warning") == []


def test_bill_files_are_read_in_full(scenario, configure):
    configure(more='[providers.openai]\nfiles = ["*.csv"]')
    scenario.call("T-1", input_tokens=9)
    (scenario.folder / "costs.csv").write_text(COSTS)
    assert "The files are readable: $2.50 billed on 2026-12-01." in findings(scenario, "ok")
    [uncovered] = findings(scenario, "warning")
    assert uncovered.startswith("2026-12-02 to 2026-12-20: No cost file")
    (scenario.folder / "costs.csv").write_text(COSTS.replace("2.50", "lots"))
    [failure] = findings(scenario, "failed")
    assert "costs.csv" in failure


def test_a_declared_key_scope_or_tag_that_matches_nothing_is_named(scenario):
    (scenario.folder / "cost.csv").write_text(
        "usage_date_utc,model,workspace,api_key,token_type,cost_usd,cost_type\n"
        "2026-12-01,Claude Opus 5.5,Agents,prod,output,2.00,token\n"
    )
    tag = '[[tags]]\nprovider = "anthropic"\ntask_id = "T"\n'
    scenario.configure(
        f'{tag}api_key_id = "prod"\n{tag}pattern = "^evals-"',
        provider='files = ["cost.csv"]',
        source='api_key_ids = ["prod", "apikey_01"]\nscope_ids = ["Agents", "Agnets"]',
    )
    scenario.call("T-1", input_tokens=9)
    assert [text for text in findings(scenario, "warning") if "matches" in text] == [
        "logs[1].api_key_ids: nothing on the bills of 2026-12-01 matches apikey_01. They have prod.",
        "logs[1].scope_ids: nothing on the bills of 2026-12-01 matches Agnets. They have Agents.",
        "tags[2]: nothing on the bills of 2026-12-01 matches ^evals-.",
    ]
