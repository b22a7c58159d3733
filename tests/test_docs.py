"""The reference pages agree with the code."""

import re
import tomllib
from pathlib import Path

import pytest
import typer

from tieout.cli.main import app
from tieout.sandbox.faults import KINDS
from tieout.schemas.config import Config, Owner, PriceOverride, Tag
from tieout.schemas.config.budgets import Alerts, Budget
from tieout.schemas.config.labels import Lookup
from tieout.schemas.config.logs import LogSource
from tieout.schemas.config.providers import Provider

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}


def test_every_test_that_a_page_names_exists():
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", "".join(PAGES.values())))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", code, re.M)) == set()


def anchors(path):
    headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_every_sandbox_fault_is_listed():
    assert KINDS.keys() - set(re.findall(r"`(\w+)`", PAGES["sandbox"])) == set()


def sections(page, heading):
    """The text under each heading that fits the pattern, by the pattern's group."""
    _, *parts = re.split(rf"^{heading}.*$", PAGES[page], flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


SETTINGS = sections("configuration", r"## [`\[]*(\w+)")
MODELS = {
    "providers": Provider,
    "logs": LogSource,
    "tags": Tag,
    "owners": Owner,
    "lookups": Lookup,
    "prices": PriceOverride,
    "budgets": Budget,
    "alerts": Alerts,
}


@pytest.mark.parametrize(("section", "model"), {"Top": Config, **MODELS}.items())
def test_every_setting_is_listed_with_its_default(section, model):
    listed = dict(re.findall(r"^\| `(\w+)` \| (.+?) \|", SETTINGS[section], re.M))
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert listed.keys() == fields.keys() - (SETTINGS.keys() if model is Config else set())
    for name, default in listed.items():
        field = fields[name]
        assert (default == "required") == (field.is_required() and name != "type"), name
        if default.startswith("`"):
            assert str(tomllib.loads(f"value = {default.strip('`')}")["value"]) == str(field.default), name


def test_every_example_config_is_valid():
    examples = re.findall(r"```toml\n(.*?)```", "".join(PAGES.values()), re.S)
    assert examples
    for example in examples:
        Config.model_validate({"start": "2026-12-01"} | tomllib.loads(example))


def test_every_command_is_listed_with_its_options():
    shared = {"--config", "--json", "--csv"}

    def options_of(command):
        own = {name for parameter in command.params for name in parameter.opts if name.startswith("--")}
        return own.union(*map(options_of, getattr(command, "commands", {}).values())) - shared

    listed = {
        name: set(re.findall(r"`(--[\w-]+)", text)) - shared
        for name, text in sections("commands", r"### `tieout (\w+)").items()
    }
    commands = typer.main.get_command(app).commands
    assert listed == {name: options_of(command) for name, command in commands.items()}
