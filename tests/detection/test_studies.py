"""The studies, shrunk to a few cells of a few steps."""

import json

import pytest

import sharekit
from sharekit.detect.training import Training
from sharekit.privacy.plan import spent_epsilon
from sharekit.studies import convergence, datasets, sweeps


@pytest.mark.parametrize(
    ("name", "figure"),
    [("outliers", "mnist"), ("backdoor", "mnist"), ("logs", "hdfs"), ("convergence", "gaps")],
)
def test_a_study_runs_from_its_files_to_its_plot(data, here, monkeypatch, name, figure):
    sweep, images, changed = sweeps.sweep, datasets.images, Training.changed

    def last_cell_for_all(setting, stage, measure, cells):
        [found] = sweep(setting, stage, measure, cells[-1:])
        return [found | cell for cell in cells]

    monkeypatch.setattr(sweeps, "sweep", last_cell_for_all)
    monkeypatch.setattr(datasets, "images", lambda *given: [a[:1_200] for a in images(*given)])
    monkeypatch.setattr(Training, "changed", lambda self, noise, _: changed(self, noise, 2))
    monkeypatch.setattr(convergence, "_EPSILONS", (1.0, 5.0))
    results = sharekit.study(name, data=data, output="plot.png", json_output="figures.json")
    assert all(table.iloc[:, 0].notna().all() for table in results.tables.values())
    assert json.loads((here / "figures.json").read_text())[figure][-1]["epsilon"] > 0
    assert (here / "plot.png").stat().st_size > 10_000


def test_the_reported_epsilon_is_the_accountants():
    training = Training(0.5, 100, 0.1)
    exact = spent_epsilon([training.step(60_000)], 1e-5)
    assert exact <= training.epsilon(60_000, 1e-5) < 1.01 * exact
    assert Training(0, 100, 0.1).epsilon(60_000, 1e-5) is None
