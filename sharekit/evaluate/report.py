"""What an evaluation found, in a form that the terminal, the JSON and the page all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

FORMAT_VERSION = 1

Status = Literal["pass", "fail", "not tested"]
Verdict = Literal["pass", "fail", "incomplete"]


@dataclass(frozen=True)
class Check:
    name: str
    """Its key in the JSON."""
    question: str
    """In plain words, and such that "no" is the good answer where it is about a leak."""
    status: Status
    finding: str
    """A sentence or two with the figures; for a check not tested, why not and what would help."""


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The first cell of each names the row."""


@dataclass(frozen=True)
class Bars:
    """Shares from 0 to 1: one group of bars for each label, one bar for each series."""

    caption: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float]]
    whole_scale: bool = True
    """False stretches the largest share to the full width."""


@dataclass(frozen=True)
class Lines:
    caption: str
    x_title: str
    y_title: str
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    """The x and the y of each line's points, as shares from 0 to 1."""
    logarithmic: bool = False


Exhibit = Table | Bars | Lines


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str]
    exhibits: Sequence[Exhibit] = ()
    details: Sequence[Exhibit] = ()
    """Folded away until the reader asks."""


@dataclass(frozen=True)
class Evaluation:
    """Computed from the real data, so for the owner's eyes only."""

    inputs: Mapping[str, str]
    """What was compared, by role."""
    checks: Sequence[Check]
    highlights: Sequence[str]
    """What the release is good for, in a few sentences that follow the verdict."""
    figures: Mapping[str, Any]
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    files: tuple[Path, ...] = ()

    @property
    def verdict(self) -> Verdict:
        statuses = {check.status for check in self.checks}
        return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "incomplete"

    @property
    def headline(self) -> str:
        failed = sum(check.status == "fail" for check in self.checks)
        untested = sum(check.status == "not tested" for check in self.checks)
        return {
            "fail": f"Do not share this release: it failed {failed} of {len(self.checks)} checks.",
            "incomplete": f"Not fully tested: {untested} of {len(self.checks)} checks did not run.",
            "pass": f"This release passed all {len(self.checks)} checks.",
        }[self.verdict]

    def as_json(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "audience": "the owner only: computed from real data",
            "verdict": self.verdict,
            "inputs": dict(self.inputs),
            "checks": {c.name: {"status": c.status, "finding": c.finding} for c in self.checks},
            **self.figures,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Part:
    """One subject's share of an evaluation."""

    checks: Sequence[Check] = ()
    highlights: Sequence[str] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    sections: Sequence[Section] = ()


def check_unread_rows(count: int) -> list[Check]:
    """No other check sees a release's damaged rows and footers, which may be the real ones."""
    finding = (
        f"{count:,} line(s) of it are no whole rows, such as damaged ones or footers, so they were "
        "not searched; remove them."
    )
    return [Check("unread_rows", "Do its other lines leak?", "not tested", finding)] * bool(count)


def put_together(
    parts: Sequence[Part], *, inputs: Mapping[str, str], notes: Sequence[str]
) -> Evaluation:
    return Evaluation(
        inputs,
        [check for part in parts for check in part.checks],
        [highlight for part in parts for highlight in part.highlights],
        {key: value for part in parts for key, value in part.figures.items()},
        [section for part in parts for section in part.sections],
        notes,
    )
