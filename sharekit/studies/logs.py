"""DeepLog on the HDFS log, against the noise and the abnormal sessions among those it learns from.

After Du, Jia and Song (ICLR 2020), Figure 2 and Table 5.
"""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sharekit.detect.logs import LogDetector
from sharekit.ingest.logs import read_log
from sharekit.studies import sweeps
from sharekit.studies.results import Results, Setting
from sharekit.studies.sweeps import Cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NORMAL_SESSIONS = 553_366
"""In the whole test set. False positives on a sample of it are scaled up to this."""

# F1 at the best k, with its false positives and false negatives where the paper gives them.
_PAPER = {None: (93.81, None, None), 0.25: (96.29, 1_040, 123), 1: (96.28, 762, 383)}
_RULES = {
    "combined": "default",
    "unseen_set": "unseen set",
    "top_9": "top 9",
    "probability": "p < 1e-5",
    "best_k": "best k",
}


def run(setting: Setting) -> Results:
    files = (
        setting.file("hdfs/hdfs_train"),
        setting.file("hdfs/hdfs_test_normal", "hdfs/hdfs_normal_sample7000"),
        setting.file("hdfs/hdfs_test_abnormal"),
    )
    train, normal, abnormal = (read_log(path, raw=False).lines for path in files)
    noises = (None, 0, 0.25, 0.5, 1, 1.5, 2) if setting.full else (None, 0, 0.25, 1, 2)
    cells = sweeps.sweep(
        setting,
        "HDFS",
        functools.partial(_measure, train, normal, abnormal, paper=setting.full),
        [
            {"share": share, "noise": noise, "repeat": repeat}
            for share in (0.0, 0.01)
            for noise in noises
            for repeat in range(1 if setting.full else 2)
        ],
    )
    index = ["share", "noise"]
    columns = {f"{rule}_f1": name for rule, name in _RULES.items()}
    f1 = sweeps.means(cells, index, columns | {"paper_f1": "paper: best k", "epsilon": "ε"})
    errors = {
        f"{rule}_{kind}": f"{name}: {kind.upper()}"
        for rule, name in (_RULES | {"paper": "paper"}).items()
        for kind in ("fp", "fn")
    }

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        sweeps.draw_sweep(left, f1["default"], "The default detector", "F1")
        sweeps.draw_sweep(right, f1["best k"], "DeepLog at its best k", "F1")

    tables = {
        "F1 of each rule, by the abnormal share of the training sessions": f1,
        "False positives and false negatives": sweeps.means(cells, index, errors).map(
            lambda count: "" if math.isnan(count) else f"{count:,.0f}"
        ),
        "AUPR, which is what counts under an alert budget": sweeps.means(
            cells, index, {"combined_aupr": "default", "loss_aupr": "DP loss"}
        ),
    }
    notes = [
        f"False positives are counted on {len(normal):,} normal sessions, and scaled to "
        f"{NORMAL_SESSIONS:,}. Only 'best k' is chosen with the test labels, as in the paper; "
        "it also flags every session of 10 events or fewer.",
        f"{sweeps.EPSILON_NOTE} An example is one window of events, not a session.",
    ]
    return Results(tables, {"normal_sessions": len(normal), "hdfs": cells}, draw, notes)


def _measure(
    train: list[str],
    normal: list[str],
    abnormal: list[str],
    *,
    share: float,
    noise: float | None,
    repeat: int,
    paper: bool,
) -> Cell:
    shuffled = np.random.default_rng(repeat).permutation(np.array(abnormal, object)).tolist()
    count = round(len(train) * share / (1 - share))
    detector = LogDetector(noise_multiplier=noise, paper=paper).fit(train + shuffled[:count])
    tested = normal + shuffled[count:]
    found = detector.report(tested)
    is_abnormal = np.arange(len(found)) >= len(normal)

    def judged(flagged: "pd.Series[Any]") -> Cell:
        false = NORMAL_SESSIONS * float(flagged[~is_abnormal].mean())
        hits, misses = int(flagged[is_abnormal].sum()), int((~flagged[is_abnormal]).sum())
        return {"f1": 200 * hits / (2 * hits + false + misses), "fp": false, "fn": misses}

    # DeepLog has no prediction for a session too short to fill a window; flag those outright.
    is_short = np.array([len(line.split()) <= detector.window for line in tested])
    by_k = [judged((found["rank"] > k) | is_short) | {"k": k} for k in range(1, 21)]
    papers = _PAPER.get(noise) if share == 0 else None
    rules = {
        "combined": judged(found["flagged"]),
        "unseen_set": judged(found["same_set"] == 0),
        "top_9": judged(found["rank"] > 9),
        "probability": judged(found["dp_loss"] > -math.log(1e-5)),
        "best_k": max(by_k, key=lambda figures: figures["f1"]),
        "paper": dict(zip(("f1", "fp", "fn"), papers or (None,) * 3, strict=True)),
    }
    flat = {f"{rule}_{name}": v for rule, figures in rules.items() for name, v in figures.items()}
    weights = np.where(is_abnormal, 1, NORMAL_SESSIONS / len(normal))
    return flat | {
        "combined_aupr": sweeps.aupr(is_abnormal, found["score"], weights),
        "loss_aupr": sweeps.aupr(is_abnormal, found["dp_loss"], weights),
        "epsilon": sweeps.epsilon(detector.training_, detector.examples_),
    }
