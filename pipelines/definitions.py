"""What `tieout ui` and `dagster dev` load: the project in ./tieout.toml, or in $TIEOUT_CONFIG."""

import logging
import os
from pathlib import Path

import dagster as dg

from tieout.pipelines.orchestration.jobs import build_definitions
from tieout.schemas.project import load_project

NO_CONFIG = (
    "There is no tieout.toml here. Run `tieout init` and reload the definitions, or start again with TIEOUT_CONFIG "
    "set to a config file. To look around first, run `tieout demo` and then `tieout ui --config demo/tieout.toml`."
)


@dg.definitions
def defs() -> dg.Definitions:
    if os.environ.get("TIEOUT_CONFIG") or Path("tieout.toml").exists():
        return build_definitions(load_project())
    logging.getLogger(__name__).warning(NO_CONFIG)
    return dg.Definitions(assets=[dg.AssetSpec("run_tieout_init_first", description=NO_CONFIG)])
