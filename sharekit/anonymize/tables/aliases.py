"""Keyed stand-ins for cells that name something and are no address."""

import base64
import hashlib
import re

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from sharekit.anonymize.keys import derive

_PREFIX = "host-"
ALIAS = re.compile(rf"{_PREFIX}[a-z2-7]{{52,1000}}")
STAND_IN = rf"{ALIAS.pattern}|x[0-9a-f]{{18}}"
_PADDED_TO = 16
_LONGEST_NAME = 512
_MEMBER = re.compile(r'[^,\[\]"]+')


class Aliases:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESSIV(derive(key, "host aliases"))
        self._id_key = derive(key, "record ids")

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

    def token(self, text: str) -> str:
        """A one-way stand-in for an id, or for each of a list, so that logs can still be joined."""
        if "," in text or '"' in text:
            return _MEMBER.sub(lambda member: self.token(member[0]), text)
        digest = hashlib.blake2s(text.encode(), key=self._id_key, digest_size=9).digest()
        # A column of numbers stays one, exact even as floating point.
        return str(int.from_bytes(digest) % 10**15) if text.isdigit() else f"x{digest.hex()}"
