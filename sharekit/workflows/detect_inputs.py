"""What `detect` is given, as the records that a detector takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sharekit.encoding.frame import Frame, opener
from sharekit.encoding.sampled import Limit, drawn_rows, read_sample
from sharekit.errors import InputError, UsageError
from sharekit.ingest.arrays import Arrays, check_array_output, holds_arrays, read_arrays
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import Schema
from sharekit.ingest.table import paths_of
from sharekit.ingest.writer import layout_for
from sharekit.progress import Progress


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "the data"


@contextmanager
def blamed_on(source: Any) -> Iterator[None]:
    """The detectors know no file names."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot use {name_of(source)}: {error}") from error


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
        limit: Limit,
        progress: Progress,
        like: "Dataset | None" = None,
        learned: Schema | None = None,
    ) -> "Dataset":
        """`learned` is the table that a saved model knows. A table with no header is read as it."""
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
        reading: dict[str, Any] = {"label": label, "header": header, "progress": progress}
        if learned and schema is None and _has_no_names(source, header):
            return cls(read_sample(source, limit, schema=learned, seed=None, **reading))
        # Nobody who plants records can know which are learned from.
        return cls(read_sample(source, limit, schema=schema, like=frame, seed=None, **reading))

    @property
    def count(self) -> int:
        """Of its records."""
        return self.held if isinstance(self.content, Arrays) else self.content.total_rows

    @property
    def held(self) -> int:
        """How many are in memory: of a large table, a sample."""
        return len(self.everything())

    def parts(self) -> Iterator["Dataset"]:
        """All records, in order."""
        content = self.content
        return iter([self]) if isinstance(content, Arrays) else map(Dataset, content.parts())

    def drawn(self) -> "Dataset":
        """Without the rows that a sample has only for their label."""
        return self if isinstance(self.content, Arrays) else Dataset(drawn_rows(self.content))

    def schema(self) -> Schema | None:
        if isinstance(self.content, Arrays) or self.content.layout.headings is None:
            return None
        return self.content.schema.model_copy(update={"name": "the training table"})

    def features(self) -> pd.DataFrame | NDArray[Any]:
        """What a detector may learn from."""
        if isinstance(self.content, Arrays):
            return self.content.records
        return self.content.values[list(self.content.features)]

    def everything(self) -> pd.DataFrame | NDArray[Any]:
        """What a fitted detector picks its own columns from."""
        return self.content.records if isinstance(self.content, Arrays) else self.content.values

    def labeller(self, wanted: Sequence[str]) -> Callable[["Dataset"], Any]:
        """Gives a part's families of labels, unless only the labels themselves include `wanted`."""
        content = self.content
        if isinstance(content, Arrays):
            if content.labels is None:
                raise InputError("it has no labels; save them beside x as y, or give --label")
            return lambda _: content.labels
        if content.label is None:
            raise InputError(
                "it has no label column with values, which backdoor detection needs; "
                "name one with --label, or use detect outliers"
            )

        def fit(labels: "pd.Series[Any]") -> tuple[bool, int]:
            names = {str(name).casefold() for name in labels.dropna().unique()}
            return len(names) > 1, len(names & {name.casefold() for name in wanted})

        by_family = fit(content.families()) >= fit(content.values[content.label])

        def labels_of(part: Dataset) -> "pd.Series[Any]":
            assert isinstance(part.content, Frame)
            return part.content.families() if by_family else part.content.values[content.label]

        return labels_of

    def check_output(self, path: Path) -> None:
        if isinstance(self.content, Arrays):
            check_array_output(path)
        else:
            layout_for(path, self.content.layout)


def _has_no_names(source: Any, header: bool | None) -> bool:
    """Neither from a header nor from a schema. A pipe cannot be opened twice to see."""
    if not all(map(Path.is_file, paths_of(source))):
        return header is False
    with opener(source, None, None, None, header)() as table:
        return table.layout.headings is None and table.schema.name == NO_SCHEMA
