"""The versioned JSON that manifests, receipts and secrets are stored in. Reading trusts nothing."""

import base64
import binascii
import hashlib
import io
import json
import os
import re
import stat
from pathlib import Path
from typing import Any

from sharekit.errors import InputError

VERSION = 1
MANIFEST, RECEIPT = "manifest.json", "receipt.json"
_HEAD_BYTES = 256
_DIGEST = re.compile("[0-9a-f]{64}")


def open_plain_file(path: Path, fix: str) -> io.BufferedReader:
    """Open a file from the other party, which must not lead anywhere else or block."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise InputError(f"{path} is a link, folder or device, not a plain file; {fix}")
        return path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; {fix}") from error


def digest(content: object) -> str:
    """A hash of JSON content that does not depend on its spacing or key order."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def encode(kind: str, content: dict[str, Any], unchecked: dict[str, Any] | None = None) -> bytes:
    """`check` catches accidental changes to `content`. It is no signature."""
    document = {"format": f"sharekit {kind}", "version": VERSION, "content": content}
    return json.dumps(document | (unchecked or {}) | {"check": digest(content)}, indent=1).encode()


def declares(head: bytes, kind: str) -> bool:
    return f'"sharekit {kind}"'.encode() in head


def pack(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Document:
    """A stored document, whose getters check each value's type and range."""

    def __init__(self, path: Path, kind: str, *, max_bytes: int, fix: str) -> None:
        self._damaged = InputError(f"{path} is damaged or has been changed; {fix}")
        with open_plain_file(path, fix) as file:
            text = file.read(_HEAD_BYTES)
            if os.fstat(file.fileno()).st_size > max_bytes or not text.lstrip().startswith(b"{"):
                raise InputError(f"{path} is not a sharekit {kind}; {fix}")
            text += file.read()
        try:
            self.top: dict[str, Any] = json.loads(text)
            intact = self.top.get("check") == digest(self.top.get("content"))
        except (ValueError, RecursionError):
            raise self._damaged from None
        if self.top.get("format") != f"sharekit {kind}":
            raise InputError(f"{path} is not a sharekit {kind}; {fix}")
        if self.top.get("version") != VERSION:
            raise InputError(
                f"{path} is not in version {VERSION} of its format; "
                "use the release of sharekit that wrote it"
            )
        self.require(intact and isinstance(self.top.get("content"), dict))
        self.content: dict[str, Any] = self.top["content"]

    def require(self, condition: object) -> None:
        if not condition:
            raise self._damaged

    def integer(self, name: str, lowest: int, highest: int) -> int:
        value: int = self.content.get(name, "")
        self.require(type(value) is int and lowest <= value <= highest)
        return value

    def sha256(self, value: object) -> str:
        self.require(isinstance(value, str) and _DIGEST.fullmatch(value))
        return str(value)

    def data(self, name: str, multiple_of: int) -> bytes:
        try:
            value = base64.b64decode(self.content[name], validate=True)
        except (KeyError, TypeError, ValueError, binascii.Error):
            raise self._damaged from None
        self.require(len(value) % multiple_of == 0)
        return value
