"""Put true addresses back into the real view's report. What cannot be mapped back is flagged."""

import codecs
import ipaddress
import re
import socket
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

from sharekit.anonymize.addresses import (
    IPV4,
    IPV6,
    MAC,
    NETWORKS,
    Addresses,
    Class,
    classify,
    from_bytes,
    prefix_mask,
    to_text,
)
from sharekit.anonymize.alignment import TsharkTables
from sharekit.anonymize.migration import Migration, in_pool

FLAG = "[unmapped]"
_MOST_LISTED = 1000
_MOST_REMEMBERED = 500_000
_BLOCK_BYTES = 1 << 20

# JSON may escape the slash. A slash before a netmask or another address starts no length.
_LENGTH = r"(?:\\?/\d{1,3}(?!\.?\d))?"
_REVERSE_ZONE = ".in-addr.arpa"
_PATTERNS = {
    # One more dotted number is a port, as tcpdump writes it; two or more make an OID.
    IPV4: re.compile(
        r"(\d(?<!\d\d)(?<!\d\.\d)\d{0,2}(?:\.\d{1,3}){3}(?!\d|\.\d+\.\d)"
        rf"(?:{re.escape(_REVERSE_ZONE)}|{_LENGTH}))",
        re.ASCII,
    ),
    # Pseudonyms start with fd, fe or ff. Global addresses are matched only to be listed.
    IPV6: re.compile(
        rf"((?:f[d-f][0-9a-f]{{2}}|(?<![\w:])[23][0-9a-f]{{3}}):[0-9a-f:]{{1,200}}{_LENGTH})",
        re.ASCII | re.IGNORECASE,
    ),
}
_TOKEN = re.compile(r"([^/\\]+)(?:(\\?/)(\d+))?")
_TOKEN_CHARACTERS = "0123456789abcdefABCDEF.:/\\" + _REVERSE_ZONE
_LONGEST_TOKEN = 4096
# Blocks that hold the same addresses before and after migration.
_WHOLE_CLASSES = "0.0.0.0/0 224.0.0.0/4 169.254.0.0/16 ff00::/8 ff02::/16 fe80::/10 fe80::/64"


class _Reading(NamedTuple):
    """One way to read the start of a token."""

    address: bytes
    block_bits: int | None
    text: str
    suffix: str  # A block's length as it was written.
    rest: str


def wide_encoding(head: bytes) -> str | None:
    """UTF-16, as PowerShell writes it, is the one usual encoding that does not extend ASCII."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(head[:2])


class Restorer:
    """Maps back text, or serves as the address map for a capture, and keeps count."""

    def __init__(self, migrations: Mapping[int, Migration]) -> None:
        self._migrations = migrations
        self._remembered: dict[str, tuple[str, str]] = {}
        self.counts: Counter[str] = Counter()
        # The first distinct addresses that were "unmapped" (they look like pseudonyms, but are not
        # in the trace) or "foreign" (they cannot be pseudonyms).
        self.listed: dict[str, dict[str, None]] = {"unmapped": {}, "foreign": {}}

    def __call__(self, pseudonyms: Addresses) -> Addresses:
        if pseudonyms.shape[1] == MAC:
            return pseudonyms
        restored, known = self._migrations[pseudonyms.shape[1]].restore(pseudonyms)
        self.counts.update(restored=int(known.sum()), unmapped=int((~known).sum()))
        for address in pseudonyms[~known][:_MOST_LISTED]:
            self._list("unmapped", to_text(address))
        return restored

    def restore_stream(self, report: BinaryIO) -> Iterator[bytes]:
        """Everything but the addresses, and their padding in tshark's tables, stays as it is."""
        block = report.read(_BLOCK_BYTES)
        encoding = wide_encoding(block) or "latin-1"
        decoder, held = codecs.getincrementaldecoder(encoding)("surrogatepass"), ""
        tables = TsharkTables()

        def restore(text: str) -> bytes:
            return tables.realign(text, self.restore_text(text)).encode(encoding, "surrogatepass")

        while block:
            text = held + decoder.decode(block)
            # Hold back the line, or at least the address, that the next block may complete.
            tail = text[-_LONGEST_TOKEN:]
            cut = (
                len(text)
                - len(tail)
                + (tail.rfind("\n") + 1 or len(tail.rstrip(_TOKEN_CHARACTERS)))
            )
            yield restore(text[:cut])
            held, block = text[cut:], report.read(_BLOCK_BYTES)
        yield restore(held) + decoder.getstate()[0]

    def restore_text(self, text: str) -> str:
        # IPv6 comes last, because a restored IPv6 address may end in a true IPv4 address.
        return self._restore_family(self._restore_family(text, IPV4), IPV6)

    def _restore_family(self, text: str, width: int) -> str:
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered = {}
        remembered, parts = self._remembered, _PATTERNS[width].split(text)
        tokens = Counter(parts[1::2])
        if new := [token for token in tokens if token not in remembered]:
            remembered |= self._resolve(new, width)
        for token, count in tokens.items():
            self.counts[remembered[token][1]] += count
        parts[1::2] = [remembered[token][0] for token in parts[1::2]]
        return "".join(parts)

    def _resolve(self, tokens: list[str], width: int) -> dict[str, tuple[str, str]]:
        """Each token's replacement and outcome."""
        migration = self._migrations[width]
        readings = [list(_readings(token, width)) for token in tokens]
        flat = from_bytes(b"".join(r.address for options in readings for r in options), width)
        (hosts, is_host), (starts, in_group) = (
            migration.restore(flat),
            migration.restore_in_groups(flat),
        )
        plausible = in_pool(flat) | (classify(flat) != Class.ORDINARY)

        def restored(reading: _Reading, row: int) -> str | None:
            bits = reading.block_bits
            if bits is None:
                return _spell(hosts[row], reading) if is_host[row] else None
            if _is_unchanged_block(reading.address, bits):
                return reading.text + reading.suffix
            if bits < migration.prefix_bits or not in_group[row]:
                return None
            mask = prefix_mask(width, bits)
            if not (flat[row] & ~mask).any():
                return _spell(starts[row] & mask, reading)
            return _spell(hosts[row], reading) if is_host[row] else None

        resolved, first_row = {}, 0
        for token, options in zip(tokens, readings, strict=True):
            for row, reading in enumerate(options, first_row):
                if (text := restored(reading, row)) is not None:
                    resolved[token] = text + self._rest(reading.rest, width), "restored"
                    break
            else:
                resolved[token] = self._leave(token, options, options and plausible[first_row])
            first_row += len(options)
        return resolved

    def _leave(self, token: str, readings: list[_Reading], plausible: object) -> tuple[str, str]:
        if not readings or (readings[0].rest and not plausible):
            # Perhaps a line number or the like, with an address after its colon.
            head, colon, rest = token.partition(":")
            return head + colon + self._rest(rest, IPV6), "no address"
        _, _, text, suffix, rest = readings[0]
        outcome = "unmapped" if plausible else "foreign"
        self._list(outcome, text + suffix)
        return text + suffix + (FLAG if plausible else "") + self._rest(rest, IPV6), outcome

    def _rest(self, rest: str, width: int) -> str:
        return self._restore_family(rest, width) if rest.count(":") >= 2 else rest

    def _list(self, outcome: str, text: str) -> None:
        if len(self.listed[outcome]) < _MOST_LISTED:
            self.listed[outcome][text] = None


def _readings(token: str, width: int) -> Iterator[_Reading]:
    """The longest comes first. tshark joins a port to an IPv6 address with just a colon."""
    text, slash, digits = _TOKEN.findall(token)[0]
    suffix = slash + digits
    # A number too large for a length is a port or a path.
    bits = int(digits) if digits and int(digits) < 8 * width else None
    if width == IPV4:
        octets = [int(octet) for octet in text.removesuffix(_REVERSE_ZONE).split(".")]
        if max(octets) < 256:
            address = bytes(octets[:: -1 if text.endswith(_REVERSE_ZONE) else 1])
            yield _Reading(address, bits, text, suffix, "")
        return
    groups = text.split(":")
    for count in range(min(len(groups), 9), 2, -1):
        start = ":".join(groups[:count])
        try:
            address = socket.inet_pton(socket.AF_INET6, start)
        except OSError:
            continue
        if start == text:
            yield _Reading(address, bits, text, suffix, "")
        elif not start.endswith("::") or text == start + ":":
            yield _Reading(address, None, start, "", token[len(start) :])


def _spell(address: Addresses, reading: _Reading) -> str:
    if address.tobytes() == reading.address:
        return reading.text + reading.suffix
    if reading.text.endswith(_REVERSE_ZONE):
        return to_text(address[::-1]) + _REVERSE_ZONE
    return to_text(address) + reading.suffix


_FIXED_BLOCKS = {
    w: [*map(ipaddress.ip_network, NETWORKS[w][Class.FIXED].split())] for w in NETWORKS
}


def _is_unchanged_block(address: bytes, bits: int) -> bool:
    """True for a whole class, and for a block around a fixed address, such as 224.0.0.0/24."""
    if 0 < address[0] < 224 and address[0] not in (127, 169):
        return False
    block = ipaddress.ip_network((address, bits), strict=False)
    holds_fixed = any(block.overlaps(fixed) for fixed in _FIXED_BLOCKS[len(address)])
    return str(block) in _WHOLE_CLASSES.split() or (bits >= 16 and holds_fixed) or block.is_loopback
