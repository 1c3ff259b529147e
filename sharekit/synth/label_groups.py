"""Which labels may share a traffic class: common ones never, rare ones with their family."""

from dataclasses import dataclass

import numpy as np

from sharekit.encoding.bins import FieldBins
from sharekit.encoding.domain import Domain, Ints
from sharekit.privacy.counts import Floats, NoisyCounts

# A label needs about this many standard deviations of its count before a class of its own
# shows more than noise.
OWN_CLASS_STDS = 6.0


@dataclass(frozen=True)
class LabelGroups:
    group_of_bin: Ints
    """For each bin of the first field, which is the label where there is one."""
    sizes: Floats
    noise_std: Floats


def group_labels(domain: Domain, bins: FieldBins, noisy: NoisyCounts) -> LabelGroups:
    schema = domain.schema
    if schema.label is None:
        return LabelGroups(np.zeros(bins.size, np.int64), np.ones(1), np.full(1, np.inf))
    kept = bins.bin_of_cell >= 0
    family_of = {name: family for family, names in schema.families.items() for name in names}
    keys = [
        f"label {name}"
        if count > OWN_CLASS_STDS * noisy.noise_std + 1
        else f"family {family_of.get(name, name)}"
        for name, count in zip(
            np.array(schema.vocabulary(schema.label))[kept], noisy.counts[kept], strict=True
        )
    ]
    groups = np.unique(keys, return_inverse=True)[1]
    return LabelGroups(
        groups,
        np.bincount(groups, noisy.counts[kept]),
        noisy.noise_std * np.bincount(groups) ** 0.5,
    )
