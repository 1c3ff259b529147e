"""The exact counts of a run of `synth`, as they are just before noise is added."""

import numpy as np
import pytest

import sharekit
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.stream import SecureStream
from sharekit.workflows import synth as workflow


def exact_counts(data, **options):
    """By step, with the same noise in every run. Also gives the release."""
    counts, add_noise, seeded = {}, Ledger.release, np.random.default_rng

    def watched(ledger, name, raw):
        counts[name] = raw
        return add_noise(ledger, name, raw)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ledger, "release", watched)
        patch.setattr(np.random, "default_rng", lambda seed=None: seeded(0))
        patch.setattr(workflow, "vet", lambda *_: None)
        release = sharekit.synth(
            data,
            **{"epsilon": 6.7, "recipe": "classes", "rows": 50} | options,
            _stream=SecureStream(_key=b"c" * 32),
        )
    assert set(counts) == {step["name"] for step in release.statement["steps"]}
    return counts, release


def assert_same_counts(found, expected, tolerance=0):
    """Sums in another order differ by their rounding."""
    assert list(found) == list(expected)
    for name, raw in expected.items():
        np.testing.assert_allclose(found[name], raw, rtol=0, atol=tolerance, err_msg=name)


def write_parts(folder, table, count):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder
