"""Put true addresses back into the real view's report. What cannot be mapped back is flagged."""

import codecs
import ipaddress
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from sharekit.anonymize import spellings
from sharekit.anonymize.alignment import TsharkTables
from sharekit.anonymize.migration import Migration, in_pool
from sharekit.anonymize.spellings import Reading, Window
from sharekit.anonymize.tables.aliases import ALIAS, Aliases
from sharekit.ingest.hosts.addresses import (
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

FLAG = "[unmapped]"
_MOST_LISTED = 1000
_MOST_REMEMBERED = 500_000
_BLOCK_BYTES = 1 << 20

_LONGEST_TOKEN = 4096
_INTEGER = re.compile(r"(?<![\w.])([1-9]\d{7,9})(?!\w|\.0*[1-9])", re.ASCII)
# Blocks that hold the same addresses before and after migration.
_WHOLE_CLASSES = "0.0.0.0/0 224.0.0.0/4 169.254.0.0/16 ff00::/8 ff02::/16 fe80::/10 fe80::/64"


def wide_encoding(head: bytes) -> str | None:
    """The usual encodings that do not extend ASCII. PowerShell writes UTF-16."""
    # UTF-32's little-endian mark starts with UTF-16's.
    names = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
    return next((name for name in names if head.startswith("\ufeff".encode(name))), None)


class Restorer:
    """Maps back text, or serves as the address map for a capture, and keeps count."""

    def __init__(
        self,
        migrations: Mapping[int, Migration],
        aliases: Aliases | None = None,
        *,
        integers: bool = False,
    ) -> None:
        """A table may have had names in its address columns, or addresses as whole numbers."""
        self._migrations, self._aliases, self._integers = migrations, aliases, integers
        self._reads_bytes = False  # Whether each character of the text stands for one byte.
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
        block = report.read(max(_BLOCK_BYTES, len(codecs.BOM_UTF32)))
        encoding = wide_encoding(block) or "latin-1"
        decoder, held = codecs.getincrementaldecoder(encoding)("surrogatepass"), ""
        tables, self._reads_bytes = TsharkTables(), encoding == "latin-1"

        def restore(text: str) -> bytes:
            return tables.realign(text, self.restore_text(text)).encode(encoding, "surrogatepass")

        while block:
            text = held + decoder.decode(block)
            # Hold back the line, or at least the address, that the next block may complete.
            tail = text[-_LONGEST_TOKEN:]
            whole = (
                tail.rfind("\n") + 1
                or len(tail.rstrip(spellings.TOKEN_CHARACTERS + " "))  # A netmask may follow.
                or (tail.rfind(" ") + 1 if len(tail) == _LONGEST_TOKEN else 0)
            )
            cut = len(text) - len(tail) + whole
            yield restore(text[:cut])
            held, block = text[cut:], report.read(_BLOCK_BYTES)
        yield restore(held) + decoder.getstate()[0]

    def restore_text(self, text: str) -> str:
        if len(self._replacements) > _MOST_REMEMBERED:
            self._replacements, self._outcomes = {}, {}
        parts = spellings.REVERSE_NAME.split(text) if ".arpa" in text.lower() else [text]
        # IPv6 comes last, because a restored IPv6 address may end in a true IPv4 address.
        parts[::2] = [self._restore_family(self._restore_family(p, IPV4), IPV6) for p in parts[::2]]
        parts[1::2] = map(self._restore_reverse_name, parts[1::2])
        text = "".join(parts)
        return self.restore_aliases(self._restore_integers(text) if self._integers else text)

    def restore_aliases(self, text: str) -> str:
        def restore(match: re.Match[str]) -> str:
            name = self._aliases.restore(match[0]) if self._aliases else match[0]
            self.counts["restored"] += name != match[0]
            return name.encode().decode("latin-1") if self._reads_bytes else name

        return ALIAS.sub(restore, text) if self._aliases else text

    def _restore_integers(self, text: str) -> str:
        """Only those that the trace holds, since any other number may be a count or a time."""
        parts = _INTEGER.split(text)
        numbers = np.array(parts[1::2], np.int64)
        rows = from_bytes(np.where(numbers < 2**32, numbers, 0).astype(">u4").tobytes(), IPV4)
        restored, known = self._migrations[IPV4].restore(rows)
        for row in np.flatnonzero(known & (classify(rows) != Class.FIXED)).tolist():
            parts[2 * row + 1] = str(int.from_bytes(restored[row].tobytes()))
            self.counts["restored"] += 1
        return "".join(parts)

    def _restore_reverse_name(self, name: str) -> str:
        if name not in self._replacements:
            reading = spellings.read_reverse_name(name)
            self._settle(
                {name: [reading] if reading else []}, len(reading.address) if reading else IPV4
            )
        self.counts[self._outcomes.get(name, "restored")] += 1
        return self._replacements[name]

    def _restore_family(self, text: str, width: int) -> str:
        parts = spellings.TOKENS[width].split(text)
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
        runs = {t: spellings.windows(t) for t in tokens if width == IPV4 and spellings.is_run(t)}
        self._settle({t: [*spellings.readings(t, width)] for t in tokens if t not in runs}, width)
        if runs:
            self._learn_runs(runs)

    def _learn_runs(self, runs: Mapping[str, tuple[list[Window], Window | None]]) -> None:
        """In a run of dotted numbers, the addresses are the windows that the trace holds."""
        addresses = [*{window.address for every, _ in runs.values() for window in every}]
        rows = from_bytes(b"".join(addresses), IPV4)
        in_trace = self._migrations[IPV4].restore(rows)[1] & (classify(rows) != Class.FIXED)
        held, chosen = set(itertools.compress(addresses, in_trace)), {}
        for token, (every, usual) in runs.items():
            found = sorted(window for window in every if window.address in held)
            if usual and all(w.stop <= usual.start for w in found):
                found.append(usual)
            chosen[token] = found
        pieces = {token[w.start : w.stop] for token, found in chosen.items() for w in found}
        self._learn(sorted(piece for piece in pieces if piece not in self._replacements), IPV4)
        for token, found in chosen.items():
            if any(first.stop > second.start for first, second in itertools.pairwise(found)):
                self._replacements[token], self._outcomes[token] = token + FLAG, "unmapped"
                self._list("unmapped", token)
                continue
            parts: list[str] = []
            done = 0
            for start, stop, _ in found:
                parts += token[done:start], self._replacements[token[start:stop]]
                done = stop
                if outcome := self._outcomes.get(token[start:stop]):
                    self._outcomes[token] = outcome
            self._replacements[token] = "".join(parts) + token[done:]
            if not found:
                self._outcomes[token] = "no address"

    def _settle(self, readings: Mapping[str, list[Reading]], width: int) -> None:
        every = [reading for options in readings.values() for reading in options]
        restored = dict(zip(every, _restore_each(every, self._migrations[width]), strict=True))
        for token, options in readings.items():
            if reading := next((option for option in options if restored[option]), None):
                self._replacements[token] = restored[reading] + self._rest(reading.rest)
            else:
                self._replacements[token], self._outcomes[token] = self._leave(token, options)

    def _leave(self, token: str, readings: list[Reading]) -> tuple[str, str]:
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


def _restore_each(readings: list[Reading], migration: Migration) -> Iterator[str]:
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


def _spell(address: Addresses, reading: Reading) -> str:
    if address.tobytes() == reading.address:
        return reading.text + reading.suffix
    if reading.text.lower().endswith(".arpa"):
        return spellings.respell_reverse_name(reading.text, address.tobytes())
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
