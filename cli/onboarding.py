"""`init` and `doctor`."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from tieout.cli.demo import sandbox_for
from tieout.cli.options import ConfigPath
from tieout.cli.output import print_heading, print_records, print_text
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import load_project

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write tieout.toml.")] = Path(),
    logs: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A file, folder or glob of logs that you have. Repeatable."),
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table of logs in Postgres or SQLite.")
    ] = None,
    url_env: Annotated[
        str, typer.Option(metavar="VARIABLE", help="The variable that holds that database's URL.")
    ] = "DATABASE_URL",
) -> None:
    """Write a commented tieout.toml. One that exists is never changed."""
    from tieout.pipelines.onboarding import starter

    path = folder.resolve() / "tieout.toml"
    if path.exists() and not (logs or table):
        raise ConfigError(f"{path} exists, and is left as it is. Check it with `tieout doctor`.")

    offers = [offer for given in logs or [] for offer in starter.offer_sources(given, path)]
    if table:
        offers.append(starter.offer_table(table, url_env, path))
    for offer in offers:
        files = f" (files: {offer.files:,})" if offer.files else ""
        way = "through a query" if offer.source.query else f"as {offer.source.format}"
        print(f"{offer.source.place}: read {way}{files}")
        if offer.source.query:
            print(
                "  No format reads them whole, so this is a guess from their names. Check it, and what it found:\n"
            )
            for line in offer.source.query.splitlines():
                print_text(line, "    ")
            print()
            print_records(offer.preview.examples, list(offer.preview.examples[0])[2:])
            print()
        if offer.other_formats:
            print(f"  Some files are {' or '.join(offer.other_formats)}: give each kind its own --logs.")
    if path.exists():
        print(f"{path} exists, and is left as it is. To read these logs, add:\n")
        print(starter.as_toml([offer.source for offer in offers]), end="")
        return

    providers = starter.providers_with_keys()
    starter.write_new(path, starter.starter_config(offers, providers, datetime.now(UTC).date()))
    steps = [
        f"cd {shlex.quote(str(folder))}" if path.parent != Path.cwd() else None,
        f"Check `start`. Bills will come from {' and '.join(providers)}, going by the keys that are set."
        if providers
        else f"For bills, uncomment your providers in it and set {' or '.join(starter.ADMIN_KEYS.values())}. "
        "Until then, costs are at list price.",
        None if offers else f"If your logs are not in {starter.DEFAULT_SOURCE.place}, change [[logs]].",
        "tieout doctor",
        "tieout run && tieout report",
    ]
    print(f"Wrote {path}. Next:")
    for number, step in enumerate(filter(None, steps), 1):
        print(f"  {number}. {step}")


@app.command()
def doctor(config: ConfigPath = None) -> None:
    """Check keys, paths, fields and prices, and show how the first log lines are understood. Stores nothing."""
    project = load_project(config)

    from tieout.pipelines.onboarding.checkups import verdict
    from tieout.pipelines.onboarding.doctor import check_project

    with sandbox_for(project):
        checkups = list(check_project(project, datetime.now(UTC)))
    for checkup in checkups:
        print_heading(checkup.subject)
        for level, text in checkup.findings:
            print_text(f"{level}: {text}", "  ")
        if checkup.examples:
            print()
            print_records(checkup.examples, list(checkup.examples[0]))
    status, last_word = verdict(checkups)
    print_heading(last_word)
    raise typer.Exit(status)
