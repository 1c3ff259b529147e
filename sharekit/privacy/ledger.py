"""The ledger hands out the noise that a plan has paid for, and no more."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.plan import Plan, Step
from sharekit.privacy.records import Codes, Records
from sharekit.privacy.stream import SecureStream


class OverspentError(RuntimeError):
    """A mechanism ran more often than the plan pays for: a bug, never the user's fault."""


class Ledger:
    def __init__(self, plan: Plan, *, _stream: SecureStream | None = None) -> None:
        self.plan = plan
        self._steps = {step.query.name: step for step in plan.steps}
        self._uses: Counter[str] = Counter()
        self._stream = _stream or SecureStream()

    def step(self, name: str) -> Step:
        return self._steps[name]

    def release(self, name: str, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add the step's noise to values of L2 sensitivity one, computed on all the units."""
        if self.step(name).query.sampling_rate < 1:
            raise OverspentError(f"{name!r} is paid for on Poisson samples only")
        return raw + self._charge(name, raw.size).reshape(raw.shape)

    def hold_out(self, units: NDArray[np.int64], share: float) -> NDArray[np.bool_]:
        """Which rows to set aside, by an independent coin for each unit.

        One unit more or less then changes nothing else, so the guarantee holds for the whole table.
        """
        coins = self._stream.uniform(int(units.max(initial=-1)) + 1)
        return np.less(coins[units], share)

    def noisy_batches(
        self, name: str, records: Records, *, sampling_rate: float, noise_size: int
    ) -> Iterator[tuple[Codes, NDArray[np.float64]]]:
        """Each paid-for batch, with the noise for one sum over it of L2 sensitivity one.

        Units are Poisson-sampled, and each gives one of its rows at random. A rate below the
        plan's is allowed, because its privacy curve lies wholly under the planned one.
        """
        query = self.step(name).query
        if not 0 < sampling_rate <= query.sampling_rate:
            raise OverspentError(f"{name!r} is paid for up to a rate of {query.sampling_rate}")
        chunks = [(chunk.codes, chunk.unit_bounds()) for chunk in records]
        for _ in range(query.repeats):
            noise = self._charge(name, noise_size)
            rows = [codes[self._sample_rows(bounds, sampling_rate)] for codes, bounds in chunks]
            yield np.concatenate(rows), noise

    def _sample_rows(self, bounds: NDArray[np.int64], rate: float) -> NDArray[np.int64]:
        units = self._stream.poisson_sample(len(bounds) - 1, rate)
        sizes = bounds[units + 1] - bounds[units]
        return bounds[units] + (self._stream.uniform(len(units)) * sizes).astype(np.int64)

    def _charge(self, name: str, size: int) -> NDArray[np.float64]:
        step = self.step(name)
        if self._uses[name] >= step.query.repeats:
            raise OverspentError(f"{name!r} has used all that the plan pays for")
        self._uses[name] += 1
        return step.noise_multiplier * self._stream.normal(size)
