"""The analyst's state between rounds: one file of JSON and arrays, made from releases alone."""

import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from sharekit.errors import InputError
from sharekit.files import atomic_write
from sharekit.outsource.analyst import KEPT_ROUNDS, Analyst, Method, Seen
from sharekit.outsource.distribution import Grid
from sharekit.outsource.messages import Proposal, Terms

_FORMAT = "sharekit outsource state"


class _Head(BaseModel):
    format: Annotated[str, Field(pattern=f"^{_FORMAT}$")]
    version: Annotated[int, Field(ge=1, le=1)]
    terms: Terms
    proposal: Proposal
    method: Method
    rounds_kept: Annotated[int, Field(ge=0, le=KEPT_ROUNDS)]
    rounds_learned: int
    frozen: bool


@dataclass
class Memory:
    terms: Terms
    analyst: Analyst
    next_round: int = 1

    def proposal(self) -> Proposal:
        return Proposal.of(self.terms, self.next_round, self.analyst.proposal)

    def save(self, path: Path) -> None:
        analyst = self.analyst
        head = _Head(
            format=_FORMAT,
            version=1,
            terms=self.terms,
            proposal=self.proposal(),
            method=analyst.method,
            rounds_kept=len(analyst.past),
            rounds_learned=analyst.rounds_learned,
            frozen=analyst.frozen,
        )
        arrays: dict[str, Any] = {
            f"{name}-{age}": array
            for age, seen in enumerate(analyst.past)
            for name, array in vars(seen).items()
        }
        text = np.frombuffer(head.model_dump_json().encode(), np.uint8)
        with atomic_write(path, owner_only=True) as file:
            np.savez(file, head=text, shares=analyst.shares, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Memory":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
                    raise ValueError("it unpacks to more than its size")
                return cls._from(archive)
        except (OSError, ValueError, KeyError, MemoryError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", "it is no analyst's state, or is damaged or too new")
            raise InputError(
                f"cannot use {path}: {cause}; start one with `sharekit outsource propose`, "
                "then analyse the releases so far in order"
            ) from error

    @classmethod
    def _from(cls, archive: zipfile.ZipFile) -> "Memory":
        def array(name: str, *shape: int) -> NDArray[Any]:
            with archive.open(f"{name}.npy") as file:
                found: NDArray[Any] = np.lib.format.read_array(file, allow_pickle=False)
            if shape and (found.shape != shape or not np.isfinite(found).all()):
                raise ValueError(f"{name} does not fit the terms")
            return found

        head = _Head.model_validate_json(array("head").tobytes())
        terms, size = head.terms, len(head.terms.series)
        shapes = {field.name: (size,) for field in fields(Seen)} | {"values": (size, terms.windows)}
        past = [
            Seen(**{name: array(f"{name}-{age}", *shape) for name, shape in shapes.items()})
            for age in range(head.rounds_kept)
        ]
        analyst = Analyst(
            mechanism=terms.mechanism,
            classes=terms.class_numbers(),
            method=head.method,
            proposal=head.proposal.group_bands(),
            shares=array("shares", len(head.proposal.bands), len(Grid(terms.max_count).uniform)),
            past=past,
            rounds_learned=head.rounds_learned,
            frozen=head.frozen,
        )
        return cls(terms, analyst, head.proposal.round)
