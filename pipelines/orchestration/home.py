"""The Dagster home in a project's data directory, which `tieout run` writes and `tieout ui` shows."""

from importlib import resources
from pathlib import Path

import dagster as dg

from tieout.pipelines.store.layout import locked, open_store, write_atomically
from tieout.schemas.project import Project


def home_of(project: Project) -> Path:
    return project.data_dir / "dagster"


def open_instance(project: Project) -> dg.DagsterInstance:
    """Makes the home if need be. Its dagster.yaml is written once, and is then the operator's to edit."""
    home = home_of(project)
    settings = home / "dagster.yaml"
    # Two processes that make Dagster's databases at once would collide.
    with locked(open_store(project.data_dir), "dagster"):
        home.mkdir(mode=0o770, exist_ok=True)
        if not settings.exists():
            write_atomically(settings, resources.files(__package__).joinpath("dagster.yaml").read_bytes())
        return dg.DagsterInstance.from_config(str(home))
