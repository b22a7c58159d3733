"""The commands that read the warehouse."""

import typer

app = typer.Typer()
