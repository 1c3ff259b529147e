"""The preview's plot: sensitivity and detections by round."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def draw(by_round: pd.DataFrame, truth: str) -> Figure:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    sensitivity, found, other = figure.subplots(1, 3)
    for _, run in by_round.groupby("epsilon"):
        last = run.iloc[-1]
        label = (
            f"worst-case ε = {last['worst_case_epsilon']:g}, {last['series_epsilon']:,g} "
            f"per series (--epsilon {last['epsilon']:g})"
        )
        sensitivity.plot(run["round"], run["sensitivity"], marker=".", label=label)
        found.plot(run["round"], run["found"], marker=".")
        other.plot(run["round"], run["flagged"] - run["found"], marker=".")
    found.plot(run["round"], run["anomalous"], "k:", label=f"all that were {truth}")
    sensitivity.set(title="Sensitivity of the median series", yscale="log")
    found.set_title(f"Detections among those {truth}")
    other.set_title("Other detections")
    for axes in (sensitivity, found, other):
        axes.set_xlabel("round")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (found, other):
        axes.set_ylabel("series")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(
        "For the owner only: drawn from exact counts. Unusual counts are least protected."
    )
    return figure
