"""Gather packets into flows. Memory follows the flows that are active, not the capture's length."""

from collections.abc import Iterable, Iterator

import numpy as np

from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.compiled import inlined, kernel
from sharekit.ingest.capture.octets import Integers
from sharekit.ingest.capture.tuples import KEY_WORDS, SECOND
from sharekit.ingest.flows import keys, states

# The columns of a flow, after its packets' key. SERIAL numbers flows by their first packets.
# PACKETS, BYTES and PAYLOAD are pairs: from the source, then from the destination.
SERIAL, FIRST, LAST, STATUS, SEQUENCE, ODDITIES = range(KEY_WORDS, KEY_WORDS + 6)
PACKETS, BYTES, PAYLOAD = range(KEY_WORDS + 6, KEY_WORDS + 12, 2)
COLUMNS = KEY_WORDS + 12

# The bytes of STATUS. FLAGS is a pair, and MESSAGE is an ICMP code and then its type.
HISTORY, SOURCE_SIDE, ENDING, FLAGS, MESSAGE = 0, 1, 2, 3, 5
# ODDITIES counts urgent packets, and in its upper half wrong fragments.
WRONG_FRAGMENT_SHIFT = 32

ENDINGS = ("eof", "closed", "idle", "active", "reused")
_OPEN, _CLOSED, _IDLE, _ACTIVE, _REUSED = range(5)

BLOCK_ROWS = 1 << 13
_FIRST_CAPACITY = 1 << 14
# A closed connection waits only for stragglers, so it gets this part of the idle timeout.
_CLOSED_DIVISOR = 10
# Flows are kept this much longer, for packets that several interfaces put slightly out of order.
_DISORDER = SECOND
_LOOKAHEAD = 64


def track(batches: Iterable[Integers], idle_ns: int, active_ns: int) -> Iterator[Integers]:
    """Finished flows, in batches that are each sorted by SERIAL and valid until the next."""
    table = _Table(idle_ns, active_ns)
    now = 0
    for packets in batches:
        while len(packets):
            taken = table.add(packets)
            now, packets = int(packets[taken - 1, tuples.TIME]), packets[taken:]
            if table.is_full:
                yield from table.sweep(now, everything=False)
                table.make_room()
    yield from table.sweep(now, everything=True)


class _Table:
    """Rows stay in the order of SERIAL. Finished ones are taken out when there is no more room."""

    def __init__(self, idle_ns: int, active_ns: int) -> None:
        self._idle_ns, self._active_ns, self._salt = idle_ns, active_ns, keys.new_salt()
        self._flows = np.empty((_FIRST_CAPACITY, COLUMNS), np.int64)
        self._slots = keys.new_slots(_FIRST_CAPACITY)
        self._finished = np.empty((BLOCK_ROWS, COLUMNS), np.int64)
        self._ahead = np.empty((2, _LOOKAHEAD), np.int64)
        self._count = self._serial = 0

    @property
    def is_full(self) -> bool:
        return self._count == len(self._flows)

    def add(self, packets: Integers) -> int:
        """Return how many packets fitted."""
        table = (self._flows, self._slots, self._ahead, self._count, self._serial, self._salt)
        taken, self._count, self._serial = _add(packets, *table, self._idle_ns, self._active_ns)
        return taken

    def sweep(self, now: int, *, everything: bool) -> Iterator[Integers]:
        flows, at, kept = self._flows[: self._count], 0, 0
        while at < len(flows):
            rules = (now, self._idle_ns, everything)
            at, kept, finished = _sweep(flows, at, kept, self._finished, *rules)
            if finished:
                yield self._finished[:finished]
        self._count = kept

    def make_room(self) -> None:
        kept = self._flows[: self._count]
        if 2 * len(kept) > len(self._flows):
            # Rows that are never written take no memory, so a large step only saves copying.
            self._flows = np.empty((3 * len(kept), COLUMNS), np.int64)
            self._flows[: len(kept)] = kept
        self._slots = keys.new_slots(len(self._flows))
        _index(self._flows, self._count, self._slots, self._salt)


@inlined
def _byte(flow: Integers, which: int) -> int:
    return int(flow[STATUS]) >> 8 * which & 0xFF


@inlined
def _expiry(flow: Integers, now: int, idle_ns: int, grace_ns: int) -> int:
    # A clock that jumps back ends a flow too, or one wild timestamp would keep it for ever.
    silence = max(now - int(flow[LAST]), int(flow[FIRST]) - now) - grace_ns
    if states.is_closed(_byte(flow, HISTORY)):
        return _CLOSED if silence > idle_ns // _CLOSED_DIVISOR else _OPEN
    return _IDLE if silence > idle_ns else _OPEN


@inlined
def _finish(flow: Integers, ending: int) -> None:
    flow[STATUS] |= (_CLOSED if states.is_closed(_byte(flow, HISTORY)) else ending) << 8 * ENDING


