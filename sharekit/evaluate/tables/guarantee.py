"""What a release claims for itself, in the statement beside it."""

from pathlib import Path
from typing import Any, Self

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError

from sharekit.errors import InputError
from sharekit.evaluate.report import Check, Part
from sharekit.privacy.bounds import AttackLimits

MAX_STATEMENT_BYTES = 4 << 20


class SeriesClaim(BaseModel):
    column: str | None = Field(max_length=1_000)
    """None for a capture's flows."""
    max_length: int = Field(ge=1)


class Claim(BaseModel):
    """The fields of a privacy statement that its readers use."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    epsilon: float | None = Field(ge=0)
    """None for a table made without privacy."""
    delta: float | None = Field(ge=0, lt=1)
    unit: str = Field(default="one row", max_length=500)
    series: SeriesClaim | None = Field(
        default=None, validation_alias=AliasPath("data", "series"), exclude=True
    )
    label: str | None = Field(
        default=None, validation_alias=AliasPath("data", "label"), exclude=True
    )
    invented: tuple[str, ...] = Field(
        default=(), validation_alias=AliasPath("data", "invented"), exclude=True
    )

    @classmethod
    def beside(cls, release: Path) -> Self | None:
        path = Path(f"{release}.privacy.json")
        if not path.is_file():
            return None
        try:
            with path.open("rb") as file:
                return cls.model_validate_json(file.read(MAX_STATEMENT_BYTES))
        except (OSError, ValidationError) as error:
            raise InputError(
                f"{path} is not a privacy statement; restore it, or move it away to evaluate the "
                "release without one"
            ) from error

    @property
    def limits(self) -> AttackLimits | None:
        if self.epsilon is None:
            return None
        if self.unit == "one row":
            return AttackLimits(self.epsilon, self.delta or 0)
        return AttackLimits.for_a_row_of_a_unit(self.epsilon, self.delta or 0)


def report_claim(claim: Claim | None) -> Part:
    figures: dict[str, Any] = {"guarantee": claim and claim.model_dump()}
    if claim is None:
        sentence = "It comes with no privacy statement, so these tests are all that speaks for it."
        return Part(highlights=[sentence], figures=figures)
    if claim.epsilon is None:
        finding = "Yes: its own statement says that it was made without noise."
        check = Check("guarantee", "Was it made without privacy?", "fail", finding)
        return Part([check], figures=figures)
    sentence = (
        f"It claims differential privacy for {claim.unit}, with epsilon = {claim.epsilon:.3g} and "
        f"delta = {claim.delta or 0:g}. A smaller epsilon is stronger."
    )
    return Part(highlights=[sentence], figures=figures)
