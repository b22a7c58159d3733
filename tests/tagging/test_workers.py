"""A thread that may be serving other tasks puts its own in doubt, however it is fed. Fan-out stays exact."""

import asyncio
import multiprocessing
import queue
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from scenario import DAY, OPUS, at

from tieout.tagging import carry, log_call, log_tool, task
from tieout.tagging.variables import warn_once

from .logged import read


def call(model="job", **fields):
    log_call({"model": model, "usage": {"input_tokens": 1_000_000, "output_tokens": 20}}, **fields)


def started(work, daemon=False):
    thread = threading.Thread(target=work, daemon=daemon)
    thread.start()
    return thread


def marked(log):
    """Each call's model and task, and whether any of its lines is marked."""
    calls = {}
    for number, (id, model, task_id, mark) in enumerate(
        read(log, "request_id", "model", "task_id", "shared_worker")
    ):
        calls[id or number] = (model, task_id, bool(mark))
    return sorted(calls.values(), key=str)


@pytest.fixture
def warnings(caplog):
    warn_once.cache_clear()
    return lambda: [record.message for record in caplog.records]


@pytest.mark.parametrize("feed", ["recvfrom", "event loop", "relay", "pipe", "list"])
@pytest.mark.parametrize("runs_in", ["itself", "thread", "pool", "role"])
def test_a_worker_that_outlives_its_block_is_marked_however_it_is_fed(log, warnings, feed, runs_in):
    ours, theirs = socket.socketpair()
    (near, far), polled, relayed = multiprocessing.Pipe(), [], queue.Queue()
    done, stop = threading.Event(), threading.Event()

    async def receive():
        reader, writer = await asyncio.open_connection(sock=theirs)
        await reader.read(1)
        writer.close()

    def poll():
        while not polled:
            time.sleep(0.001)

    def serve():
        {
            "recvfrom": lambda: theirs.recvfrom(1),
            "event loop": lambda: asyncio.run(receive()),
            "relay": lambda: (started(lambda: relayed.put(theirs.recv(1))), relayed.get()),
            "pipe": far.recv,
            "list": poll,
        }[feed]()
        {
            "itself": call,
            "thread": lambda: started(call).join(),
            "pool": lambda: pool.submit(call).result(),
            "role": task(role="server")(call),
        }[runs_in]()
        done.set()
        stop.wait()

    with ours, theirs, near, far, ThreadPoolExecutor(1) as pool:
        with task("A"):
            worker = started(serve)
            ours.send(b"B"), near.send("B"), polled.append("B")
            done.wait(10)
            worker.join(0)
            call("own")
        stop.set()
        worker.join()
    assert marked(log) == [("job", "A", True), ("own", "A", False)]
    assert ["in doubt" in text for text in warnings()] == [True]


def test_fan_out_with_a_cache_is_written_once_and_unmarked_while_other_tasks_run(log, warnings):
    def work(name):
        ours, cache = socket.socketpair()
        with ours, cache:
            cache.send(b"miss")
            ours.recv(9)
        call(name)

    def run(name):
        with task(name):
            both_open.wait()
            started(lambda: work(name), daemon=True).join()
            started(lambda: started(lambda: work(name)).join()).join()
            timer = threading.Timer(0, work, [name])
            timer.start()
            while timer in threading.enumerate():
                time.sleep(0.001)
            both_open.wait()

    both_open = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, "AB"))
    lines = sorted(read(log, "model", "task_id", "shared_worker"))
    assert lines == [("A", "A", None)] * 3 + [("B", "B", None)] * 3
    assert warnings() == []


def test_a_daemon_that_nobody_joins_is_marked_though_it_ends(log):
    with task("A"):
        thread = started(call, daemon=True)
        while thread in threading.enumerate():
            time.sleep(0.001)
    assert marked(log) == [("job", "A", True)]


def test_a_joined_worker_is_marked_if_its_block_opens_other_tasks_but_not_if_it_does(log):
    def opens_its_own():
        with task("C"):
            call("C")
        call("own")

    jobs = queue.SimpleQueue()
    with task("A"):
        started(opens_its_own).join()
        worker = started(lambda: (call(jobs.get()), jobs.get()("carried")))
        with task("B"):
            jobs.put("job")
            jobs.put(carry(call))
        worker.join()
    assert marked(log) == [
        ("C", "C", False),
        ("carried", "B", False),
        ("job", "A", True),
        ("own", "A", False),
    ]


def test_a_lost_task_is_one_warning_and_a_tools_fee_is_never_written_twice(log, warnings):
    def work():
        log_tool("before", 1)
        logged.set()
        ended.wait()
        log_tool("after")
        log_tool("after")

    logged, ended = threading.Event(), threading.Event()
    with task("A"):
        thread = started(work)
        logged.wait()
    ended.set()
    thread.join()
    assert read(log, "tool", "task_id") == [("before", "A"), ("after", None), ("after", None)]
    assert ["lost the task" in text for text in warnings()] == [False, True]


def test_a_thread_can_hand_its_task_to_another_process(log):
    with task("A"), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        started(lambda: (call(), pool.submit(log_tool, "child").result())).join()
    assert read(log, "task_id") == [("A",), ("A",)]


def test_a_marked_call_counts_once_and_its_task_ranges_from_without_it(scenario):
    def work():
        call(OPUS, timestamp=at("09:30", DAY).isoformat())

    def serve():
        work()
        done.set()
        stop.wait()

    done, stop = threading.Event(), threading.Event()
    with task("fan-out", log=scenario.log):
        started(work).join()
    with task("host", log=scenario.log):
        call(OPUS, timestamp=at("09:00", DAY).isoformat())
        worker = started(serve)
        done.wait()
    stop.set()
    worker.join()
    scenario.bill(12, quantity=3_000_000)
    scenario.bill("0.0012", component="output", quantity=60)
    scenario.run()
    assert scenario.rows(
        "select task_id, certainty, doubts, round(columns('^(total|low|high)_usd'), 2)::double "
        "from task_costs order by task_id"
    ) == [("fan-out", "exact", [], 4, 4, 4), ("host", "approximate", ["shared_worker"], 8, 4, 8)]


def test_a_marked_call_is_in_doubt_though_the_bill_names_its_request(scenario):
    scenario.call("host", input_tokens=1_000_000, request_id="gen-1", shared_worker=True)
    scenario.bill(4, quantity=1_000_000, request_id="gen-1")
    scenario.run()
    assert scenario.rows("select doubts, total_usd, low_usd from task_costs") == [(["shared_worker"], 4, 0)]