@inlined
def _ending_before(packet: Integers, flow: Integers, idle_ns: int, active_ns: int) -> int:
    history, now = _byte(flow, HISTORY), int(packet[tuples.TIME])
    ending = _expiry(flow, now, idle_ns, 0)
    if ending != _OPEN:
        return ending
    if states.is_request(packet[tuples.FLAGS]):
        direction = packet[tuples.SIDE] ^ _byte(flow, SOURCE_SIDE)
        if states.opens_anew(history, direction, packet[tuples.SEQUENCE] == flow[SEQUENCE]):
            return _REUSED
    return _ACTIVE if now - flow[FIRST] >= active_ns and not states.is_closed(history) else _OPEN


@inlined
def _begin(flow: Integers, packet: Integers, serial: int) -> None:
    keys.copy_words(packet, flow, KEY_WORDS)
    for column in range(SEQUENCE, COLUMNS):
        flow[column] = 0
    flow[SERIAL], flow[FIRST], flow[LAST] = serial, packet[tuples.TIME], packet[tuples.TIME]
    flow[STATUS] = packet[tuples.OPENER] << 8 * SOURCE_SIDE | packet[tuples.MESSAGE] << 8 * MESSAGE


@inlined
def _resume(flow: Integers, earlier: Integers) -> None:
    """The active timeout cuts a record, not the connection, whose sides and state go on."""
    flow[STATUS] = earlier[STATUS] & (
        0xFF << 8 * HISTORY | 1 << 8 * SOURCE_SIDE | -1 << 8 * MESSAGE
    )
    flow[SEQUENCE] = earlier[SEQUENCE]


@inlined
def _count(flow: Integers, packet: Integers) -> None:
    direction, flags = packet[tuples.SIDE] ^ _byte(flow, SOURCE_SIDE), packet[tuples.FLAGS]
    flow[FIRST] = min(flow[FIRST], packet[tuples.TIME])
    flow[LAST] = max(flow[LAST], packet[tuples.TIME])
    flow[PACKETS + direction] += 1
    flow[BYTES + direction] += packet[tuples.WIRE]
    flow[PAYLOAD + direction] += packet[tuples.PAYLOAD]
    flow[ODDITIES] += packet[tuples.WRONG_FRAGMENT] << WRONG_FRAGMENT_SHIFT
    flow[ODDITIES] += flags & tuples.URG != 0
    if states.is_request(flags):
        flow[SEQUENCE] = packet[tuples.SEQUENCE]
    history = states.advance(_byte(flow, HISTORY), direction, flags)
    flow[STATUS] = flow[STATUS] & ~0xFF | history | flags << 8 * (FLAGS + direction)


@kernel
def _add(
    packets: Integers,
    flows: Integers,
    slots: Integers,
    ahead: Integers,
    count: int,
    serial: int,
    salt: int,
    idle_ns: int,
    active_ns: int,
) -> tuple[int, int, int]:
    for first in range(0, len(packets), _LOOKAHEAD):
        group = packets[first : first + _LOOKAHEAD]
        for at in range(len(group)):
            ahead[0, at] = keys.digest(group[at], KEY_WORDS, salt)
        # Fetched in one tight loop, the slots' cache misses overlap.
        for at in range(len(group)):
            ahead[1, at] = slots[ahead[0, at] & len(slots) - 1]
        for at in range(len(group)):
            if count == len(flows):
                return first + at, count, serial
            packet, hashed = group[at], ahead[0, at]
            slot, number = keys.find(slots, flows, packet, KEY_WORDS, hashed)
            ending = (
                _IDLE if number < 0 else _ending_before(packet, flows[number], idle_ns, active_ns)
            )
            if ending != _OPEN:
                _begin(flows[count], packet, serial)
                if ending == _ACTIVE:
                    _resume(flows[count], flows[number])
                if number >= 0:
                    _finish(flows[number], ending)
                keys.point(slots, slot, hashed, count)
                number, count, serial = count, count + 1, serial + 1
            _count(flows[number], packet)
    return len(packets), count, serial


@kernel
def _sweep(
    flows: Integers,
    start: int,
    kept: int,
    finished: Integers,
    now: int,
    idle_ns: int,
    everything: bool,
) -> tuple[int, int, int]:
    """Move rows to `finished` until it is full, and close the gaps that they leave."""
    count = 0
    for at in range(start, len(flows)):
        if count == len(finished):
            return at, kept, count
        flow = flows[at]
        if _byte(flow, ENDING) == _OPEN:
            ending = _expiry(flow, now, idle_ns, 0 if everything else _DISORDER)
            if ending == _OPEN and not everything:
                if kept < at:
                    keys.copy_words(flow, flows[kept], COLUMNS)
                kept += 1
                continue
            _finish(flow, ending)
        keys.copy_words(flow, finished[count], COLUMNS)
        count += 1
    return len(flows), kept, count


@kernel
def _index(flows: Integers, count: int, slots: Integers, salt: int) -> None:
    for number in range(count):
        hashed = keys.digest(flows[number], KEY_WORDS, salt)
        slot, _ = keys.find(slots, flows, flows[number], KEY_WORDS, hashed)
        keys.point(slots, slot, hashed, number)
