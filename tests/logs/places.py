"""What the tests of buckets and databases share."""

import json

from scenario import DAY, NOW, OPUS
from typer.testing import CliRunner

from tieout.cli.main import app
from tieout.pipelines.refresh import due_days, refresh
from tieout.schemas.project import load_project

PASSWORD = "hunter2hunter2"
SPEND_TABLE = 'format = "litellm"\nurl_env = "LOGS_URL"\ntable = "LiteLLM_SpendLogs"'
CALLS = 'url_env = "LOGS_URL"\ntable = "calls"'
COLUMNS = '"timestamp" timestamp, task_id text, model text, input_tokens numeric'


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def call(task, tokens, time=f"{DAY} 09:30:00", **more):
    return {"timestamp": time, "task_id": task, "model": OPUS, "input_tokens": tokens, **more}


def run(folder):
    project = load_project(folder / "tieout.toml")
    return refresh(project, due_days(project, NOW), NOW, lambda _: None)


def tieout(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    return result.exception, " ".join(result.output.split())


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
