"""`export`."""

from pathlib import Path
from typing import Annotated

import duckdb
import typer

from tieout.cli.options import ConfigPath, First, Last
from tieout.cli.output import print_text, replacing
from tieout.pipelines.reports.focus import SUFFIXES, write_focus
from tieout.pipelines.reports.known import bill_caveats
from tieout.pipelines.reports.queries import open_warehouse, records
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.reports.words import describe_bill
from tieout.pipelines.store.layout import scratch_folder
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import Project, load_project

app = typer.Typer()
exports = typer.Typer(help="Write the figures for other tools.", no_args_is_help=True)
app.add_typer(exports, name="export")


@exports.command()
def focus(
    path: Annotated[Path, typer.Argument(help=f"The file to write: {', '.join(SUFFIXES)}.")],
    first: First = None,
    last: Last = None,
    config: ConfigPath = None,
) -> None:
    """Every billed dollar as FOCUS 1.2, tagged with its task."""
    if not path.name.lower().endswith(SUFFIXES):
        raise ConfigError(f"Name a file that ends in {' or '.join(SUFFIXES)}.")
    project, days = load_project(config), Selection(first, last)
    refuse_inputs(project, [path])
    with replacing(path) as draft, open_warehouse(project, draft.parent) as warehouse:
        try:
            write_focus(warehouse, project.config, days, draft)
        except duckdb.IOException as error:
            raise TieoutError(f"Cannot write {path}: {error}") from None
        bill, *_ = records(warehouse, "providers", days)
        caveats = bill_caveats(records(warehouse, "known/bills", days))
    print_text(" ".join([f"Wrote {path}.", describe_bill(bill), *caveats.values()]))


@exports.command()
def tables(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write to.")],
    config: ConfigPath = None,
) -> None:
    """Every table and view as a Parquet file, for BI tools and dbt."""
    from tieout.pipelines.reports.parquet_tables import files_in, write_tables

    project, target = load_project(config), folder.resolve()
    refuse_inputs(project, files_in(target))
    try:
        target.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target, ".tieout") as scratch, open_warehouse(project, scratch) as warehouse:
            write_tables(warehouse, scratch, target)
            [(published_at,)] = warehouse.execute("select published_at from publication").fetchall()
    except (OSError, duckdb.Error) as error:
        raise TieoutError(f"Cannot export to {folder}: {error}") from None
    count = len(files_in(target))
    print_text(f"Wrote {count} files to {folder}, from the warehouse of {published_at:%Y-%m-%d %H:%M} UTC.")


def refuse_inputs(project: Project, paths: list[Path]) -> None:
    patterns = [pattern for provider in project.config.providers.values() for pattern in provider.files]
    patterns += [pattern for source in project.config.logs for pattern in source.paths]
    inputs = project.find_files(patterns)
    kept = [project.data_dir.resolve() / name for name in ("store", "statements")]
    for path in paths:
        if path.resolve() in inputs or any(map(path.resolve().is_relative_to, kept)):
            raise ConfigError(f"tieout reads {path}, so it is left as it is. Write somewhere else.")
