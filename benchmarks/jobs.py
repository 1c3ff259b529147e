"""What is timed: one description of a job gives both its command and its library call."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

SIZES = ("small", "usual", "ten-times", "largest")
_FUNCTIONS = {"outsource preview": "outsource"}


class SkippedError(Exception):
    """A program or a data set is missing."""


class FailedError(Exception):
    """A run gave no result, so its time means nothing."""


@dataclass(frozen=True)
class Program:
    """It runs in a folder of its own, which holds `copies` at first and `output` at the end."""

    words: Sequence[object]
    output: str | None = None
    """None if it prints its result."""
    copies: Sequence[Path] = ()


@dataclass(frozen=True)
class Job:
    command: str
    arguments: Sequence[Any] = ()
    options: dict[str, Any] = field(default_factory=dict)
    """By their names in the library."""
    output: str | None = None
    copies: Sequence[Path] = ()

    def with_options(self, **options: Any) -> "Job":
        return replace(self, options=self.options | options)

    def on_command_line(self) -> Program:
        words = [sys.executable, "-m", "sharekit", *self.command.split()]
        for argument in self.arguments:
            words += argument if isinstance(argument, list) else [argument]
        for name, value in self.options.items():
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
        return Program(words, self.output, self.copies)

    def in_library(self) -> Program:
        function = _FUNCTIONS.get(self.command, self.command.replace(" ", "_"))
        call = json.dumps([function, self.arguments, self.options], default=str)
        return Program([sys.executable, "-m", "benchmarks.call", call], self.output, self.copies)


def job(command: str, *arguments: Any, **options: Any) -> Job:
    return Job(command, arguments, options, options.get("output"))


@dataclass(frozen=True)
class Peer:
    name: str
    program: Callable[..., Program]
    """From the store of inputs and a count."""
    sizes: Sequence[str] = SIZES
    runs: int = 1
    """How many of its runs do the feature's work."""
    is_slow: bool = False


@dataclass(frozen=True)
class Feature:
    name: str
    title: str
    job: Callable[..., Job]
    """From the store of inputs and a count."""
    unit: str = ""
    small: int | None = 0
    usual: int | None = None
    largest: int | None = None
    peers: Sequence[Peer] = ()
    has_function: bool = True
    on_cluster: bool = False

    def count(self, size: str) -> int | None:
        counts = self.small, self.usual, self.usual and 10 * self.usual, self.largest
        return counts[SIZES.index(size)]
