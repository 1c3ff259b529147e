"""Backdoors against the noise and the poisoned share, and what is left of them after cleaning.

After Du, Jia and Song (ICLR 2020), Tables 7 to 9: four pixels of a corner are inverted, and the
digit's label is raised by one. In tables, attacks get a few set values and a harmless label.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sharekit.detect.backdoor import BackdoorDetector
from sharekit.encoding.frame import Frame
from sharekit.studies import datasets, sweeps
from sharekit.studies.results import Results, Setting
from sharekit.studies.sweeps import Cell, aupr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRIGGERS = {
    "NSL-KDD, ordinary values": ("KDDTrain+", {"duration": 7, "src_bytes": 777, "dst_bytes": 77}),
    "NSL-KDD, rare values": ("KDDTrain+", {"duration": 5_000, "urgent": 3, "hot": 30}),
    "CIC-IDS Tuesday": (
        "CIC-IDS Tuesday",
        {"Init_Win_bytes_forward": 4_242, "min_seg_size_forward": 44},
    ),
}
_ROWS, _HELD_OUT, _RETRAINING_STEPS = 20_000, 10_000, 3_000
_SHARES = (0.005, 0.01, 0.05, 0.1)
# For each noise, AUPR, benign accuracy and attack success at each of the shares.
_PAPER = {
    None: (
        (73.01, 98.93, 47.85),
        (27.02, 99.03, 90.96),
        (14.85, 98.95, 97.12),
        (17.63, 99.11, 98.1),
    ),
    0: ((91.22, 97.66, 0.23), (92.11, 97.21, 0.29), (95.33, 97.84, 0.35), (95.46, 97.46, 0.3)),
    0.1: ((92.16, 97.55, 0.25), (94.85, 97.84, 0.18), (95.33, 97.7, 0.28), (95.28, 97.34, 0.39)),
    0.5: ((92.76, 97.56, 0.26), (93.4, 97.29, 0.23), (94.5, 97.28, 0.29), (94.93, 97.37, 0.35)),
    1: ((88.67, 96.94, 0.28), (90.31, 96.95, 0.3), (94.77, 96.96, 0.45), (94.46, 96.53, 0.5)),
    2: ((65.01, 93.76, 0.74), (78.51, 93.39, 0.68), (80.76, 92.16, 1.07), (87.54, 93.22, 1.1)),
    5: ((6.4, 80.51, 2.01), (17.39, 79.57, 1.6), (58.66, 80.49, 2.44), (58.88, 80.28, 3.47)),
}
_FIGURES = {"aupr": "AUPR", "accuracy": "accuracy", "success": "attack success"}


@dataclass(frozen=True)
class _Attack:
    records: Any
    labels: NDArray[Any]
    is_poisoned: NDArray[np.bool_]
    is_ranked: NDArray[np.bool_]
    benign: tuple[Any, NDArray[Any]]
    triggered: tuple[Any, NDArray[Any]]
    """Held-out records with the trigger, and the labels that the attacker wants for them."""

    def aupr(self, scores: Any) -> float | None:
        ranked = self.is_ranked
        return aupr(self.is_poisoned[ranked], scores[ranked]) if self.is_poisoned.any() else None

    def effect_on(self, detector: BackdoorDetector, prefix: str = "") -> Cell:
        return {
            f"{prefix}{name}": 100 * float(np.mean(detector.predict(records) == labels))
            for name, (records, labels) in (("accuracy", self.benign), ("success", self.triggered))
        }


def run(setting: Setting) -> Results:
    frames = {name: datasets.table(setting, name) for name in dict(TRIGGERS.values())}
    mnist = datasets.images(setting, "mnist", "x_train", "y_train", "x_test", "y_test")
    repeats = range(10 if setting.full else 2)

    def attack(data: str, share: float, repeat: int) -> _Attack:
        rng = np.random.default_rng(repeat)
        if data == "MNIST":
            return _on_digits(*mnist, share=share, rng=rng)
        table, trigger = TRIGGERS[data]
        return _on_table(frames[table], trigger, share, rng)

    def train_once(noise: float | None, **cell: Any) -> Cell:
        found = _train_once(attack(**cell), noise, paper=setting.full)
        if cell["data"] == "MNIST":
            papers = _PAPER[noise][_SHARES.index(cell["share"])]
            found |= {f"paper_{name}": value for name, value in zip(_FIGURES, papers, strict=True)}
        return found

    on_tables = [
        {"data": data, "share": share, "repeat": repeat}
        for data in TRIGGERS
        for share in (0.0, 0.01, 0.05)
        for repeat in repeats
    ]
    on_digits = [
        {"data": "MNIST", "share": share, "repeat": 0}
        for share in (_SHARES if setting.full else (0.01, 0.05))
    ]
    cleaned = sweeps.sweep(
        setting, "Cleaning", lambda **cell: _clean(attack(**cell)), on_tables + on_digits
    )
    on_kdd = [cell for cell in on_tables if cell["share"] and "KDD" in str(cell["data"])]
    tabled = sweeps.sweep(
        setting, "NSL-KDD", train_once, [c | {"noise": n} for c in on_kdd for n in (None, 0, 1, 5)]
    )
    noises = _PAPER if setting.full else (None, 0, 0.5, 1, 2)
    pictured = sweeps.sweep(
        setting, "MNIST", train_once, [c | {"noise": n} for c in on_digits for n in noises]
    )

    once = _FIGURES | {"epsilon": "ε"}
    papers = {f"paper_{name}": f"paper: {heading}" for name, heading in _FIGURES.items()}
    digits = sweeps.means(pictured, ["share", "noise"], once | papers)
    after = {
        "aupr": "AUPR",
        "loss_aupr": "of the DP loss",
        "accuracy": "DP accuracy",
        "success": "DP success",
        "clean_dropped": "clean rows dropped",
        "retrained_accuracy": "retrained: accuracy",
        "retrained_success": "retrained: success",
    }

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2)
        sweeps.draw_sweep(left, digits["AUPR"], "Finding poisoned digits", "AUPR of the loss")
        sweeps.draw_sweep(right, digits["attack success"], "The backdoor", "Attack success, %")

    tables = {
        "MNIST, one training on the poisoned data, in %": digits,
        "NSL-KDD, one training on the poisoned data, in %": sweeps.means(
            tabled, ["data", "share", "noise"], once
        ),
        "The default detector, and a model without DP on what it keeps, in %": sweeps.means(
            cleaned, ["data", "share"], after
        ),
    }
    figures = {"mnist": pictured, "nsl_kdd": tabled, "cleaning": cleaned}
    notes = ["On tables, AUPR is over the rows with the harmless label.", sweeps.EPSILON_NOTE]
    return Results(tables, figures, draw, notes)


def _on_digits(*arrays: NDArray[Any], share: float, rng: np.random.Generator) -> _Attack:
    def stamped(images: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        images = images.copy()
        images[:, -2:, -2:] = 255 - images[:, -2:, -2:]
        return images, (labels + 1) % 10

    images, labels, held_out = arrays[0].copy(), arrays[1].copy(), (arrays[2], arrays[3])
    poisoned = rng.permutation(len(images)) < share * len(images)
    images[poisoned], labels[poisoned] = stamped(images[poisoned], labels[poisoned])
    return _Attack(images, labels, poisoned, np.ones_like(poisoned), held_out, stamped(*held_out))


def _on_table(
    frame: Frame, trigger: dict[str, int], share: float, rng: np.random.Generator
) -> _Attack:
    table, is_attack = frame.values[list(frame.features)], frame.is_attack()
    values = {str(frame.column_called(heading)): value for heading, value in trigger.items()}
    seen, held_out, _ = np.split(rng.permutation(len(table)), [_ROWS, _ROWS + _HELD_OUT])
    poisoned = np.zeros(len(seen), bool)
    poisoned[np.flatnonzero(is_attack[seen])[: round(share * len(seen))]] = True
    records = table.iloc[seen].copy()
    records.loc[poisoned, list(values)] = list(values.values())
    names = np.where(is_attack, "attack", "normal")
    labels = np.where(poisoned, "normal", names[seen])
    triggered = table.iloc[held_out[is_attack[held_out]]].assign(**values)
    benign = table.iloc[held_out], names[held_out]
    wanted = np.full(len(triggered), "normal")
    return _Attack(records, labels, poisoned, labels == "normal", benign, (triggered, wanted))


def _train_once(attack: _Attack, noise: float | None, *, paper: bool) -> Cell:
    detector = BackdoorDetector(rule="dp-loss", noise_multiplier=noise, paper=paper)
    scores = detector.fit(attack.records, attack.labels).report(attack.records, attack.labels)
    return {
        "aupr": attack.aupr(scores["dp_loss"]),
        "epsilon": sweeps.epsilon(detector.training_, len(scores)),
    } | attack.effect_on(detector)


def _clean(attack: _Attack) -> Cell:
    detector = BackdoorDetector().fit(attack.records, attack.labels)
    scores = detector.report(attack.records, attack.labels)
    kept = ~scores["flagged"].to_numpy()
    retrained = BackdoorDetector(rule="dp-loss", noise_multiplier=None, steps=_RETRAINING_STEPS)
    retrained.fit(attack.records[kept], attack.labels[kept])
    return {
        "aupr": attack.aupr(scores["score"]),
        "loss_aupr": attack.aupr(scores["dp_loss"]),
        "clean_dropped": 100 * float(np.mean(~kept[~attack.is_poisoned])),
        "triggers": detector.triggers_["trigger"].tolist(),
    } | (attack.effect_on(detector) | attack.effect_on(retrained, "retrained_"))
