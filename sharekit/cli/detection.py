"""`sharekit detect`."""

import typer


def register(app: typer.Typer) -> None:
    pass
