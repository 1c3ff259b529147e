"""What every study is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sharekit.errors import InputError
from sharekit.files import check_outputs
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _compute_now(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


@dataclass(frozen=True)
class Setting:
    data: Path
    full: bool = False
    """The paper's own sizes, however long they take."""
    progress: Progress = silent
    remember: Callable[[str, Callable[[], Any]], Any] = _compute_now
    """Computes one cell of a sweep as JSON values, or recalls it from a run that was stopped."""
    outputs: Sequence[Path] = ()

    def each(self, stage: str, parts: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        """Compute or recall the parts in turn, and show the progress."""
        found = {}
        for done, (key, compute) in enumerate(parts.items()):
            self.progress(stage, done, len(parts))
            found[key] = self.remember(f"{stage}: {key}", compute)
        return found

    def file(self, *names: str) -> Path:
        """The first of these paths that exists under the data folder, with or without .gz."""
        for name in names:
            for path in (self.data / name, self.data / f"{name}.gz"):
                if path.is_file():
                    check_outputs(self.outputs, inputs=[path])
                    return path
        raise InputError(
            f"{self.data} does not hold {names[0]}, which this study needs; "
            "docs/studies.md lists the files and where they come from"
        )


@dataclass(frozen=True)
class Results:
    """What a study measured."""

    tables: Mapping[str, pd.DataFrame]
    """By caption, as they are printed: our figures beside the paper's. The index is printed too."""
    figures: Mapping[str, Any]
    """The same measurements, as the JSON file holds them."""
    draw: Callable[["Figure"], None] = field(repr=False)
    """Draws the plot on a matplotlib figure."""
    notes: Sequence[str] = ()
    """How to read the tables."""
    files: tuple[Path, ...] = ()
    """Those that were written."""
