"""Which figures come from how many of how many rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sharekit.evaluate.report import Part, Section, Table

_ADJECTIVES = {"real": "real", "release": "released", "holdout": "holdout"}


@dataclass(frozen=True)
class Basis:
    """What some figures were computed from."""

    name: str
    """Its key in the JSON."""
    figures: str
    used: Mapping[str, int]
    """By role."""
    remark: str = ""


def report_sampling(bases: Sequence[Basis], totals: Mapping[str, int], unit: str = "rows") -> Part:
    def counts(basis: Basis) -> dict[str, str]:
        return {
            role: f"{used:,} of {totals[role]:,}" if used < totals[role] else f"all {used:,}"
            for role, used in basis.used.items()
        }

    def spelled(basis: Basis) -> str:
        listed = ", ".join(f"{n} {_ADJECTIVES[role]}" for role, n in counts(basis).items())
        return f"{basis.figures}: {listed} {unit}{f' ({basis.remark})' * bool(basis.remark)}."

    sampled = [b for b in bases if any(used < totals[role] for role, used in b.used.items())]
    whole = "; ".join(basis.figures for basis in bases if basis not in sampled)
    sentence = " ".join(["Some figures come from random samples.", *map(spelled, sampled)])
    table = Table(
        f"The {unit} behind each figure",
        ["Figures", *map(str.capitalize, totals), ""],
        [[b.figures, *(counts(b).get(role, "") for role in totals), b.remark] for b in bases],
    )
    figures = {
        basis.name: {role: {unit: used, "of": totals[role]} for role, used in basis.used.items()}
        for basis in bases
    }
    return Part(
        highlights=[f"{sentence} From all {unit}: {whole}."] * bool(sampled),
        figures={"sampling": figures},
        sections=[Section("What was sampled?", [], [table])],
    )
