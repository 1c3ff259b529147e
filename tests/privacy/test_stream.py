import numpy as np
import pytest
from scipy import stats

from sharekit.privacy.stream import SecureStream


def stream(seed=1):
    return SecureStream(_key=bytes([seed]) * 32)


def test_uniforms_are_the_chacha20_key_stream():
    # RFC 8439, appendix A.1, test vector 1.
    words = np.frombuffer(bytes.fromhex("76b8e0ada0f13d90405d6ae55386bd28"), "<u8")
    assert stream(0).uniform(2) == pytest.approx(words / 2.0**64, abs=2**-52)


def test_streams_are_keyed_afresh_whatever_numpy_was_seeded_with():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(SecureStream().normal(4))
    assert not np.isin(*draws).any()


def test_noise_is_standard_normal_into_the_tails():
    noise = stream().normal(2_000_000)
    assert stats.kstest(noise, "norm").pvalue > 0.001
    beyond = int((abs(noise) > 4).sum())
    assert stats.binomtest(beyond, len(noise), 2 * stats.norm.sf(4)).pvalue > 0.001
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 4 / len(noise) ** 0.5


@pytest.mark.parametrize(("population", "rate"), [(40, 0.04), (200, 0.5), (5_000, 0.04)])
def test_batches_are_poisson_samples(population, rate):
    source, draws = stream(), 4_000
    included = np.zeros((draws, population), dtype=bool)
    for row in included:
        batch = source.poisson_sample(population, rate)
        assert (np.diff(batch) > 0).all()
        row[batch] = True
    sizes, variance = included.sum(axis=1), population * rate * (1 - rate)
    assert sizes.mean() == pytest.approx(population * rate, abs=4 * (variance / draws) ** 0.5)
    assert sizes.var() == pytest.approx(variance, rel=0.1)
    scores = (included.sum(axis=0) - draws * rate) / (draws * rate * (1 - rate)) ** 0.5
    assert stats.chi2.sf((scores**2).sum(), population) > 0.001
    assert (included[:, 1:] & included[:, :-1]).mean() == pytest.approx(rate**2, rel=0.25)


def test_sampling_at_the_edges():
    assert len(stream().poisson_sample(0, 0.5)) == 0
    assert list(stream().poisson_sample(3, 1.0)) == [0, 1, 2]
    assert len(stream().poisson_sample(1_000, 1e-300)) == 0
