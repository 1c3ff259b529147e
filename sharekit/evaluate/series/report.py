"""What is particular to series, in words and figures."""

import re
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any

import numpy as np

from sharekit.evaluate.intervals import Estimate
from sharekit.evaluate.report import Bars, Exhibit, Part, Section, Table
from sharekit.evaluate.series.dynamics import LAGS, Compared, Dynamics
from sharekit.evaluate.series.forecast import HISTORY, Forecast
from sharekit.evaluate.tables.fidelity import QUANTILES, Binned, Figure

_TITLES = {
    "length": "Distance between lengths",
    "autocorrelation": "Gap between autocorrelations",
    "transitions": "Distance between transitions",
    "values": "Distance between single columns",
    "pairs_of_values": "Distance between pairs of columns",
}
_COMPARED = ["Release", "Resampled real series"]
_PLOTTED = 12


def about_series(part: Part) -> Part:
    """A part of a table's report, whose rows stood for whole series."""

    def reworded(value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"\brows?\b", "series", value)
        if isinstance(value, list):
            return list(map(reworded, value))
        if isinstance(value, dict):
            return {reworded(key): item for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: reworded(getattr(value, f.name)) for f in fields(value)}
            )
        return value

    worded: Part = reworded(part)
    return replace(worded, figures=part.figures)


def report_dynamics(found: Dynamics, detection_auc: Estimate, max_length: int) -> Part:
    errors = {name: figure for name, figure in found.errors.items() if figure}
    columns = {column.name: column for column in found.records.columns}
    busiest = sorted(found.transitions, key=lambda name: (found.transitions[name].real ** 2).sum())
    exhibits: list[Exhibit] = [
        Table("Errors", ["", *_COMPARED], [[_TITLES[n], *_cells(f)] for n, f in errors.items()]),
        _lengths(found.lengths),
        *(_transitions(columns[name], found.transitions[name]) for name in busiest[:1]),
        Table(
            "Autocorrelation in the release (in the real series), by lag",
            ["Column", *map(str, LAGS)],
            [
                [name, *(f"{a:.2f} ({b:.2f})" for a, b in zip(c.release, c.real, strict=True))]
                for name, c in found.autocorrelations.items()
            ],
        ),
    ]
    by_column = found.records.by_column
    details: list[Exhibit] = [
        Table(
            "Distance of each column",
            ["Column", *_COMPARED],
            [[name, *_cells(figure)] for name, figure in by_column.items()],
        ),
        *map(_values, columns.values()),
    ]
    paragraph = (
        f"Each series is cut after {max_length} records. A distance is the share that would have "
        f"to change for two distributions to agree, with numbers grouped into {QUANTILES} ranges. "
        "Autocorrelation is Spearman's for a number and Cohen's kappa for a category. A classifier "
        "that tries to tell released series from real ones reaches an AUC of "
        f"{detection_auc:.2f}, where 0.5 is guessing and 1 is always right."
    )
    stated = ", ".join(
        f"{name} {errors[name].release:.3f} ({errors[name].control:.3f})"
        for name in ("length", "autocorrelation", "transitions", "values")
        if name in errors
    )
    figures = {
        "max_length": max_length,
        "errors": {name: figure and asdict(figure) for name, figure in found.errors.items()},
        "detection_auc": asdict(detection_auc),
        "tvd_by_column": {name: asdict(figure) for name, figure in by_column.items()},
        "tvd_of_transitions": {n: asdict(c.distance) for n, c in found.transitions.items()},
        "lags": LAGS,
        "autocorrelation": {
            name: {"real": c.real.tolist(), "release": c.release.tolist()}
            for name, c in found.autocorrelations.items()
        },
    }
    return Part(
        highlights=[f"Its errors (those of sampling alone): {stated}."],
        figures={"series": figures},
        sections=[Section("Is it like the real series?", [paragraph], exhibits, details)],
    )


def report_forecast(found: Forecast | None) -> Part:
    if found is None:
        return Part(figures={"forecast": None})
    sentence = (
        f"From the {HISTORY} records before, a classifier trained on the release predicts "
        f"{found.column} in {found.trained_on_release:.1%} of real records; trained on real "
        f"series, in {found.trained_on_real:.1%}. The commonest value gets {found.commonest:.1%}."
    )
    section = Section("Does it teach what comes next?", [sentence])
    return Part(highlights=[sentence], figures={"forecast": asdict(found)}, sections=[section])


def report_openings(real: Mapping[str, float] | None, release: Mapping[str, float] | None) -> Part:
    figures = {"handshakes": {"real": real, "release": release}}
    if real is None or release is None:
        return Part(figures=figures)
    sentence = (
        f"Of its TCP flows that start with a SYN, {release['completed']:.1%} complete the "
        f"handshake ({real['completed']:.1%} of real ones), {release['failed']:.1%} get no further "
        f"({real['failed']:.1%}), and {release['invalid']:.1%} go on without one "
        f"({real['invalid']:.1%})."
    )
    return Part((), [sentence], figures, [Section("Are its handshakes valid?", [sentence])])


def _cells(figure: Figure) -> list[str]:
    return [f"{figure.release:.3f}", f"{figure.control:.3f}"]


def _bars(caption: str, labels: list[str], release: Any, real: Any) -> Bars:
    series = {"release": release.tolist(), "real series": real.tolist()}
    return Bars(caption, labels, series, whole_scale=False)


def _lengths(lengths: Compared) -> Bars:
    starts = np.unique(np.geomspace(1, len(lengths.real), _PLOTTED).round().astype(int))
    ends = [*(starts[1:] - 1), starts[-1]]
    labels = [f"{a} to {b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True)]
    shares = (np.add.reduceat(side, starts - 1) for side in (lengths.release, lengths.real))
    return _bars("Records in a series", labels, *shares)


def _transitions(column: Binned, pairs: Compared) -> Bars:
    release, real = pairs.release.ravel(), pairs.real.ravel()
    shown = np.argsort(-(release + real), kind="stable")[:_PLOTTED]
    labels = [" → ".join(column.bins[i] for i in divmod(cell, len(column.bins))) for cell in shown]
    return _bars(f"The commonest transitions of {column.name}", labels, release[shown], real[shown])


def _values(column: Binned) -> Bars:
    real, release, _ = column.shares()
    shown = np.flatnonzero(real + release)[: QUANTILES + 4]
    return _bars(column.name, [column.bins[i] for i in shown], release[shown], real[shown])
