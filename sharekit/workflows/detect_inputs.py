"""What `detect` is given, as the records that a detector takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sharekit.encoding.frame import Frame, read_frame
from sharekit.errors import InputError, UsageError
from sharekit.ingest.arrays import Arrays, check_array_output, holds_arrays, read_arrays
from sharekit.ingest.logs import Log
from sharekit.ingest.writer import layout_for


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "the data"


@contextmanager
def blamed_on(source: Any) -> Iterator[None]:
    """The detectors know no file names."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot use {name_of(source)}: {error}") from error


def normal_lines(log: Log) -> list[Any]:
    """What a log's labels call normal, if it has any."""
    names = set(log.labels or ())
    normal = {n for n in names if Frame.is_harmless(n) or n.casefold() in ("-", "success")}
    if not log.labels:
        return []
    return [line for line, label in zip(log.lines, log.labels, strict=True) if label in normal]


@dataclass(frozen=True)
class Dataset:
    """A table or an array, with its labels if it has any."""

    content: Frame | Arrays

    @classmethod
    def read(
        cls,
        source: Any,
        *,
        label: Any,
        schema: str | Path | None,
        header: bool | None,
        like: "Dataset | None" = None,
    ) -> "Dataset":
        if isinstance(source, list | tuple) and not all(isinstance(s, str | Path) for s in source):
            from sharekit.detect.features import as_records

            source = np.asarray(as_records(source))
        if isinstance(source, np.ndarray):
            return cls(Arrays(source, None if label is None else np.asarray(label)))
        if not isinstance(label, str | None):
            raise UsageError("only an array takes its labels apart; give label a column's heading")
        if isinstance(source, str | Path) and holds_arrays(Path(source)):
            return cls(read_arrays(Path(source), label))
        frame = like.content if like and isinstance(like.content, Frame) else None
        return cls(read_frame(source, schema=schema, label=label, header=header, like=frame))

    def features(self) -> pd.DataFrame | NDArray[Any]:
        """What a detector may learn from."""
        if isinstance(self.content, Arrays):
            return self.content.records
        return self.content.values[list(self.content.features)]

    def everything(self) -> pd.DataFrame | NDArray[Any]:
        """What a fitted detector picks its own columns from."""
        return self.content.records if isinstance(self.content, Arrays) else self.content.values

    def labels(self, wanted: Sequence[str]) -> Any:
        """A table's families of labels, unless only the labels themselves include `wanted`."""
        content = self.content
        if isinstance(content, Arrays):
            if content.labels is None:
                raise InputError("it has no labels; save them beside x as y, or give --label")
            return content.labels
        if content.label is None:
            raise InputError(
                "it has no label column with values, which backdoor detection needs; "
                "name one with --label, or use detect outliers"
            )

        def fit(labels: "pd.Series[Any]") -> tuple[bool, int]:
            names = {str(name).casefold() for name in labels.dropna().unique()}
            return len(names) > 1, len(names & {name.casefold() for name in wanted})

        return max(content.families(), content.values[content.label], key=fit)

    def check_output(self, path: Path) -> None:
        if isinstance(self.content, Arrays):
            check_array_output(path)
        else:
            layout_for(path, self.content.layout)
