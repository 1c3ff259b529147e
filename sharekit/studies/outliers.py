"""Outliers and novelties against the noise and the contamination.

After Du, Jia and Song (ICLR 2020), Table 1: letters among MNIST's digits. Then attacks among the
harmless rows of network tables, beside two simple detectors.
"""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest

from sharekit.detect.outliers import OutlierDetector
from sharekit.encoding.frame import Frame
from sharekit.studies import datasets, sweeps
from sharekit.studies.results import Results, Setting
from sharekit.studies.sweeps import Cell, aupr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS, _NOVEL_LETTERS = 20_000, 1_000
_ATTACK_SHARES = (0.01, 0.05, 0.1)
_LETTER_SHARES = (0.001, 0.005, 0.05, 0.1)
# For each noise, outlier and novelty AUPR at each of the shares of letters.
_PAPER = {
    None: ((99.92, 99.77), (92.12, 98.81), (84.33, 88.18), (72.16, 68.14)),
    0: ((99.89, 99.83), (98.3, 99.69), (83.86, 87.91), (77.8, 74.74)),
    0.01: ((100, 99.97), (94.92, 99.23), (90.79, 93.34), (85.41, 84.07)),
    0.1: ((100, 99.85), (98.44, 99.66), (92.23, 94.21), (85.56, 83.98)),
    1: ((100, 99.78), (98.28, 99.67), (94.92, 96.87), (81.87, 80.12)),
    5: ((99.87, 99.49), (98.51, 99.52), (96.78, 98.04), (95.25, 95.41)),
    10: ((90.24, 97.77), (91.88, 98.2), (96.6, 98.2), (97.07, 97.46)),
    50: ((65.94, 92.13), (70.34, 90.8), (86.58, 91.59), (88.49, 90.27)),
}


def run(setting: Setting) -> Results:
    frames = {name: datasets.table(setting, name) for name in datasets.TABLES}
    digits, later_digits = datasets.images(setting, "mnist", "x_train", "x_test")
    [letters] = datasets.images(setting, "notmnist", "x")
    repeats = range(10 if setting.full else 3)

    compared = sweeps.sweep(
        setting,
        "Tables",
        lambda table, share, repeat: _compare(frames[table], share, repeat),
        [
            {"table": t, "share": s, "repeat": r}
            for t in frames
            for s in _ATTACK_SHARES
            for r in repeats
        ],
    )
    swept = sweeps.sweep(
        setting,
        "NSL-KDD",
        functools.partial(_loss_alone, frames["KDDTrain+"]),
        [
            {"share": share, "noise": noise, "repeat": repeat}
            for share in _ATTACK_SHARES
            for noise in (None, 0, 1, 5, 20)
            for repeat in repeats
        ],
    )
    pictured = sweeps.sweep(
        setting,
        "MNIST",
        functools.partial(_letters_among_digits, digits, later_digits, letters, paper=setting.full),
        [
            {"share": share, "noise": noise}
            for share in (_LETTER_SHARES if setting.full else _LETTER_SHARES[1:])
            for noise in (_PAPER if setting.full else (None, 0, 1, 5, 10))
        ],
    )

    both = {"outliers": "outliers", "novelties": "novelties", "epsilon": "ε"}
    papers = {"paper_outliers": "paper: outliers", "paper_novelties": "paper: novelties"}
    parts = ("default", "dp_loss", "distance", "rarity", "isolation_forest", "distance_to_mean")
    on_images = sweeps.means(pictured, ["share", "noise"], both | papers)
    on_kdd = sweeps.means(swept, ["share", "noise"], both)

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2)
        sweeps.draw_sweep(left, on_images["outliers"], "Letters among digits", "AUPR of the loss")
        sweeps.draw_sweep(right, on_kdd["outliers"], "Attacks in NSL-KDD", "AUPR of the loss")

    tables = {
        "MNIST with a share of notMNIST: AUPR of the loss alone": on_images,
        "NSL-KDD with a share of attacks: AUPR of the loss alone": on_kdd,
        "Outlier AUPR of the default detector, of its parts, and of two baselines": sweeps.means(
            compared, ["table", "share"], {part: part.replace("_", " ") for part in parts}
        ),
    }
    figures = {"mnist": pictured, "nsl_kdd": swept, "tables": compared}
    return Results(tables, figures, draw, [sweeps.EPSILON_NOTE])


