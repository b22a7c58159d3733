"""The current task, and the environment variables that it comes from and goes into."""

import json
import logging
import os
import re
from collections.abc import Mapping
from enum import Enum
from functools import cache, lru_cache
from pathlib import Path

from tieout.tagging.blocks import (
    Task,
    open_task,
)

VARIABLES = {
    "task_id": "TASK_ID",
    "attempt": "TASK_ATTEMPT",
    "role": "TASK_ROLE",
    "variant": "TASK_VARIANT",
    "release": "TASK_RELEASE",
    "run_id": "TASK_RUN_ID",
}
# Any other value could stop a process from starting, and the log reader would not keep it.
FITS_ENVIRONMENT = re.compile(r"[^\0\ud800-\udfff]{1,1000}")
MAX_LABELS = 32
STARTING_FOLDER = Path.cwd()  # agents change folder, and their log must not move with them


def current() -> Task:
    """The task of the innermost `with task(...)`, or else the one in the environment."""
    return open_task() or Task(
        {name: value for name, variable in VARIABLES.items() if (value := os.environ.get(variable))},
        labels_in(os.environ.get("TASK_LABELS", "")),
        log_path(os.environ.get("TIEOUT_LOG") or "logs/tasks.jsonl"),
    )


@cache
def labels_in(text: str) -> dict[str, str]:
    try:
        return merged({}, json.loads(text or "{}"))
    except ValueError:
        warn_once("TASK_LABELS is not JSON, so its labels are left out")
        return {}


def merged(labels: dict[str, str], more: object) -> dict[str, str]:
    """A value of None takes a label away. An object or a list is not written, as it may hold a prompt."""
    if not isinstance(more, Mapping):
        warn_once(f"labels are a dict of names and values, so a {type(more).__name__} is left out")
        return labels
    both = labels | {str(name): value for name, value in more.items()}
    return {name: as_text(value) for name, value in both.items() if value is not None}


def as_text(value: object) -> str:
    if isinstance(value, Enum):
        return as_text(value.value)
    if isinstance(value, (Mapping, list, tuple, set)):
        return "(not text)"
    return json.dumps(value) if isinstance(value, bool) else str(value)


@lru_cache(maxsize=100)
def warn_once(problem: str) -> None:
    logging.getLogger("tieout.tagging").warning("tieout: %s", problem)


@cache
def log_path(name: str) -> Path:
    return STARTING_FOLDER / name


def environment() -> dict[str, str]:
    """The variables that give another process the current task. Those that it lacks are empty."""
    task = current()
    usable = {name: text for name, text in task.fields.items() if FITS_ENVIRONMENT.fullmatch(text)}
    # No more than the log reader needs to tell that a limit was passed, as a variable has limits too.
    short = {
        name[:64]: text if len(json.dumps(text)) <= 3002 else "(too long)"
        for name, text in sorted(task.labels.items())[: MAX_LABELS + 1]
    }
    return {variable: usable.get(name, "") for name, variable in VARIABLES.items()} | {
        "TASK_LABELS": json.dumps(short) if short else "",
        "TIEOUT_LOG": str(task.log),
    }
