"""Real addresses, names and ids in a table that should hold invented ones only."""

import ipaddress
import re

from sharekit.encoding.frame import Frame
from sharekit.evaluate.report import Check, Part

# Shorter text, such as `DNS` or `(empty)`, names nobody.
MIN_TEXT_LENGTH = 8
MIN_NAME_LENGTH = 3

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_INVENTED = [ipaddress.ip_network(pool) for pool in ("198.18.0.0/15", "2001:db8::/32")]
_NOBODYS = re.compile(
    r"(?i)[0:.\-]*|[f:.\-]*|255\.255\.255\.255|\W*(empty|none|null|unknown|n/a)\W*"
    r"|name-\d+\.example|text-\d+|00:00:5e:00:53:.."
)
_ADDRESSES = ("address", "mac")
_MAC = re.compile(r"(?i)(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}")
_WITHIN_TEXT = (
    re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\d)"),
    re.compile(r"(?i)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}"),
    _MAC,
)


def report_identifiers(real: Frame, release: Frame) -> Part:
    """A real value counts in whichever column of the release it stands, however it is spelled."""
    if not real.identifiers:
        return Part()
    named: set[str] = set()
    addressed: set[Address | str | None] = set()
    for name, column in release.values.select_dtypes("category").items():
        texts = column.cat.categories.tolist()
        addressed |= {address for text in texts for address in _addresses_in(text)}
        # A word such as `admin` may be both a user and a category, and names nobody as the latter.
        if name in release.identifiers or name not in real.values:
            named |= set(map(str.casefold, texts))
        if release.schema.columns[str(name)].type == "address":
            addressed |= {_address(text) for text in texts if text.isdecimal()} - {None}
    surviving = {}
    for name in real.identifiers:
        kind = real.schema.columns[name].type
        shared = (
            value
            for value in real.values[name].cat.categories.tolist()
            if value.casefold() in named or (kind in _ADDRESSES and _address(value) in addressed)
        )
        if found := [value for value in shared if _names_someone(value, kind)]:
            surviving[name] = found
    finding = "No: none of the real ones is in it."
    if surviving:
        listed = ", ".join(f"{len(found):,} of {name}" for name, found in surviving.items())
        example = next(iter(surviving.values()))[0][:40]
        finding = f"Yes: it holds real values ({listed}), such as {example!r}."
    question = "Does it contain real addresses, names or ids?"
    return Part(
        [Check("identifiers", question, "fail" if surviving else "pass", finding)],
        figures={"real_identifiers": {name: len(found) for name, found in surviving.items()}},
    )


def _addresses_in(text: str) -> list[Address | str]:
    """Also within text, as in `10.0.0.1:80`."""
    if len(text) < len("::1") or text.isalnum():
        return []
    found = (_address(match) for pattern in _WITHIN_TEXT for match in pattern.findall(text))
    return [address for address in found if address is not None]


def _address(text: str) -> Address | str | None:
    """Equal for all spellings of one address. A MAC is its hex digits."""
    if _MAC.fullmatch(text):
        return re.sub(r"\W", "", text).lower()
    try:
        address = ipaddress.ip_address(int(text) if text.isdecimal() else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _names_someone(value: str, kind: str) -> bool:
    if _NOBODYS.fullmatch(value):
        return False
    address = _address(value) if kind == "address" else None
    if isinstance(address, Address):
        # A small integer is a code that stands for an address.
        is_code = int(address) < 1 << 24
        return not (is_code or address.is_multicast or any(address in pool for pool in _INVENTED))
    shortest = MIN_NAME_LENGTH if kind == "name" else MIN_TEXT_LENGTH
    # Row numbers, AS numbers and masks coincide by chance.
    return kind not in ("asn", "mask") and len(value) >= shortest and not value.isdecimal()
