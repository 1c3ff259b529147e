"""Tables 2, 4 and 5 and Figure 7 of Al Amin, Shetty, Formicola and Otto: detectors on NSL-KDD."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sharekit.encoding.frame import read_frame
from sharekit.errors import InputError
from sharekit.evaluate.tables.classifiers import PAPER_CLASSIFIERS
from sharekit.evaluate.tables.measure import run_all
from sharekit.evaluate.tables.rows import Rows, align
from sharekit.evaluate.tables.trial import SAMPLED_ROWS
from sharekit.evaluate.tables.utility import Confusion, binary_task, train_and_test
from sharekit.privacy.plan import Budget
from sharekit.studies import datasets
from sharekit.studies.results import Results, Setting
from sharekit.synth.recipes import RECIPES
from sharekit.workflows.trial import try_synthesis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPERS_EPSILON = 6.73
EPSILONS = (0.1, 0.3, 1, 3, PAPERS_EPSILON)
SELECTED_FEATURES = 9
_MEASURES: dict[str, Callable[[Confusion], float | None]] = {
    "accuracy": lambda confusion: confusion.accuracy,
    "precision": lambda confusion: confusion.precision(1),
    "recall": lambda confusion: confusion.recall(1),
    "F1": lambda confusion: confusion.f1(1),
}

# The paper's figures, in the order of PAPER_CLASSIFIERS.
_TABLE_2 = {
    "training": (0.9942, 0.9784, 0.9699, 0.8445, 0.9824, 0.9861),
    "test": (0.9869, 0.978, 0.9699, 0.8433, 0.9821, 0.9851),
}
_TABLE_4 = {
    "training": (0.9999, 0.9825, 0.9685, 0.9071, 0.9928, 0.9915),
    "test": (0.996, 0.9793, 0.9644, 0.9061, 0.9915, 0.9892),
}
_TABLE_5 = {
    "accuracy": (0.8456, 0.5292, 0.5440, 0.6831, 0.9038, 0.5893),
    "precision": (0.9127, 0.6969, 0.7711, 0.6348, 0.9060, 0.7835),
    "recall": (0.7863, 0.2112, 0.2091, 0.9586, 0.9149, 0.3203),
    "F1": (0.8448, 0.3242, 0.3290, 0.7638, 0.9104, 0.4547),
}
_PAPERS_FOREST_ON_SYNTHETIC = 0.9595

Scores = dict[str, dict[str, list[float]]]
"""By the rows tested on, then by measure, one for each classifier."""


def run(setting: Setting) -> Results:
    frame = datasets.table(setting, "KDDTrain+")
    in_test = np.random.default_rng(0).random(len(frame.values)) < 0.25
    (whole,) = align([frame])
    selected = _most_correlated(whole[~in_test])

    @cache
    def tables(recipe: str | None, epsilon: float | None) -> dict[str, Rows]:
        if recipe is None:
            return {"training": whole[~in_test], "test": whole[in_test]}
        made = try_synthesis(
            frame.cells[~in_test],
            None if epsilon is None else Budget(epsilon),
            RECIPES[recipe],
            rows=len(frame.values),
            progress=setting.progress,
        )
        real, synthetic = align([frame, read_frame(made.table, like=frame)])
        return {"training": synthetic[~in_test], "test": synthetic[in_test], "real": real[in_test]}

    def scores(recipe: str | None, epsilon: float | None, *, select: bool) -> Scores | None:
        def compute() -> Scores | None:
            try:
                rows = tables(recipe, epsilon)
            except InputError:
                return None
            chosen = {name: _only(r, selected) if select else r for name, r in rows.items()}
            return _score(chosen, setting)

        found: Scores | None = setting.remember(f"{recipe} {epsilon} {select}", compute)
        return found

    real, plain, private = (
        scores(recipe, epsilon, select=True) or {}
        for recipe, epsilon in ((None, None), ("paper", None), ("paper", PAPERS_EPSILON))
    )
    if not private:
        raise InputError(f"{frame.name} has too few rows for this study; give all of KDDTrain+")
    default = {epsilon: scores("default", epsilon, select=False) for epsilon in EPSILONS}
    sweep = pd.DataFrame(
        {
            f"tested on {title}": [
                found and found[rows]["accuracy"][0] for found in default.values()
            ]
            for title, rows in (("real rows", "real"), ("synthetic rows", "test"))
        },
        index=pd.Index(EPSILONS, name="epsilon"),
        dtype=float,
    )
    sweep.loc[PAPERS_EPSILON, "paper, real rows"] = _TABLE_5["accuracy"][0]
    sweep.loc[PAPERS_EPSILON, "paper, synthetic rows"] = _PAPERS_FOREST_ON_SYNTHETIC
    table_5 = _beside(private["real"], _TABLE_5)
    if best := default[PAPERS_EPSILON]:
        table_5["accuracy", "default, all features"] = best["real"]["accuracy"]
    names = [whole.columns.names[feature] for feature in selected]
    return Results(
        {
            "Table 2: accuracy on real rows": _beside(_accuracies(real), _TABLE_2),
            "Table 4: accuracy on synthetic rows, no privacy": _beside(
                _accuracies(plain), _TABLE_4
            ),
            f"Table 5: trained on a release at epsilon {PAPERS_EPSILON}, tested on real": table_5,
            "Figure 7: a random forest's accuracy against epsilon (default recipe)": sweep,
        },
        {
            "classifiers": [classifier.key for classifier in PAPER_CLASSIFIERS],
            "selected_features": names,
            "real": real,
            "no_privacy": plain,
            "paper_recipe": private,
            "default_recipe": {str(epsilon): found for epsilon, found in default.items()},
        },
        partial(_draw, table_5["accuracy"], sweep),
        [
            "The tables use the paper recipe, the categories, and the numbers most correlated with "
            f"the label: {', '.join(names)}. The paper does not name its nine.",
            "An empty cell is a budget too small for the rows, or a figure that the paper lacks.",
        ],
    )


def _most_correlated(rows: Rows) -> list[int]:
    is_attack = binary_task(rows).classes(rows)
    strengths = {
        feature: abs(np.corrcoef(values, is_attack)[0, 1])
        for feature, values in enumerate(rows.values)
        if rows.columns.vocabularies[feature] is None and np.ptp(values)
    }
    return sorted(strengths, key=strengths.__getitem__, reverse=True)[:SELECTED_FEATURES]


def _only(rows: Rows, numbers: list[int]) -> Rows:
    """These numbers, and the categories, which the paper encodes one-hot."""
    vocabularies = rows.columns.vocabularies
    features = numbers + [f for f, values in enumerate(vocabularies) if values is not None]
    columns = replace(
        rows.columns,
        names=tuple(rows.columns.names[feature] for feature in features),
        vocabularies=tuple(vocabularies[feature] for feature in features),
    )
    return replace(rows, columns=columns, values=rows.values[features])


def _score(tables: dict[str, Rows], setting: Setting) -> Scores:
    most = len(tables["training"]) if setting.full else SAMPLED_ROWS
    training = tables["training"].sample(most, np.random.default_rng(0))
    train = partial(
        train_and_test, PAPER_CLASSIFIERS, binary_task(training), training, most_rows=most
    )
    jobs: dict[str, Any] = {
        name: partial(train, rows) for name, rows in {**tables, "training": training}.items()
    }
    scores: Scores = {}
    for name, confusions in run_all(jobs, "Training detectors", setting.progress).items():
        scores[name] = {
            measure: [figure(confusion) or 0 for confusion in confusions.values()]
            for measure, figure in _MEASURES.items()
        }
    return scores


def _accuracies(scores: Scores) -> dict[str, list[float]]:
    return {rows: measures["accuracy"] for rows, measures in scores.items()}


def _beside(ours: dict[str, list[float]], papers: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    columns = {
        (name, source): figures
        for name in papers
        for source, figures in (("ours", ours[name]), ("paper", list(papers[name])))
    }
    return pd.DataFrame(columns, index=[classifier.title for classifier in PAPER_CLASSIFIERS])


def _draw(accuracies: Any, sweep: pd.DataFrame, figure: "Figure") -> None:
    left, right = figure.subplots(1, 2)
    accuracies.set_axis([c.key.upper() for c in PAPER_CLASSIFIERS]).plot.bar(ax=left, rot=0)
    left.set(
        ylabel="Accuracy on real rows", title=f"Trained on synthetic rows, ε = {PAPERS_EPSILON}"
    )
    left.legend(loc="lower right", framealpha=1)
    sweep.plot(ax=right, logx=True, marker="o")
    right.set(xlabel="ε", ylabel="Accuracy", title="Random forest")
