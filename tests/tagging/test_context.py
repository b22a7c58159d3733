"""The task follows the work: into threads, pools, generators and child processes."""

import asyncio
import contextvars
import multiprocessing
import os
import queue
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from decimal import Decimal
from multiprocessing.pool import ThreadPool

import pytest

from tieout.tagging import carry, log_tool, task

from .logged import LOG_A_TOOL, read


def test_inner_blocks_inherit_all_but_another_tasks_attempt(log):
    with task("A", attempt=2, role="lead"):
        with task(role="reviewer"):
            log_tool("same task")
        with task("B"):
            log_tool("other task")
        with pytest.raises(KeyError), task("C"):
            raise KeyError
        log_tool("back")
    log_tool("outside")
    assert read(log, "task_id", "attempt", "role") == [
        ("A", "2", "reviewer"),
        ("B", None, "lead"),
        ("A", "2", "lead"),
        (None, None, None),
    ]


def test_tasks_open_at_once_each_keep_their_threads_and_children(log):
    async def work(name, pool, both_open):
        with task(name):
            await both_open.wait()
            log_tool(name)
            thread = threading.Thread(target=log_tool, args=[name])
            thread.start()
            await asyncio.to_thread(thread.join)
            await asyncio.get_running_loop().run_in_executor(pool, log_tool, name)
            child = await asyncio.create_subprocess_exec("printenv", "TASK_ID", stdout=subprocess.PIPE)
            assert (await child.communicate())[0].decode().strip() == name

    async def both(pool):
        both_open = asyncio.Barrier(2)
        await asyncio.gather(work("A", pool, both_open), work("B", pool, both_open))

    with ThreadPoolExecutor(1) as pool:
        asyncio.run(both(pool))
    assert sorted(read(log, "tool", "task_id")) == [("A", "A")] * 3 + [("B", "B")] * 3
    assert "TASK_ID" not in os.environ


@pytest.mark.parametrize(
    "make_pool",
    [ThreadPoolExecutor, lambda size: ProcessPoolExecutor(size, multiprocessing.get_context("spawn"))],
)
def test_a_pools_worker_does_not_keep_the_task_that_started_it(log, make_pool):
    with make_pool(1) as pool:
        for name in "AB":
            with task(name):
                list(pool.map(log_tool, [name]))
        pool.submit(log_tool, "none").result()
    assert read(log, "tool", "task_id") == [("A", "A"), ("B", "B"), ("none", None)]


def test_a_futures_callback_has_the_task_that_added_it(log):
    may_end = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with task("A"):
            job = pool.submit(may_end.wait)
            job.add_done_callback(lambda _: log_tool("A"))
        with task("B"):
            job.add_done_callback(lambda _: log_tool("B"))
        may_end.set()
    assert read(log, "tool", "task_id") == [("A", "A"), ("B", "B")]


@pytest.mark.parametrize("make_pool", [ThreadPool, multiprocessing.get_context("fork").Pool])
def test_a_multiprocessing_pool_made_under_one_task_gives_each_job_its_own(log, make_pool):
    with task("A"):
        pool = make_pool(1)
    with pool:
        with task("B"):
            pool.apply(log_tool, ["B"])
            pool.apply_async(func=str, args=["B"], callback=log_tool).get()
            pool.starmap(log_tool, [["B"]])
            for each in (pool.map, pool.imap, pool.imap_unordered):
                list(each(log_tool, ["B"]))
        pool.apply(log_tool, ["none"])
    assert read(log, "tool", "task_id") == [("B", "B")] * 6 + [("none", None)]


@pytest.mark.parametrize("is_process", [False, True])
def test_a_worker_on_a_queue_keeps_its_task_only_while_no_other_sends_jobs(log, is_process):
    def work():
        while name := jobs.get():
            log_tool(name)
            jobs.task_done()

    fork = multiprocessing.get_context("fork")
    jobs = fork.JoinableQueue() if is_process else queue.Queue()
    with task("A"):
        worker = (fork.Process if is_process else threading.Thread)(target=work)
        worker.start()
        jobs.put("A")
        jobs.join()
        with task("B"):
            jobs.put("B")
    jobs.put(None)
    worker.join()
    assert read(log, "tool", "task_id") == [("A", None if is_process else "A"), ("B", None)]


def test_a_coroutine_on_a_queue_loses_its_task_but_the_one_that_opened_it_does_not(log):
    async def work(jobs):
        log_tool(await jobs.get())

    async def main(jobs):
        with task("B"):
            jobs.put_nowait("job")
            jobs.put_nowait("result")
        with task("A"):
            await asyncio.create_task(work(jobs))
            await work(jobs)

    asyncio.run(main(asyncio.Queue()))
    assert read(log, "tool", "task_id") == [("job", None), ("result", "A")]


@pytest.mark.parametrize("has_role", [False, True])
def test_a_thread_loses_its_task_when_that_ends_unless_it_is_carried(log, has_role):
    def serve():
        with task(role="server") if has_role else ExitStack():
            while name := jobs.get():
                done.put(log_tool(name))

    jobs, done, go = queue.SimpleQueue(), queue.SimpleQueue(), threading.Event()
    with task("A"):
        server = threading.Thread(target=serve)
        carried = threading.Thread(target=carry(lambda: go.wait() and log_tool("carried")))
        with task(role="starter"):
            server.start()
        carried.start()
        jobs.put("A")
        done.get()
    with task("B"):
        jobs.put("B")
        jobs.put(None)
        server.join()
        go.set()
        carried.join()
    assert read(log, "tool", "task_id") == [("A", "A"), ("B", None), ("carried", "A")]


