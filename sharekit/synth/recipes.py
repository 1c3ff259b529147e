"""Recipes: how the budget is divided and the GAN is trained. All of it is fixed in advance."""

from dataclasses import dataclass, replace
from typing import Literal

from sharekit.encoding import common_values, histograms, keys, series, spelling, votes
from sharekit.errors import UsageError
from sharekit.privacy.plan import Query
from sharekit.synth.classes import round_queries
from sharekit.synth.series.learn import chain_queries

COUNT_STEP = "count of units"
UNIT_SIZE_STEP = "rows in a unit"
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
    # Discriminators that soon forget measure the generator's present errors, and do not oscillate.
    discriminator_decay: float = 0.3
    refuses_few_units: bool = True
    for_series: bool = False

    def queries(
        self, *, learns: bool = False, keyed: bool = False, units: bool = False
    ) -> list[Query]:
        """The steps for a table whose domain is learned, whose keys are, or that has units."""
        first = [
            *[Query(keys.STEP, 0.02, has_threshold=True), Query(keys.ORDER_STEP, 0.01)] * keyed,
            Query(COUNT_STEP, 0.005),
            *[Query(votes.STEP, 0.025), Query(common_values.STEP, 0.06, has_threshold=True)]
            * learns,
            Query(spelling.STEP, 0.005),
            *[Query(series.STEP, 0.01) if self.for_series else Query(UNIT_SIZE_STEP, 0.005)]
            * units,
        ]
        bin_share = 0.99 - self.class_share - self.adversarial_share
        rest = [Query(histograms.STEP, bin_share)]
        if self.class_share:
            rest += (chain_queries if self.for_series else round_queries)(self.class_share)
        if self.adversarial_share:
            rest.append(
                Query(ADVERSARIAL_STEP, self.adversarial_share, self.sampling_rate, self.steps)
            )
        scale = (1 - sum(query.share for query in first)) / 0.99
        return first + [replace(query, share=query.share * scale) for query in rest]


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
SERIES_RECIPES = {
    recipe.name: replace(recipe, for_series=True)
    for recipe in (
        Recipe(
            "default",
            class_share=0.74,
            adversarial_share=0.1,
            steps=40,
            sampling_rate=0.1,
            generator_learning_rate=1e-2,
        ),
        Recipe("classes", class_share=0.84, adversarial_share=0),
    )
}


def recipe_called(name: str, *, for_series: bool = False) -> Recipe:
    recipes, kind = (SERIES_RECIPES, " for series") if for_series else (RECIPES, "")
    if name not in recipes:
        raise UsageError(f"there is no recipe {name!r}{kind}; choose from {', '.join(recipes)}")
    return recipes[name]
