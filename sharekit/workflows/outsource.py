"""`outsource preview`: both sides on the owner's machine, to choose ε before anything is sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from sharekit.errors import InputError, UsageError
from sharekit.files import atomic_write, check_outputs
from sharekit.outsource.analyst import Analyst, Method
from sharekit.outsource.declaration import declare, revised
from sharekit.outsource.detector import Mask
from sharekit.outsource.events import Columns, Tally, count
from sharekit.outsource.messages import Terms, refuse_to_replace_records
from sharekit.outsource.rehearsal import (
    Rehearsal,
    hits,
    pick_injected,
    quality,
    rehearse,
    surge,
    without_noise,
)
from sharekit.outsource.series import Declared, SeriesList, declared_files
from sharekit.outsource.sources import Data, Sources
from sharekit.privacy.banded import CellGuarantee
from sharekit.privacy.laplace import Integers
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent

_MAX_CELLS = 100_000_000
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Preview:
    """Made from exact counts, so all of it is for the owner only."""

    guarantees: tuple[CellGuarantee, ...]
    """What a real exchange would cost, for each ε."""
    summary: pd.DataFrame
    """A row for each ε, scored on the rounds from `scored_from`."""
    by_round: pd.DataFrame
    scored_from: int
    truth: str
    """What precision and recall are measured against."""
    tally: Tally
    files: tuple[Path, ...] = ()


def outsource(
    data: Data,
    *,
    series: Declared,
    start: str | int | datetime,
    window: str | int | timedelta,
    epsilon: float | Sequence[float] = (0.5, 1, 2),
    windows: int = 24,
    max_count: int = 500,
    cap_ratio: int = 4,
    rounds: int | None = None,
    by: str | None = None,
    time: str | None = None,
    sum: str | None = None,
    date_order: str | None = None,
    inject: float | None = None,
    method: Method | None = None,
    output: str | Path | None = None,
    json_output: str | Path | None = None,
    progress: Progress = silent,
    _stream: SecureStream | None = None,
) -> Preview:
    """Play owner and analyst at each `epsilon`, until the data or `rounds` (30) end.

    Nothing is released or charged. `inject` multiplies the counts of one series in twenty by that
    factor in each round, and scores against those surges. `output` takes the plot.
    """
    epsilons = sorted({float(value) for value in np.ravel(epsilon)})
    if not epsilons or (inject is not None and not 0 <= inject <= 1_000):
        raise UsageError("give at least one --epsilon, and an --inject factor from 0 to 1,000")
    terms, listed = declare(
        series,
        start=start,
        window=window,
        windows=windows,
        max_count=max_count,
        epsilon=epsilons[0],
        cap_ratio=cap_ratio,
        rounds=rounds,
    )
    choices = [revised(terms, epsilon=value) for value in epsilons]
    sources, method = Sources(data), method or Method()
    plot, figures = (Path(path) if path else None for path in (output, json_output))
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise UsageError(f"cannot draw {plot} in that format; use {', '.join(_PLOT_FORMATS)}")
    files = tuple(path for path in (plot, figures) if path)
    check_outputs(files, inputs=[*sources.paths, *declared_files(series)])
    refuse_to_replace_records(files)

    counts, tally = _whole_rounds(sources, Columns(by, time, sum, date_order), terms, listed)
    classes = terms.class_numbers()
    if inject is None:
        truth = without_noise(counts, classes, method, max_count).flagged
    else:
        truth = pick_injected(len(counts), len(classes), np.random.default_rng(0))
        counts = surge(counts, truth, inject)
    runs = []
    for done, choice in enumerate(choices):
        progress("Trying each ε", done, len(choices))
        analyst = Analyst.begin(choice.mechanism, classes, method)
        runs.append(rehearse(counts, analyst, _stream=_stream))
    name = "flagged without noise" if inject is None else "injected"
    preview = replace(_compare(choices, runs, truth, name, tally), files=files)
    if figures:
        _write_figures(preview, figures)
    if plot:
        from sharekit.outsource.plot import draw

        with atomic_write(plot, owner_only=True) as file:
            draw(preview.by_round, name).savefig(file, format=plot.suffix[1:].lower(), dpi=130)
    return preview


def _whole_rounds(
    sources: Sources, columns: Columns, terms: Terms, listed: SeriesList
) -> tuple[Integers, Tally]:
    size, windows = len(terms.series), terms.windows
    if size * windows * terms.rounds > _MAX_CELLS:
        raise UsageError(f"a preview holds {_MAX_CELLS:,} counts at most; lower --rounds")
    span = replace(terms.span(terms.start), windows=windows * terms.rounds)
    counts, tally = count(sources.events(listed, columns), size, span, terms.max_count)
    filled = int(np.flatnonzero(counts.any(axis=0)).max(initial=-1)) + 1
    # A round that the data ends in would look like a drop in every series.
    rounds = (filled + windows // 8) // windows
    if not rounds:
        raise InputError(
            f"the data does not fill the first round, {terms.span(terms.start)}: {tally}; "
            "check --start, --series and the columns, or shorten --window"
        )
    whole = counts[:, : rounds * windows]
    tally = replace(tally, empty_windows=int((~whole.any(axis=0)).sum()))
    return whole.reshape(size, rounds, windows).transpose(1, 0, 2), tally


def _compare(
    choices: list[Terms], runs: list[Rehearsal], truth: Mask, name: str, tally: Tally
) -> Preview:
    rounds = len(truth)
    late = slice(rounds - max(1, rounds // 3), None)
    guarantees = tuple(choice.guarantee(rounds) for choice in choices)
    summary, by_round = [], []
    for choice, guarantee, run in zip(choices, guarantees, runs, strict=True):
        cost = {"worst_case_epsilon": guarantee.worst_case_epsilon, "epsilon": choice.epsilon}
        totals = [choice.guarantee(number + 1).series_epsilon for number in range(rounds)]
        columns = {
            "round": np.arange(rounds) + 1,
            "series_epsilon": totals,
            "sensitivity": np.median(run.sensitivity, axis=1),
            "frozen": run.frozen,
            "flagged": run.flagged.sum(axis=1),
            "anomalous": truth.sum(axis=1),
            "found": (run.flagged & truth).sum(axis=1),
            "measured_gamma": run.beyond_sensitivity.mean(axis=1),
        }
        by_round.append(pd.DataFrame(cost | columns))
        summary.append(
            {
                "worst_case_epsilon": guarantee.worst_case_epsilon,
                "series_epsilon": guarantee.series_epsilon,
                "epsilon": choice.epsilon,
                "sensitivity": np.median(run.sensitivity[-1]),
                "measured_gamma": run.beyond_sensitivity[late].mean(),
                "flagged": int(run.flagged[late].sum()),
                "anomalous": int(truth[late].sum()),
                **quality(*hits(run.flagged[late], truth[late])),
            }
        )
    tables = pd.DataFrame(summary), pd.concat(by_round, ignore_index=True)
    return Preview(guarantees, *tables, late.start + 1, name, tally)


def _write_figures(preview: Preview, path: Path) -> None:
    document = {
        "version": 1,
        "for": "the owner only: these figures come from exact counts",
        "anomalous": preview.truth,
        "scored_from_round": preview.scored_from,
        "summary": preview.summary.to_dict("records"),
        "by_round": preview.by_round.to_dict("records"),
    }
    with atomic_write(path, owner_only=True) as file:
        file.write(f"{json.dumps(document, indent=2)}\n".encode())
