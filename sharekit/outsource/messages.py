"""What owner and analyst send each other: terms, proposals and releases. Reading trusts nothing."""

import codecs
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sharekit.errors import InputError, OutputError
from sharekit.files import atomic_write, check_outputs
from sharekit.outsource.analyst import GroupBands
from sharekit.outsource.schedule import LAST_SECOND, Span
from sharekit.privacy.banded import MAX_COUNT, BandedLaplace, Bands, CellGuarantee
from sharekit.privacy.laplace import Integers

MAX_SERIES = 1_000_000
MAX_CELLS = 25_000_000
MAX_CLASSES = 64
MAX_ROUNDS = 1_000_000
MAX_NAME_CHARACTERS = 255
_MAX_BANDS = 4_096
_MAX_TERMS_BYTES = 1 << 28
# Room for any number, even in a file that was indented.
_BYTES_PER_NUMBER, _SPARE_BYTES = 40, 1 << 20

_Item = TypeVar("_Item")
_List = Annotated[list[_Item], Field(fail_fast=True)]
_Second = Annotated[int, Field(ge=0, le=LAST_SECOND)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Message(_Strict):
    kind: ClassVar[str]
    format: str
    version: Annotated[int, Field(ge=1, le=1)]

    @classmethod
    def envelope(cls) -> dict[str, Any]:
        return {"format": f"sharekit outsource {cls.kind}", "version": 1}

    def encode(self) -> bytes:
        return f"{self.model_dump_json()}\n".encode()

    def digest(self) -> str:
        """The same however the file was spaced or ordered."""
        return hashlib.sha256(self.encode()).hexdigest()

    def write(self, path: Path) -> None:
        with atomic_write(path) as file:
            file.write(self.encode())

    @classmethod
    def check_output(cls, path: Path, others: Iterable[Path], inputs: Iterable[Path]) -> None:
        """A message may replace one of its own kind, and nothing else: least of all a ledger."""
        check_outputs([path, *others], inputs=inputs)
        if path.exists() and path.stat().st_size and cls.kind != _kind_in(_read(path, 256)):
            raise OutputError(f"{path} exists and holds no {cls.kind}; choose another name")

    @classmethod
    def decode(cls, text: bytes, name: object) -> Self:
        fix = "ask the other side to send it again"
        try:
            message = cls.model_validate_json(text.removeprefix(codecs.BOM_UTF8))
            if message.format == cls.envelope()["format"]:
                return message
            place, cause = "format", "another format is named"
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            # The other party chooses the keys, and must not send control codes to our terminal.
            place, cause = ascii(".".join(map(str, first["loc"]))[:80])[1:-1], first["msg"]
        if (kind := _kind_in(text)) not in (None, cls.kind):
            raise InputError(f"{name} holds the {kind}, not the {cls.kind}; give that file")
        if place == "version":
            fix = "this sharekit reads version 1, so use the same release on both sides"
        raise InputError(f"{name} is malformed as {cls.kind} ({place or 'file'}: {cause}); {fix}")

    @classmethod
    def _read(cls, path: Path, max_bytes: int) -> Self:
        text = _read(path, max_bytes + 1)
        if len(text) > max_bytes and _kind_in(text) in (None, cls.kind):
            raise InputError(f"{path} is too large for the {cls.kind}; give the right file")
        return cls.decode(text, path)


class Terms(Message):
    """All that the owner declares. It is public, and fixed before any data is read."""

    kind = "terms"
    statement: str
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    epsilon: Annotated[float, Field(ge=0.001, le=20)]
    cap_ratio: Annotated[int, Field(ge=1, le=30)]
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
    max_count: Annotated[int, Field(ge=1, le=MAX_COUNT)]
    start: _Second
    window: Annotated[int, Field(ge=1, le=366 * 86_400)]
    # With fewer windows the test could hardly ever flag a series.
    windows: Annotated[int, Field(ge=8, le=10_000)]
    series: Annotated[
        _List[Annotated[str, Field(max_length=MAX_NAME_CHARACTERS)]],
        Field(min_length=1, max_length=MAX_SERIES),
    ]
    classes: _List[Annotated[int, Field(ge=0, lt=MAX_CLASSES)]]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls._read(path, _MAX_TERMS_BYTES)

    @property
    def mechanism(self) -> BandedLaplace:
        return BandedLaplace(self.epsilon, self.cap_ratio, self.max_count)

    def class_numbers(self) -> Integers:
        return np.array(self.classes, np.int64)

    def guarantee(self, rounds: int) -> CellGuarantee:
        return CellGuarantee(self.mechanism, self.windows, rounds, self.rounds)

    def span(self, start: int) -> Span:
        return Span(start, self.window, self.windows)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if len(self.series) * self.windows > MAX_CELLS:
            raise ValueError(f"a round may have {MAX_CELLS:,} cells at most")
        if len(self.classes) != len(self.series):
            raise ValueError("each series needs one class")
        if not all(map(str.isprintable, self.series)):
            raise ValueError("each series needs a printable name")
        return self


class Band(_Strict):
    low: int
    sensitivity: int


class _Round(Message):
    terms: str
    """The digest of the terms."""
    round: Annotated[int, Field(ge=1, le=10**9)]
    bands: Annotated[_List[Band], Field(min_length=1, max_length=_MAX_BANDS)]
    band_of_series: _List[Annotated[int, Field(ge=0, lt=_MAX_BANDS)]]

    def group_bands(self) -> GroupBands:
        low, sensitivity = np.array([(b.low, b.sensitivity) for b in self.bands], np.int64).T
        return GroupBands(Bands(low, sensitivity), np.array(self.band_of_series, np.int64))

    def _check(self, terms: Terms, path: Path) -> None:
        if self.terms != terms.digest():
            raise InputError(
                f"{path} is a {self.kind} under other terms; give one that belongs to this exchange"
            )
        fix = f"ask the other side for a valid {self.kind}"
        for band in self.bands:
            if not terms.mechanism.accepts(band.low, band.sensitivity):
                raise InputError(
                    f"{path} has a band out of range: sensitivity must be 1 to {terms.max_count:,} "
                    f"and low 0 to {terms.max_count:,}; {fix}"
                )
        chosen = self.band_of_series
        if len(chosen) != len(terms.series) or max(chosen) >= len(self.bands):
            raise InputError(
                f"{path} does not give each of the {len(terms.series):,} series a band; {fix}"
            )


class Proposal(_Round):
    """It has no field for ε or the cap: those are the owner's."""

    kind = "proposal"

    @classmethod
    def of(cls, terms: Terms, number: int, proposed: GroupBands) -> Self:
        pairs = zip(proposed.bands.low.tolist(), proposed.bands.sensitivity.tolist(), strict=True)
        return cls.model_validate(
            {
                **cls.envelope(),
                "terms": terms.digest(),
                "round": number,
                "bands": [Band(low=low, sensitivity=sensitivity) for low, sensitivity in pairs],
                "band_of_series": proposed.group_of.tolist(),
            }
        )

    @classmethod
    def read(cls, path: Path, terms: Terms) -> Self:
        proposal = cls._read(path, _SPARE_BYTES + _BYTES_PER_NUMBER * len(terms.series))
        proposal._check(terms, path)
        return proposal


class Release(_Round):
    kind = "release"
    statement: str
    start: _Second
    scores: _List[_List[Annotated[int, Field(ge=-(2**53), le=2**53)]]]
    """Noisy, series by windows. Adding the band's `low` scales one back to a count."""

    @classmethod
    def of(cls, terms: Terms, proposal: Proposal, start: int, noisy_scores: Integers) -> Self:
        statement = str(terms.guarantee(proposal.round))
        own = {"statement": statement, "start": start, "scores": noisy_scores.tolist()}
        return cls.model_validate(dict(proposal) | cls.envelope() | own)

    @classmethod
    def read(cls, path: Path, terms: Terms) -> Self:
        numbers = len(terms.series) * (terms.windows + 2)
        release = cls._read(path, _SPARE_BYTES + _BYTES_PER_NUMBER * numbers)
        release._check(terms, path)
        scores = release.scores
        if len(scores) != len(terms.series) or set(map(len, scores)) != {terms.windows}:
            raise InputError(
                f"{path} does not hold {len(terms.series):,} series of {terms.windows:,} windows; "
                "ask the owner to send it again"
            )
        return release


def refuse_to_replace_records(outputs: Iterable[Path]) -> None:
    """Findings and figures never take the place of an analyst's state or a message."""
    for path in filter(Path.exists, outputs):
        if (head := _read(path, 256)).startswith(b"PK\x03\x04") or _kind_in(head):
            raise OutputError(f"{path} exists and may be part of an exchange; choose another name")


def _kind_in(text: bytes) -> str | None:
    kinds = (Terms.kind, Proposal.kind, Release.kind)
    return next((k for k in kinds if f'"sharekit outsource {k}"'.encode() in text[:256]), None)


def _read(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check its name") from error
