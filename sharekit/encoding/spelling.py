"""How the real file spells its values. That is in the rows, so it is learned by noisy vote."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from sharekit.errors import InputError
from sharekit.ingest.columns import Category, Document, Number, NumberStyle
from sharekit.ingest.premises import Premise
from sharekit.ingest.schema import Schema
from sharekit.privacy.counts import NoisyCounts, noisy_histograms
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.records import Records

STEP = "spelling"

# The first of each list is the default.
Case = Literal["schema", "lower", "upper", "capital"]
NUMBER_STYLES: tuple[NumberStyle, ...] = get_args(NumberStyle)
CASES: tuple[Case, ...] = get_args(Case)
_WITH_POINTS: dict[NumberStyle, NumberStyle] = {"1,00": "1.00", "1,": "1", "1,0": "1.0"}

# The questions that every row answers, one column of a ballot each.
FITS, WHOLE_STYLE, DECIMAL_STYLE, CASE, LABEL_DOT, LABEL_CASE = range(6)
# The answers to the first.
WHOLLY, PARTLY, LEFT_OUT = range(3)
MAX_LEFT_OUT_SHARE = 0.05
_PROOF_WEIGHT, _DOUBT_WEIGHT = 2.5, 1.5


@dataclass(frozen=True)
class Ballots:
    records: Records
    """After the questions above, a column for each premise: one if the row bears it out."""
    source: str
    premises: tuple[Premise, ...]


class Spelling(Document):
    whole_numbers: NumberStyle = "1.00"
    decimals: NumberStyle = "1.00"
    case: Case = "schema"
    label_dot: bool = False
    label_cases: dict[str, Case] = Field(default_factory=dict)

    def style_of(self, column: Number, *, keeps_commas: bool) -> NumberStyle:
        style = column.style or (self.decimals if column.decimals else self.whole_numbers)
        return style if keeps_commas else _WITH_POINTS.get(style, style)

    def categories(self, schema: Schema, name: str) -> list[str]:
        column, values = schema.columns[name], schema.vocabulary(name)
        assert isinstance(column, Category)
        if column.open or column.type == "flags":
            return list(values)
        if name != schema.label:
            return [spell_case(value, self.case) for value in values]
        dot = "." if self.label_dot else ""
        return [spell_case(v, self.label_cases.get(v, "schema")) + dot for v in values]


def spell_case(value: str, case: Case) -> str:
    return {"lower": value.lower(), "upper": value.upper(), "capital": value.capitalize()}.get(
        case, value
    )


def count_ballots(ledger: Ledger, schema: Schema, ballots: Ballots) -> tuple[Spelling, bool]:
    """The spelling, and whether the table fits the schema: most rows wholly, and few left out."""
    labels = schema.vocabulary(schema.label) if schema.label else ("",)
    sizes = [3, len(NUMBER_STYLES), len(NUMBER_STYLES), len(CASES), 2, len(labels) * len(CASES)]
    weights = [1.0] * len(sizes)
    weights += [_PROOF_WEIGHT if own.needs_proof else _DOUBT_WEIGHT for own in ballots.premises]
    votes = noisy_histograms(
        ledger, STEP, ballots.records, sizes + [2] * len(ballots.premises), weights
    )
    for premise, own in zip(ballots.premises, votes[len(sizes) :], strict=True):
        if not _is_borne_out(ledger, premise, own):
            raise InputError(
                f"cannot use {ballots.source}: by a noisy count, its rows are too few or too "
                f"mixed to show {premise.remedy}"
            )

    # Files mix cases, as in "normal" and "DoS". A label too rare to vote follows the others.
    by_label = votes[LABEL_CASE].counts.reshape(len(labels), len(CASES))
    clear = by_label.max(axis=1) > 5 * votes[LABEL_CASE].noise_std + 1
    winners = by_label.argmax(axis=1)
    usual = np.bincount(winners[clear], minlength=1).argmax()
    label_cases = zip(labels, np.where(clear, winners, usual), strict=True)
    spelling = Spelling(
        whole_numbers=NUMBER_STYLES[_winner(votes[WHOLE_STYLE])],
        decimals=NUMBER_STYLES[_winner(votes[DECIMAL_STYLE])],
        case=CASES[_winner(votes[CASE])],
        label_dot=bool(_winner(votes[LABEL_DOT])),
        label_cases={label: CASES[index] for label, index in label_cases if index},
    )
    fits = votes[FITS].counts
    excess_left_out = fits[LEFT_OUT] - MAX_LEFT_OUT_SHARE * fits.sum()
    return spelling, _winner(votes[FITS]) == WHOLLY and excess_left_out <= 5 * votes[FITS].noise_std


def _is_borne_out(ledger: Ledger, premise: Premise, votes: NoisyCounts) -> bool:
    """A premise that needs proof, and falls short of its share, passes with a chance under δ."""
    against, in_favour = votes.counts
    lead = (1 - premise.share) * in_favour - premise.share * against
    stds = -NormalDist().inv_cdf(ledger.plan.spent.delta / 2) if ledger.plan.spent else 0
    margin = stds * votes.noise_std * math.hypot(premise.share, 1 - premise.share) + 1
    return bool(lead > (margin if premise.needs_proof else -margin))


def _winner(votes: NoisyCounts) -> int:
    """The default, unless another answer is ahead by more than noise explains."""
    lead = votes.counts - votes.counts[0]
    return int(lead.argmax()) if lead.max() > 5 * votes.noise_std else 0
