"""Lines never interleave, and logging never breaks the agent."""

import subprocess
import sys

import pytest

from tieout.tagging import log_call, log_outcome, log_tool, task

from .logged import read


def test_long_lines_from_many_processes_never_interleave(log):
    script = "from tieout.tagging import *\nfor n in range(300): log_tool(str(n), padding='x' * 20_000)"
    writers = []
    for name in "ABCD":
        with task(name):
            writers.append(subprocess.Popen([sys.executable, "-c", script]))
    assert [writer.wait() for writer in writers] == [0] * 4
    assert sorted(read(log, "task_id", "tool")) == sorted(
        (name, str(n)) for name in "ABCD" for n in range(300)
    )


def test_a_stream_of_running_counts_has_none_until_it_finishes(log):
    def chunk(output, **candidate):
        usage = {"promptTokenCount": 9, "candidatesTokenCount": output}
        return {"modelVersion": "gemini-2.5-pro", "candidates": [candidate], "usageMetadata": usage}

    chunks = [chunk(1), chunk(500, finishReason="STOP")]
    list(log_call(iter(chunks)))
    list(log_call(iter(chunks[:1])))
    assert read(log, "model", "usage") == [
        ("gemini-2.5-pro", {"promptTokenCount": 9, "candidatesTokenCount": 500}),
        ("gemini-2.5-pro", None),
    ]


def test_a_rotated_log_is_followed(log):
    log_tool("before")
    log.rename(log.with_suffix(".1"))
    log_tool("after")
    assert read(log, "tool") == [("after",)]


def test_a_log_that_cannot_be_written_is_one_warning(tmp_path, caplog):
    reply = {"model": "m", "usage": {"input_tokens": 1}}
    with task("A", log=tmp_path):
        assert log_call(reply) is reply
        assert list(log_call(iter([reply]))) == [reply]
        log_tool("search")
        log_outcome("accepted")
    [warning] = caplog.messages
    assert f"not being written to {tmp_path}" in warning


@pytest.mark.parametrize("response", [None, "PRIVATE", {"content": "PRIVATE"}, {"model": "m", "id": 7j}])
def test_what_is_not_a_response_is_handed_back_and_not_quoted(log, caplog, response):
    assert log_call(response) is response
    assert "was not logged" in caplog.text
    assert "PRIVATE" not in caplog.text
    assert not log.exists()


def test_a_stream_that_fails_is_logged_and_its_error_is_the_agents(log):
    def events():
        yield {"id": "chatcmpl-1", "model": "gpt-5"}
        raise ConnectionError

    stream = log_call(events())
    with pytest.raises(ConnectionError):
        list(stream)
    assert read(log, "request_id", "usage") == [("chatcmpl-1", None)]
