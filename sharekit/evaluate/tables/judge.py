"""A classifier that tries to tell two sets of rows apart."""

from typing import Any

import numpy as np
from xgboost import XGBClassifier

from sharekit.evaluate.intervals import Scores, without_ties
from sharekit.evaluate.tables.rows import Floats


def tell_apart(
    first: Floats, second: Floats, *, training_share: float = 0.5, **settings: Any
) -> tuple[Scores, Scores]:
    """Scores, without ties, for the rows not trained on; higher means more like `first`."""
    rng = np.random.default_rng(0)
    first, second = rng.permutation(first), rng.permutation(second)
    cuts = [int(len(rows) * training_share) for rows in (first, second)]
    judge = XGBClassifier(n_jobs=1, **{"n_estimators": 50, **settings})
    judge.fit(np.vstack([first[: cuts[0]], second[: cuts[1]]]), np.repeat([1, 0], cuts))
    tested = np.vstack([first[cuts[0] :], second[cuts[1] :]])
    scores = without_ties(judge.predict(tested, output_margin=True), rng)
    return scores[: len(first) - cuts[0]], scores[len(first) - cuts[0] :]
