"""`exec`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from tieout.schemas.config.labels import MAX_LABELS, MAX_VALUE_LENGTH, check_name
from tieout.schemas.errors import ConfigError

app = typer.Typer()


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_command(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The program and its arguments.")
    ],
    task_id: Annotated[str, typer.Option("--task", metavar="ID", help="Sets TASK_ID.")],
    attempt: Annotated[int | None, typer.Option(min=0, help="Sets TASK_ATTEMPT.")] = None,
    role: Annotated[str | None, typer.Option(help="Sets TASK_ROLE.")] = None,
    variant: Annotated[str | None, typer.Option(help="Sets TASK_VARIANT.")] = None,
    release: Annotated[str | None, typer.Option(help="Sets TASK_RELEASE.")] = None,
    run_id: Annotated[str | None, typer.Option(help="Sets TASK_RUN_ID.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Adds to TASK_LABELS. Can be repeated.")
    ] = None,
    log: Annotated[Path | None, typer.Option(help="Sets TIEOUT_LOG. By default logs/tasks.jsonl.")] = None,
) -> None:
    """Run a command as part of a task. It replaces this process, so its signals and exit status are its own."""
    from tieout.tagging import environment, task

    labels = parse_labels(label or [])
    with task(
        task_id,
        attempt=attempt,
        role=role,
        variant=variant,
        release=release,
        run_id=run_id,
        labels=labels,
        log=log,
    ):
        variables = environment()
    if not variables["TASK_ID"].strip():
        raise ConfigError("--task needs an id of 1 to 1,000 characters.")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    try:
        os.execvpe(command[0], command, os.environ | variables)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot run {command[0]!r}: {getattr(error, 'strerror', error)}.") from None


def parse_labels(pairs: list[str]) -> dict[str, str | None]:
    """An empty value takes an inherited label away."""
    labels: dict[str, str | None] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        try:
            if not equals:
                raise ValueError("write NAME=VALUE, as in customer=acme")
            if len(os.fsencode(value)) > MAX_VALUE_LENGTH:
                raise ValueError(f"a label's value has {MAX_VALUE_LENGTH:,} bytes at most")
            if len(pairs) > MAX_LABELS:
                raise ValueError(f"a task has {MAX_LABELS} labels at most")
            labels[name if name in ("role", "variant", "release", "run_id") else check_name(name)] = (
                value or None
            )
        except ValueError as error:
            raise ConfigError(f"--label {name}: {error}.") from None
    return labels
