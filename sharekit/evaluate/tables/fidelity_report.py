"""Fidelity, in words and figures."""

from dataclasses import asdict

import numpy as np

from sharekit.evaluate.report import Bars, Part, Section, Table
from sharekit.evaluate.tables.fidelity import QUANTILES, Binned, Fidelity, Figure

_PLOTTED_COLUMNS = 4
_PLOTTED_BINS = 10


def report_fidelity(fidelity: Fidelity) -> Part:
    by_column = fidelity.by_column
    worst = sorted(
        fidelity.columns, key=lambda c: by_column[c.name].control - by_column[c.name].release
    )
    summary = {
        "Distance between single columns": fidelity.one_way,
        "Distance between pairs of columns": fidelity.two_way,
        "Gap between rank correlations": fidelity.correlation_gap,
        "Rows with a pair of values that no real row has": fidelity.unseen_rows,
    }
    compared = ["Release", "Other real rows"]
    section = Section(
        "Is it like the real data?",
        [
            "A distance is the share of rows that would have to change for two tables to agree, "
            f"with numbers grouped into {QUANTILES} ranges. Other real rows show how small it can "
            "be. A classifier that tries to tell released rows from real ones reaches an AUC of "
            f"{fidelity.detection_auc:.2f}, where 0.5 is guessing and 1 is always right."
        ],
        [
            Table(
                "Averages",
                ["", *compared],
                [[name, *_cells(figure)] for name, figure in summary.items() if figure],
            ),
            *map(_plot, worst[:_PLOTTED_COLUMNS]),
        ],
        [
            Table(
                "The commonest combinations that never occur in the real rows",
                ["Combination", "Share of the release"],
                [[odd.description, f"{odd.share:.2%}"] for odd in fidelity.unseen],
            ),
            Table(
                "The pairs of columns that differ most",
                ["Pair", *compared],
                [[" and ".join(pair), *_cells(f)] for pair, f in fidelity.worst_pairs.items()],
            ),
            Table(
                "The rank correlations that differ most",
                ["Pair", "Real", "Release"],
                [
                    [" and ".join(pair), *(f"{value:.2f}" for value in values)]
                    for pair, values in fidelity.worst_correlations.items()
                ],
            ),
            Table(
                "Distance of each column",
                ["Column", *compared],
                [[column.name, *_cells(by_column[column.name])] for column in worst],
            ),
        ],
    )
    main = fidelity.two_way or fidelity.one_way
    highlight = (
        f"Its {'pairs of ' * bool(fidelity.two_way)}columns differ from the real ones by "
        f"{main.release:.1%} on average; other real rows differ by {main.control:.1%}."
    )
    figures = {
        "tvd_1way": fidelity.one_way,
        "tvd_2way": fidelity.two_way,
        "correlation_gap": fidelity.correlation_gap,
        "rows_with_unseen_pairs": fidelity.unseen_rows,
    }
    listed = {
        "detection_auc": asdict(fidelity.detection_auc),
        "tvd_by_column": {name: asdict(figure) for name, figure in by_column.items()},
        "unseen_combinations": list(map(asdict, fidelity.unseen)),
    }
    plain = {key: figure and asdict(figure) for key, figure in figures.items()}
    return Part((), [highlight], {"fidelity": plain | listed}, [section])


def _cells(figure: Figure) -> list[str]:
    return [f"{figure.release:.2%}", f"{figure.control:.2%}"]


def _plot(column: Binned) -> Bars:
    real, release, _ = column.shares()
    differing = np.argsort(-np.abs(real - release), kind="stable")
    occurring = [int(index) for index in differing if real[index] or release[index]]
    shown = sorted(occurring[:_PLOTTED_BINS])
    return Bars(
        f"Among the least alike: {column.name}",
        [column.bins[index] for index in shown],
        {"release": release[shown].tolist(), "real rows": real[shown].tolist()},
        whole_scale=False,
    )
