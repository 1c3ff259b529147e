"""Run one program, check that it did its work, and give its time and memory."""

import os
import resource
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks import ROOT
from benchmarks.jobs import FailedError, Program, SkippedError

LIMIT_S = 1_200
_TIMED_OUT = 124
_PEAK = ".peak"
Figures = dict[str, float]


def run(program: Program, folder: Path) -> tuple[Figures, str]:
    """The figures, and what the program printed. `folder` is empty, and keeps the outputs."""
    words = list(map(str, program.words))
    for name in (words[0], "time", "timeout"):
        if not shutil.which(name):
            raise SkippedError(f"{name} is not installed")
    for path in program.copies:
        shutil.copy(path, folder)
    # A direct child's peak would start at this process's own, so GNU time stands in between.
    peak = folder / _PEAK
    metered = ["time", "-f", "%M", "-o", peak, "timeout", "--foreground", str(LIMIT_S), *words]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "SHAREKIT_HOME": str(folder / ".home")}
    wall_s, cpu_s = time.perf_counter(), _children_cpu_s()
    done = subprocess.run(
        metered, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    figures = {"wall_s": time.perf_counter() - wall_s, "cpu_s": _children_cpu_s() - cpu_s}
    printed, said = (text.decode(errors="replace").strip() for text in (done.stdout, done.stderr))
    if done.returncode == _TIMED_OUT:
        raise FailedError(f"stopped after {LIMIT_S:,} s")
    if done.returncode:
        last_line = (said or printed).rpartition("\n")[2]
        raise FailedError(f"exit {done.returncode}: {last_line}")
    if not (_holds_something(folder / program.output) if program.output else printed or said):
        raise FailedError(f"it wrote no {program.output or 'result'}")
    return figures | {"peak_mb": int(peak.read_text()) / 1024}, printed


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _holds_something(path: Path) -> bool:
    files = (file for file in (path, *path.rglob("*")) if file.name != _PEAK and file.is_file())
    return any(file.stat().st_size for file in files)
