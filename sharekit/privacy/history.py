"""The owner's record of what has been spent on each data set. Never part of a release."""

import errno
import json
import math
import os
from dataclasses import dataclass
from datetime import UTC, datetime

from sharekit.errors import OutputError
from sharekit.files import state_folder
from sharekit.privacy.statement import Guarantee

FORMAT_VERSION = 1

Fingerprint = frozenset[str]
"""A hash of each column's values."""


@dataclass(frozen=True)
class RunningTotal:
    """Plain sums, which hold even if each run's budget was chosen after seeing the last."""

    runs: int
    epsilon: float
    """Infinite once any run had no privacy."""
    delta: float


class History:
    """One JSON line per run, appended, so runs at the same time cannot lose each other's."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        """Fails now, before any training, if the record cannot be read or kept."""
        self.path = state_folder() / "spent.jsonl"
        self._columns = fingerprint
        self._append("")

    def record(self, guarantee: Guarantee) -> RunningTotal:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"version": FORMAT_VERSION, "time": time, **guarantee.model_dump()}
        return self._append(json.dumps(run | {"columns": sorted(self._columns)}) + "\n")

    def _is_same_data(self, columns: list[str]) -> bool:
        """Another format, header, label or schema changes some columns, and other rows all."""
        return 2 * len(self._columns.intersection(columns)) >= min(len(columns), len(self._columns))

    def _append(self, line: str) -> RunningTotal:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path, "ab", 0, opener=lambda n, flags: os.open(n, flags, 0o600)) as file:
                if (written := file.write(line.encode())) < len(line):
                    file.truncate(file.tell() - written)  # Half a line would spoil the record.
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            runs = [json.loads(run) for run in self.path.read_bytes().splitlines()]
            if any(run["version"] != FORMAT_VERSION for run in runs):
                raise ValueError("it is from a newer sharekit")
            runs = [run for run in runs if self._is_same_data(run["columns"])]
            return RunningTotal(
                runs=len(runs),
                epsilon=sum(run["epsilon"] if run["private"] else math.inf for run in runs),
                delta=sum(run["delta"] or 0 for run in runs),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged or too new"
            raise OutputError(
                f"cannot keep the record of spent budget in {self.path}: {cause}; "
                "repair it, or set SHAREKIT_HOME to a writable folder with room"
            ) from error
