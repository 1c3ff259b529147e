"""Invented identifiers. Of the real ones only the form is counted, such as IPv6 or blank."""

from functools import cache
from ipaddress import IPv4Address

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sharekit.encoding.kinds import Parsed
from sharekit.ingest import patterns
from sharekit.ingest.columns import Identifier, IdentifierType
from sharekit.ingest.patterns import matches

WORD, IPV4, IPV6, MAC, INTEGER, BLANK = range(6)
BLANKS = ("", "-", "(empty)", "?", "null")
FORMS = ("word", "IPv4", "IPv6", "MAC", "integer", *BLANKS)

# 198.18.0.0/15 (RFC 2544) has room for 32 columns of this many hosts.
_HOSTS = 4_096
_FIRST_ADDRESS = int(IPv4Address("198.18.0.0"))
# The sixteen that RFC 5398 keeps for documentation.
_FIRST_ASN = 64_496


def forms_of(parsed: Parsed, column: Identifier) -> NDArray[np.int64]:
    if column.type == "payload":
        return np.full(len(parsed.raw), BLANK)
    tests = {
        INTEGER: r"-?[0-9]+(?:\.0+)?",
        IPV4: patterns.IPV4,
        MAC: patterns.MAC,
        IPV6: patterns.IPV6,
    }
    forms = np.select([matches(parsed.texts, test) for test in tests.values()], list(tests), WORD)
    if column.type == "address":
        forms[forms == WORD] = IPV4
    blanks = np.asarray(pc.index_in(parsed.texts, pa.array(BLANKS)).fill_null(0))
    return np.where(parsed.blank, BLANK + blanks, forms)


def invent(
    column: Identifier,
    forms: NDArray[np.int64],
    *,
    place: int,
    row_numbers: NDArray[np.int64],
    rng: np.random.Generator,
) -> pa.StringArray:
    """Each `place` has a pool of its own, in which a few hosts are busy and most are not."""
    hosts = (_HOSTS ** rng.random(len(forms))).astype(np.int64)
    tokens = rng.bytes(8 * len(forms)).hex().encode()
    texts = pa.repeat("", len(forms))
    for form in np.unique(forms).tolist():
        if form >= BLANK:
            own = BLANKS[form - BLANK]
        elif column.type == "id" and form == INTEGER:
            own = pa.array(row_numbers).cast(pa.string())
        elif column.type == "id" and form == WORD:
            digits = pa.array(np.frombuffer(tokens, "S16")).cast(pa.string())
            own = pc.binary_join_element_wise("S", digits, "")
        else:
            own = _pool(column.type, form, place % 32).take(hosts)
        texts = pc.if_else(forms == form, own, texts)
    return texts


def invent_distinct(column: Identifier, forms: NDArray[np.int64], *, first: int) -> pa.StringArray:
    """A value of its own for each, numbered from `first`."""

    def text(number: int, form: int) -> str:
        is_address = column.type == "address" or form == IPV4
        if form == MAC:
            # Locally administered, so no maker's.
            return (0x02 << 40 | number).to_bytes(6).hex(":")
        if form == IPV6 or (is_address and form != INTEGER and number >= 32 * _HOSTS):
            return f"2001:db8:1::{number >> 16:x}:{number & 0xFFFF:x}"
        if form == INTEGER:
            return str(number + _FIRST_ADDRESS * is_address)
        return str(IPv4Address(_FIRST_ADDRESS + number)) if is_address else f"series-{number}"

    return pa.array(list(map(text, range(first, first + len(forms)), forms.tolist())), pa.string())


@cache
def _pool(kind: IdentifierType, form: int, place: int) -> pa.StringArray:
    def text(host: int) -> str:
        address = _FIRST_ADDRESS + place * _HOSTS + host
        if kind == "mask":
            return "15" if form == INTEGER else "255.254.0.0"
        if kind == "asn":
            return f"{'' if form == INTEGER else 'AS'}{_FIRST_ASN + host % 16}"
        if form == INTEGER:
            return str(address if kind == "address" else host)
        if form == MAC or kind == "mac":
            # RFC 7042 keeps these for documentation.
            return f"00:00:5e:00:53:{(host + 64 * place) % 256:02x}"
        if form == IPV6:
            return f"2001:db8::{place + 1:x}:{host:x}"
        if form == IPV4:
            return str(IPv4Address(address))
        return f"name-{host}.example" if kind == "name" else f"text-{host}"

    return pa.array(list(map(text, range(_HOSTS + 1))))
