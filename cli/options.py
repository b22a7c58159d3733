"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[
    Path | None,
    typer.Option("--config", help="The config file. By default $TIEOUT_CONFIG, or else ./tieout.toml."),
]
