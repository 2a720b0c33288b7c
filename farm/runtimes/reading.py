"""What one repeat showed, in the same form from every harness. What was not measured stays None."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from farm.limits import SAMPLES_PER_REPEAT
from farm.words import Fault

Amount = Annotated[float, Field(ge=0, le=1e12)]
Milliseconds = Annotated[float, Field(gt=0, le=1e12)]
Word = Annotated[str, Field(max_length=200)]


class RunError(BaseModel):
    fault: Fault
    phase: str | None = None
    signal: str | None = None
    message: str


class Reading(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    error: RunError | None = None
    version: Word | None = None
    providers: list[Word] = Field([], max_length=100)
    init_ms: Amount | None = None
    first_ms: Amount | None = None
    warmup_ms: list[Amount] = Field([], max_length=SAMPLES_PER_REPEAT)
    samples_ms: list[Milliseconds] = Field([], max_length=SAMPLES_PER_REPEAT)
    inferences_per_s: Amount | None = None
    peak_memory_mb: Amount | None = None
