"""The parts of a job file that ask a question of its runs: `gate` and `tune`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from farm.common.schema import AnyCase, Duration, Name, OneOrMore, Section

DIMENSIONS = ("model", "backend", "board", "bsp")
# A bare number below this can only be a fraction. From here up it could be a percentage too.
PLAINLY_A_FRACTION = 0.5


def _share(value: Any) -> Any:
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise ValueError(f"{text!r} is not a percentage. Write it like 5% or 2.5%") from None
    if not text.endswith("%") and number >= PLAINLY_A_FRACTION:
        raise ValueError(f"{text} could mean {text}% or {100 * number:g}%. Write it with a % sign")
    return number / 100 if text.endswith("%") else number


Share = Annotated[float, Field(gt=-1, le=100), BeforeValidator(_share), PlainSerializer(lambda v: f"{100 * v:.12g}%")]
Budget = Annotated[float, Field(gt=0)]


class Side(Section):
    model: Name | None = None
    backend: Name | None = None
    board: Name | None = None
    bsp: Name | None = None
    stored: Name | None = None

    @property
    def named(self) -> dict[str, str]:
        return {dimension: value for dimension in DIMENSIONS if (value := getattr(self, dimension))}


class Budgets(Section):
    p50_ms: Budget | None = None
    p90_ms: Budget | None = None
    first_ms: Budget | None = None
    memory_mb: Budget | None = None


class Gate(Section):
    baseline: Side | None = None
    candidate: Side = Side()
    max_slowdown: Share = 0.05
    max_p90_slowdown: Share | None = None
    max_first_slowdown: Share | None = None
    max_memory_growth: Share | None = None
    budgets: Budgets = Budgets()
    max_repeats: int = Field(80, ge=2, le=1000)
    admit: OneOrMore[AnyCase[Literal["unverified"]]] | None = None

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if self.baseline is None and self.budgets == Budgets():
            raise ValueError("give a `baseline`, or `budgets`")
        if self.candidate.stored or (self.baseline and self.baseline.stored and self.baseline.named):
            raise ValueError("`stored` stands alone, and only in the baseline")
        if self.baseline and not self.baseline.stored and self.baseline.named.items() <= self.candidate.named.items():
            raise ValueError("the baseline must name a model, backend, board or bsp that the candidate does not")
        return self


class Tune(Section):
    budget: Duration = 600
    max_p99_ms: Budget | None = None
    max_memory_mb: Budget | None = None
