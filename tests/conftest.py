from pathlib import Path

import pytest
from hypothesis import settings
from scenario import Scenario

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
