"""Real addresses, names and ids in a table that should hold invented ones only."""

import ipaddress
import re

import pandas as pd

from sharekit.encoding.frame import Frame
from sharekit.evaluate.report import Check, Part

# Shorter text, such as `DNS` or `(empty)`, names nobody.
MIN_TEXT_LENGTH = 8

_INVENTED = [ipaddress.ip_network(pool) for pool in ("198.18.0.0/15", "2001:db8::/32")]
_NOBODYS = re.compile(r"(?i)[0:.\-]*|[f:.\-]*|255\.255\.255\.255")


def report_identifiers(real: Frame, release: Frame) -> Part:
    """A real value counts in whichever identifier column of the release it stands."""
    if not real.identifiers:
        return Part()
    released = [release.values[name].cat.categories for name in release.identifiers]
    surviving = {}
    for name in real.identifiers:
        values = real.values[name].cat.categories
        shared = pd.Index([]).append([values.intersection(other) for other in released]).unique()
        kind = real.schema.columns[name].type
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


def _names_someone(value: str, kind: str) -> bool:
    if _NOBODYS.fullmatch(value):
        return False
    if kind == "address":
        try:
            address = ipaddress.ip_address(int(value) if value.isdecimal() else value)
        except ValueError:
            return len(value) >= MIN_TEXT_LENGTH
        # A small integer is a code that stands for an address.
        is_code = int(address) < 1 << 24
        return not (is_code or address.is_multicast or any(address in pool for pool in _INVENTED))
    # Row numbers, AS numbers and masks coincide by chance.
    return kind not in ("asn", "mask") and len(value) >= MIN_TEXT_LENGTH and not value.isdecimal()
