"""The ledger hands out the noise that a plan has paid for, and no more."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sharekit.privacy.plan import Plan, Step
from sharekit.privacy.records import Codes, Records
from sharekit.privacy.stream import SecureStream

# Each is drawn by itself, but one reading of the records serves them all.
_BATCHES_AT_ONCE = 16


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

    def hold_out(self, units: int, share: float) -> NDArray[np.bool_]:
        """Which of so many units to set aside, by an independent coin for each.

        One unit more or less then changes nothing else, so the guarantee holds for the whole table.
        """
        return np.less(self._stream.uniform(units), share)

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
        for first in range(0, query.repeats, _BATCHES_AT_ONCE):
            batches: list[list[Codes]] = [
                [] for _ in range(first, query.repeats)[:_BATCHES_AT_ONCE]
            ]
            for chunk in records:
                bounds = chunk.unit_bounds()
                for batch in batches:
                    batch.append(chunk.codes[self._sample_rows(bounds, sampling_rate)])
            for batch in batches:
                yield np.concatenate(batch), self._charge(name, noise_size)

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
