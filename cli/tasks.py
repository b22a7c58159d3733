"""`task` and `exec`."""

import os
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from tieout.cli.options import AsCsv, AsJson, ConfigPath
from tieout.cli.output import (
    choose_format,
    print_heading,
    print_json,
    print_records,
    print_rows,
    print_table,
    print_text,
)
from tieout.pipelines.reports.queries import Rows, open_warehouse
from tieout.pipelines.reports.task_detail import TaskDetail, task_detail
from tieout.schemas.config.labels import MAX_LABELS, MAX_VALUE_LENGTH, check_name
from tieout.schemas.doubts import DOUBTS
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project
from tieout.schemas.wording import between, dollars, plural

app = typer.Typer()

SHOWN_ROWS = 20


@app.command("task")
def task_command(
    task_id: Annotated[str, typer.Argument(metavar="ID", help="The task.")],
    show_all: Annotated[
        bool, typer.Option("--all", help=f"List more than {SHOWN_ROWS} rows of each table.")
    ] = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    config: ConfigPath = None,
) -> None:
    """Follow a task from its attempts and calls to the bill lines behind each dollar."""
    form = choose_format(as_json, as_csv)
    most_rows = SHOWN_ROWS if form == "table" and not show_all else None
    with open_warehouse(load_project(config)) as warehouse:
        detail = task_detail(warehouse, task_id, most_calls=0 if form == "csv" else most_rows)
    if form == "json":
        print_json(
            detail.summary
            | {
                "by_attempt": detail.attempts,
                "costs": detail.costs,
                "calls": detail.calls,
                "by_doubt": detail.doubts,
            }
        )
    elif form == "csv":
        print_rows(detail.costs, form)
        if detail.summary["certainty"] != "exact":
            typer.echo(" ".join(describe_certainty(detail.summary)), err=True)
    else:
        print_summary(detail.summary)
        print_details(detail, most_rows)


def describe_certainty(task: dict[str, Any]) -> list[str]:
    if task["certainty"] == "exact":
        return ["The cost is exact."]
    reasons = (f"{code}: {DOUBTS[code]}." for code in task["doubts"])
    return [f"The cost is {task['certainty']}: {between(task['low_usd'], task['high_usd'])}.", *reasons]


def print_summary(task: dict[str, Any]) -> None:
    at_least = "" if task["is_complete"] else "at least "
    print_heading(f"{task['task_id']}: {at_least}{dollars(task['total_usd'])}, {task['outcome']}")
    labels = [f"{name} {task[name]}" for name in ("role", "variant", "release", "run_id") if task[name]]
    counts = [
        plural(task[f"{noun.replace(' ', '_')}s"], noun) for noun in ("attempt", "model call", "tool call")
    ]
    print_text(", ".join(labels + counts))
    print_text(task["reason"])
    verdict, *reasons = describe_certainty(task)
    print_text(verdict)
    for reason in reasons:
        print_text(reason, "  ")
    if task["retry_usd"]:
        print_text(f"{dollars(task['retry_usd'])} went on attempts before the last.")
    if not task["is_complete"]:
        print_text("Some calls have no known cost, and are left out of the total.")
    spread = f"low {dollars(task['timestamp_low_usd'])}, high {dollars(task['timestamp_high_usd'])}"
    meanings = {
        "request": "billed, matched by request id",
        "tag": "billed, to a key, project or session that is this task's",
        "usage": "billed, shared by logged tokens",
        "timestamp": f"billed, shared by time alone: {spread}",
        "estimated": "on no bill: estimated",
        "tool_fees": "third parties' fees",
    }
    parts = [(name, task[f"{name}_usd"], meaning) for name, meaning in meanings.items()]
    has_range = {"timestamp": task["timestamp_high_usd"]}
    if shown := [part for part in parts if part[1] or has_range.get(part[0])]:
        print_table(Rows(("method", "usd", "meaning"), shown), "Dollars by method")


def print_details(detail: TaskDetail, most_rows: int | None) -> None:
    costs = list(detail.costs.records())
    billed, estimated, fees = (
        [cost for cost in costs if cost["kind"] == kind] for kind in ("billed", "estimated", "tool_fee")
    )
    attempts, calls = list(detail.attempts.records()), list(detail.calls.records())
    for title, records, total, columns in (
        ("Attempts", attempts, len(attempts), " ".join(detail.attempts.columns)),
        (
            "Bill lines, the dearest first",
            billed,
            len(billed),
            "provider day line_id api_key model component line_item attempt method usd line_usd status",
        ),
        ("Not on a bill", estimated, len(estimated), "provider day model component attempt usd reason"),
        ("Tool fees", fees, len(fees), "day tool model attempt usd"),
        (
            "Model calls, the dearest first",
            calls,
            detail.summary["model_calls"],
            "timestamp attempt model input_tokens cache_read_tokens cache_write_tokens output_tokens list_usd source",
        ),
    ):
        if shown := records[:most_rows]:
            known = [
                name
                for name in columns.split()
                if name == "usd" or any(row[name] is not None for row in shown)
            ]
            print_records(shown, known, title)
            if total > len(shown):
                print_text(f"And {total - len(shown):,} more: see --all.")
        if records is estimated and not detail.summary["doubts"]:  # or the summary has said why
            for reason in sorted(DOUBTS.keys() & {cost["reason"] for cost in estimated}):
                print_text(f"{reason}: {DOUBTS[reason]}.", "  ")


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
