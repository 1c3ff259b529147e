"""What can be read only once, such as a pipe, kept so that it can be read again."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise

import pyarrow as pa

from sharekit.cluster.tables import read_table, write_tables
from sharekit.errors import OutputError

_BYTES_IN_MEMORY = 1 << 26


class Spool:
    """A large one is in a file of TMPDIR that has no name, so nothing can leave it behind."""

    def __init__(self, tables: Iterable[pa.Table], stack: ExitStack) -> None:
        self._file = stack.enter_context(tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))  # noqa: SIM115
        self._ends = [0]
        for table in tables:
            self._append(table)

    def __iter__(self) -> Iterator[pa.Table]:
        for start, end in pairwise(self._ends):
            self._file.seek(start)
            yield read_table(self._file.read(end - start))

    def _append(self, table: pa.Table) -> None:
        content = io.BytesIO()
        write_tables(content, [table])
        try:
            self._ends.append(self._ends[-1] + self._file.write(content.getvalue()))
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room for the input"
            ) from error
