import gc
import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from scenario import Scenario
from stories import tell_together
from webhook import SECRET, listening

from tieout.pipelines.warehouse.stage import Work

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

MEMORY = Path("/dev/shm")
# The first two wait for Dagster's daemon, and others run meanwhile. None of them should be left for the end.
LONGEST = """
    test_morning test_workers test_properties test_mishaps test_crashes test_faults test_causes test_life test_damage
    test_demo test_formats test_close test_run test_sizes test_by_label test_databases test_any_history test_page
""".split()  # noqa: SIM905
# These have enough rows, or compare enough runs, to show a result that depends on the order of DuckDB's threads.
THREADED = {"test_any_history", "test_properties", "test_sizes", "test_true_costs"}
# Between them, these have many sorts of row with and without the others.
SKIPPING_NO_SELECT = {"test_any_history", "test_causes", "test_properties", "test_tags"}


def pytest_configure():
    """A run syncs each file that it writes, which is free in memory. `--basetemp` chooses another place."""
    gc.set_threshold(1_000_000)  # as the command has it
    if os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 * 2**30:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
    gc.freeze()  # or each full collection would walk every library that any test imports


@pytest.fixture(scope="module", autouse=True)
def duckdb_threads(request):
    """On a few rows, a second thread only adds work. This is the one variable that DuckDB takes its count from."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in THREADED:
            patch.setenv("SLURM_CPUS_ON_NODE", "1")
        yield


@pytest.fixture(scope="module", autouse=True)
def skipped_selects(request):
    """A file that wrongly says when it is empty would lose rows in silence, so its select is run all the same."""
    says_so = Work.is_empty

    def is_empty(work, file, /, **values):
        if is_skipped := says_so(work, file, **values):
            rows = work.sql.run(work.connection, file, **values).fetchall()
            assert not rows, f"{work.stage.name}/{file}.sql has rows where it says that it is empty."
        return is_skipped

    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem in SKIPPING_NO_SELECT:
            patch.setattr(Work, "is_empty", is_empty)
        yield


@pytest.fixture(autouse=True)
def root_logger():
    """Dagster leaves it as a dagster.yaml sets it, and every library's debug lines would slow the tests that follow."""
    logging.getLogger().setLevel(logging.WARNING)


@pytest.fixture(scope="session")
def samples():
    """Public bills, replies and logs. They are other people's data, so they live outside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture
def hook(monkeypatch):
    with listening() as server:
        monkeypatch.setenv("TIEOUT_WEBHOOK_URL", server.origin + SECRET)
        yield server


@pytest.fixture
def scenario(tmp_path):
    return Scenario(tmp_path)


@pytest.fixture(scope="module")
def told(request, tmp_path_factory):
    tests = [
        test for test in request.session.items if test.parent is request.node and "story" in test.fixturenames
    ]
    return tell_together(tests, tmp_path_factory.mktemp("stories"))


@pytest.fixture
def story(told, request):
    """See stories.py."""
    return told[request.node]


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test, or process that one starts, sees the real home folder, keys or config."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "AWS_", "TIEOUT_", "DAGSTER_", "TASK_")
            ):
                patch.delenv(name)
        for name in ("LD_PRELOAD", "MALLOC_CONF", "DUCKDB_JE_MALLOC_CONF"):
            patch.delenv(name, raising=False)  # the Makefile's malloc is for pytest alone
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session", autouse=True)
def no_pacing():
    """A server on loopback has no rate limit unless a test gives it one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tieout.connectors.pacing.sleep", lambda _: None)
        yield
