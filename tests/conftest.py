import os
from pathlib import Path

import pytest
from hypothesis import settings
from scenario import Scenario

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The tests that wait for Dagster's daemon go first, so that others run meanwhile."""
    items.sort(key=lambda item: item.path.stem not in ("test_morning", "test_workers"))


@pytest.fixture(scope="session")
def samples():
    """Public bills, replies and logs. They are other people's data, so they live outside the repository."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture
def scenario(tmp_path):
    return Scenario(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test, or process that one starts, sees the real home folder, keys or config."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "AWS_", "TIEOUT_", "DAGSTER_", "TASK_")
            ):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield
