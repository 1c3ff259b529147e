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
_HEX = "0-9a-fA-F"
# Each starts with a plain character class, which lets the search skip ahead quickly.
_PATTERNS = {
    # One more dotted number is a port, as tcpdump writes it; two or more make an OID.
    IPV4: re.compile(
        r"(\d(?<!\d\d)(?<!\d\.\d)\d{0,2}+\.\d{1,3}+\.\d{1,3}+\.\d{1,3}+(?!\d|\.\d+\.\d)"
        rf"(?:{re.escape(_REVERSE_ZONE)}|{_LENGTH}))",
        re.ASCII,
    ),
    # Pseudonyms start with fd, fe or ff. Global addresses are matched only to be listed.
    IPV6: re.compile(
        rf"([fF23](?=...:)(?:(?<=[fF])[d-fD-F]|(?<=[23])(?<![\w:].)[{_HEX}])[{_HEX}]{{2}}"
        rf":[{_HEX}:]{{1,200}}{_LENGTH})",
        re.ASCII,
    ),
}
_PORT = re.compile(r":\d{0,5}:?")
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
        self._replacements: dict[str, str] = {}
        self._outcomes: dict[str, str] = {}  # Of the tokens that were not restored.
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
        if len(self._replacements) > _MOST_REMEMBERED:
            self._replacements, self._outcomes = {}, {}
        # IPv6 comes last, because a restored IPv6 address may end in a true IPv4 address.
        return self._restore_family(self._restore_family(text, IPV4), IPV6)

    def _restore_family(self, text: str, width: int) -> str:
        parts = _PATTERNS[width].split(text)
        tokens = parts[1::2]
        replacements = [*map(self._replacements.get, tokens)]
        if None in replacements:
            new = (token for token, known in zip(tokens, replacements, strict=True) if not known)
            self._learn([*dict.fromkeys(new)], width)
        parts[1::2] = [
            known or self._replacements[token]
            for token, known in zip(tokens, replacements, strict=True)
        ]
        left = [*filter(None, map(self._outcomes.get, tokens))]
        self.counts.update(left, restored=len(tokens) - len(left))
        return "".join(parts)

    def _learn(self, tokens: list[str], width: int) -> None:
        readings = {token: [*_readings(token, width)] for token in tokens}
        every = [reading for options in readings.values() for reading in options]
        restored = dict(zip(every, _restore_each(every, self._migrations[width]), strict=True))
        for token, options in readings.items():
            if reading := next((option for option in options if restored[option]), None):
                self._replacements[token] = restored[reading] + self._rest(reading.rest)
            else:
                self._replacements[token], self._outcomes[token] = self._leave(token, options)

    def _leave(self, token: str, readings: list[_Reading]) -> tuple[str, str]:
        """The replacement and outcome of a token that cannot be restored."""
        plausible = bool(readings) and _could_be_pseudonym(readings[0].address)
        if not readings or (readings[0].rest and not plausible):
            # Perhaps a line number or the like, with an address after its colon.
            head, colon, rest = token.partition(":")
            return head + colon + self._rest(rest), "no address"
        _, _, text, suffix, rest = readings[0]
        outcome = "unmapped" if plausible else "foreign"
        self._list(outcome, text + suffix)
        return text + suffix + (FLAG if plausible else "") + self._rest(rest), outcome

    def _rest(self, rest: str) -> str:
        return self._restore_family(rest, IPV6) if rest.count(":") >= 2 else rest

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
        # The start of an unknown group can spell a well-known one, so only a port may follow that.
        elif address[0] != 0xFF or _PORT.fullmatch(text, len(start)):
            yield _Reading(address, None, start, "", token[len(start) :])


def _restore_each(readings: list[_Reading], migration: Migration) -> Iterator[str]:
    """Each reading with its true address, or nothing if it has none."""
    width = migration.hosts.shape[1]
    shown = from_bytes(b"".join(reading.address for reading in readings), width)
    hosts, is_host = migration.restore(shown)
    starts, in_group = migration.restore_in_groups(shown)
    for row, reading in enumerate(readings):
        bits = reading.block_bits
        if bits is not None and _is_unchanged_block(reading.address, bits):
            yield reading.text + reading.suffix
        elif bits is not None and (bits < migration.prefix_bits or not in_group[row]):
            yield ""
        elif bits is not None and not (shown[row] & ~prefix_mask(width, bits)).any():
            yield _spell(starts[row] & prefix_mask(width, bits), reading)
        else:  # A host, perhaps with its network's length.
            yield _spell(hosts[row], reading) if is_host[row] else ""


def _could_be_pseudonym(address: bytes) -> bool:
    row = from_bytes(address, len(address))
    return bool(in_pool(row)[0] or classify(row)[0] != Class.ORDINARY)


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
