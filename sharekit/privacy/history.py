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


@dataclass(frozen=True)
class RunningTotal:
    """Plain sums, which hold even if each run's budget was chosen after seeing the last."""

    runs: int
    epsilon: float
    """Infinite once any run had no privacy."""
    delta: float


class History:
    """One JSON line per run, appended, so runs at the same time cannot lose each other's."""

    def __init__(self, content_hash: str) -> None:
        """Fails now, before any training, if the record cannot be read or kept."""
        self.path = state_folder() / "spent" / f"{content_hash}.jsonl"
        self._append("")

    def record(self, guarantee: Guarantee) -> RunningTotal:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"version": FORMAT_VERSION, "time": time, **guarantee.model_dump()}
        return self._append(json.dumps(run) + "\n")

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
