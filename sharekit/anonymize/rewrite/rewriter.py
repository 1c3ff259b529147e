"""Stream one capture to any number of releases, each under its own address map."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sharekit.anonymize.remembered import Pseudonyms
from sharekit.anonymize.rewrite import patch, policy, strip
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.anonymize.summaries import CaptureSummary
from sharekit.errors import InputError
from sharekit.ingest.capture import dissector, envelope, expect, headers, records
from sharekit.ingest.capture.envelope import Interface
from sharekit.ingest.capture.octets import Bytes, Integers
from sharekit.ingest.capture.reader import Batch, Capture
from sharekit.ingest.hosts import addresses
from sharekit.ingest.hosts.addresses import IPV4, IPV6, MAC, AddressMap
from sharekit.ingest.hosts.numbering import AddressTable
from sharekit.progress import Progress, silent

_SITES = {IPV4: policy.IPV4_SITES, IPV6: policy.IPV6_SITES, MAC: policy.MAC_SITES}


@dataclass(frozen=True)
class Release:
    write: Callable[[bytes | memoryview], object]
    pseudonyms: AddressMap
    # A solicited-node group takes the new low bits of the first host that it is asked about.
    groups_follow_hosts: bool = False


class Rewriter:
    """One pass over a capture: either `survey` or `rewrite`."""

    def __init__(
        self,
        capture: Capture,
        rules: Policy,
        *,
        disguise: Disguise | None = None,
        progress: Progress = silent,
    ) -> None:
        if rules.strict != (disguise is not None):
            raise ValueError("a strict policy and a disguise go together")
        self._tables = {width: AddressTable(width) for width in _SITES}
        self._capture, self._disguise, self._progress = capture, disguise, progress
        self._merge_interfaces = rules.constant_circuits
        hide_radio = rules.strict or rules.constant_circuits
        options = (capture.is_pcapng, rules.keep_payload, rules.strict, hide_radio)
        self._rules = (*options, *_tables_of(rules), dissector.empty_layers())
        self._interfaces = np.empty((0, 2), np.int64)
        self._described = 0
        self._written: dict[object, int] = {}
        self._out = np.empty(0, np.uint8)
        self._lists = np.empty((policy.LISTS, 0), np.int32)
        self._lengths = np.zeros(policy.LISTS, np.int64)
        self._tally = np.zeros(strip.HEADERS_SEEN + len(headers.LAYOUTS), np.int64)

    @property
    def addresses(self) -> dict[int, Bytes]:
        """The distinct addresses met so far, by family."""
        return {width: table.addresses for width, table in self._tables.items()}

    def survey(self) -> dict[int, Bytes]:
        """Collect the addresses, and write nothing."""
        for _ in self._stripped(lambda envelope: None, "Reading addresses"):
            self._number_addresses()
        return self.addresses

    def rewrite(self, releases: Sequence[Release]) -> CaptureSummary:
        def write_to_all(data: bytes) -> None:
            for release in releases:
                release.write(data)

        mapped = [{width: Pseudonyms(width) for width in _SITES} for _ in releases]
        for size in self._stripped(write_to_all, "Rewriting packets"):
            known = {width: len(table) for width, table in self._tables.items()}
            numbers = self._number_addresses()
            if self._disguise:
                transports = self._rows(policy.TRANSPORTS, strip.TRANSPORT_COLUMNS)
                ids, hops = self._list(policy.ID_SITES), self._list(policy.HOPS_SITES)
                self._disguise.renumber(self._out, ids, hops, transports)
            for release, pseudonyms in zip(releases, mapped, strict=True):
                for width, table in self._tables.items():
                    if len(table) > known[width]:
                        new = table.addresses[known[width] :]
                        pseudonyms[width].extend(release.pseudonyms(new))
                if release.groups_follow_hosts and self._lengths[policy.SOLICITATIONS]:
                    self._follow_hosts(numbers[IPV6], known[IPV6], pseudonyms[IPV6].rows)
                self._patch(numbers, pseudonyms)
                release.write(self._out[:size].data)
        return self._summary()

    def _stripped(self, write_envelope: Callable[[bytes], None], stage: str) -> Iterator[int]:
        """Strip each batch into `_out` and yield its size, writing the envelope as it is needed."""
        capture = self._capture
        if capture.is_pcapng:
            write_envelope(envelope.section_block())
        for batch in capture.batches():
            if not capture.is_pcapng:
                self._refuse_if_unread(capture.interfaces[0].first_header == expect.UNKNOWN)
            self._describe_interfaces(write_envelope)
            if self._disguise:
                self._disguise.shift_times(batch.packets, capture)
            yield self._strip(batch)
            self._progress(stage, capture.packets_read, None)
        self._describe_interfaces(write_envelope)
        self._refuse_if_unread(0 < capture.packets_read == self._tally[strip.UNREAD_LINKS])

    def _strip(self, batch: Batch) -> int:
        # Kernels check no bounds. No packet adds more entries to a list than it has bytes.
        captured = int(batch.packets[:, records.CAPTURED].sum())
        most = captured + records.MOST_FRAMING_BYTES * len(batch.packets)
        if len(self._out) < most:
            self._out = np.empty(2 * most, np.uint8)
            self._lists = np.empty((policy.LISTS, 2 * most), np.int32)
        self._lengths[:] = 0
        results = (self._out, self._lists, self._lengths, self._tally)
        return strip.strip(batch.data, batch.packets, self._interfaces, *self._rules, *results)

    def _describe_interfaces(self, write: Callable[[bytes], None]) -> None:
        interfaces = self._capture.interfaces
        if len(interfaces) > len(self._interfaces):
            self._interfaces = np.resize(self._interfaces, (2 * len(interfaces), 2))
        for number in range(self._described, len(interfaces)):
            interface = interfaces[number]
            identity = interface if self._merge_interfaces else number
            if identity not in self._written:
                self._written[identity] = len(self._written)
                write(self._description(interface))
            self._interfaces[number] = interface.first_header, self._written[identity]
        self._described = len(interfaces)

    def _description(self, interface: Interface) -> bytes:
        if not self._capture.is_pcapng:
            return envelope.pcap_header(interface)
        shifted = self._disguise.shift_interface(interface) if self._disguise else interface
        return envelope.interface_block(shifted)

    def _list(self, which: int) -> Integers:
        return self._lists[which, : self._lengths[which]]

    def _rows(self, which: int, columns: int) -> Integers:
        return self._list(which).reshape(-1, columns)

    def _invert_teredo_origins(self) -> None:
        if self._lengths[policy.INVERTED_SITES]:
            self._out[self._list(policy.INVERTED_SITES)[:, None] + np.arange(IPV4)] ^= 0xFF

    def _number_addresses(self) -> dict[int, Integers]:
        self._invert_teredo_origins()
        return {
            width: table.number(self._out, self._list(_SITES[width]))
            for width, table in self._tables.items()
        }

    def _follow_hosts(self, numbers: Integers, known: int, pseudonyms: Bytes) -> None:
        # A group gets one pseudonym, settled where it first appears, however batches fall.
        rows = self._rows(policy.SOLICITATIONS, strip.SOLICITATION_COLUMNS)
        group_sites, host_sites = np.searchsorted(self._list(policy.IPV6_SITES), rows).T
        groups, hosts = numbers[group_sites], numbers[host_sites]
        highest_before = np.maximum(np.maximum.accumulate(numbers)[group_sites - 1], known - 1)
        real = self._tables[IPV6].addresses
        follows = (groups > highest_before) & (real[groups, 13:] == real[hosts, 13:]).all(axis=1)
        follows &= addresses.classify(real[groups]) == addresses.Class.SOLICITED_NODE
        pseudonyms[groups[follows], 13:] = pseudonyms[hosts[follows], 13:]

    def _patch(self, numbers: dict[int, Integers], pseudonyms: dict[int, Pseudonyms]) -> None:
        for width, which in _SITES.items():
            flat = pseudonyms[width].rows.reshape(-1)
            patch.write_addresses(self._out, self._list(which), numbers[width], flat, width)
        self._invert_teredo_origins()
        patch.derive_fields(
            self._out,
            self._rows(policy.ECHOES, strip.ECHO_COLUMNS),
            self._rows(policy.SCAN_IDS, strip.SCAN_ID_COLUMNS),
            self._rows(policy.GROUP_MACS, strip.GROUP_MAC_COLUMNS),
            self._list(policy.IPV4_HEADERS),
            self._rows(policy.CHECKSUMS, strip.CHECKSUM_COLUMNS),
        )

    def _unknown_link_types(self) -> tuple[str, ...]:
        unknown = (i for i in self._capture.interfaces if i.first_header == expect.UNKNOWN)
        return tuple(sorted({interface.link_name for interface in unknown}))

    def _refuse_if_unread(self, unread: bool) -> None:
        if unread:
            raise InputError(
                f"no packet in {self._capture.name} is understood: its link type is "
                f"{', '.join(self._unknown_link_types()[:5])}; capture or convert it as Ethernet, "
                "raw IP, loopback, Linux SLL or SLL2, or 802.11"
            )

    def _summary(self) -> CaptureSummary:
        tally = self._tally.tolist()
        seen = zip(headers.LAYOUTS, tally[strip.HEADERS_SEEN :], strict=True)
        return CaptureSummary(
            packets=self._capture.packets_read,
            **addresses.count_addresses(self.addresses),
            bytes_kept=tally[strip.BYTES_OUT],
            bytes_cut=tally[strip.BYTES_IN] - tally[strip.BYTES_OUT],
            protocols=tuple(dict.fromkeys(layout.protocol for layout, count in seen if count)),
            unknown_protocol=tally[expect.UNKNOWN],
            malformed=tally[expect.MALFORMED],
            cut_short=tally[dissector.CUT_SHORT],
            too_deep=tally[dissector.TOO_DEEP],
            unknown_link=tally[strip.UNREAD_LINKS],
            unknown_link_types=self._unknown_link_types(),
            ends_mid_packet=self._capture.ends_mid_packet,
        )


@functools.cache
def _tables_of(rules: Policy) -> tuple[Bytes, Integers]:
    """Building them takes longer than rewriting a small file."""
    return rules.masks(), rules.sites()