def _letters_among_digits(
    digits: NDArray[Any],
    later_digits: NDArray[Any],
    letters: NDArray[Any],
    *,
    share: float,
    noise: float | None,
    paper: bool,
) -> Cell:
    rng = np.random.default_rng(0)
    letters, count = rng.permutation(letters), round(share * len(digits))
    seen = np.concatenate([letters[:count], rng.permutation(digits)[count:]])
    later = np.concatenate([letters[-_NOVEL_LETTERS:], later_digits])
    detector = OutlierDetector(noise_multiplier=noise, paper=paper).fit(seen)
    papers = _PAPER[noise][_LETTER_SHARES.index(share)]
    return {
        "outliers": aupr(np.arange(len(seen)) < count, -detector.score_samples(seen)),
        "novelties": aupr(np.arange(len(later)) < _NOVEL_LETTERS, -detector.score_samples(later)),
        "epsilon": sweeps.epsilon(detector.training_, len(seen)),
        "paper_outliers": papers[0],
        "paper_novelties": papers[1],
    }


def _mixed(frame: Frame, share: float, repeat: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows with that share of attacks, and up to 10,000 harmless rows and 1,000 attacks more."""
    rng, is_attack = np.random.default_rng(repeat), frame.is_attack()
    harmless, attacks = (rng.permutation(np.flatnonzero(is_attack == kind)) for kind in (0, 1))
    rows = min(_ROWS, len(harmless) / (1 - share), len(attacks) / share)
    many, few = int(rows * (1 - share)), round(rows * share)
    later = np.concatenate([harmless[many:][:10_000], attacks[few:][:1_000]])
    return np.concatenate([harmless[:many], attacks[:few]]), later


def _loss_alone(frame: Frame, *, share: float, noise: float | None, repeat: int) -> Cell:
    table, truth = frame.values[list(frame.features)], frame.is_attack()
    seen, later = _mixed(frame, share, repeat)
    detector = OutlierDetector(rule="dp-loss", noise_multiplier=noise).fit(table.iloc[seen])
    return {
        "outliers": aupr(truth[seen], -detector.score_samples(table.iloc[seen])),
        "novelties": aupr(truth[later], -detector.score_samples(table.iloc[later])),
        "epsilon": sweeps.epsilon(detector.training_, len(seen)),
    }


def _compare(frame: Frame, share: float, repeat: int) -> Cell:
    rows = _mixed(frame, share, repeat)[0]
    table, truth = frame.values[list(frame.features)].iloc[rows], frame.is_attack()[rows]
    ours = OutlierDetector().fit(table).report(table, budget=0).rename(columns={"score": "default"})
    # The baselines get the usual encoding: logarithms scaled from 0 to 1, and one-hot categories.
    plain = pd.get_dummies(table, dtype=float).to_numpy(float)
    plain = np.nan_to_num(np.sign(plain) * np.log1p(np.abs(plain)), posinf=0, neginf=0)
    plain = plain[:, np.ptp(plain, axis=0) > 0]
    plain = (plain - plain.min(axis=0)) / np.ptp(plain, axis=0)
    ours["isolation_forest"] = -IsolationForest(random_state=repeat).fit(plain).score_samples(plain)
    ours["distance_to_mean"] = np.square(plain - plain.mean(axis=0)).sum(axis=1)
    return {str(n): aupr(truth, part) for n, part in ours.select_dtypes(float).items()}
