"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

MOST_ROWS = 1_000_000


def day_option(name: str, meaning: str) -> Any:
    return typer.Option(name, parser=date.fromisoformat, metavar="YYYY-MM-DD", help=meaning)


First = Annotated[date | None, day_option("--from", "First UTC day.")]
Last = Annotated[date | None, day_option("--to", "Last UTC day, inclusive.")]
Release = Annotated[str | None, typer.Option(help="Only the tasks of this release.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Only spend with this label, such as team=search. Repeatable."),
]
By = Annotated[
    str | None, typer.Option(metavar="NAME", help="A label to split by, such as role or customer.")
]
Top = Annotated[int, typer.Option(min=0, max=MOST_ROWS, help="How many tasks to name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with every digit.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, with every digit.")]
ConfigPath = Annotated[
    Path | None,
    typer.Option("--config", help="The config file. By default $TIEOUT_CONFIG, or else ./tieout.toml."),
]
