import random
import statistics
import time
from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    most: float | None = None
    least: float | None = None

    @property
    def missed(self):
        return (self.most is not None and self.value > self.most) or (
            self.least is not None and self.value < self.least
        )

    def __str__(self):
        target = f"at most {self.most:g}" if self.most is not None else f"at least {self.least:g}" if self.least else ""
        return f"{self.value:10,.2f} {self.unit:8}{target:14}{'MISSED' if self.missed else '':7}{self.what}"


def timed(action):
    """Turns an action into one that returns its seconds."""

    def seconds():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return seconds


def interleaved(rounds, **sides):
    """Each side's values over shuffled rounds, after one that warms up."""
    order, values, shuffler = list(sides), {name: [] for name in sides}, random.Random(0)
    for _ in range(rounds + 1):
        shuffler.shuffle(order)
        for name in order:
            values[name].append(sides[name]())
    return {name: found[1:] for name, found in values.items()}


def medians(rounds, **sides):
    return {name: statistics.median(values) for name, values in interleaved(rounds, **sides).items()}
