"""`sharekit multiview`: a capture or table to a bundle for the analyst and an owner's secret."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from sharekit.anonymize import exchange, indistinguishability, outputs
from sharekit.anonymize.keys import KEY_BYTES
from sharekit.anonymize.migration import PREFIX_OPTIONS, SHORTEST_PREFIX, migrate
from sharekit.anonymize.rewrite.policy import Policy
from sharekit.anonymize.rewrite.rewriter import CaptureSummary, Release, Rewriter
from sharekit.anonymize.rewrite.strict import Disguise
from sharekit.anonymize.shuffles import MAX_VIEWS, SEED_BYTES, Settings, Shuffles, ViewMap
from sharekit.anonymize.tables import options as table_options
from sharekit.anonymize.tables.options import TableOptions, is_table
from sharekit.errors import InputError, OutputError, UsageError
from sharekit.ingest.capture.reader import is_pipe, open_capture
from sharekit.ingest.hosts.addresses import IPV4, IPV6, Addresses, AddressMap, Index
from sharekit.progress import Progress, silent

if TYPE_CHECKING:
    from sharekit.anonymize.tables.rewriter import TableSummary
    from sharekit.anonymize.tables.seeds import TableSeed


@dataclass(frozen=True)
class MultiviewResult:
    """Holds nothing that tells which view is real."""

    bundle: Path
    secret: Path
    views: int
    scheme: int
    prefix: int
    prefix6: int
    strict: bool
    ipv4_groups: int
    ipv6_groups: int
    # From addresses alone, against someone who knows a host in a tenth of the groups. Not DP.
    view_indistinguishability: float
    summary: "CaptureSummary | TableSummary"


def multiview(
    trace: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    views: int = 20,
    secret: str | os.PathLike[str] | None = None,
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
    progress: Progress = silent,
    _random: Random | None = None,
) -> MultiviewResult:
    """Write a bundle, from which `views` makes that many views, and the secret that `reveal` needs.

    Addresses that share `prefix` bits (`prefix6` in IPv6) stay together under a random new prefix.
    Scheme 1 shuffles whole groups between views, and scheme 2 single hosts. The options from
    `schema` on are for tables, as in `anonymize`.
    """
    trace, random = Path(trace), _random or SystemRandom()
    prefix_bits = {IPV4: prefix, IPV6: prefix6}
    settings = Settings(scheme, views, prefix_bits, random.randbytes(SEED_BYTES))
    _check_settings(settings)
    if is_pipe(trace):
        raise UsageError("multiview reads its trace twice, so not from a pipe; save it to a file")
    options, tabular = TableOptions(schema, label, header, address, keep, blank), is_table(trace)
    options.check_use([trace] if tabular else [], strict=strict)
    stem, _ = (table_options if tabular else outputs).split_name(trace)
    bundle = Path(output) if output is not None else Path(f"{stem}.bundle")
    secret = _secret_path(bundle, secret)

    key = random.randbytes(KEY_BYTES)
    disguise = Disguise(key) if strict else None
    seed = (
        _table_seed(trace, options, progress)
        if tabular
        else _CaptureSeed(trace, disguise, progress)
    )
    real = seed.addresses
    if not any(map(len, real.values())):
        raise InputError(
            f"{trace} holds no IP address, so there are no views to make; "
            "give a capture of IP or ARP traffic, or a table with addresses (see --address)"
        )
    migrations, real_view = {}, {}
    for width, bits in prefix_bits.items():
        migrations[width], real_view[width] = migrate(real[width], bits, key, random)
    shuffles, real_number = Shuffles(real_view, settings), random.randint(1, views)
    to_seed = ViewMap({w: Index(real[w]) for w in real}, shuffles.seed(real_number), trace)

    with outputs.staged_files(bundle, last=exchange.MANIFEST) as stage:
        summary, form, met, sha256 = seed.write(stage, to_seed, key)
        to_seed.check_all_seen(met)
        manifest = exchange.Manifest(settings, shuffles.slot_count, sha256, form)
        (stage / exchange.MANIFEST).write_bytes(manifest.encode())
        shift_us = disguise.shift_us if disguise else 0
        # Before the bundle appears, so that no bundle ever lacks its secret.
        owners = exchange.Secret(manifest.digest, views, real_number, shift_us, migrations, form)
        outputs.write_private(secret, owners.encode())

    return MultiviewResult(
        bundle=bundle,
        secret=secret,
        views=views,
        scheme=scheme,
        prefix=prefix,
        prefix6=prefix6,
        strict=strict,
        ipv4_groups=len(migrations[IPV4].new_prefixes),
        ipv6_groups=len(migrations[IPV6].new_prefixes),
        view_indistinguishability=indistinguishability.scheme_two(shuffles) if scheme == 2 else 0.0,
        summary=summary,
    )


class _CaptureSeed:
    """The owner's capture, surveyed. `TableSeed` is its counterpart."""

    def __init__(self, trace: Path, disguise: Disguise | None, progress: Progress) -> None:
        self._trace, self._disguise, self._progress = trace, disguise, progress
        with open_capture(trace) as capture:
            survey = Rewriter(capture, Policy(), progress=progress)
            survey.survey()
        self.addresses = survey.addresses

    def write(
        self, folder: Path, to_seed: AddressMap, key: bytes
    ) -> tuple[CaptureSummary, None, dict[int, Addresses], str]:
        rules = Policy(strict=self._disguise is not None, constant_circuits=True)
        path = folder / exchange.seed_name(exchange.CAPTURE_ENDING)
        with open_capture(self._trace) as capture, path.open("wb") as file:
            seed = outputs.HashedFile(file)
            rewriter = Rewriter(capture, rules, disguise=self._disguise, progress=self._progress)
            summary = rewriter.rewrite([Release(seed.write, to_seed)])
        return summary, None, rewriter.addresses, seed.sha256


def _table_seed(trace: Path, options: TableOptions, progress: Progress) -> "TableSeed":
    from sharekit.anonymize.tables.plan import Source
    from sharekit.anonymize.tables.seeds import TableSeed

    return TableSeed(Source(trace, options), progress)


def _check_settings(settings: Settings) -> None:
    if not 1 <= settings.views <= MAX_VIEWS:
        raise UsageError(f"--views must be from 1 to {MAX_VIEWS}, not {settings.views}")
    if settings.scheme not in (1, 2):
        raise UsageError(f"--scheme must be 1 or 2, not {settings.scheme}")
    for width, bits in settings.prefix_bits.items():
        if not SHORTEST_PREFIX <= bits <= 8 * width:
            option = PREFIX_OPTIONS[width]
            raise UsageError(f"{option} must be from {SHORTEST_PREFIX} to {8 * width}, not {bits}")


def _secret_path(bundle: Path, given: str | os.PathLike[str] | None) -> Path:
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
