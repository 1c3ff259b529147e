"""Series whose laws are known."""

import secrets

import numpy as np
import pandas as pd

from sharekit.privacy.stream import SecureStream

CYCLE = np.array(["open", "read", "close"])


def sessions(count, seed=0):
    """Attacks have 4 records a second apart, and others 6 or 9, a minute apart.

    Events go round in a cycle, and each session keeps to its own level of load. Rows are shuffled.
    """
    rng = np.random.default_rng(seed)
    is_attack = rng.random(count) < 0.3
    lengths = np.where(is_attack, 4, rng.choice([6, 9], count))
    owners = np.repeat(np.arange(count), lengths)
    steps = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    starts = 1_700_000_000 + rng.integers(80_000, size=count)
    times = pd.to_datetime(starts[owners] + steps * np.where(is_attack, 1, 60)[owners], unit="s")
    loads = rng.uniform(100, 900, count)[owners] + rng.normal(0, 15, len(owners))
    columns = {
        "session": [f"user-{seed}-{owner:05}" for owner in owners],
        "time": times.astype(str),
        "step": steps,
        "event": CYCLE[steps % 3],
        "load": loads.round().astype(int),
        "label": np.where(is_attack, "attack", "normal")[owners],
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=seed).reset_index(drop=True)


def seeded(patch):
    """Makes a run repeatable, and returns its noise."""
    fresh = np.random.default_rng
    patch.setattr(np.random, "default_rng", lambda seed=0: fresh(seed))
    patch.setattr(secrets, "randbits", lambda _: 0)
    return SecureStream(_key=b"s" * 32)
