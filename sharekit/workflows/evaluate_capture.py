"""`sharekit evaluate` for what `anonymize`, `multiview` or another anonymizer made of a capture."""

from __future__ import annotations

import filecmp
import gzip
import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sharekit.errors import InputError, UsageError
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    from sharekit.evaluate.captures.hosts import Bundle
    from sharekit.evaluate.report import Evaluation

# Spelled out, because the capture reader loads numpy and LLVM.
_MAGICS = {bytes.fromhex(m) for m in ["d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a"]}


def is_capture_release(path: Path) -> bool:
    """Whether `path` is a capture, plain or gzipped, or a bundle's folder."""
    try:
        if path.is_dir():
            return any(os.path.lexists(path / name) for name in ("manifest.json", "seed.pcap"))
        if not path.is_file():
            return False
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            return (gzip.GzipFile(fileobj=file) if packed else file).read(4) in _MAGICS
    except (OSError, EOFError, zlib.error):
        return False


def evaluate_capture(
    real: Path | Sequence[Path], release: Path, *, progress: Progress = silent
) -> Evaluation:
    """Search a released capture or bundle for what is left of the original. It needs no key."""
    from sharekit.evaluate.captures.vet import vet
    from sharekit.ingest.capture.reader import is_pipe
    from sharekit.ingest.joined import name_of_all

    originals = [real] if isinstance(real, Path) else real
    original = originals[0]
    if any(map(is_pipe, (*originals, release))):
        raise UsageError("evaluate reads its files twice, so not from a pipe; save them first")
    if original.is_dir() and is_capture_release(original):
        raise InputError(f"{original} is a bundle; give the original first, and then the bundle")
    seed, bundle = open_bundle(release, originals) if release.is_dir() else (release, None)
    if bundle and seed.suffix != ".pcap":
        raise InputError(f"{release} was made from a table, and {original} is none; give that one")
    inputs = {"original": name_of_all(originals), "release": str(release)}
    return vet(originals, seed, bundle, inputs, progress)


def open_bundle(folder: Path, originals: Sequence[Path]) -> tuple[Path, Bundle]:
    """Its seed, checked against its manifest, and what else is known of it."""
    from sharekit import irreplaceable
    from sharekit.anonymize import documents, exchange, outputs
    from sharekit.evaluate.captures.hosts import Bundle
    from sharekit.ingest.capture.reader import unpacked_head

    manifest = exchange.Manifest.read(folder)
    seed, settings = manifest.checked_seed(folder), manifest.settings
    files = {path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()} - {seed}
    # A manifest that was added to is one more file of unknown content.
    if json.loads((folder / documents.MANIFEST).read_bytes()) == json.loads(manifest.encode()):
        files.remove(folder / documents.MANIFEST)

    def is_private(path: Path) -> bool:
        return path.is_file() and (
            irreplaceable.kind_of(path) is not None
            or documents.declares(unpacked_head(path), "secret")
            or outputs.holds_capture(path)
            or any(filecmp.cmp(path, original, shallow=False) for original in originals)
        )

    private = set(filter(is_private, files))
    names = (
        tuple(sorted(str(path.relative_to(folder)) for path in paths))
        for paths in (private, files - private)
    )
    return seed, Bundle(settings.scheme, settings.views, settings.prefix_bits, *names)
