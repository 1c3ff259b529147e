import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, kstest

import sharekit
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Plan
from sharekit.privacy.stream import SecureStream
from sharekit.workflows import synth as workflow
from tests.kdd import EXAMPLE, private_rows


def test_each_unit_is_held_out_whole_by_its_own_coin():
    ledger = Ledger(Plan.without_privacy([]), _stream=SecureStream(_key=bytes(32)))
    table = pd.DataFrame({"src_ip": np.arange(6_000) % 2_000, "bytes": 1, "packets": 1})
    rows = private_rows(table, "src_ip")
    held = [rows.coins(ledger, 0.2) for _ in range(300)]
    (part,) = rows.where(held[0]).parts
    assert set(part.text.columns["src_ip"].counts()) == {0, 3}
    assert kstest(np.sum(held, axis=(1, 2)), binom(2_000, 0.2).cdf).pvalue > 0.001


def test_the_report_tests_rows_that_synthesis_never_saw(run, tmp_path, monkeypatch):
    fit, seen = workflow.fit, []

    def counting(ledger, rows, *rest):
        seen.append(sum(len(part.units) for part in rows.parts))
        return fit(ledger, rows, *rest)

    monkeypatch.setattr(workflow, "fit", counting)
    options = ["--epsilon", 6.7, "--recipe", "classes", "-o", "out.csv", "--report", "report.html"]
    result = run("synth", EXAMPLE, *options)
    assert result.returncode == 0, result.stderr
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    real, release, holdout = (
        int(n.replace(",", "")) for n in re.findall(r"\(([\d,]+) rows\)</p>", page)
    )
    assert (real, real + holdout) == (*seen, 10_000)
    assert holdout == pytest.approx(2_000, abs=250)
    assert release == pytest.approx(10_000, abs=350)
    assert "claims differential privacy for one row" in page


def test_a_release_without_privacy_fails_its_report(parts, tmp_path):
    release = sharekit.synth(
        parts[0][:400], unsafe_no_privacy=True, recipe="classes", report=tmp_path / "r.html"
    )
    assert release.evaluation.verdict == "fail"


def test_a_release_too_small_to_evaluate_is_not_passed(parts, tmp_path):
    options = {"recipe": "classes", "rows": 5, "report": tmp_path / "r.html"}
    evaluation = sharekit.synth(parts[0][:600], epsilon=6.7, **options).evaluation
    assert evaluation.verdict == "incomplete"
    assert "too few" in evaluation.checks[0].finding


def test_a_report_cannot_replace_the_release(tmp_path):
    with pytest.raises(sharekit.OutputError):
        sharekit.synth(EXAMPLE, epsilon=1, output=tmp_path / "a.html", report=tmp_path / "a.html")
