"""Making drawn rows obey a schema's rules. This reads no real data."""

import numpy as np

from sharekit.encoding import identifiers
from sharekit.encoding.domain import Domain, Ints
from sharekit.encoding.times import first_tick, tick_micros
from sharekit.ingest.columns import MAX_TICKS, Column, Identifier, Number, Timestamp

Values = dict[str, Ints]
"""By column: ticks above the lowest value, sentinels, or indices into the vocabulary.

Once the rules are applied, times are microseconds since 1970.
"""


def apply_rules(domain: Domain, values: Values) -> None:
    schema = domain.schema
    pairs = [tuple(domain.originals.get(name, name) for name in pair) for pair in schema.ordered]
    numbers = [pair for pair in pairs if isinstance(schema.columns[pair[0]], Number)]
    # A value is raised to the one below it; where its range forbids that, the other is lowered.
    for raising in (True, False):
        for _ in numbers:
            moved = [_order(domain, values, low, high, raising=raising) for low, high in numbers]
            if not any(moved):
                break
    for copy, original in domain.originals.items():
        values[copy] = values[original]
    _place_times(domain, values, [pair for pair in pairs if pair not in numbers])
    _match_families(schema.columns, values)


def _rescaled(ticks: Ints, decimals: int, wanted: int, *, upward: bool) -> Ints:
    if wanted >= decimals:
        factor: int = 10 ** (wanted - decimals)
        most = 2 * MAX_TICKS // factor
        return np.asarray(ticks.clip(-most, most) * factor)
    divisor: int = 10 ** (decimals - wanted)
    return -(-ticks // divisor) if upward else ticks // divisor


def _order(domain: Domain, values: Values, low: str, high: str, *, raising: bool) -> bool:
    """Whether any value moved. Sentinels are no quantities, and stay."""
    fixed, moving = (low, high) if raising else (high, low)
    source, target = domain.schema.columns[fixed], domain.schema.columns[moving]
    assert isinstance(source, Number)
    assert isinstance(target, Number)
    ticks = values[fixed] + source.lowest_tick
    bound = _rescaled(ticks, source.decimals, target.decimals, upward=raising) - target.lowest_tick
    bound = bound.clip(0, target.span_ticks)
    beyond = values[moving] < bound if raising else values[moving] > bound
    beyond &= (values[low] >= 0) & (values[high] >= 0)
    values[moving] = np.where(beyond, bound, values[moving])
    return bool(beyond.any())


def _place_times(domain: Domain, values: Values, pairs: list[tuple[str, ...]]) -> None:
    columns = domain.schema.columns
    times = {name: column for name, column in columns.items() if isinstance(column, Timestamp)}
    for name in times.keys() & values.keys() - domain.starts.keys():
        values[name] = (values[name] + first_tick(times[name])) * tick_micros(times[name])
    for name, start in domain.starts.items():
        values[name] = values[start] + values[name] * tick_micros(times[name])
    for start, duration, end in domain.schema.spans:
        length = columns[domain.originals.get(duration, duration)]
        assert isinstance(length, Number)
        ticks = np.where(values[duration] < 0, 0, values[duration] + length.lowest_tick)
        micros = _rescaled(ticks, length.decimals, 6, upward=False)
        values[end] = values[start] + micros.clip(0, 10**16)
    for _ in pairs:
        for start, end in pairs:
            tick = tick_micros(times[end])
            values[end] = np.maximum(values[end], -(-values[start] // tick) * tick)


def _match_families(columns: dict[str, Column], values: Values) -> None:
    """A flow's two ends, the first two address columns, share a family where they can."""
    ends = [n for n, c in columns.items() if isinstance(c, Identifier) and c.type == "address"][:2]
    if len(ends) == 2:
        forms = np.array([values[name] for name in ends])
        both = np.isin(forms, [identifiers.IPV4, identifiers.IPV6]).all(axis=0)
        both &= np.isin(*forms)
        values[ends[1]] = np.where(both, *forms)
