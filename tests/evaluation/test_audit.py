from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.privacy.plan import Plan
from tests.kdd import EXAMPLE


@pytest.fixture(autouse=True)
def _fewer_drawn_rows(monkeypatch):
    monkeypatch.setattr("sharekit.workflows.audit.DRAWN_ROWS", 20_000)


def test_the_product_stays_under_its_claim_and_spends_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "home"))
    result = run("audit", EXAMPLE, "--epsilon", 1, "--recipe", "classes")
    assert result.returncode == 0, result.stderr
    assert "does not refute the claimed 1" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_synthesizer_with_too_little_noise_is_refuted(run, monkeypatch):
    calibrate = Plan.calibrate

    def too_quiet(budget, queries):
        plan = calibrate(budget, queries)
        steps = (replace(s, noise_multiplier=s.noise_multiplier / 500) for s in plan.steps)
        return replace(plan, steps=tuple(steps))

    monkeypatch.setattr(Plan, "calibrate", too_quiet)
    result = run("audit", EXAMPLE, "--epsilon", 1, "--recipe", "classes")
    assert result.returncode == 1, result.stderr
    assert "REFUTES the claimed 1" in result.stderr


def test_a_copying_mechanism_is_refuted_even_at_the_usual_epsilon(parts):
    found = sharekit.audit(parts[0][:500], epsilon=6.7, mechanism=lambda table: table)
    assert found.refutes_claim
    assert found.could_refute_claim


def test_a_mechanism_that_ignores_its_input_shows_nothing(parts):
    real, _, fresh = (part[:300] for part in parts)
    bounds = [sharekit.audit(real, epsilon=1, mechanism=lambda _: fresh) for _ in range(5)]
    assert np.median([found.epsilon_at_least for found in bounds]) == 0


def test_too_few_rows_are_refused_by_the_files_name(parts, tmp_path):
    parts[0][:40].to_csv(tmp_path / "few.csv", index=False)
    with pytest.raises(sharekit.InputError, match=r"few\.csv: too few rows"):
        sharekit.audit(tmp_path / "few.csv", epsilon=0.1)


def test_an_audit_too_small_to_refute_the_claim_says_so(parts):
    found = sharekit.audit(parts[0][:300], epsilon=9, canaries=300, mechanism=lambda table: table)
    assert not found.refutes_claim
    assert not found.could_refute_claim


def test_canaries_that_cannot_be_told_apart_test_nothing():
    rows = pd.DataFrame({"state": ["up", "down"] * 100, "label": "normal"})
    assert not sharekit.audit(rows, epsilon=2, mechanism=lambda table: table).could_refute_claim
