"""Which labels may share a traffic class: common ones never, rare ones with their family."""

from dataclasses import dataclass

import numpy as np

from sharekit.encoding.bins import FieldBins
from sharekit.encoding.domain import Ints
from sharekit.encoding.histograms import Histogram
from sharekit.ingest.schema import Schema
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


def group_labels(schema: Schema, bins: FieldBins, histogram: Histogram) -> LabelGroups:
    if schema.label is None:
        return LabelGroups(np.zeros(bins.size, np.int64), np.ones(1), np.full(1, np.inf))
    kept = bins.bin_of_cell != MISSING
    labels, counts = np.array(schema.vocabulary(schema.label))[kept], histogram.counts[kept]
    is_common = counts > OWN_CLASS_STDS * histogram.noise_std + 1
    keys = np.where(is_common, labels, list(map(schema.family_of, labels)))
    groups = np.unique(keys, return_inverse=True)[1]
    noise_std = histogram.noise_std * np.sqrt(np.bincount(groups))
    return LabelGroups(groups, np.bincount(groups, counts).astype(float), noise_std)
