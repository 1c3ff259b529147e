"""How long jobs report their progress, without knowing who is listening."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int | None) -> None:
        """`done` of `total` units of the named stage are finished; None is an unknown total."""


def silent(stage: str, done: int, total: int | None) -> None:
    """The library's default."""
