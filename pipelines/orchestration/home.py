"""The Dagster home in a project's data directory, which `tieout run` writes and `tieout ui` shows."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import dagster as dg
import yaml
from sqlalchemy.exc import DBAPIError

from tieout.pipelines.orchestration.dagster_internals import BAD_SETTINGS, instance_at
from tieout.pipelines.store.layout import locked, write_atomically
from tieout.pipelines.store.versions import open_store
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project


@contextmanager
def open_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    """Makes the home if need be. Its dagster.yaml is written once, and is then the operator's to edit."""
    home = project.data_dir / "dagster"
    settings = home / "dagster.yaml"
    try:
        # Two processes that make Dagster's databases at once would collide.
        with locked(open_store(project.data_dir), "dagster"):
            home.mkdir(mode=0o770, exist_ok=True)
            if not settings.exists():
                write_atomically(settings, resources.files(__package__).joinpath("dagster.yaml").read_bytes())
            instance = load_instance(home)
        with instance:
            yield instance
    except (DBAPIError, sqlite3.Error) as error:
        raise TieoutError(
            f"Dagster's history in {home} could not be used: {getattr(error, 'orig', error)}. Check that the disk "
            "has room. If the history is damaged, move that folder elsewhere: no figure depends on it."
        ) from None
    except OSError as error:
        raise TieoutError(f"The data directory {project.data_dir} could not be used: {error}.") from None


def load_instance(home: Path) -> dg.DagsterInstance:
    try:
        return instance_at(home)
    except (*BAD_SETTINGS, yaml.YAMLError) as error:
        raise ConfigError(
            f"{home / 'dagster.yaml'} is not valid. Correct it, or delete it to get the default.\n{error}"
        ) from None
