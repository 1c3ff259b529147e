"""The figures so far. They are saved after each measurement, so a stopped run can resume."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from benchmarks.jobs import SIZES
from sharekit.files import atomic_write

VERSION = 1
Outcome = dict[str, Any]
"""Figures, or a reason under "failed" or "skipped"."""


class Results:
    def __init__(self, path: Path | None) -> None:
        self._path, self.machine = path, _machine()
        self._features: dict[str, dict[str, dict[str, Outcome]]] = {}
        if path and path.exists():
            try:
                stored = json.loads(path.read_bytes())
                if (stored["version"], stored["machine"]) != (VERSION, self.machine):
                    raise ValueError
                self._features = stored["features"]
            except (ValueError, KeyError, TypeError):
                raise SystemExit(
                    f"{path} holds no benchmark results from this machine; choose another file"
                ) from None

    def of(self, feature: str) -> dict[str, dict[str, Outcome]]:
        """By size, smallest first, and then by way."""
        sizes = self._features.get(feature, {})
        return {size: sizes[size] for size in SIZES if size in sizes}

    def has(self, feature: str, size: str, way: str) -> bool:
        return "wall_s" in self.of(feature).get(size, {}).get(way, {})

    def put(self, feature: str, size: str, way: str, outcome: Outcome) -> None:
        self._features.setdefault(feature, {}).setdefault(size, {})[way] = outcome
        if self._path:
            stored = {"version": VERSION, "machine": self.machine, "features": self._features}
            with atomic_write(self._path) as file:
                file.write(json.dumps(stored, indent=1).encode())


def _machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [
        model[1] if model else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        f"{memory_gb:.0f} GB",
        f"Python {platform.python_version()}",
        *sorted(f"{name}={value}" for name, value in os.environ.items() if "_THREADS" in name),
    ]
    return ", ".join(parts)
