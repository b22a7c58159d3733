"""`tieout exec`, which gives a whole command a task."""

import signal
import subprocess

import pytest
from processes import TIEOUT

from .logged import LOG_A_TOOL, read


def run_exec(folder, *arguments):
    return subprocess.run([TIEOUT, "exec", *arguments], cwd=folder, capture_output=True, text=True)


def test_exec_stamps_a_command_that_changes_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    moved = ["sh", "-c", 'cd elsewhere && "$@"; exit 7', "sh", *LOG_A_TOOL]
    assert run_exec(tmp_path, "--task", "T $1", "--attempt", "2", "--", *moved).returncode == 7
    assert read(tmp_path / "logs" / "tasks.jsonl", "task_id", "attempt") == [("T $1", "2")]


def test_exec_leaves_arguments_and_signals_to_the_command(tmp_path):
    assert run_exec(tmp_path, "--task", "A", "echo", "--role", "$TASK_ID").stdout == "--role $TASK_ID\n"
    assert run_exec(tmp_path, "--task", "A", "--", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "A", "--", "./absent"], "Cannot run './absent'"),
        (["--task", "", "--", "true"], "needs an id"),
        (["--task", "A", "--label", "acme", "--", "true"], "write NAME=VALUE"),
    ],
)
def test_exec_refuses_bad_usage(tmp_path, arguments, message):
    result = run_exec(tmp_path, *arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_exec_adds_to_the_labels_that_it_inherits(tmp_path):
    inner = [TIEOUT, "exec", "--task", "B", "--label", "query=a=b", "--label", "app=", "--", *LOG_A_TOOL]
    run_exec(tmp_path, "--task", "A", "--label", "customer=acme", "--label", "app=shop", "--", *inner)
    assert read(tmp_path / "logs" / "tasks.jsonl", "labels") == [({"customer": "acme", "query": "a=b"},)]
