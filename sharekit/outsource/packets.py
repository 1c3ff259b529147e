"""A capture's packets as events: when each was seen, and its outermost IP addresses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sharekit.errors import UsageError
from sharekit.ingest.capture import dissector, headers, records
from sharekit.ingest.capture.compiled import kernel
from sharekit.ingest.capture.octets import Bytes, Integers, copy, store8
from sharekit.ingest.capture.reader import Capture, open_capture
from sharekit.outsource.events import Columns, Events
from sharekit.outsource.series import ADDRESS_BYTES, SeriesList

_SIDES = {None: 0, "source": 0, "src": 0, "destination": 1, "dst": 1}


def packet_events(path: Path, series: SeriesList, columns: Columns) -> Iterator[Events]:
    by, amount = (name and name.lower() for name in (columns.by, columns.sum))
    if by not in _SIDES or amount not in (None, "bytes"):
        raise UsageError(
            f"{path} is a capture, which has no columns; "
            "it takes only --by source, --by destination and --sum bytes"
        )
    if not series.has_addresses:
        raise UsageError(
            f"{path} is a capture, and none of the series is an IP address or prefix; "
            "give a table that names them"
        )
    layers = dissector.empty_layers()
    with open_capture(path) as capture:
        for batch in capture.batches():
            packets = batch.packets
            first_headers = np.array([interface.first_header for interface in capture.interfaces])
            addresses = np.zeros((len(packets), ADDRESS_BYTES), np.uint8)
            _addresses(batch.data, packets, first_headers, _SIDES[by], layers, addresses.ravel())
            seconds = np.where(addresses[:, 0] > 0, _seconds(capture, packets), np.nan)
            amounts = packets[:, records.WIRE] if amount else np.ones(len(packets))
            yield Events(series.of_addresses(addresses), seconds, amounts.astype(np.float64))


def _seconds(capture: Capture, packets: Integers) -> Integers:
    high, low = packets[:, records.TIME_HIGH], packets[:, records.TIME_LOW]
    if not capture.is_pcapng:
        return high
    ticks = high.astype(np.uint64) << np.uint64(32) | low.astype(np.uint64)
    rates = np.array([min(i.ticks_per_second, 2**64 - 1) for i in capture.interfaces], np.uint64)
    offsets = np.array([interface.offset_s for interface in capture.interfaces])
    interface = packets[:, records.INTERFACE]
    seconds: Integers = (ticks // rates[interface]).astype(np.int64) + offsets[interface]
    return seconds


@kernel
def _addresses(
    data: Bytes, packets: Integers, first_headers: Integers, side: int, layers: Integers, out: Bytes
) -> None:
    for row in range(len(packets)):
        record = packets[row]
        offset = record[records.OFFSET]
        packet = data[offset : offset + record[records.CAPTURED]]
        expected = first_headers[record[records.INTERFACE]]
        count, _ = dissector.dissect(packet, record[records.WIRE], expected, layers)
        for layer in range(count):
            header = layers[layer, dissector.HEADER]
            if header == headers.IPV4 or header == headers.IPV6:
                version, first, width = (4, 12, 4) if header == headers.IPV4 else (6, 8, 16)
                at = layers[layer, dissector.START] + first + side * width
                if at + width <= layers[layer, dissector.STOP]:
                    store8(out, row * ADDRESS_BYTES, version)
                    copy(packet, at, out, row * ADDRESS_BYTES + 1, width)
                break
