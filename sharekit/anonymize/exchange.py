"""The three documents of an exchange: the bundle's manifest, the owner's secret, the receipt."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from sharekit.anonymize import documents
from sharekit.anonymize.documents import MANIFEST, RECEIPT, Document
from sharekit.anonymize.keys import KEY_BYTES, derive
from sharekit.anonymize.migration import FAMILY_NAMES, SHORTEST_PREFIX, Migration
from sharekit.anonymize.shuffles import FAMILIES, MAX_VIEWS, SEED_BYTES, Settings
from sharekit.errors import InputError
from sharekit.ingest.hosts.addresses import from_bytes

CAPTURE_ENDING = ".pcap"
_TABLE_ENDINGS = (".csv", ".tsv", ".log", ".jsonl", ".arff", ".parquet")
BUNDLE_FIX = "give the folder that `sharekit multiview` wrote, or ask its owner for a fresh copy"
RESULTS_FIX = "give the folder that `sharekit views` wrote, or ask the analyst for a fresh copy"
_FOR_THE_ANALYST = (
    "Analyse the views, not the seed: run `sharekit views THIS_FOLDER --run 'COMMAND {}'`, "
    "and send the owner the folder that it writes."
)
_SECRET_FIX = "give the secret that `sharekit multiview` wrote beside the bundle"

_SMALL_DOCUMENT_BYTES, _SECRET_BYTES = 1 << 20, 1 << 31
_LARGEST = 2**63
_TABLES = ("original_prefixes", "new_prefixes", "hosts", "loose_originals", "loose_pseudonyms")


def numbered(stem: str, view: int, views: int) -> str:
    return f"{stem}-{view:0{max(2, len(str(views)))}}"


def seed_name(ending: str) -> str:
    return f"seed{ending}"


def view_name(view: int, views: int, ending: str) -> str:
    return numbered("view", view, views) + ending


def report_name(view: int, views: int) -> str:
    return numbered("report", view, views) + ".txt"


def fields_key(migration_key: bytes) -> bytes:
    """For --strict and a table's aliases. Workers get this, and never the migration's own key."""
    return derive(migration_key, "other fields")


def changed_seed(path: Path) -> InputError:
    return InputError(
        f"{path} does not match its manifest, so the bundle is damaged or has been changed; "
        "ask its owner for a fresh copy"
    )


def _name(width: int, field: str) -> str:
    return f"{FAMILY_NAMES[width].lower()}_{field}"


def _prefix_bits(document: Document, width: int) -> int:
    return document.integer(_name(width, "prefix_bits"), SHORTEST_PREFIX, 8 * width)


@dataclass(frozen=True)
class TableForm:
    """How to find the addresses in a seed that is a table, and in its views."""

    ending: str
    has_header: bool
    address_columns: tuple[str, ...]  # Their numbers from 1, or in JSON their headings.
    has_integers: bool

    @classmethod
    def read(cls, document: Document) -> Self | None:
        form = document.content.get("table")
        if form is None:
            return None
        document.require(isinstance(form, dict) and form.get("ending") in _TABLE_ENDINGS)
        columns, flags = (
            form.get("address_columns"),
            [*map(form.get, ("has_header", "has_integers"))],
        )
        document.require(isinstance(columns, list) and all(type(c) is str for c in columns))
        document.require(all(type(flag) is bool for flag in flags))
        return cls(form["ending"], flags[0], tuple(columns), flags[1])


def ending_of(table: TableForm | None) -> str:
    return table.ending if table else CAPTURE_ENDING


@dataclass(frozen=True)
class Manifest:
    settings: Settings
    slots: int
    seed_trace_sha256: str
    table: TableForm | None = None

    @property
    def digest(self) -> str:
        """Names this bundle in receipts and in the secret."""
        return documents.digest([self._content(), self.seed_trace_sha256])

    def encode(self) -> bytes:
        # The trace's hash is checked against the trace, and is all that depends on the real view.
        trace = {"seed_trace_sha256": self.seed_trace_sha256}
        return documents.encode("manifest", self._content(), trace | {"notice": _FOR_THE_ANALYST})

    def checked_seed(self, bundle: Path) -> Path:
        """The bundle's seed trace, once it is known to be the one that this manifest names."""
        path = bundle / seed_name(ending_of(self.table))
        with documents.open_plain_file(path, BUNDLE_FIX) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.seed_trace_sha256:
                raise changed_seed(path)
        return path

    def _content(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "scheme": settings.scheme,
            "views": settings.views,
            **{_name(width, "prefix_bits"): settings.prefix_bits[width] for width in FAMILIES},
            "seed": documents.pack(settings.seed),
            "slots": self.slots,
            "table": self.table and asdict(self.table),
        }

    @classmethod
    def read(cls, bundle: Path) -> Self:
        if os.path.isfile(bundle):  # noqa: PTH113 (never raises)
            raise InputError(f"{bundle} is a file, and a bundle is a folder; {BUNDLE_FIX}")
        found = Document(
            bundle / MANIFEST, "manifest", max_bytes=_SMALL_DOCUMENT_BYTES, fix=BUNDLE_FIX
        )
        settings = Settings(
            scheme=found.integer("scheme", 1, 2),
            views=found.integer("views", 1, MAX_VIEWS),
            prefix_bits={width: _prefix_bits(found, width) for width in FAMILIES},
            seed=found.data("seed", SEED_BYTES),
        )
        trace = found.sha256(found.top.get("seed_trace_sha256"))
        return cls(settings, found.integer("slots", 0, _LARGEST), trace, TableForm.read(found))


