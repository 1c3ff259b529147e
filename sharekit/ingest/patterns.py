"""What the text of one cell can look like. Each pattern suits both `re` and Arrow's RE2."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
HEX = r"0[xX][0-9a-fA-F]{1,15}"
INFINITY = r"(?i:[+-]?inf(?:inity)?)"
BLANK = r"(?i:|-|--|\?|na|nan|n/a|null|\(empty\)|\\N|#n/a|#value!|#div/0!|#ref!|#name\?|#num!)"

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_HEXTETS = r"[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{1,4})*"
IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
IPV6 = (
    r"\b(?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}\b"
    rf"|\b{_HEXTETS}::(?:{_HEXTETS}\b|\B)|\B::(?:{_HEXTETS}\b|\B)"
)
MAC = r"[0-9a-fA-F]{2}(?:[:-][0-9a-fA-F]{2}){5}|\b[0-9a-fA-F]{4}(?:\.[0-9a-fA-F]{4}){2}\b"
# Host names often spell an address with dashes.
ANY_ADDRESS = rf"{MAC}|[0-9]{{1,3}}(?:[._-][0-9]{{1,3}}){{3}}|{IPV6}"
_ENDINGS = (
    "com|net|org|edu|gov|mil|io|co|biz|info|arpa|local|lan|corp|internal|intranet|home|cloud"
    "|uk|de|fr|nl|it|es|ch|at|pl|cz|se|ru|cn|jp|kr|in|br|au|ca|us|eu"
)
# Unmistakable in any letter case, also inside other text.
DOMAIN = rf"(?:[A-Za-z0-9][A-Za-z0-9-]*\.)+(?i:{_ENDINGS})\b"
ACCOUNT = r"[\w.+-]+@[\w.-]+|[a-zA-Z]+://\S+|[\w.-]+\\[\w.$\\-]+"
_HOST = (
    r"(?i:\b(?:desktop|laptop|win)-[a-z0-9]{5}"
    r"|\b(?:host|pc|ws|wks|srv|server|dc|vm|node|user|usr|as)[-_]?[0-9]+\b)|\w\$$"
)
# Also paths, parts of addresses, addresses as one number, and digests or UUIDs.
NAME = (
    rf"{DOMAIN}|{ACCOUNT}|{_HOST}|[A-Za-z0-9]\.[a-z]{{2,}}(?:\b|_)|[A-Z0-9]\.[A-Z]{{2,}}$|://"
    r"|(?:[\w-]{3,}\.){2}[A-Za-z]{2}|^~?/\w+[/.]|[0-9]{1,3}(?:\.[0-9]{1,3}){1,2}(?:\.[*xX]|/[0-9])"
    r"|[0-9]{8}|(?:\b|_|0[xX])[0-9a-fA-F]{8}(?:\b|_)|[0-9a-fA-F]{12}"
)
FLAGS = r"[A-Za-z0-9.^_*<>?| -]{0,64}"


def found(texts: pa.Array, pattern: str) -> Mask:
    """Which of the texts hold the pattern somewhere."""
    return np.asarray(pc.match_substring_regex(texts, pattern), dtype=bool)


def matches(texts: pa.Array, pattern: str) -> Mask:
    return found(texts, f"^(?:{pattern})$")


def stripped(texts: pa.Array) -> pa.Array:
    """`schema.bare` for a whole array."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    return pc.utf8_trim(pc.utf8_trim_whitespace(texts), "'\"")
