"""From a bundle's seed to its views."""

import functools
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sharekit.anonymize import exchange, writing
from sharekit.anonymize.exchange import Manifest
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import Release, Rewriter
from sharekit.anonymize.shuffles import FAMILIES, Shuffles, ViewMap
from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.hosts.addresses import Addresses, Index
from sharekit.progress import Progress

if TYPE_CHECKING:
    from sharekit.anonymize.tables.views import ParsedSeed

# Views written in one pass share its dissection, but each needs an open file and an address table.
_MOST_VIEWS_AT_ONCE, _MOST_TABLE_BYTES = 32, 32 << 20


@dataclass(frozen=True)
class SeedTrace:
    """A bundle's trace, surveyed. It holds nothing that the bundle does not."""

    path: Path
    manifest: Manifest
    addresses: Mapping[int, Addresses]
    table: "ParsedSeed | None"
    scratch: Path

    @classmethod
    def survey(
        cls, path: Path, manifest: Manifest, scratch: Path, progress: Progress
    ) -> "SeedTrace":
        table = None
        if manifest.table:
            from sharekit.anonymize.tables.views import ParsedSeed

            table = ParsedSeed.of(path, manifest.table, writing.attempt(scratch), progress)
            found = table.survey()
        else:
            with open_capture(path) as capture:
                found = Rewriter(capture, Policy(), progress=progress).survey()
        seed = cls(path, manifest, {width: found[width] for width in FAMILIES}, table, scratch)
        if seed._shuffles.slot_count != manifest.slots:
            raise exchange.changed_seed(path)
        return seed

    @property
    def views_at_once(self) -> int:
        table_bytes = 1 + sum(found.nbytes for found in self.addresses.values())
        most = 1 if self.table else _MOST_VIEWS_AT_ONCE
        return max(1, min(most, _MOST_TABLE_BYTES // table_bytes))

    def write_views(self, numbers: range) -> dict[Path, str]:
        """Write these views in one pass to a new folder, and return each one's SHA-256."""
        folder, manifest = writing.attempt(self.scratch), self.manifest
        folder.mkdir()
        ending = exchange.ending_of(manifest.table)
        maps = {
            folder / exchange.view_name(number, manifest.settings.views, ending): ViewMap(
                self._indexes, self._shuffles.view(number), self.path
            )
            for number in numbers
        }
        if self.table:
            for path, to_view in maps.items():
                with path.open("wb") as view:
                    self.table.write_view(view, to_view)
            return {path: writing.sha256_of(path) for path in maps}
        with ExitStack() as stack:
            files = {p: writing.HashedFile(stack.enter_context(p.open("wb"))) for p in maps}
            releases = [Release(files[path].write, to_view) for path, to_view in maps.items()]
            Rewriter(stack.enter_context(open_capture(self.path)), Policy()).rewrite(releases)
        return {path: file.sha256 for path, file in files.items()}

    @functools.cached_property
    def _shuffles(self) -> Shuffles:
        return Shuffles(self.addresses, self.manifest.settings)

    @functools.cached_property
    def _indexes(self) -> dict[int, Index]:
        return {width: Index(found) for width, found in self.addresses.items()}

    def __getstate__(self) -> dict[str, Any]:
        """The cached tables are many times the size of the addresses that a job makes them from."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
