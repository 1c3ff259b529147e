"""Which cells a kept column may release: those that parse as what it is said to be."""

import re
from collections.abc import Set

import numpy as np
import pyarrow as pa

from sharekit.anonymize.tables.vocabulary import public_words
from sharekit.encoding.kinds import Parsed
from sharekit.ingest import patterns
from sharekit.ingest.patterns import Mask, found, matches
from sharekit.ingest.schema import value_key

_PLAIN_NUMBER = r"-?[0-9]{1,19}(?:\.[0-9]{0,20})?"
# An address in decimal or hex, one that is cut short or defanged, and an AS number.
_DOT = r"(?:\.|[\[({](?:\.|dot)[\])}])"
_DISGUISED = (
    rf"[0-9a-fA-F]{{8}}|0[xX][0-9a-fA-F]{{5}}|[0-9]{_DOT}[0-9]{{1,3}}(?:{_DOT}[0-9xX*]|/[0-9])"
    r"|(?:^|[^A-Za-z])ASN?[ _-]?[0-9]{2}"
)
_TOO_LONG_FOR_A_NUMBER = r"[0-9]{21}|0[xX][0-9a-fA-F]{5}|.{48}"
# Numbered protocols, MPLS stacks such as 16-0-1, and nfdump's engine, 0/58.
_CODE = (
    r"-?[0-9]{1,7}(?:[.,][0-9]{1,3})?|[0-9]{1,7}-[0-7]-[01]|[0-9]{1,3}[-/][0-9]{1,3}"
    r"|0[xX][0-9a-fA-F]{1,4}"
)
# TCP flags and Argus's states and arrows; Zeek's history; Argus's own flags.
_FLAGS = (
    r"[.CEUAPRSFNM_|, ]{1,24}|[A-Z_]{1,6}|[<>?| -]{1,5}|who|[\^SHADFRCGTWIQXshadfrcgtwiqx]{1,200}"
    r"|(?:[A-Za-z*&@^]{1,2} +){0,3}[A-Za-z*&@^]{1,2}"
    r"|(?:(?:SYN|ACK|FIN|RST|PSH|URG|ECE|CWR)[|,+ ]?){1,8}"
)


def are_numbers(texts: pa.StringArray) -> Mask:
    numbers = matches(texts, _PLAIN_NUMBER)
    if not numbers.all():
        others = texts.filter(~numbers)
        valid = ~np.isnan(Parsed(others).numbers.values) | matches(others, "(?i:true|false|[tf])")
        numbers[~numbers] = valid & ~found(others, f"{patterns.IPV4}|{_TOO_LONG_FOR_A_NUMBER}")
    return numbers


def are_ports(texts: pa.StringArray) -> Mask:
    ports = matches(texts, r"-1|[0-9]{1,5}(?:[.,][0-9]{1,3})?|0[xX][0-9a-fA-F]{1,4}")
    ports[~ports] = are_public_words(texts.filter(~ports))
    return ports


def are_dates(texts: pa.StringArray) -> Mask:
    return Parsed(texts).dates.valid


def are_times(texts: pa.StringArray) -> Mask:
    times = are_numbers(texts)
    if not times.all():
        times[~times] = are_dates(texts.filter(~times))
    return times


def are_flags(texts: pa.StringArray) -> Mask:
    return matches(texts, f"{_FLAGS}|{_CODE}")


def are_public_words(texts: pa.StringArray) -> Mask:
    """One or several, as in Zeek's `ssl,http`, or a short code."""
    words = public_words()

    def is_public(text: str) -> bool:
        parts = re.split(r"[,\[\]\"]+", text.strip('[]"'))
        return all(value_key(part).lstrip("-").removeprefix("spicy_") in words for part in parts)

    public = matches(texts, _CODE)
    public[~public] = list(map(is_public, texts.filter(~public).to_pylist()))
    return public


def are_listed(texts: pa.StringArray, keys: Set[str]) -> Mask:
    cells = map(value_key, texts.to_pylist())
    return np.array([key in keys or key.removesuffix(".0") in keys for key in cells], bool)


def are_plain_words(texts: pa.StringArray) -> Mask:
    """For labels, which no list foresees: short text without an address, a domain or a digest."""
    telling = f"{patterns.ANY_ADDRESS}|{patterns.NAME}|{_DISGUISED}"
    return matches(texts, r"[^\x00-\x1f]{1,200}") & ~found(texts, telling)


def hold_no_address(texts: pa.StringArray) -> Mask:
    return ~found(texts, patterns.ANY_ADDRESS)
