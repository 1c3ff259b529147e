"""Key files: 64 hex digits, which are Crypto-PAn's 32 bytes."""

import hmac
from pathlib import Path

from sharekit.errors import InputError
from sharekit.irreplaceable import HEAD_BYTES, KEY_FILE

KEY_BYTES = 32


def parse_key(content: bytes) -> bytes | None:
    match = KEY_FILE.fullmatch(content)
    return bytes.fromhex(match[1].decode()) if match else None


def read_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            key = parse_key(file.read(HEAD_BYTES))
    except OSError as error:
        # Someone may have typed the key itself where its file's name belongs.
        name = "given" if parse_key(str(path).encode(errors="replace")) else path
        raise InputError(
            f"cannot read the key file {name}: {error.strerror}; "
            "give the name of a file made by `sharekit keygen`"
        ) from None
    if key is None:
        raise InputError(
            f"{path} is not a key: it must hold exactly 64 hex digits; "
            "make one with `sharekit keygen`"
        )
    return key


def derive(key: bytes, purpose: str) -> bytes:
    """An independent 32-byte key for one purpose."""
    return hmac.digest(key, f"sharekit 1 {purpose}".encode(), "sha256")
