"""`init` and `doctor` on each format."""

import pytest
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.connectors.logs.formats import FORMATS
from tieout.pipelines.onboarding.starter import offer_sources
from tieout.schemas.project import load_project

from .lines import MARKER, one_call_in_each_format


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
