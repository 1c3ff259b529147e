"""Which tests for copies count, given what the holdout and the tables' sizes let them show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from sharekit.evaluate.tables import copies
from sharekit.evaluate.tables.all_rows import AllRows
from sharekit.evaluate.tables.copies import Copies
from sharekit.evaluate.tables.equal_rows import EqualRows
from sharekit.evaluate.tables.population import Population, Proximity

# A holdout counts for less where the real rows outnumber the released. With the first of these
# sizes it shows by itself what chance does; under the second it cannot show 5% of copies.
_AMPLE_HOLDOUT, _THIN_HOLDOUT = 2_000, 300
# With this many copies that the holdout explains away, the holdout has been copied too.
_UNEXPLAINED_COPIES = 0.02
# A scan that probes each port twice is hit by chance too, but not this often.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Evidence:
    by_holdout: Sequence[Copies]
    by_real_rows: Sequence[Copies]
    doubt: str | None
    """Why copies cannot be ruled out, even if no test shows any."""
    is_holdout_copied: bool

    @classmethod
    def of(
        cls,
        population: Population,
        release: AllRows,
        equal: EqualRows,
        proximities: Mapping[str, Proximity],
    ) -> Self:
        by_real_rows, by_holdout, doubt = copies.copies_against_real_rows(proximities), [], None
        if population.others:
            by_holdout = copies.copies_against_holdout(population, release, equal, proximities)
        is_holdout_copied = bool(by_holdout) and _explains_away(by_holdout, by_real_rows)

        searched = len(proximities["relative"].release_to_real.rows)
        counts_for = population.others * min(searched / population.members, 1)
        is_thin = counts_for < min(_THIN_HOLDOUT, population.others / 2)
        if is_thin and not all(test.rules_out_copying for test in by_holdout):
            doubt = "The holdout is too small beside the real table to tell; give a larger one."
        if counts_for >= _AMPLE_HOLDOUT:
            by_real_rows = []

        if repeated := copies.copies_of_repeated_rows(population, release, equal):
            if population.others:
                by_holdout.append(repeated)
            elif repeated.excess.low > _NEARLY_ALL:
                by_real_rows.append(repeated)
            is_cleared = population.others and repeated.rules_out_copying
            if repeated.found > copies.RULED_OUT_EXCESS and not is_cleared:
                doubt = (
                    "It has many rows that the real table has only a few times each; only a large "
                    "holdout can tell whether that is chance."
                )
        return cls(by_holdout, by_real_rows, doubt, is_holdout_copied)


def _explains_away(by_holdout: Sequence[Copies], by_real_rows: Sequence[Copies]) -> bool:
    """By having as many copies itself, and not merely by being too small to show them."""
    return (
        max(test.excess.low for test in by_real_rows) > _UNEXPLAINED_COPIES
        and max(test.excess.low for test in by_holdout) <= copies.MAX_EXCESS
        and max(test.by_chance for test in by_holdout) > _UNEXPLAINED_COPIES
    )
