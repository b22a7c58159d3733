"""`task`."""

from typing import Annotated

import typer

from tieout.cli.layouts import print_doubts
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
from tieout.pipelines.reports.queries import Record, Rows, open_warehouse
from tieout.pipelines.reports.task_detail import TaskDetail, task_detail
from tieout.pipelines.reports.words import describe_reasons
from tieout.schemas.doubts import DOUBTS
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
            typer.echo(f"{describe_certainty(detail.summary)} {describe_reasons([detail.summary])}", err=True)
    else:
        print_summary(detail.summary)
        print_details(detail, most_rows)


def describe_certainty(task: Record) -> str:
    if task["certainty"] == "exact":
        return "The cost is exact."
    return f"The cost is {task['certainty']}: {between(task['low_usd'], task['high_usd'])}."


def print_summary(task: Record) -> None:
    at_least = "" if task["is_complete"] else "at least "
    print_heading(f"{task['task_id']}: {at_least}{dollars(task['total_usd'])}, {task['outcome']}")
    labels = [f"{name} {task[name]}" for name in ("role", "variant", "release", "run_id") if task[name]]
    counts = [
        plural(task[f"{noun.replace(' ', '_')}s"], noun) for noun in ("attempt", "model call", "tool call")
    ]
    print_text(", ".join(labels + counts))
    print_text(task["reason"])
    print_text(describe_certainty(task))
    print_doubts(task["doubts"])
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
            print_doubts(sorted(DOUBTS.keys() & {cost["reason"] for cost in estimated}))
