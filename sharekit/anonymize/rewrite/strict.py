"""Hide the values by which someone who sent packets could find them again in a release."""

import dataclasses
import hashlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sharekit.anonymize.cryptopan import BlockCipher
from sharekit.anonymize.keys import derive
from sharekit.anonymize.rewrite.strip import TCP_SACK
from sharekit.ingest.capture import headers, records, tunnels
from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.envelope import Interface
from sharekit.ingest.capture.octets import (
    Bytes,
    Integers,
    load8,
    load_be16,
    load_be32,
    store_be16,
    store_be32,
)
from sharekit.ingest.capture.reader import Capture

FIRST_REGISTERED_PORT, FIRST_EPHEMERAL_PORT = 1024, 32768
_MICROSECONDS = 10**6
_LEAST_SHIFT_S, _SHIFT_RANGE_S = 30 * 86_400, 4 * 365 * 86_400
# 1980. Earlier times are absent, or count from a boot or from the capture's start. They tell no
# date, and shifting a time that is known to be near zero would publish the shift.
_FIRST_DATE_S = 315_532_800
_USUAL_HOPS = np.array([32, 64, 128, 255], np.uint8)
_COARSE_HOPS = _USUAL_HOPS[np.searchsorted(_USUAL_HOPS, np.arange(256))]
_TCP_ACK = 0x10


def time_shift_us(key: bytes) -> int:
    draw = int.from_bytes(derive(key, "time shift"))
    return _LEAST_SHIFT_S * _MICROSECONDS + draw % (_SHIFT_RANGE_S * _MICROSECONDS)


class Disguise:
    """Keyed changes that are the same in every file, so flows and fragments still match up."""

    def __init__(self, key: bytes) -> None:
        self.shift_us = time_shift_us(key)
        self._cipher = BlockCipher(derive(key, "sequence numbers")[:16])
        self._ids = _shuffled(np.arange(1 << 16), derive(key, "ids"))
        self._ports = np.arange(1 << 16)
        registered = np.setdiff1d(
            np.arange(FIRST_REGISTERED_PORT, FIRST_EPHEMERAL_PORT), tunnels.PORTS
        )
        for ports in (registered, np.arange(FIRST_EPHEMERAL_PORT, 1 << 16)):
            self._ports[ports] = _shuffled(ports, derive(key, f"ports from {ports[0]}"))

    def shift_interface(self, interface: Interface) -> Interface:
        """Where a clock counts from a stated date, that date takes the whole seconds."""
        if interface.offset_s < _FIRST_DATE_S:
            return interface
        offset_s = min(interface.offset_s + self.shift_us // _MICROSECONDS, 2**63 - 1)
        return dataclasses.replace(interface, offset_s=offset_s)

    def shift_times(self, packets: Integers, capture: Capture) -> None:
        numbers, inverse = np.unique(packets[:, records.INTERFACE], return_inverse=True)
        clocks = [capture.interfaces[number] for number in numbers]
        shifts = np.array([*map(self._ticks, clocks)], np.uint64)
        first_dates = np.array([*map(_first_dated_tick, clocks)], np.uint64)
        base = np.uint64(2**32 if capture.is_pcapng else capture.interfaces[0].ticks_per_second)
        high, low = (packets[:, c].astype(np.uint64) for c in (records.TIME_HIGH, records.TIME_LOW))
        ticks = high * base + low
        ticks += shifts[inverse] * (ticks >= first_dates[inverse])
        packets[:, records.TIME_HIGH], packets[:, records.TIME_LOW] = np.divmod(ticks, base)

    def renumber(self, out: Bytes, ids: Integers, hops: Integers, transports: Integers) -> None:
        """Call this while `out` still holds the real addresses, and has 16 bytes to spare."""
        out[hops] = _COARSE_HOPS[out[hops]]
        _, start, stop, source, width = transports.T
        window = sliding_window_view(out, 16)
        in_address = np.arange(16) < width[:, None]
        ends = [window[source] * in_address, window[source + width] * in_address]
        ports = window[start] * (np.arange(16) < np.minimum(stop - start, 4)[:, None])
        ports[:, 4] = width
        forward = self._offsets(*ends, ports)
        ports[:, :4] = ports[:, [2, 3, 0, 1]]
        backward = self._offsets(*ends[::-1], ports)
        _renumber(out, ids, self._ids, transports, self._ports, forward, backward)

    def _ticks(self, interface: Interface) -> int:
        dated = interface.offset_s >= _FIRST_DATE_S
        shift_us = self.shift_us % _MICROSECONDS if dated else self.shift_us
        return shift_us * interface.ticks_per_second // _MICROSECONDS % 2**64

    def _offsets(self, *blocks: Bytes) -> Integers:
        """A CBC-MAC of one direction of each connection."""
        state = np.zeros_like(blocks[0])
        for block in blocks:
            state = self._cipher.encrypt(state ^ block)
        return state.view("<u4")[:, 0].astype(np.int64)


def _first_dated_tick(interface: Interface) -> int:
    """Never zero, which also stands for a packet without a time."""
    ticks = (_FIRST_DATE_S - interface.offset_s) * interface.ticks_per_second
    return min(max(ticks, 1), 2**64 - 1)


def _shuffled(values: NDArray[np.int64], key: bytes) -> NDArray[np.int64]:
    tags = np.frombuffer(hashlib.shake_256(key).digest(8 * len(values)), "<u8")
    return values[np.argsort(tags, kind="stable")]


@inlined
def _add(out: Bytes, at: int, offset: int) -> None:
    store_be32(out, at, load_be32(out, at) + offset)


@kernel
def _renumber(
    out: Bytes,
    id_sites: Integers,
    ids: Integers,
    transports: Integers,
    ports: Integers,
    forward: Integers,
    backward: Integers,
) -> None:
    for site in range(len(id_sites)):
        store_be16(out, int(id_sites[site]), ids[load_be16(out, int(id_sites[site]))])
    for row in range(len(transports)):
        start, stop = int(transports[row, 1]), int(transports[row, 2])
        source = load_be16(out, start)
        destination = load_be16(out, start + 2) if start + 4 <= stop else source
        # A registered port may be a service, unless its peer is on a well-known one.
        to_service = min(source, destination) < FIRST_REGISTERED_PORT
        for at in range(start, min(start + 4, stop), 2):
            if to_service or load_be16(out, at) >= FIRST_EPHEMERAL_PORT:
                store_be16(out, at, ports[load_be16(out, at)])
        if transports[row, 0] != headers.TCP:
            continue
        if start + 8 <= stop:
            _add(out, start + 4, forward[row])
        if start + 14 <= stop and load8(out, start + 13) & _TCP_ACK:
            _add(out, start + 8, backward[row])
        elif start + 12 <= stop:  # Shifting an unused zero would publish the offset.
            store_be32(out, start + 8, 0)
        at = start + 20
        while at < stop and load8(out, at):  # `strip` left only whole options, and no padding.
            size = load8(out, at + 1)
            if load8(out, at) == TCP_SACK:
                for edge in range(at + 2, at + size, 4):
                    _add(out, edge, backward[row])
            at += size
