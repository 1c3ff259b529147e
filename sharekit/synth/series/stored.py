"""What a model of series adds to the model file."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.encoding.decode import Decoder
from sharekit.ingest.columns import Identifier, Number
from sharekit.synth.classes import Mixture
from sharekit.synth.model import Model
from sharekit.synth.series.chain import Chain
from sharekit.synth.series.learn import CLASSES, STATES
from sharekit.synth.series.model import Roles, SeriesModel
from sharekit.synth.unfit import require, require_mixture

_STEERING_ARRAYS = 7


def series_arrays(model: SeriesModel) -> dict[str, NDArray[Any]]:
    chain = model.chain
    return {
        "state_sizes": chain.shape.states.sizes,
        "state_tables": chain.shape.states.tables,
        "cue_weights": chain.weights,
        "stop_odds": chain.stop_odds,
        "lengths": model.lengths,
        **{f"steering_{index}": array for index, array in enumerate(model.steering_weights)},
    }


def read_series(
    heads: Model, roles: Roles, records: Decoder, array: Callable[[str, type], NDArray[Any]]
) -> SeriesModel:
    domain, columns = records.domain, heads.decoder.domain.schema.columns
    require(sorted([*roles.attributes, *roles.fields]) == list(range(len(domain.fields))))
    modelled = {name for field in domain.fields for name in field.names}
    require(set(roles.counters) <= set(roles.fixed) <= modelled & set(columns))
    require(set(roles.rising) <= modelled & set(columns))
    require(all(isinstance(columns[name], Number) for name in (*roles.counters, *roles.rising)))
    require(
        roles.clock is None or (roles.clock in roles.fixed and roles.clock not in domain.starts)
    )
    require(roles.key is None or isinstance(columns[roles.key], Identifier))

    states = Mixture(array("state_sizes", np.float64), array("state_tables", np.float64))
    shape = roles.shape(domain, [bins.size for bins in records.bins], states)
    require_mixture(states, shape.alphabet)
    class_count = len(heads.mixture.sizes)
    require(shape.state_count <= STATES.most_classes and 0 < class_count <= CLASSES.most_classes)
    chain = Chain(shape, class_count)
    weights, stop_odds, lengths = (
        array(n, np.float64) for n in ("cue_weights", "stop_odds", "lengths")
    )
    require(weights.shape == chain.weights.shape)
    require(stop_odds.shape == lengths.shape == (roles.max_length,))
    require(lengths.min() >= 0 and np.isclose(lengths.sum(), 1))
    chain.set_weights(weights, stop_odds)
    return SeriesModel(
        **{field.name: getattr(heads, field.name) for field in fields(heads)},
        roles=roles,
        records=records,
        chain=chain,
        steering_weights=[array(f"steering_{i}", np.float32) for i in range(_STEERING_ARRAYS)],
        lengths=lengths,
    )
