"""`init` and `doctor` on each format."""

import json

import pytest
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.connectors.logs.formats import FORMATS
from tieout.pipelines.onboarding.starter import offer_sources
from tieout.schemas.project import load_project

from .lines import MARKER, NOON, OPUS, claude, counts, one_call_in_each_format, sdk_reply, sdk_result


def tieout(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


@pytest.mark.parametrize("format", FORMATS)
def test_init_picks_the_format_and_doctor_shows_the_call(scenario, format):
    scenario.write(*one_call_in_each_format()[format])
    config = scenario.folder / "tieout.toml"
    config.unlink()
    _, offered = tieout("init", scenario.folder, "--logs", scenario.log.parent)
    assert [source.format for source in load_project(config).config.logs] == [format]
    assert ("# subscription = true" in config.read_text()) == (
        format in ("claude-code", "codex", "agent-sdk", "gemini-cli")
    )

    status, shown = tieout("doctor", "--config", config)
    assert status == 0
    assert " call 2026-12-01 " in shown and " T " in shown and " 7 0 0 " in shown
    assert "rejected" not in shown and MARKER not in offered + shown


def test_doctor_names_the_format_that_would_work(scenario):
    scenario.write(*one_call_in_each_format()["claude-code"])
    (scenario.folder / "tieout.toml").write_text('start = 2026-12-01\n[[logs]]\npaths = ["logs/*"]')
    status, shown = tieout("doctor", "--config", scenario.folder / "tieout.toml")
    assert status == 2 and 'format = "claude-code"' in shown


@pytest.mark.parametrize("format", ["claude-code", "codex", "otel", "litellm"])
def test_init_picks_the_format_of_what_real_tools_wrote(samples, tmp_path, format):
    offers = offer_sources(str(samples / "logs" / format), tmp_path / "tieout.toml")
    assert {offer.source.format for offer in offers} == {format}


def start_project(folder, files):
    for name, content in files.items():
        (folder / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "logs" / name).write_text(json.dumps(content, indent=2))
    return tieout("init", folder, "--logs", folder / "logs")[1]


def test_a_folder_of_action_results_needs_no_setting(tmp_path):
    def run(name, replies):
        start = {"type": "system", "subtype": "init", "session_id": name, "model": OPUS}
        talk = [sdk_reply(f"msg_{name}{turn}", 1, session=name) for turn in range(replies)]
        return [start, *talk, sdk_result(name, {OPUS: counts(7000)}, session=name)]

    files = {
        f"pr-{replies}/claude-execution-output.json": run(f"s{replies}", replies) for replies in (0, 600)
    }
    assert "read as agent-sdk (files: 2)" in start_project(tmp_path, files)
    status, shown = tieout("doctor", "--config", tmp_path / "tieout.toml")
    assert status == 0 and "holds 2 call lines" in shown and f"pr-600 {OPUS} 7,000" in shown
    assert "Put the date in the name" in shown and "fields.timestamp" not in shown


@pytest.mark.parametrize(
    "record",
    [
        {
            "job": {"id": "J-1"},
            "ts": NOON,
            "engine": OPUS,
            "tokens_in": 70,
            "tokens_out": 9,
            "prompt": MARKER,
        },
        {
            "instance_id": "J-1",
            "task": f"fix the {MARKER}",
            "the 'steps'": [
                {"text": MARKER},
                {
                    "end": [
                        {
                            "created": NOON,
                            "model": OPUS,
                            "usage": {"prompt_tokens": 70, "completion_tokens": 9},
                        }
                    ]
                },
            ],
        },
    ],
)
def test_init_writes_a_query_for_other_shapes_and_shows_what_it_found(tmp_path, record):
    offered = start_project(tmp_path, {"a.json": record})
    status, shown = tieout("doctor", "--config", tmp_path / "tieout.toml")
    found = f"call 2026-12-01 12:00:00 J-1 {OPUS} 70 0 0 9"
    assert found in offered and found in shown and "1 call line" in shown
    assert status == 0 and MARKER not in offered + shown + (tmp_path / "tieout.toml").read_text()


@pytest.mark.parametrize(("more", "expected"), [({}, 2), ({"task_id": "T"}, 0), ({"input_tokens": 7}, 0)])
def test_doctor_is_not_ready_without_tasks_or_usage(scenario, more, expected):
    scenario.write({"timestamp": NOON, "model": OPUS} | more)
    (scenario.folder / "tieout.toml").write_text('start = 2026-12-01\n[[logs]]\npaths = ["logs/*"]')
    status, shown = tieout("doctor", "--config", scenario.folder / "tieout.toml")
    assert status == expected and "Ready" not in shown


def test_doctor_shows_doubts_of_price_and_sessions_that_two_sources_hold(scenario):
    scenario.write(sdk_result("u", {"claude-sonnet-4-5": counts(300_000)}), file="result")
    scenario.write(claude("msg_1", 7), file="transcript")
    sources = {"result": "agent-sdk", "transcript": "claude-code"}
    (scenario.folder / "tieout.toml").write_text(
        "start = 2026-12-01\n"
        + "".join(
            f'[[logs]]\npaths = ["logs/{name}"]\nformat = "{format}"\n' for name, format in sources.items()
        )
    )
    status, shown = tieout("doctor", "--config", scenario.folder / "tieout.toml")
    assert status == 2 and "both hold 1 session" in shown and "claude-sonnet-4-5 will be in doubt" in shown
