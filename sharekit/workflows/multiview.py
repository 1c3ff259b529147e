"""`sharekit multiview`: captures or tables to a bundle for the analyst and an owner's secret."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random, SystemRandom

from sharekit.anonymize import (
    documents,
    exchange,
    indistinguishability,
    lots,
    outputs,
    seeds,
    writing,
)
from sharekit.anonymize.keys import KEY_BYTES
from sharekit.anonymize.lots import PathLike
from sharekit.anonymize.migration import PREFIX_OPTIONS, SHORTEST_PREFIX, migrate
from sharekit.anonymize.rewrite.strict import time_shift_us
from sharekit.anonymize.shuffles import FAMILIES, MAX_VIEWS, SEED_BYTES, Settings, Shuffles
from sharekit.anonymize.summaries import CaptureSummary, TableSummary
from sharekit.anonymize.tables import options as table_options
from sharekit.anonymize.tables.options import TableOptions, is_table
from sharekit.cluster.workers import open_workers
from sharekit.errors import InputError, OutputError, UsageError
from sharekit.files import place, scratch_folder, writing_to
from sharekit.ingest.capture.reader import is_pipe
from sharekit.ingest.hosts.addresses import IPV4, IPV6
from sharekit.progress import Progress, silent


@dataclass(frozen=True)
class MultiviewResult:
    """What `multiview` wrote. It holds nothing that tells which view is real."""

    bundle: Path
    secret: Path
    files: int
    link_types: int
    """How many there are in the captures that were joined; 0 if none were."""
    views: int
    scheme: int
    prefix: int
    prefix6: int
    strict: bool
    ipv4_groups: int
    ipv6_groups: int
    view_indistinguishability: float
    """From addresses alone, against someone who knows a host in a tenth of the groups. Not DP."""
    summary: CaptureSummary | TableSummary


def multiview(
    trace: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    views: int = 20,
    secret: PathLike | None = None,
    scheme: int = 1,
    prefix: int = 24,
    prefix6: int = 64,
    strict: bool = False,
    schema: str | Path | None = None,
    label: str | None = None,
    header: bool | None = None,
    address: Sequence[str] = (),
    keep: Sequence[str] = (),
    blank: Sequence[str] = (),
    scheduler: str | None = None,
    progress: Progress = silent,
    _random: Random | None = None,
) -> MultiviewResult:
    """Write a bundle, from which `views` makes that many views, and the secret that `reveal` needs.

    Several files become one trace under one map: captures in time order, and tables in the order
    given. Addresses that share `prefix` bits (`prefix6` in IPv6) stay together under a random new
    prefix. Scheme 1 shuffles whole groups between views, and scheme 2 single hosts. The options
    from `schema` to `blank` are for tables, as in `anonymize`. With `scheduler`, that Dask
    cluster's workers read and rewrite the files; the secret is made here, and stays here.
    """
    paths, random = lots.paths_of(trace), _random or SystemRandom()
    prefix_bits = {IPV4: prefix, IPV6: prefix6}
    settings = Settings(scheme, views, prefix_bits, random.randbytes(SEED_BYTES))
    _check_settings(settings)
    tables = _check_files(paths)
    options = TableOptions(schema, label, header, address, keep, blank)
    options.check_use(tables, strict=strict)
    stem, _ = (table_options if tables else outputs).split_name(paths[0])
    bundle = Path(output) if output is not None else Path(f"{stem}.bundle")
    secret = _secret_path(bundle, secret)
    key = random.randbytes(KEY_BYTES)
    fields_key = exchange.fields_key(key)

    with ExitStack() as stack:
        # Outside a new bundle, so that what a killed run leaves is not in the next one's way.
        scratch = stack.enter_context(scratch_folder(bundle if bundle.is_dir() else bundle.parent))
        stack.enter_context(writing_to(bundle))
        workers = stack.enter_context(open_workers(scheduler))
        shared = workers.shared(paths)
        files = seeds.trace_of(shared, options, strict, workers, progress)
        survey = stack.enter_context(seeds.surveyed(files, shared, workers, scratch, progress))
        real = survey.addresses
        if not any(len(real[width]) for width in FAMILIES):
            raise InputError(
                f"{paths[0]} holds no IP address{', nor does any other input' * (len(paths) > 1)}, "
                "so there are no views to make; give a capture of IP or ARP traffic, or a table "
                "with addresses (see --address)"
            )
        migrations, real_view = {}, {}
        for width, bits in prefix_bits.items():
            migrations[width], real_view[width] = migrate(real[width], bits, key, random)
        shuffles, real_number = Shuffles(real_view, settings), random.randint(1, views)
        stage = writing.attempt(scratch)
        stage.mkdir()
        seed = survey.write_seed(shuffles.seed(real_number), fields_key, scratch, stage)
        sha256, shift_us = writing.sha256_of(seed.path), time_shift_us(fields_key) * strict
        manifest = exchange.Manifest(settings, shuffles.slot_count, sha256, seed.table)
        owners = exchange.Secret(
            manifest.digest, views, real_number, shift_us, migrations, seed.table
        )
        _publish(seed.path, manifest, bundle, owners.encode(), secret)

    return MultiviewResult(
        bundle=bundle,
        secret=secret,
        files=len(paths),
        link_types=seed.link_types,
        views=views,
        scheme=scheme,
        prefix=prefix,
        prefix6=prefix6,
        strict=strict,
        ipv4_groups=len(migrations[IPV4].new_prefixes),
        ipv6_groups=len(migrations[IPV6].new_prefixes),
        view_indistinguishability=indistinguishability.scheme_two(shuffles) if scheme == 2 else 0.0,
        summary=seed.summary,
    )


def _publish(
    seed: Path, manifest: exchange.Manifest, bundle: Path, owners: bytes, secret: Path
) -> None:
    """The secret is on disk before any manifest is, so that no bundle ever lacks it."""
    staged = seed.with_name(documents.MANIFEST)
    try:
        writing.write_private(secret, owners)
        staged.write_bytes(manifest.encode())
        if bundle.is_dir():
            place([(path, bundle / path.name) for path in (seed, staged)])
        else:
            place([(seed.parent, bundle)])
    except BaseException:
        # A secret without a bundle would only be in the next run's way.
        with suppress(OSError):
            if not (bundle / staged.name).exists() and secret.read_bytes() == owners:
                secret.unlink()
                (bundle / seed.name).unlink()
        raise


def _check_files(paths: list[Path]) -> list[Path]:
    """Returns those that are tables: all, or none."""
    if any(map(is_pipe, paths)):
        raise UsageError("multiview reads its trace twice, so not from a pipe; save it to a file")
    tables = dict.fromkeys(filter(is_table, paths))
    captures = [path for path in paths if path not in tables]
    lots.check_captures(captures)
    if tables and captures:
        raise InputError(
            f"{captures[0]} is a capture and {next(iter(tables))} is not, but a bundle is made of "
            "captures or of tables; give one kind"
        )
    seen = set()
    for path in paths:
        if (identity := outputs.identity_of(path)) in seen:
            raise UsageError(f"{path} is given twice, which would double it; name it once")
        seen.add(identity)
    return [*tables]


def _check_settings(settings: Settings) -> None:
    if not 1 <= settings.views <= MAX_VIEWS:
        raise UsageError(f"--views must be from 1 to {MAX_VIEWS}, not {settings.views}")
    if settings.scheme not in (1, 2):
        raise UsageError(f"--scheme must be 1 or 2, not {settings.scheme}")
    for width, bits in settings.prefix_bits.items():
        if not SHORTEST_PREFIX <= bits <= 8 * width:
            option = PREFIX_OPTIONS[width]
            raise UsageError(f"{option} must be from {SHORTEST_PREFIX} to {8 * width}, not {bits}")


def _secret_path(bundle: Path, given: PathLike | None) -> Path:
    """Check that the bundle will hold nothing else, and that the secret has a place outside it."""
    outputs.check_folder(bundle)
    if not outputs.is_vacant(bundle):
        raise OutputError(f"{bundle} already exists and is not an empty folder; choose another -o")
    named = bundle if bundle.name not in ("", "..") else bundle.resolve()
    secret = Path(given) if given is not None else Path(f"{named}.secret.json")
    if secret.resolve().is_relative_to(bundle.resolve()):
        raise UsageError(
            f"the secret {secret} would be inside the bundle, which goes to the analyst; "
            "give --secret a place outside it"
        )
    outputs.check_new(secret, "secret")
    return secret
