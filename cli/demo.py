"""A project whose providers are simulated. Every command that calls a provider starts them again for it."""

import os
import re
import shlex
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from importlib import resources
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from tieout.cli import layouts
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.report import build_report
from tieout.pipelines.reports.selection import Selection
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project, load_project

KEY_PREFIX = "TIEOUT_DEMO_"  # in `key_env`, it marks a demo and keeps real keys out of it
LOG = re.compile(r"logs/demo-fleet-(\d{4}-\d\d-\d\d)\.jsonl")
TEAMS = """role,team
coder,engineering
migrator,engineering
reviewer,engineering
tester,engineering
researcher,research
summarizer,research
approver,support
support,support
triage,support
"""
NEXT_STEPS = (
    ("report", "cost per accepted task, its tail and its trend"),
    ("report --by customer", "what each customer costs"),
    ("savings", "how to spend less, and what each change would lose"),
    ("gaps", "every dollar that no task accounts for, and why"),
    ("task coder-runaway", "one task, down to its bill lines"),
    ("compare v1.4 v1.5", "what a release changed"),
    ("close {month} --by team", "last month's bill, charged to teams"),
    ("ui", "the Dagster UI"),
)


def run_demo(folder: Path) -> None:
    from tieout.cli.running import run_and_print

    config = folder / "tieout.toml"
    if not config.exists():
        write_config(config)
    project = load_project(config)
    if not is_demo(project):
        raise ConfigError(f"{config} belongs to a real project, and is left as it is. Name another folder.")
    with sandbox_for(project):
        run_and_print(project, list(project.config.providers), None)
    print_summary(project)
    print(
        f"\nOpen {project.data_dir / 'report.html'} in a browser. Or `cd {shlex.quote(str(folder))}` and try:"
    )
    month = project.config.start.strftime("%Y-%m")
    for command, purpose in NEXT_STEPS:
        print(f"  tieout {command.format(month=month):<25}{purpose}")


def print_summary(project: Project) -> None:
    """The report in one screen."""
    with open_warehouse(project) as warehouse:
        figures = build_report(warehouse, Selection(), (), top=5, top_findings=1)
    layouts.print_bills(figures, "Bills")
    layouts.print_caveats(figures)
    layouts.print_headline(figures)
    layouts.print_tail(figures["tail"])
    layouts.print_findings(figures["findings"])
    layouts.print_causes(figures["gaps"])


def write_config(config: Path) -> None:
    from tieout.pipelines.onboarding.starter import write_new

    if (config.parent / "data").exists():
        raise ConfigError(
            f"{config.parent} already has a data folder, which is left as it is. Name another folder."
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    today = datetime.now(UTC).date()
    start = (today.replace(day=1) - timedelta(days=1)).replace(day=1)
    template = Template(resources.files(__package__).joinpath("demo.toml").read_text(encoding="utf-8"))
    write_new(config.with_name("demo-teams.csv"), TEAMS)
    write_new(config, template.substitute(start=start, today=today, port=port, prefix=KEY_PREFIX))


def is_demo(project: Project) -> bool:
    providers = project.config.providers.values()
    return any((provider.key_env or "").startswith(KEY_PREFIX) for provider in providers)


@contextmanager
def sandbox_for(project: Project) -> Iterator[None]:
    """Does nothing for a real project."""
    with ExitStack() as stack:
        if is_demo(project):
            from tieout.sandbox.demo import DAYS, demo_fleet
            from tieout.sandbox.server import APIS, Sandbox

            os.environ.update({KEY_PREFIX + name: key for api in APIS for name, key in api.env.items()})
            # The story ends on the day that the demo was made, which its config has in the log's name.
            start = project.config.start
            made = LOG.search(project.config_path.read_text(encoding="utf-8"))
            fleet = demo_fleet(
                start, date.fromisoformat(made[1]) if made else start + timedelta(days=DAYS - 1)
            )
            url = next(iter(project.config.providers.values())).base_url
            with suppress(OSError):  # `tieout ui` is serving it already
                stack.enter_context(Sandbox(fleet, port=urlsplit(url or "").port or 0))
                fleet.write_logs(project.root / (made[0] if made else "logs/demo-fleet.jsonl"), stamp="end")
        yield
