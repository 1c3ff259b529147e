"""Figure 10 of Al Amin, Shetty, Formicola and Otto: membership inference against training size."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sharekit.encoding.frame import Frame, read_frame
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.membership import Attack, attack_membership
from sharekit.evaluate.tables.population import SCALES, Population, Proximity, measure_proximity
from sharekit.evaluate.tables.rows import align
from sharekit.privacy.bounds import AttackLimits
from sharekit.privacy.plan import Budget
from sharekit.studies import datasets
from sharekit.studies.nsl_kdd import PAPERS_EPSILON
from sharekit.studies.results import Results, Setting
from sharekit.synth.recipes import RECIPES
from sharekit.workflows.spending import Spending, read_real
from sharekit.workflows.trial import try_synthesis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECIPES_TRIED = ("paper", "default")
SIZES = (200, 1_000, 5_000)
FULL_SIZES = (200, 500, 1_000, 2_000, 5_000, 10_000, 50_000)
PAPERS_BATCH = 100
DRAWN_ROWS = 20_000
DISCRIMINATOR = "discriminator score"

_BUDGETS = {"no DP": None, "DP": Budget(PAPERS_EPSILON)}
_PAPERS = {("no DP", 200): 0.998, ("DP", 200): 0.54}


def run(setting: Setting) -> Results:
    frame = datasets.table(setting, "KDDTrain+")
    sizes = [n for n in (FULL_SIZES if setting.full else SIZES) if 2 * n <= len(frame.values)]
    cells = {
        (recipe, privacy, size): setting.remember(
            f"{recipe} {privacy} {size}", partial(_attack, frame, recipe, budget, size, setting)
        )
        for recipe in RECIPES_TRIED
        for privacy, budget in _BUDGETS.items()
        for size in sizes
    }
    table = pd.DataFrame(
        [
            {name: found["success_rate"]["value"] for name, found in attacks.items()}
            | {"paper": _PAPERS.get(key[1:], np.nan)}
            for key, attacks in cells.items()
        ],
        index=pd.MultiIndex.from_tuples(cells, names=["recipe", "privacy", "rows"]),
    )
    limit = AttackLimits(PAPERS_EPSILON, Budget(PAPERS_EPSILON).delta).success_rate
    return Results(
        {"Figure 10: success rate of membership inference, where 0.5 is guessing": table},
        {"runs": [dict(zip(table.index.names, key, strict=True)) | a for key, a in cells.items()]},
        partial(_draw, table),
        [
            f"DP is epsilon = {PAPERS_EPSILON}, which allows up to {limit:.3f}. Without DP there "
            "is no noise, but gradients are still clipped.",
            f"As in the paper, its recipe here has batches of about {PAPERS_BATCH} rows and no "
            "weight decay.",
            "Each cell is one run; the JSON has its interval. The discriminators are never "
            "released, so only the other attacks are open to someone who holds a release.",
        ],
    )


def _attack(
    frame: Frame, recipe: str, budget: Budget | None, size: int, setting: Setting
) -> dict[str, Any]:
    chosen = np.random.default_rng(size).permutation(len(frame.values))[: 2 * size]
    cells = frame.cells.iloc[chosen]
    # The paper starts below the size that `synth` accepts.
    settings = replace(RECIPES[recipe], refuses_few_units=False)
    if recipe == "paper":
        rate = min(PAPERS_BATCH / size, 0.5)
        settings = replace(settings, sampling_rate=rate, discriminator_decay=0)
    made = try_synthesis(cells[:size], budget, settings, rows=DRAWN_ROWS, progress=setting.progress)
    real, release = align([frame, read_frame(made.table, like=frame)])
    population, targets = Population(AllRows.whole(real[chosen]), size), np.arange(2 * size)
    proximities: dict[str, Proximity] = {
        scale: measure_proximity(population, targets, AllRows.whole(release), np.arange(1), scale)
        for scale in SCALES
    }
    assert made.fitted.discriminator_scores is not None
    scores = made.fitted.discriminator_scores(read_real(cells, Spending(None, settings)).rows)
    attacks = [
        Attack.of(DISCRIMINATOR, scores[:size], scores[size:]),
        *attack_membership(proximities, targets < size),
    ]
    return {attack.name: asdict(attack.strength) for attack in attacks}


def _draw(table: pd.DataFrame, figure: "Figure") -> None:
    for axes, (recipe, runs) in zip(
        figure.subplots(1, len(RECIPES_TRIED), sharey=True, squeeze=False)[0],
        table.groupby("recipe", sort=False),
        strict=True,
    ):
        for colour, (privacy, rates) in enumerate(runs.groupby("privacy", sort=False)):
            sizes = rates.index.get_level_values("rows")
            for name, style in ((DISCRIMINATOR, "o-"), ("density ratio", "s--"), ("paper", "*")):
                axes.plot(sizes, rates[name], f"C{colour}{style}", label=f"{name}, {privacy}")
        axes.axhline(0.5, color="grey", linewidth=0.8)
        axes.set(
            xscale="log", xlabel="Training rows", ylabel="Success rate", title=f"{recipe} recipe"
        )
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    axes.legend()
