"""Recipes: how the budget is divided and the GAN is trained. All of it is fixed in advance."""

from dataclasses import dataclass, replace
from typing import Literal

from sharekit.encoding import histograms, spelling
from sharekit.privacy.plan import Query
from sharekit.synth.classes import round_queries

COUNT_STEP = "row count"
ADVERSARIAL_STEP = "discriminators"


@dataclass(frozen=True)
class Recipe:
    name: str
    class_share: float
    adversarial_share: float
    loss: Literal["logistic", "wasserstein"] = "logistic"
    auxiliary_weight: float = 0.3
    steps: int = 140
    sampling_rate: float = 0.04
    generator_learning_rate: float = 1.5e-3
    class_learning_rate: float = 4e-2

    def queries(self) -> list[Query]:
        queries = [Query(COUNT_STEP, 0.005), Query(spelling.STEP, 0.005)]
        bin_share = 0.99 - self.class_share - self.adversarial_share
        queries.append(Query(histograms.STEP, bin_share))
        if self.class_share:
            queries += round_queries(self.class_share)
        if self.adversarial_share:
            queries.append(
                Query(ADVERSARIAL_STEP, self.adversarial_share, self.sampling_rate, self.steps)
            )
        return queries


# From scratch there is far more to learn, so it takes more steps, on smaller batches.
_GAN = Recipe(
    "gan",
    class_share=0,
    adversarial_share=0.87,
    steps=900,
    sampling_rate=0.015,
    generator_learning_rate=4e-3,
    class_learning_rate=1e-2,
)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("default", class_share=0.61, adversarial_share=0.26),
        Recipe("classes", class_share=0.87, adversarial_share=0),
        _GAN,
        replace(_GAN, name="paper", loss="wasserstein", auxiliary_weight=1.0),
    )
}
