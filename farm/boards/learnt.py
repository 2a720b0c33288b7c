"""What the farm found out by running tiny models on a board. It holds for one BSP."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from farm.common.words import HarnessName, Unit

MAX_TRIALS = 100
# `declined`: the process ran, but the provider took no node or the unit's witness stayed silent.
Outcome = Literal["worked", "declined", "failed"]


class Trial(BaseModel):
    """A tiny model's inferences through one route."""

    # A digest of the route and of the installation that it went through.
    key: str
    runtime: str
    unit: Unit
    harness: HarnessName
    # With the options that the board type gives it.
    provider: str
    outcome: Outcome
    # Why it did not work.
    cause: str | None = None


class InterruptLine(BaseModel):
    """A row of /proc/interrupts that answered a unit's inferences."""

    # Without its counts.
    row: str
    per_inference: float

    @property
    def name(self) -> str:
        """Without its number, which may change at the next boot."""
        return " ".join(self.row.partition(":")[2].split())

    @property
    def pattern(self) -> str:
        return r"^\d+:\s*" + r"\s+".join(map(re.escape, self.name.split())) + r"\s*$"


class Learnt(BaseModel):
    # Of the BSP that it was learnt on.
    fingerprint: str | None = None
    trials: list[Trial] = []
    # For each unit that was calibrated. An empty list: it ran, and no line answered.
    lines: dict[Unit, list[InterruptLine]] = {}

    def trial(self, key: str) -> Trial | None:
        return next((trial for trial in self.trials if trial.key == key), None)

    def with_trials(self, newer: list[Trial]) -> "Learnt":
        by_key = {trial.key: trial for trial in [*self.trials, *newer]}
        return self.model_copy(update={"trials": list(by_key.values())[-MAX_TRIALS:]})

    def with_lines(self, newer: Mapping[Unit, list[InterruptLine]]) -> "Learnt":
        return self.model_copy(update={"lines": {**self.lines, **newer}})

    def own_lines(self, unit: Unit, named: Mapping[Unit, str]) -> list[InterruptLine]:
        """Those that tell this unit from the others. `named` are the board type's witnesses."""
        others = [line.pattern for other, lines in self.lines.items() if other != unit for line in lines]
        others += [pattern for other, pattern in named.items() if other != unit]
        return [line for line in self.lines.get(unit, []) if not any(re.search(each, line.row) for each in others)]

    def witnesses(self, named: Mapping[Unit, str]) -> dict[Unit, str]:
        """The board type's, and a learnt one for each unit that the type names none for."""
        learnt = {unit: "|".join(line.pattern for line in self.own_lines(unit, named)) for unit in self.lines}
        return {unit: pattern for unit, pattern in learnt.items() if pattern} | dict(named)
