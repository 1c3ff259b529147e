"""How near a DP-trained autoencoder comes to one trained without DP on all the data.

After Du, Jia and Song (ICLR 2020), Figure 1. Their theorem assumes that the largest gap in loss,
over all test records, shrinks as the training set and ε grow.
"""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sharekit.detect.outliers import IMAGE_TRAINING, OutlierDetector
from sharekit.privacy.plan import Budget, Plan, Query
from sharekit.studies import datasets, sweeps
from sharekit.studies.results import Results, Setting
from sharekit.studies.sweeps import Cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES, _EPSILONS = (3_000, 12_000, 48_000), (0.2, 1.0, 5.0)
_EPOCHS, _PAPER_EPOCHS = 3, 60
_BATCH = IMAGE_TRAINING.batch


def run(setting: Setting) -> Results:
    digits, later_digits = datasets.images(setting, "mnist", "x_train", "x_test")
    [letters] = datasets.images(setting, "notmnist", "x")
    train = datasets.table(setting, "KDDTrain+")
    test = datasets.table(setting, "KDDTest+", like=train)
    data: dict[str, tuple[Any, Any]] = {
        "MNIST": (digits, np.concatenate([later_digits, letters[:1_000]])),
        "NSL-KDD": (train.values.loc[~train.is_attack(), list(train.features)], test.values),
    }
    epochs = _PAPER_EPOCHS if setting.full else _EPOCHS

    def losses(name: str, size: int | None, noise: float | None, subset: int) -> list[float]:
        records, later = data[name]
        chosen = np.random.default_rng(subset).permutation(len(records)) < (size or len(records))
        steps = max(epochs * int(chosen.sum()) // _BATCH, 1)
        detector = OutlierDetector(
            rule="dp-loss", noise_multiplier=noise, steps=steps, paper=setting.full
        )
        return list((-detector.fit(records[chosen]).score_samples(later)).tolist())

    @functools.cache
    def oracle(name: str) -> NDArray[Any]:
        return np.array(setting.remember(f"{name} oracle", lambda: losses(name, None, None, 0)))

    def gaps(data: str, epsilon: float, size: int) -> Cell:
        query = Query("training", 1, _BATCH / size, epochs * size // _BATCH)
        noise = Plan.calibrate(Budget(epsilon, sweeps.DELTA), [query]).steps[0].noise_multiplier
        subsets = (0, 0, 0, 1, 1, 1, 2, 2, 2) if setting.full else (0, 1)
        mean = np.mean([losses(data, size, noise, subset) for subset in subsets], axis=0)
        gap = np.abs(mean - oracle(data))
        return {"sigma": noise, "largest_gap": float(gap.max()), "mean_gap": float(gap.mean())}

    cells = sweeps.sweep(
        setting,
        "Models",
        gaps,
        [{"data": d, "epsilon": e, "size": n} for d in data for e in _EPSILONS for n in _SIZES],
    )
    columns = {"sigma": "σ", "largest_gap": "largest gap", "mean_gap": "mean gap"}
    table = sweeps.means(cells, ["data", "epsilon", "size"], columns)

    def draw(figure: "Figure") -> None:
        for axes, name in zip(figure.subplots(1, 2), data, strict=True):
            sweeps.draw_sweep(axes, table["largest gap"][name], name, "Largest gap in loss")
            axes.set_xlabel("Training records")

    largest = table["largest gap"].to_numpy().reshape(len(data), len(_EPSILONS), len(_SIZES))
    notes = [
        "The paper gives no numbers, but says that the largest gap falls as the size and ε grow.",
        *(
            f"{name}: it falls in {(np.diff(grid, axis=1) < 0).sum()} of {grid[:, 1:].size} steps "
            f"of size, and in {(np.diff(grid, axis=0) < 0).sum()} of {grid[1:].size} steps of ε."
            for name, grid in zip(data, largest, strict=True)
        ),
        sweeps.EPSILON_NOTE,
    ]
    caption = "The gap between a DP model's loss and the oracle's, over the test records"
    return Results({caption: table}, {"epochs": epochs, "gaps": cells}, draw, notes)
