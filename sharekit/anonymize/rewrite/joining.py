"""Write captures that are already rewritten as one, with no sign of where each began or ended."""

import numpy as np

from sharekit.anonymize.writing import Write
from sharekit.ingest.capture import envelope, records
from sharekit.ingest.capture.compiled import kernel
from sharekit.ingest.capture.octets import Bytes, Integers, copy
from sharekit.ingest.joined import JoinedCapture
from sharekit.progress import Progress


def write_joined(capture: JoinedCapture, write: Write, progress: Progress) -> None:
    describe = envelope.interface_block if capture.is_pcapng else envelope.pcap_header
    described, out = 0, np.empty(0, np.uint8)
    if capture.is_pcapng:
        write(envelope.section_block())
    for batch in capture.batches():
        write(b"".join(map(describe, capture.interfaces[described:])))
        described = len(capture.interfaces)
        most = len(batch.data) + records.MOST_FRAMING_BYTES * len(batch.packets)
        if len(out) < most:  # Kernels check no bounds.
            out = np.empty(2 * most, np.uint8)
        write(out[: _copy_packets(batch.data, batch.packets, capture.is_pcapng, out)].data)
        progress("Joining packets", capture.packets_read, None)


@kernel
def _copy_packets(data: Bytes, packets: Integers, pcapng: bool, out: Bytes) -> int:
    at = 0
    for row in range(len(packets)):
        record = packets[row]
        size = int(record[records.CAPTURED])
        base = at + (records.PCAPNG_RECORD_BYTES if pcapng else records.PCAP_RECORD_BYTES)
        copy(data, record[records.OFFSET], out, base, size)
        at = records.frame(out, at, record, size, record[records.INTERFACE], pcapng)
    return at
