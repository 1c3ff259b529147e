"""An evaluation in the terminal, and its exit code."""

import textwrap
from typing import TYPE_CHECKING

import typer

from sharekit.cli.console import say

if TYPE_CHECKING:
    from sharekit.evaluate.report import Evaluation

EXIT_FAILED_CHECKS = 1
_WIDTH = 100


def give_verdict(evaluation: "Evaluation") -> None:
    say(f"{evaluation.headline}\n")
    for check in evaluation.checks:
        _say_wrapped(f"{check.question} {check.finding}", f"  {check.status.upper():<12}")
    say("")
    for sentence in (*evaluation.highlights, *evaluation.notes):
        _say_wrapped(sentence, "  - ")
    say("\nAll of this is computed from the real data, for the owner's eyes only.")
    for path in evaluation.files:
        say(f"Wrote {path}")
    if evaluation.verdict == "fail":
        raise typer.Exit(EXIT_FAILED_CHECKS)


def _say_wrapped(text: str, lead: str) -> None:
    say(textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead)))
