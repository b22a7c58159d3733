"""`init` and `doctor`."""

import typer

app = typer.Typer()
