"""Usefulness, in words and figures."""

from typing import Any

from sharekit.evaluate.report import Bars, Check, Part, Section, Table
from sharekit.evaluate.tables.classifiers import PAPER_CLASSIFIERS, XGBOOST, XGBOOST_TITLE
from sharekit.evaluate.tables.trial import Detectors, Utility
from sharekit.evaluate.tables.utility import Confusion, Task

_TITLE = "Is it useful?"
_LOPSIDED = 0.75
_TITLES = {XGBOOST: XGBOOST_TITLE} | {c.key: c.title for c in PAPER_CLASSIFIERS}


def report_utility(utility: Utility | str, min_accuracy: float | None) -> Part:
    if isinstance(utility, str):
        return Part(
            _accuracy_checks(None, min_accuracy, utility),
            [utility],
            {"utility": {"not_measured": utility}},
            [Section(_TITLE, [utility])],
        )
    released, real = utility.on_release, utility.on_real
    accuracy = released.binary[XGBOOST].accuracy
    first, second = utility.binary.names
    sentence = (
        f"A detector trained on the release tells {second} from {first} traffic in {accuracy:.1%} "
        f"of real rows; trained on real rows, in {real.binary[XGBOOST].accuracy:.1%}."
    )
    confusion = real.binary[XGBOOST]
    if (commoner := max(map(confusion.support, (0, 1))) / confusion.counts.sum()) > _LOPSIDED:
        sentence += f" Always naming the commoner kind scores {commoner:.1%}."
    tested = [i for i in range(len(utility.families.names)) if real.by_family.support(i)]
    recalls = ", ".join(
        f"{utility.families.names[i]} {released.by_family.recall(i):.0%} "
        f"({real.by_family.recall(i):.0%})"
        for i in tested
    )
    return Part(
        _accuracy_checks(accuracy, min_accuracy, sentence),
        [
            sentence,
            f"The share of each kind that it recognises, and in brackets if trained on real rows: "
            f"{recalls}.",
        ],
        {
            "utility": {
                "tested_on": "holdout" if utility.tested_on_holdout else "a quarter of real",
                "trained_on_release": _figures(released, utility),
                "trained_on_real": _figures(real, utility),
            }
        },
        [_section(utility, tested)],
    )


def _accuracy_checks(accuracy: float | None, least: float | None, finding: str) -> list[Check]:
    if least is None:
        return []
    # The owner asked for this accuracy, so a release that cannot show it has failed.
    return [
        Check(
            "accuracy",
            f"Does it train a detector to {least:.1%} accuracy?",
            "pass" if accuracy is not None and accuracy >= least else "fail",
            finding,
        )
    ]


def _section(utility: Utility, tested: list[int]) -> Section:
    sides = {"release": utility.on_release, "real rows": utility.on_real}
    names, support = utility.families.names, utility.on_real.by_family.support
    test = (
        "the holdout"
        if utility.tested_on_holdout
        else "a quarter of the real rows, which flatters a release that was made from them too"
    )
    return Section(
        _TITLE,
        [
            f"Detectors were trained on the release and on real rows, and tested on {test}. "
            "Rare attacks are what a synthetic table loses first, so look at each kind.",
            "Recall is the share of a kind that a detector finds, precision is the share of its "
            "alarms that are right, and F1 combines the two. Higher is better.",
        ],
        [
            Bars(
                "Share of each kind of real traffic that XGBoost recognises (recall)",
                [f"{names[i]} ({support(i):,} rows)" for i in tested],
                {
                    f"trained on {side}": [found.by_family.recall(i) or 0 for i in tested]
                    for side, found in sides.items()
                },
            ),
            Table(
                f"Telling {utility.binary.names[1]} from {utility.binary.names[0]} traffic: "
                "trained on the release (on real rows)",
                ["Detector", "Accuracy", "Precision", "Recall", "F1"],
                [
                    [title, *_pairs(*(_scores(s.binary[key], 1) for s in sides.values()))]
                    for key, title in _TITLES.items()
                ],
            ),
        ],
        [
            Table(
                "By kind of traffic: XGBoost trained on the release (on real rows)",
                ["Kind", "Precision", "Recall", "F1"],
                [
                    [names[i], *_pairs(*(_scores(s.by_family, i) for s in sides.values()))[1:]]
                    for i in tested
                ],
            ),
            *(
                _matrix(f"XGBoost trained on {side}", found.by_family, utility.families)
                for side, found in sides.items()
            ),
            *(
                _matrix(
                    f"{title} trained on release", utility.on_release.binary[key], utility.binary
                )
                for key, title in _TITLES.items()
            ),
        ],
    )


def _scores(confusion: Confusion, index: int) -> dict[str, float | None]:
    return {
        "accuracy": confusion.accuracy,
        "precision": confusion.precision(index),
        "recall": confusion.recall(index),
        "f1": confusion.f1(index),
    }


def _pairs(released: dict[str, float | None], real: dict[str, float | None]) -> list[str]:
    def text(score: float | None) -> str:
        return "–" if score is None else f"{score:.1%}"

    return [f"{text(released[key])} ({text(real[key])})" for key in released]


def _matrix(caption: str, confusion: Confusion, task: Task) -> Table:
    return Table(
        f"{caption}: what each true kind was taken for",
        ["True kind", *task.names],
        [
            [name, *(f"{count:,}" for count in counts)]
            for name, counts in zip(task.names, confusion.counts, strict=True)
        ],
    )


def _figures(detectors: Detectors, utility: Utility) -> dict[str, Any]:
    by_family = detectors.by_family
    return {
        "binary": {
            key: {
                **_scores(confusion, 1),
                "classes": utility.binary.names,
                "confusion": confusion.counts.tolist(),
            }
            for key, confusion in detectors.binary.items()
        },
        "by_family": {
            "accuracy": by_family.accuracy,
            "macro_f1": by_family.macro_f1,
            "families": {
                name: {"rows": by_family.support(i)}
                | {key: score for key, score in _scores(by_family, i).items() if key != "accuracy"}
                for i, name in enumerate(utility.families.names)
            },
            "confusion": by_family.counts.tolist(),
        },
    }
