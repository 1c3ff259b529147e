"""DPOAD-style outsourcing beside its baselines: precision, recall and F1 against ε."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sharekit.outsource.analyst import Analyst
from sharekit.outsource.rehearsal import FixedBands, hits, quality, rehearse, without_noise
from sharekit.privacy.banded import BandedLaplace
from sharekit.privacy.stream import SecureStream
from sharekit.studies.outsourcing_data import Scenario, Trial, public_scenarios, simulations
from sharekit.studies.results import Results, Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EPSILONS = (0.5, 1, 2)
CAP_RATIO = 4
METHODS = {
    "no_noise": "No noise",
    "laplace": "Laplace",
    "pain_free": "Pain-free",
    "laplace_same_worst_case": "Laplace at 4ε",
    "laplace_same_worst_case_clipped": "Laplace at 4ε, clipped",
    "dpoad": "DPOAD",
}
_MEASURES = ("precision", "recall", "f1")
_FULL_FACTOR = 10
_NOTES = (
    "DPOAD's worst-case ε is 4ε for one count, and 4ε times the windows in total per series. "
    "Unusual counts get the least protection.",
    "Every anomaly is injected. Real changes in the parking and power data, such as the seasons, "
    "count as false alarms, most of all without noise.",
    "The clipped baseline is told each series' normal level, and clips at three times that. "
    "Learning can only find such a clip.",
    "The paper's slides and abstract give no figures to set beside these.",
)


def run(setting: Setting) -> Results:
    scenarios = {**simulations(), **public_scenarios(setting)}
    factor = _FULL_FACTOR if setting.full else 1
    parts = {name: partial(_sweep, one, factor * one.trials) for name, one in scenarios.items()}
    figures = setting.each("Data sets", parts)
    tables = {found["description"]: _table(found) for found in figures.values()}
    return Results(tables, figures, partial(_draw, figures), _NOTES)


def measure(
    scenario: Scenario,
    method: str,
    epsilon: float,
    trials: int,
    *,
    _stream: SecureStream | None = None,
) -> dict[str, Any]:
    """Every method meets the same counts and the same detector."""
    totals, sensitivities, gammas, worst_case = np.zeros(3, np.int64), [], [], None
    for seed in range(trials):
        trial = scenario.make(np.random.default_rng(seed))
        if method == "no_noise":
            classes = np.zeros(len(trial.levels), np.int64)
            outcome = without_noise(trial.counts, classes, scenario.method, scenario.max_count)
        else:
            analyst = _analyst(method, epsilon, scenario, trial)
            mechanism, bands = analyst.mechanism, analyst.proposal.bands
            worst_case = mechanism.cost() if method == "dpoad" else mechanism.cost_with(bands)
            outcome = rehearse(trial.counts, analyst, _stream=_stream)
        scored = slice(scenario.first_scored - 1, None)
        totals += hits(outcome.flagged[scored], trial.injected[scored])
        sensitivities.append(np.median(outcome.sensitivity, axis=1))
        gammas.append(outcome.beyond_sensitivity[scored][~trial.injected[scored]].mean())
    rounds, _, windows = trial.counts.shape
    return {
        "worst_case_epsilon": worst_case,
        "series_epsilon": worst_case and worst_case * rounds * windows,
        **quality(*totals.tolist()),
        "injected": int(totals[2]),
        "sensitivity_by_round": np.median(sensitivities, axis=0).tolist(),
        "measured_gamma": float(np.mean(gammas)),
    }


def _analyst(method: str, epsilon: float, scenario: Scenario, trial: Trial) -> Analyst:
    most, one_class = scenario.max_count, np.zeros(len(trial.levels), np.int64)
    learner = Analyst.begin(BandedLaplace(epsilon, CAP_RATIO, most), one_class, scenario.method)
    if method == "dpoad":
        return learner
    if method == "pain_free":
        uniform = learner.proposal.bands.sensitivity
        return FixedBands.of(learner.mechanism, one_class, scenario.method, uniform)
    clips, classes = np.array([most]), one_class
    if method == "laplace_same_worst_case_clipped":
        # Rounded to steps of √2, so that a series has peers with its own clip.
        steps = np.rint(2 * np.log2(np.maximum(trial.levels, 1) / 20))
        wanted = np.minimum(np.rint(60 * 2 ** (steps / 2)).astype(np.int64), most)
        clips, classes = np.unique(wanted, return_inverse=True)
    spent = epsilon if method == "laplace" else learner.mechanism.cost()
    return FixedBands.of(BandedLaplace(spent, 1, most), classes, scenario.method, clips)


def _sweep(scenario: Scenario, trials: int) -> dict[str, Any]:
    exact = measure(scenario, "no_noise", 1, trials)
    by_epsilon = {
        f"{epsilon:g}": {
            method: exact if method == "no_noise" else measure(scenario, method, epsilon, trials)
            for method in METHODS
        }
        for epsilon in EPSILONS
    }
    at_one = {
        name: {method: found[name] for method, found in by_epsilon["1"].items()}
        for name in ("worst_case_epsilon", "series_epsilon", *_MEASURES)
    }
    head = {"description": scenario.description, "anomalies": "injected", "trials": trials}
    return {**head, "epsilon": 1, **at_one, "by_epsilon": by_epsilon}


def _table(found: dict[str, Any]) -> pd.DataFrame:
    columns: dict[tuple[str, str], Any] = {
        ("at ε = 1", "worst case"): found["worst_case_epsilon"],
        ("at ε = 1", "per series"): found["series_epsilon"],
    }
    for epsilon, methods in found["by_epsilon"].items():
        for name in _MEASURES:
            columns[f"ε = {epsilon}", name] = {m: round(methods[m][name], 2) for m in METHODS}
    return pd.DataFrame(columns).rename(index=METHODS)


def _draw(figures: dict[str, Any], figure: "Figure") -> None:
    figure.set_size_inches(2.1 * len(figures), 7)
    grid = figure.subplots(len(_MEASURES), len(figures), sharex=True, sharey=True)
    for row, name in zip(grid, _MEASURES, strict=True):
        row[0].set_ylabel("F1" if name == "f1" else name)
        for axes, found in zip(row, figures.values(), strict=True):
            for method, label in METHODS.items():
                values = [methods[method][name] for methods in found["by_epsilon"].values()]
                style = {"no_noise": "k:", "dpoad": "ko-"}.get(method, ".-")
                axes.plot(list(found["by_epsilon"]), values, style, label=label)
    for top, bottom, title in zip(grid[0], grid[-1], figures, strict=True):
        top.set_title(title.replace("_", " "))
        bottom.set_xlabel("ε")
    figure.suptitle("Injected anomalies. DPOAD's worst-case ε for one count is 4ε.")
    figure.legend(*grid[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
