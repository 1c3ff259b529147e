"""Keyed stand-ins for cells that name something and are no address."""

import base64
import re

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from sharekit.anonymize.keys import derive

_PREFIX = "host-"
ALIAS = re.compile(rf"{_PREFIX}[a-z2-7]{{52,1000}}")
STAND_IN = rf"{ALIAS.pattern}|x[0-9a-f]{{18}}"
_PADDED_TO = 16
_LONGEST_NAME = 512


class Aliases:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESSIV(derive(key, "host aliases"))

    def hide(self, name: str) -> str:
        """What stands in an address column, such as a host's name, encrypted alike each time."""
        data = name.encode()
        if len(data) > _LONGEST_NAME:
            return ""
        sealed = self._cipher.encrypt(data + bytes(-len(data) % _PADDED_TO), None)
        return _PREFIX + base64.b32encode(sealed).decode().rstrip("=").lower()

    def restore(self, alias: str) -> str:
        """Anything that `hide` did not write under this key stays as it is."""
        digits = alias.removeprefix(_PREFIX).upper()
        try:
            sealed = base64.b32decode(digits + "=" * (-len(digits) % 8))
            return self._cipher.decrypt(sealed, None).rstrip(b"\0").decode()
        except (ValueError, InvalidTag):
            return alias
