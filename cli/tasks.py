"""`task` and `exec`."""

import typer

app = typer.Typer()
