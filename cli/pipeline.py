"""`demo`, `run` and `ui`."""

import typer

app = typer.Typer()