def test_a_worker_that_serves_a_socket_has_no_task(log):
    async def serve():
        handled = asyncio.Event()
        async with await asyncio.start_server(
            lambda _, writer: (log_tool("coroutine"), writer.close(), handled.set()), "127.0.0.1"
        ) as server:
            with socket.create_connection(server.sockets[0].getsockname()):
                await handled.wait()

    with task("A"):
        asyncio.run(serve())
        log_tool("opener")
    assert read(log, "tool", "task_id") == [("coroutine", None), ("opener", "A")]


def test_a_generator_keeps_its_task_and_lends_it_to_no_reader(log):
    @contextmanager
    def wrapper(name):
        with task(name):
            yield

    def steps(name, opener):
        with opener(name):
            for _ in range(2):
                log_tool(name)
                pool.submit(contextvars.copy_context().run, log_tool, name).result()
                thread = threading.Thread(target=log_tool, args=[name])
                thread.start()
                thread.join()
                carry(log_tool)(name)
                with_own_block()
                yield

    def with_own_block():
        with wrapper("inner"):
            log_tool("inner")

    with ThreadPoolExecutor(1) as pool:
        first, second = steps("A", task), steps("B", wrapper)
        for reader in "RS":
            with task(reader):
                for generator in (first, second):
                    next(generator)
                    log_tool(reader)
                    pool.submit(log_tool, reader).result()
            log_tool("none")
        with task("T"):
            first.close()
            second.close()
            log_tool("T")
    lines = read(log, "tool", "task_id")
    assert len(lines) == 31
    assert [(tool, name) for tool, name in lines if tool != (name or "none")] == []


def test_an_async_generator_and_its_reader_each_keep_their_own_coroutines(log):
    @asynccontextmanager
    async def wrapper(name):
        with task(name):
            yield

    async def later(name):
        await asyncio.sleep(0)
        await asyncio.to_thread(log_tool, name)

    async def inner():
        yield log_tool("A")

    async def steps():
        async with wrapper("A"):
            for _ in range(2):
                await asyncio.gather(later("A"), anext(inner()))
                yield

    async def main():
        async with wrapper("R"):
            await asyncio.gather(*[asyncio.create_task(later("R")) async for _ in steps()])

    asyncio.run(main())
    assert sorted(read(log, "tool", "task_id")) == [("A", "A")] * 4 + [("R", "R")] * 2


def test_borrowing_from_a_shared_queue_keeps_the_task(log):
    def work():
        client = clients.get()
        log_tool("borrowed")
        clients.put(client)

    clients = queue.Queue()
    clients.put(object())
    with ThreadPoolExecutor(1) as pool:
        for name in "AB":
            with task(name):
                pool.submit(work).result()
    assert read(log, "task_id") == [("A",), ("B",)]


def test_a_childs_environment_may_be_bytes_or_empty():
    with task("A"):
        assert subprocess.check_output(["printenv", "TASK_ID"], env=os.environb) == b"A\n"
        assert subprocess.check_output(["/usr/bin/env"], env={b"TASK_ID": b"B"}) == b"TASK_ID=B\n"
        assert subprocess.check_output(["/usr/bin/env"], env={}) == b""


def test_carry_takes_a_task_through_any_queue(log):
    with task("A"):
        job = carry(log_tool)
    with task("B"):
        job("queued", fee_usd=Decimal("0.100000000001"))
    assert read(log, "task_id", "tool_fees_usd") == [("A", "0.100000000001")]


def test_a_child_gets_the_innermost_task_unless_its_caller_names_one(log, monkeypatch):
    monkeypatch.setenv("TASK_ID", "outer")
    monkeypatch.setenv("TASK_ATTEMPT", "3")
    log_tool("parent")
    with task("inner", role="coder"):
        subprocess.run(LOG_A_TOOL, env=dict(os.environ), check=True)
        subprocess.run(LOG_A_TOOL, env=os.environ | {"TASK_ID": "chosen", "TASK_ATTEMPT": "1"}, check=True)
    assert read(log, "task_id", "attempt", "role") == [
        ("outer", "3", None),
        ("inner", None, "coder"),
        ("chosen", "1", None),
    ]


def test_a_block_may_end_in_another_context():
    def steps():
        with task("A"):
            yield 1
        yield 2

    generator = steps()
    assert [contextvars.copy_context().run(next, generator) for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("task_id", ["nul\0", "\ud800", "x" * 200_000], ids=["nul", "surrogate", "long"])
def test_an_id_that_no_environment_can_hold_does_not_stop_a_child(task_id):
    with task(task_id):
        assert subprocess.check_output(["printenv", "TASK_ID"]) == b"\n"


def test_only_the_standard_library_is_imported():
    script = "import sys; before = set(sys.modules); import tieout.tagging; print(*set(sys.modules) - before)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names <= {"tieout", "__mp_main__"}


def test_labels_nest_and_reach_child_processes(log):
    with task("A", labels={"customer": "acme", "app": "shop", "long": "é" * 99_000}):
        with task(labels={"app": None, "seat": 7, "role": "lead", "long": {"prompt": "x"}}):
            log_tool("inner", labels={"customer": "globex"})
        subprocess.run(LOG_A_TOOL, check=True)
    log_tool("outside", labels="not a dict")
    assert read(log, "role", "labels") == [
        ("lead", {"customer": "globex", "seat": "7", "long": "(not text)"}),
        (None, {"customer": "acme", "app": "shop", "long": "(too long)"}),
        (None, None),
    ]
