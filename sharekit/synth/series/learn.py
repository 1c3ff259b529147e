"""From binned series to a chain: record states, classes of series, then the cues' tallies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sharekit.cluster.parts import Parts
from sharekit.encoding.domain import Ints
from sharekit.privacy.counts import Floats, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Query
from sharekit.privacy.records import Chunk, Codes, Records, keep_chunk
from sharekit.privacy.tallies import noisy_tallies
from sharekit.progress import Progress
from sharekit.synth.alphabet import Alphabet
from sharekit.synth.classes import Mixture, Search, fit_classes, round_queries
from sharekit.synth.label_groups import LabelGroups
from sharekit.synth.seeds import draw_classes, draw_uniforms
from sharekit.synth.series.calibrate import calibrate, length_counts
from sharekit.synth.series.chain import Chain
from sharekit.synth.series.shape import Shape, likeliest

STATES = Search("record states", most_classes=80, rounds=9)
CLASSES = Search("classes of series", most_classes=40, rounds=8)
LENGTH_STEP = "lengths"
CUE_STEP = "transitions"

# The commonest values of a first field get classes of their own, if they stand out this far.
MAX_GROUPS = 32
_OWN_GROUP_STDS = 4.0
_EXACT_LENGTHS = 64


def chain_queries(share: float) -> list[Query]:
    return [
        *round_queries(0.28 * share, STATES),
        Query(LENGTH_STEP, 0.07 * share),
        *round_queries(0.15 * share, CLASSES),
        Query(CUE_STEP, 0.5 * share),
    ]


@dataclass(frozen=True)
class Fields:
    """Some binned columns, and the noisy histogram of each."""

    records: Records
    counts: Sequence[Floats]
    noise_std: float
    """Of the first histogram."""


@dataclass(frozen=True)
class Learned:
    chain: Chain
    classes: Mixture
    lengths: Floats
    """How many series have each length, from one."""
    series: Parts[tuple[Chunk, Chunk]]
    """The real heads and records, chunk by chunk, for the discriminators. Private."""


def learn(
    ledger: Ledger,
    attributes: Fields,
    fields: Fields,
    *,
    shape_of: Callable[[Mixture], Shape],
    noisy_series: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Learned:
    """`attributes` has a row for each series in `fields`, chunk for chunk."""
    shape = shape_of(_mixture(ledger, fields, STATES, rng, progress))
    lengths = _noisy_lengths(ledger, fields.records, shape.max_length)

    def with_states(chunk: Chunk) -> Chunk:
        codes = [shape.with_states(own.codes, own.unit_bounds()[:-1]) for own in chunk.blocks()]
        return Chunk(np.concatenate(codes), chunk.units)

    records = fields.records.map(with_states).kept(keep_chunk)
    pairs = attributes.records.beside(records)
    heads = pairs.map(lambda own: replace(own[0], codes=shape.heads(own[0].codes, own[1])))
    heads = heads.kept(keep_chunk)
    alphabet = shape.head_alphabet
    even = [np.ones(size) for size in alphabet.sizes[len(attributes.counts) :]]
    head_fields = Fields(heads, [*attributes.counts, *even], attributes.noise_std)
    classes = _mixture(ledger, head_fields, CLASSES, rng, progress)
    chain, series = Chain(shape, len(classes.sizes)), heads.beside(records)

    def cells(pair: tuple[Chunk, Chunk]) -> Chunk:
        own_heads, own_records = pair[0].codes, pair[1]
        return chain.cells(likeliest(alphabet, classes, own_heads), own_heads, own_records)

    weights = [cue.weight for cue in chain.cues]
    calibrate(
        chain,
        *noisy_tallies(ledger, CUE_STEP, series.map(cells), chain.sizes, weights),
        lengths=lengths,
        noisy_series=noisy_series,
        draw_heads=partial(draw_heads, alphabet, classes, rng),
        rng=rng,
        progress=progress,
    )
    return Learned(chain, classes, lengths, series)


def draw_heads(
    alphabet: Alphabet, classes: Mixture, rng: np.random.Generator, count: int
) -> tuple[Ints, Codes]:
    """Classes and heads, as the generator draws them before it is trained."""
    drawn = draw_classes(classes.sizes[:, None], count, rng)[0]
    uniforms = draw_uniforms(drawn, len(alphabet.sizes), rng)
    passed = (
        classes.tables.cumsum(axis=1)[drawn]
        < (uniforms + np.arange(len(uniforms.T)))[:, alphabet.field_at]
    )
    return drawn, np.add.reduceat(passed, alphabet.starts, axis=1, dtype=np.int64)


def _noisy_lengths(ledger: Ledger, records: Records, max_length: int) -> Floats:
    """Long series are counted in wide cells, or the noise of many empty ones would add some."""
    starts = np.union1d(np.arange(1, _EXACT_LENGTHS), _EXACT_LENGTHS * 2 ** np.arange(0, 8, 0.5))
    starts = np.append(starts[starts <= max_length - 1].astype(np.int64), max_length)

    def cells(chunk: Chunk) -> Chunk:
        bounds = chunk.unit_bounds()
        found = np.searchsorted(starts, np.diff(bounds), "right") - 1
        return Chunk(found[:, None], chunk.units[bounds[:-1]])

    noisy = noisy_histograms(ledger, LENGTH_STEP, records.map(cells), [len(starts)], [1])
    widths = np.diff(starts, append=max_length + 1)
    return np.repeat(length_counts(noisy[0]) / widths, widths)


def _mixture(
    ledger: Ledger, fields: Fields, search: Search, rng: np.random.Generator, progress: Progress
) -> Mixture:
    alphabet, first = Alphabet(list(map(len, fields.counts))), fields.counts[0]
    is_common = first > _OWN_GROUP_STDS * fields.noise_std
    is_common[np.argsort(-first, kind="stable")[MAX_GROUPS - 1 :]] = False
    groups = np.unique(np.where(is_common, np.arange(len(first)), -1), return_inverse=True)[1]
    noise_std = fields.noise_std * np.sqrt(np.bincount(groups))
    return fit_classes(
        ledger,
        fields.records,
        alphabet=alphabet,
        marginals=alphabet.normalise(np.concatenate(fields.counts) + 1e-3),
        labels=LabelGroups(groups, np.bincount(groups, first).astype(float), noise_std),
        is_word=np.zeros(alphabet.width, bool),
        rng=rng,
        progress=progress,
        search=search,
    )
