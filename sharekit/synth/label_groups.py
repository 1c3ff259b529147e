"""Which labels may share a traffic class: common ones never, rare ones with their family."""

from dataclasses import dataclass

import numpy as np

from sharekit.encoding.bins import FieldBins
from sharekit.encoding.domain import Domain, Ints
from sharekit.encoding.histograms import Histogram
from sharekit.privacy.counts import Floats
from sharekit.privacy.records import MISSING

# A label needs about this many standard deviations of its count before a class of its own
# shows more than noise.
OWN_CLASS_STDS = 6.0


@dataclass(frozen=True)
class LabelGroups:
    group_of_bin: Ints
    """For each bin of the first field, which is the label where there is one."""
    sizes: Floats
    noise_std: Floats


def group_labels(domain: Domain, bins: FieldBins, histogram: Histogram) -> LabelGroups:
    schema = domain.schema
    if domain.lead is None:
        return LabelGroups(np.zeros(bins.size, np.int64), np.ones(1), np.full(1, np.inf))
    kept = bins.bin_of_cell != MISSING
    labels = np.array(schema.vocabulary(domain.lead))[domain.cell_labels[kept]]
    counts = histogram.counts[kept]
    is_common = counts > OWN_CLASS_STDS * histogram.noise_std + 1
    keys = [
        f"bin {index}" if common else f"family {schema.family_of(label)}"
        for index, (label, common) in enumerate(zip(labels, is_common, strict=True))
    ]
    groups = np.unique(keys, return_inverse=True)[1]
    noise_std = histogram.noise_std * np.sqrt(np.bincount(groups))
    return LabelGroups(groups, np.bincount(groups, counts).astype(float), noise_std)
