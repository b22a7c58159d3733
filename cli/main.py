"""The `tieout` command.

Several modules hold the commands, and none of them imports another. They share `options` (what is typed), `output`
and the layouts (what is printed), `running` and `demo`. What is slow to import is imported when a command needs it.
"""

import gc
import os
import sys
from typing import Annotated

import typer

from tieout.cli import (
    close,
    compare,
    execute,
    export,
    forecast,
    gaps,
    onboarding,
    pipeline,
    reporting,
    route,
    savings,
    tasks,
)
from tieout.cli.options import ConfigPath
from tieout.schemas.errors import ConfigError, TieoutError

app = typer.Typer(
    help="What each AI agent task really cost: provider bills reconciled to task logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so keys
)
READING = (reporting, compare, gaps, forecast, route, savings, tasks, close, export)
for commands in (onboarding, pipeline, execute, *READING):
    app.add_typer(commands.app)


def print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"tieout {version('tieout')}")
        raise typer.Exit


@app.callback()
def before_any_command(
    config: ConfigPath = None,
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version.")
    ] = False,
) -> None:
    if config:
        os.environ["TIEOUT_CONFIG"] = str(config.resolve())


def main() -> None:
    gc.set_threshold(1_000_000)  # or a run spends a fifth of its imports collecting objects that all live on
    try:
        app()
    except TieoutError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    finally:
        gc.freeze()  # nor are they worth collecting at exit
