"""Simulated traffic, for tests and benchmarks. Results on it must say that it is simulated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharekit.files import atomic_write
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.tuples import ICMP, ICMPV6, SECOND
from sharekit.ingest.traffic.packets import FIRST_SERVER, lay_out
from sharekit.ingest.traffic.profiles import FULL_SEGMENT, PROFILES, Profile
from sharekit.ingest.traffic.series import Series
from sharekit.ingest.traffic.writer import write_pcap

START_S = 1_700_000_000
MAX_FLOWS = 5_000_000
_LONGEST_FLOW = 2_000
_IPV6_SHARE = 0.15
_FLOWS_PER_CLIENT, _FLOWS_PER_ATTACK = 100, 1_000
_FIRST_ATTACKER = 55_000
_SERVERS_PER_PROFILE = 1_000
_FIRST_PORT, _PORTS = 32_768, 28_232


@dataclass(frozen=True)
class Simulation:
    series: Series
    profiles: NDArray[np.str_]  # For each series, its name in PROFILES.
    hosts: Integers  # The sources' row, then the destinations'. Attackers do nothing else.
    seed: int

    def write(self, path: Path) -> int:
        """Write a header-only pcap, and return its number of packets."""
        with atomic_write(path) as file:
            return write_pcap(file, lay_out(self.series, seed=self.seed, hosts=self.hosts))


def simulate(flows: int, *, seed: int = 0, duration_s: float = 600.0) -> Simulation:
    """That many flows, each with its own 5-tuple, which start within `duration_s`."""
    if not 0 < flows <= MAX_FLOWS:
        raise ValueError(f"the simulator makes 1 to {MAX_FLOWS:,} flows")
    random, profiles = np.random.default_rng(seed), [*PROFILES.values()]
    counts = random.multinomial(flows, [profile.share for profile in profiles])
    kinds = np.repeat(np.arange(len(profiles)), counts)
    is_attack = np.array([profile.is_attack for profile in profiles])[kinds]

    # Some clients and servers are far busier than others. An attack has one of each, and is brief.
    attacks = (np.arange(flows) - np.searchsorted(kinds, kinds)) // _FLOWS_PER_ATTACK
    attacks = attacks * sum(profile.is_attack for profile in profiles) + kinds
    clients = 1 + (random.random(flows) ** 1.5 * (flows // _FLOWS_PER_CLIENT + 1)).astype(np.int64)
    sources = np.where(is_attack, _FIRST_ATTACKER + attacks, clients)
    servers = np.where(is_attack, attacks, _SERVERS_PER_PROFILE * random.random(flows) ** 4)
    destinations = FIRST_SERVER + 1 + kinds * _SERVERS_PER_PROFILE + servers.astype(np.int64)
    onsets, when = random.random(attacks.max() + 1)[attacks], random.random(flows)
    when = np.where(is_attack, 0.98 * onsets + 0.02 * when, when)

    # A host takes its ports in turn. Pings have none, so they take their targets in turn.
    order = np.lexsort((when, sources))
    turns = np.empty(flows, np.int64)
    turns[order] = np.arange(flows) - np.searchsorted(sources[order], sources[order])
    offsets = random.integers(_PORTS, size=sources.max() + 1)[sources]
    protocol = np.array([profile.protocol for profile in profiles])[kinds]
    is_ping, is_ipv6 = protocol == ICMP, ~is_attack & (random.random(flows) < _IPV6_SHARE)
    destinations = np.where(is_ping, FIRST_SERVER + 1 + turns, destinations)

    parts = [(profile, int(count)) for profile, count in zip(profiles, counts, strict=True)]
    walks = [_walk(profile, count, random) for profile, count in parts if count]
    lengths, sizes, gaps_ns, directions, flags = map(np.concatenate, zip(*walks, strict=True))
    series = Series(
        protocol=np.where(is_ping & is_ipv6, ICMPV6, protocol),
        ip_version=np.where(is_ipv6, 6, 4),
        src_port=np.where(is_ping, 0, _FIRST_PORT + (offsets + turns) % _PORTS),
        dst_port=np.concatenate([random.choice(profile.ports, count) for profile, count in parts]),
        start_ns=START_S * SECOND + _whole_microseconds(when * duration_s),
        lengths=lengths,
        sizes=sizes,
        gaps_ns=gaps_ns,
        directions=directions,
        flags=flags,
    )
    return Simulation(series, np.array([*PROFILES])[kinds], np.stack([sources, destinations]), seed)


def _whole_microseconds(seconds: NDArray[np.float64]) -> Integers:
    """In nanoseconds. A capture then holds the series exactly."""
    return np.rint(seconds * 1e6).astype(np.int64) * 1_000


def _walk(profile: Profile, flows: int, random: np.random.Generator) -> tuple[Integers, ...]:
    """Run all flows through the chain at once. Return lengths, sizes, gaps, directions, flags."""
    steps = profile.steps.values()
    odds = [[step.successors.get(name, 0.0) for name in profile.steps] for step in steps]
    thresholds = np.cumsum(odds, axis=1)
    alive, states = np.arange(flows), np.zeros(flows, np.int64)
    noise = random.standard_normal((2, flows))
    visits: list[tuple[NDArray[Any], ...]] = []
    while len(alive) and len(visits) < _LONGEST_FLOW:
        visits.append((alive, states, noise))
        states = (random.random(len(alive))[:, None] >= thresholds[states]).sum(axis=1)
        goes_on = states < len(steps)
        alive, states = alive[goes_on], states[goes_on]
        fresh = np.sqrt(1 - profile.memory**2) * random.standard_normal((2, len(alive)))
        noise = profile.memory * noise[:, goes_on] + fresh
    owners, states, noise = (np.concatenate(part, axis=-1) for part in zip(*visits, strict=True))
    order = np.argsort(owners, kind="stable")
    owners, states, noise = owners[order], states[order], noise[:, order]

    def each(field: str) -> NDArray[Any]:
        return np.array([getattr(step, field) for step in steps])[states]

    round_trips = random.lognormal(np.log(0.02), 0.9, flows)[owners]
    gaps = each("pause_s") * np.exp(each("jitter") * noise[0]) + each("answers") * round_trips
    gaps[np.diff(owners, prepend=-1) != 0] = 0
    sizes = np.minimum(np.rint(each("size") * np.exp(each("spread") * noise[1])), FULL_SEGMENT)
    packets = (sizes.astype(np.int64), _whole_microseconds(gaps), each("direction"), each("flags"))
    return np.bincount(owners), *packets
