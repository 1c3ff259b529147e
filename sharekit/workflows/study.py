"""`study`: one of the papers' experiments, with our figures beside theirs."""

import importlib
import json
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sharekit.errors import InputError, UsageError
from sharekit.files import atomic_write, check_outputs, together
from sharekit.progress import Progress, silent
from sharekit.studies import STUDIES
from sharekit.studies.results import Results, Setting

FORMAT_VERSION = 1
_PLOT_FORMATS = (".png", ".svg", ".pdf")


def study(
    name: str,
    *,
    data: str | Path,
    output: str | Path | None = None,
    json_output: str | Path | None = None,
    full: bool = False,
    checkpoint: str | Path | None = None,
    progress: Progress = silent,
) -> Results:
    """Run the study `name` on the public data sets in the folder `data`.

    `output` takes its plot and `json_output` its figures. `full` uses the paper's own sizes. With
    `checkpoint`, finished parts are kept in that file until the study ends, and a run that was
    stopped resumes from them.
    """
    if name not in STUDIES:
        raise UsageError(f"there is no study {name!r}; choose from {', '.join(STUDIES)}")
    if not Path(data).is_dir():
        raise InputError(f"{data} is not a folder; pass the one with the data (docs/studies.md)")
    plot, figures, kept = (Path(p) if p else None for p in (output, json_output, checkpoint))
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise UsageError(f"cannot draw {plot} in that format; use {', '.join(_PLOT_FORMATS)}")
    outputs = tuple(path for path in (plot, figures) if path)
    check_outputs([*outputs, *filter(None, [kept])])

    head = {"version": FORMAT_VERSION, "study": name, "full": full}
    setting = Setting(Path(data), full, progress, outputs=outputs)
    if kept:
        run = {**head, "sharekit": version("sharekit"), "data": str(Path(data).resolve())}
        setting = replace(setting, remember=_Checkpoint(kept, run).remember)
    module = importlib.import_module(f"sharekit.studies.{name.replace('-', '_')}")
    results: Results = module.run(setting)
    with together() as group:
        if figures:
            with group.write(figures) as file:
                file.write(f"{json.dumps({**head, **results.figures}, indent=2)}\n".encode())
        if plot:
            from matplotlib.figure import Figure

            figure = Figure(figsize=(11, 4.5), layout="constrained")
            results.draw(figure)
            with group.write(plot) as file:
                figure.savefig(file, format=plot.suffix[1:].lower(), dpi=130)
    if kept:
        kept.unlink(missing_ok=True)
    return replace(results, files=outputs)


class _Checkpoint:
    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        self._path, self._run = path, run
        self._cells: dict[str, Any] = {}
        if not path.exists():
            return
        try:
            stored = json.loads(path.read_bytes())
            if stored["run"] != run:
                raise ValueError
            self._cells = dict(stored["cells"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not the checkpoint of this study, size and data; move it away"
            ) from error

    def remember(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self._cells:
            # Through JSON at once, so that a fresh cell and a recalled one are alike.
            self._cells[key] = json.loads(json.dumps(compute()))
            with atomic_write(self._path) as file:
                file.write(json.dumps({"run": self._run, "cells": self._cells}).encode())
        return self._cells[key]
