"""The outsourcing study's counts, simulated and public, with anomalies injected into them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from sharekit.encoding.frame import read_frame
from sharekit.outsource.analyst import Method
from sharekit.outsource.detector import Mask
from sharekit.outsource.distribution import Floats
from sharekit.outsource.rehearsal import pick_injected, surge
from sharekit.privacy.laplace import Integers
from sharekit.studies import datasets
from sharekit.studies.results import Setting

_SERIES, _WINDOWS, _MEAN, _SHAPE = 200, 24, 20, 20
_ROUNDS = 14
_FACTOR = 3


@dataclass(frozen=True)
class Trial:
    counts: Integers
    """Rounds by series by windows."""
    injected: Mask
    levels: Floats
    """Each series' normal mean, which only the clipped baseline is told."""


@dataclass(frozen=True)
class Scenario:
    description: str
    make: Callable[[np.random.Generator], Trial]
    max_count: int = 500
    trials: int = 8
    method: Method = field(default_factory=Method)
    first_scored: int = 9


def simulations() -> dict[str, Scenario]:
    unequal = "Simulated, log-normal levels (σ = 0.7)"
    return {
        "simulated": Scenario(
            "Simulated, equal levels, learning in every round; means tripled",
            partial(_simulate, rounds=8, spread=0, factor=_FACTOR),
            trials=50,
            method=Method(learning_rounds=8),
            first_scored=6,
        ),
        "simulated_frozen": Scenario(
            "Simulated, equal levels, default schedule; means tripled",
            partial(_simulate, spread=0, factor=_FACTOR),
        ),
        "unequal": Scenario(f"{unequal}; means tripled", partial(_simulate, factor=_FACTOR)),
        "unequal_shifted": Scenario(f"{unequal}; means raised by 40", partial(_simulate, shift=40)),
    }


def public_scenarios(setting: Setting) -> dict[str, Scenario]:
    def table(name: str, header: bool = True) -> pd.DataFrame:
        return read_frame(setting.file(f"series/{name}"), header=header).values

    return {
        "parking": Scenario(
            "Parking: occupancy by car park and half hour, a weekday a round; counts tripled",
            partial(_tripled, _parking(table("parking_birmingham.csv"))),
            max_count=5_000,
        ),
        "credit_card": Scenario(
            "Credit card: clients by age, in random batches; counts tripled",
            partial(_credit_card, table("UCI_Credit_Card.csv")["AGE"]),
        ),
        "power": Scenario(
            "Power: daily use by meter, in units of 100 Wh; counts tripled",
            partial(_tripled, _power(table("household_power_consumption_days.csv"))),
            max_count=2_000,
        ),
        "breast_cancer": Scenario(
            "Breast cancer: patients by attribute value, resampled for each window; counts tripled",
            partial(_resampled, table("breast-cancer-ljubljana.csv", header=False)),
        ),
        "kdd": Scenario(
            "KDD: normal connections by service, in consecutive batches; its attacks let through",
            partial(_with_attacks, *_kdd(setting)),
        ),
    }


def _simulate(
    random: np.random.Generator,
    *,
    rounds: int = _ROUNDS,
    spread: float = 0.7,
    factor: float = 1,
    shift: float = 0,
) -> Trial:
    levels = _MEAN * random.lognormal(0, spread, _SERIES)
    injected = pick_injected(rounds, _SERIES, random)
    means = np.where(injected, levels * factor + shift, levels)[:, :, None]
    size = (rounds, _SERIES, _WINDOWS)
    return Trial(
        random.negative_binomial(_SHAPE, _SHAPE / (_SHAPE + means), size), injected, levels
    )


def _tripled(counts: Integers, random: np.random.Generator) -> Trial:
    injected = pick_injected(len(counts), counts.shape[1], random)
    return Trial(surge(counts, injected, _FACTOR), injected, counts.mean(axis=(0, 2)))


def _with_attacks(normal: Integers, attacks: Integers, random: np.random.Generator) -> Trial:
    injected = pick_injected(len(normal), normal.shape[1], random)
    return Trial(normal + attacks * injected[:, :, None], injected, normal.mean(axis=(0, 2)))


def _resampled(patients: pd.DataFrame, random: np.random.Generator) -> Trial:
    """The table is too small to divide, so each window draws its own sample of the patients."""
    bins = pd.get_dummies(patients.astype(str)).to_numpy(np.int64)
    counts = random.poisson(0.25, (_ROUNDS * _WINDOWS, len(bins))) @ bins
    return _tripled(_in_rounds(counts[:, bins.sum(axis=0) >= 8].T, _WINDOWS), random)


def _parking(readings: pd.DataFrame) -> Integers:
    times = pd.to_datetime(readings["LastUpdated"], unit="s").dt.round("30min")
    usual = (times.dt.day_of_week < 5) & times.dt.hour.between(8, 16)
    grid = readings[usual].pivot_table("Occupancy", times[usual], "SystemCodeNumber", observed=True)
    days = pd.DatetimeIndex(grid.index).normalize()
    whole_days = grid[days.value_counts()[days].to_numpy() == 18]
    # Car parks that report nine times in ten; a gap repeats the reading before it.
    reliable = whole_days.loc[:, whole_days.notna().mean() >= 0.9].ffill().bfill()
    return _in_rounds(reliable.clip(lower=0).to_numpy(np.int64).T, 18)[:20]


def _credit_card(ages: "pd.Series[float]", random: np.random.Generator) -> Trial:
    counts = _batches(ages.sample(frac=1, random_state=random))
    return _tripled(_in_rounds(counts[counts.mean(axis=1) >= 1], _WINDOWS), random)


def _power(days: pd.DataFrame) -> Integers:
    # The first two are sums of kilowatts over minutes, and the others of watt-hours.
    whole = days[["Global_active_power", "Global_reactive_power"]] / 6
    meters = pd.concat([whole, days.filter(like="Sub_metering") / 100], axis=1)
    return _in_rounds(meters.round().to_numpy(np.int64).T, _WINDOWS)[:30]


def _kdd(setting: Setting) -> tuple[Integers, Integers]:
    frame = datasets.table(setting, "KDDTrain+")
    service, is_attack = frame.values["service"], frame.is_attack()
    normal, attacks = (_batches(service.where(rows)) for rows in (~is_attack, is_attack))
    attacked = attacks.mean(axis=1) >= 1
    return _in_rounds(normal[attacked], _WINDOWS), _in_rounds(attacks[attacked], _WINDOWS)


def _batches(column: "pd.Series[float]") -> Integers:
    """Values by windows, for a table without times: its rows in order, in equal batches."""
    values = column.astype("category").cat
    codes, total = values.codes.to_numpy(), _ROUNDS * _WINDOWS
    counts = np.zeros((len(values.categories), total), np.int64)
    rows = np.flatnonzero(codes >= 0)
    np.add.at(counts, (codes[rows], rows * total // len(codes)), 1)
    return counts


def _in_rounds(counts: Integers, windows: int) -> Integers:
    rounds = counts.shape[1] // windows
    return counts[:, : rounds * windows].reshape(len(counts), rounds, windows).transpose(1, 0, 2)
