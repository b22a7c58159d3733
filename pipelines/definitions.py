"""Dagster's definitions: `defs` for `tieout ui` and `dagster dev`, and `tieout_definitions` for your own deployment."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from tieout.pipelines.orchestration.assets import Watcher
from tieout.pipelines.orchestration.jobs import build_definitions
from tieout.pipelines.orchestration.names import Names
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project

NO_CONFIG = (
    "There is no tieout.toml here. Run `tieout init` and reload the definitions, or start again with TIEOUT_CONFIG "
    "set to a config file. To look around first, run `tieout demo` and then `tieout ui --config demo/tieout.toml`."
)


def tieout_definitions(config: str | Path, key_prefix: str | Sequence[str] = "tieout") -> dg.Definitions:
    """A project's assets, checks, job and schedule, all named under `key_prefix`, to merge with your own."""
    prefix = tuple(key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix)
    if not all(re.fullmatch(r"[\w-]+", part, re.ASCII) for part in prefix):
        raise ConfigError(
            f"key_prefix {key_prefix!r} must be words of letters, digits, _ and -, such as 'finance/ai'."
        )
    return build_definitions(load_project(Path(config)), Names(prefix), Watcher())


@dg.definitions
def defs() -> dg.Definitions:
    """The project in $TIEOUT_CONFIG, or else in ./tieout.toml."""
    if os.environ.get("TIEOUT_CONFIG") or Path("tieout.toml").exists():
        own = build_definitions(load_project(), Names(), Watcher())
        return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))
    logging.getLogger(__name__).warning(NO_CONFIG)
    return dg.Definitions(assets=[dg.AssetSpec("run_tieout_init_first", description=NO_CONFIG)])
