"""`demo`, `run` and `ui`."""

import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import typer

from tieout.cli.demo import run_demo, sandbox_for
from tieout.cli.options import ConfigPath, day_option
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project, load_project

app = typer.Typer()


@app.command()
def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo")) -> None:
    """Run the real pipeline against a simulated fleet and providers on loopback. No keys needed."""
    run_demo(folder)


@app.command()
def run(
    first: Annotated[date | None, day_option("--from", "First UTC day to pull again.")] = None,
    last: Annotated[date | None, day_option("--to", "Last UTC day to pull again, inclusive.")] = None,
    provider: Annotated[list[str] | None, typer.Option(help="Pull only this provider. Repeatable.")] = None,
    accept_loss: Annotated[
        bool,
        typer.Option("--accept-loss", help="Go on without damaged data that cannot be read or pulled again."),
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Read new log lines, pull bills and publish. With no range, pull each day that is missing, failed or not final."""
    project = load_project(config)
    span = named_span(project, first, last)
    known = list(project.config.providers)
    if unknown := set(provider or ()) - set(known):
        raise ConfigError(
            f"There is no provider {min(unknown)!r}. The config has: {', '.join(known) or 'none'}."
        )

    from tieout.cli.running import run_and_print

    with sandbox_for(project):
        run_and_print(project, provider or known, span, accept_loss)


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000,
    config: ConfigPath = None,
) -> None:
    """Start the Dagster UI and daemon, with the nightly schedule on."""
    project = load_project(config)

    from tieout.pipelines.orchestration.server import serve
    from tieout.pipelines.refresh import check_access

    with sandbox_for(project):
        try:
            check_access(project, project.config.providers, datetime.now(UTC))
        except ConfigError as error:  # the history is still worth seeing
            print(f"Warning: runs will fail. {error}", file=sys.stderr)
        raise typer.Exit(serve(project, port))


def named_span(project: Project, first: date | None, last: date | None) -> tuple[date, date] | None:
    start, today = project.config.start, datetime.now(UTC).date()
    if start > today:
        raise ConfigError(f"`start` is {start}, which is after today (UTC). Set it to today or earlier.")
    if first is None and last is None:
        return None
    if first and last and first > last:
        raise ConfigError(f"--from {first} is after --to {last}.")
    if (earliest := first or last or start) < start:
        raise ConfigError(f"{earliest} is before `start`, which is {start}. Move `start` back in the config.")
    if first and first > today:
        raise ConfigError(f"--from {first} is after today (UTC).")
    return first or start, min(last or today, today)
