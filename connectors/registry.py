"""From a provider in the config to its connector.

A provider's `type` names a module in `providers/` for its API and one in `bill_files/` for its
downloads. Each has a `connect` function, and is imported only when it is used.
"""

from datetime import datetime
from importlib import import_module

from tieout.connectors.bill import Connector
from tieout.connectors.currencies import InDollars
from tieout.connectors.days import in_utc
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project


def connect(name: str, project: Project, now: datetime) -> Connector:
    """Makes no request. Raises ConfigError for a missing key, or `files` that match nothing."""
    provider = project.config.providers[name]
    package = "bill_files" if provider.files else "providers"
    try:
        module = import_module(f"tieout.connectors.{package}.{provider.type}")
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"providers.{name} needs {error.name}. Install tieout with its extra: tieout[{provider.type}]."
        ) from None
    connector: Connector = module.connect(name, project, in_utc(now))
    return InDollars(connector, name, provider)