@dataclass(frozen=True, repr=False)
class Secret:
    bundle: str
    views: int
    real_view: int
    time_shift_us: int
    migrations: Mapping[int, Migration]
    table: TableForm | None = None

    @property
    def fields_key(self) -> bytes:
        return fields_key(self.migrations[FAMILIES[0]].key)

    def encode(self) -> bytes:
        content: dict[str, Any] = {
            "bundle": self.bundle,
            "views": self.views,
            "real_view": self.real_view,
            "time_shift_us": self.time_shift_us,
            "table": self.table and asdict(self.table),
        }
        for width, migration in self.migrations.items():
            content[_name(width, "key")] = documents.pack(migration.key)
            content[_name(width, "prefix_bits")] = migration.prefix_bits
            for table in _TABLES:
                content[_name(width, table)] = documents.pack(getattr(migration, table).tobytes())
        return documents.encode("secret", content, {"notice": "For the data's owner only."})

    @classmethod
    def read(cls, path: Path) -> Self:
        # The owner's own file, so a link to it is fine.
        target = Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114
        found = Document(target, "secret", max_bytes=_SECRET_BYTES, fix=_SECRET_FIX)
        migrations = {}
        for width in FAMILIES:
            tables = [from_bytes(found.data(_name(width, t), width), width) for t in _TABLES]
            found.require(len(tables[0]) == len(tables[1]) and len(tables[3]) == len(tables[4]))
            key = found.data(_name(width, "key"), KEY_BYTES)
            migrations[width] = Migration(key, _prefix_bits(found, width), *tables)
        views = found.integer("views", 1, MAX_VIEWS)
        return cls(
            bundle=found.sha256(found.content.get("bundle")),
            views=views,
            real_view=found.integer("real_view", 1, views),
            time_shift_us=found.integer("time_shift_us", 0, _LARGEST),
            migrations=migrations,
            table=TableForm.read(found),
        )


@dataclass(frozen=True)
class Receipt:
    """Which bundle a folder's views and reports came from, and each file's SHA-256.

    The names are only ever looked up, never opened.
    """

    bundle: str
    command_sha256: str
    files: Mapping[str, str]

    def encode(self) -> bytes:
        content = {"bundle": self.bundle, "command_sha256": self.command_sha256}
        return documents.encode("receipt", content | {"files": dict(sorted(self.files.items()))})

    @classmethod
    def read(cls, folder: Path) -> Self:
        found = Document(
            folder / RECEIPT, "receipt", max_bytes=_SMALL_DOCUMENT_BYTES, fix=RESULTS_FIX
        )
        files: dict[str, object] = found.content.get("files", ())
        found.require(isinstance(files, dict))
        return cls(
            bundle=found.sha256(found.content.get("bundle")),
            command_sha256=found.sha256(found.content.get("command_sha256")),
            files={name: found.sha256(value) for name, value in files.items()},
        )
