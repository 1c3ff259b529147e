"""What the detectors' studies share: their cells, and sweeps over the noise."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from sharekit.detect.training import Training
from sharekit.studies.results import Setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DELTA = 1e-5
Cell = dict[str, Any]
EPSILON_NOTE = (
    "ε is that of the training alone, for one example, at δ = 1e-5, as in the paper. "
    "It covers neither the scores nor a saved detector."
)


def aupr(truth: NDArray[np.bool_], scores: Any, weights: Any = None) -> float:
    return 100 * float(average_precision_score(truth, scores, sample_weight=weights))


@functools.cache
def epsilon(training: Training, examples: int) -> float | None:
    return training.epsilon(examples, DELTA)


def noise_name(noise: float | None) -> str:
    return "no DP" if noise is None else f"σ = {noise:g}" if noise else "clip only"


def sweep(
    setting: Setting, stage: str, measure: Callable[..., Cell], cells: Sequence[Cell]
) -> list[Cell]:
    """Each cell's parameters, with what `measure` gives for them."""
    found = setting.each(stage, {str(cell): functools.partial(measure, **cell) for cell in cells})
    return [cell | found[str(cell)] for cell in cells]


def means(cells: Sequence[Cell], index: Sequence[str], columns: Mapping[str, str]) -> pd.DataFrame:
    """Over the repeats, in the cells' order. `columns` gives each figure's heading."""
    shown = pd.DataFrame(
        [
            cell
            | ({"noise": noise_name(cell["noise"])} if "noise" in cell else {})
            | ({"share": f"{cell['share']:.1%}"} if "share" in cell else {})
            for cell in cells
        ]
    ).astype(dict.fromkeys(columns, float))
    return shown.groupby(list(index), sort=False)[list(columns)].mean().rename(columns=columns)


def draw_sweep(axes: "Axes", values: "pd.Series[Any]", title: str, label: str) -> None:
    """One line for each value of the index's first level, along its second."""
    for name, line in values.groupby(level=0, sort=False):
        places = list(map(str, line.index.get_level_values(1)))
        axes.plot(places, line.to_numpy(), marker="o", label=str(name))
    axes.set(title=title, ylabel=label)
    axes.tick_params(axis="x", labelrotation=30)
    axes.legend(title=str(values.index.names[0]))
