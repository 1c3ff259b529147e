"""The guarantee of a release, in full: ε never travels alone."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from sharekit.privacy.plan import Plan


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ChargedStep(_Frozen):
    name: str
    mechanism: Literal["Gaussian", "Poisson-sampled Gaussian"]
    noise_multiplier: float
    sampling_rate: float
    repeats: int
    budget_share: float
    threshold_delta: float = 0.0
    """For partition selection, the part of δ that its threshold takes."""


class Guarantee(_Frozen):
    private: bool
    epsilon: float | None = Field(ge=0)
    delta: float | None = Field(ge=0, lt=1)
    unit: str
    adjacency: Literal["add or remove one unit"] = "add or remove one unit"
    accountant: Literal["PLD (dp-accounting)"] = "PLD (dp-accounting)"
    steps: tuple[ChargedStep, ...]

    @classmethod
    def of(cls, plan: Plan, *, unit: str) -> "Guarantee":
        if plan.spent is None:
            return cls(private=False, epsilon=None, delta=None, unit=unit, steps=())
        steps = tuple(
            ChargedStep(
                name=step.query.name,
                mechanism="Poisson-sampled Gaussian"
                if step.query.sampling_rate < 1
                else "Gaussian",
                noise_multiplier=step.noise_multiplier,
                sampling_rate=step.query.sampling_rate,
                repeats=step.query.repeats,
                budget_share=round(step.query.share, 6),
                threshold_delta=step.threshold_delta,
            )
            for step in plan.steps
        )
        spent = plan.spent
        return cls(private=True, epsilon=spent.epsilon, delta=spent.delta, unit=unit, steps=steps)

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if not self.private == (self.epsilon is not None) == (self.delta is not None):
            raise ValueError("a guarantee has both ε and δ, and anything else has neither")
        return self
