"""The state of a board during one launch, worked out from its series. A missing sensor is unknown."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pydantic import BaseModel

from farm.boards.series import (
    ALL_CPU_SECONDS,
    CONSOLE,
    CONSOLE_PROBLEM,
    KERNEL_LOG,
    OWN_CPU_SECONDS,
    UPTIME,
    Series,
    interrupt_rows,
    interrupts_raised,
    read_sensors,
)
from farm.common.words import Unit

MAX_POINTS = 600


class Sample(BaseModel):
    seconds: float
    # The hottest zone, the fastest clock domain, and the sum of the power rails.
    temperature_c: float | None = None
    clock_mhz: float | None = None
    power_w: float | None = None


class Conditions(BaseModel):
    seconds: float | None = None
    samples: list[Sample] = []
    governor: str | None = None
    throttling: str | None = None
    throttled_after_s: float | None = None
    own_cpu_seconds: float | None = None
    other_cpu_seconds: float | None = None
    interrupts: dict[Unit, int] = {}
    kernel_messages: list[str] = []
    # None: nothing listened to the board's serial console.
    console: list[str] | None = None
    console_problem: str | None = None

    @property
    def samples_during(self) -> list[Sample]:
        """The first and the last are taken outside the process, on a board that may be idling at its lowest clock."""
        return self.samples[1:-1]


def conditions_of(series: Mapping[str, Series], witnesses: Mapping[Unit, str]) -> Conditions:
    conditions = _of_sensors(series)
    conditions.seconds = seconds_of(series)
    conditions.kernel_messages = [str(line) for line in series.get(KERNEL_LOG, Series()).values]
    if CONSOLE in series:
        conditions.console = [str(line) for line in series[CONSOLE].values]
    conditions.console_problem = next(map(str, series.get(CONSOLE_PROBLEM, Series()).values), None)
    own, everyones = (series.get(name, Series()).growth for name in (OWN_CPU_SECONDS, ALL_CPU_SECONDS))
    if own is not None:
        conditions.own_cpu_seconds = round(own, 3)
        if everyones is not None:
            conditions.other_cpu_seconds = max(0, round(everyones - own, 2))
    raised = interrupts_raised(series) if witnesses else {}
    for unit, pattern in witnesses.items():
        if (count := _sum_of_rows(raised, pattern)) is not None:
            conditions.interrupts[unit] = count
    return conditions


def seconds_of(series: Mapping[str, Series]) -> float | None:
    """How long the launch took."""
    growth = series.get(UPTIME, Series()).growth
    return None if growth is None else round(growth, 2)


def count_interrupts(table: str, pattern: str) -> int | None:
    """The sum over CPUs of the rows that match."""
    return _sum_of_rows(interrupt_rows(table), pattern)


def parse_sensors(text: str) -> Conditions:
    return _of_sensors(read_sensors(text))


def _sum_of_rows(rows: Mapping[str, int], pattern: str) -> int | None:
    counts = [count for row, count in rows.items() if re.search(pattern, row)]
    return sum(counts) if counts else None


def _of_sensors(series: Mapping[str, Series]) -> Conditions:
    moments: defaultdict[float, dict[tuple[str, str], int]] = defaultdict(dict)
    words: dict[tuple[str, str], str] = {}
    for path, sensor in series.items():
        if not path.startswith("/"):
            continue
        folder, _, file = path.rpartition("/")
        for uptime, value in zip(sensor.seconds, sensor.values, strict=True):
            if isinstance(value, str):
                words[folder, file] = value
            else:
                moments[uptime][folder, file] = int(value)
    start = min(moments, default=0)
    samples = [_sample(uptime - start, values) for uptime, values in sorted(moments.items())]
    samples = [sample for sample in samples if sample != Sample(seconds=sample.seconds)]
    governors = sorted({value for (_, file), value in words.items() if file == "scaling_governor"})
    throttled_at, throttling = _throttling(moments, words) or (None, None)
    return Conditions(
        samples=samples[:: len(samples) // MAX_POINTS + 1],
        governor=", ".join(governors) or None,
        throttling=throttling,
        throttled_after_s=None if throttled_at is None else round(throttled_at - start, 2),
    )


def _sample(seconds: float, values: Mapping[tuple[str, str], int]) -> Sample:
    def of(pattern: str) -> list[int]:
        return [value for (_, file), value in values.items() if re.fullmatch(pattern, file)]

    # Unconnected sensors read as 0 or as absurd values.
    temperatures = [value / 1000 for value in of("temp|temp1_input") if value and -60_000 < value < 200_000]
    clocks, powers = of("scaling_cur_freq"), of(r"power\d_input")
    return Sample(
        seconds=round(seconds, 2),
        temperature_c=max(temperatures, default=None),
        clock_mhz=max(clocks) / 1000 if clocks else None,
        power_w=sum(powers) / 1e6 if powers else None,
    )


def _throttling(
    moments: Mapping[float, dict[tuple[str, str], int]], words: Mapping[tuple[str, str], str]
) -> tuple[float, str] | None:
    first: dict[tuple[str, str], int] = {}
    for uptime, values in sorted(moments.items()):
        first |= {sensor: value for sensor, value in values.items() if sensor not in first}
        for (folder, file), value in values.items():
            kind = words.get((folder, "type"), "")
            if file == "cur_state" and value > 0 and re.search("freq|[Pp]rocessor", kind):
                return uptime, f"the cooling device {kind} was at step {value}"
            if file == "scaling_max_freq" and value < first[folder, file]:
                return uptime, f"the clock's ceiling fell from {first[folder, file] // 1000} to {value // 1000} MHz"
            if file == "temp" and (trip := _passive_trip(folder, first, words)) and value >= trip:
                return uptime, f"{kind or 'a zone'} reached {value / 1000:g} °C, and throttles from {trip / 1000:g} °C"
    return None


def _passive_trip(
    zone: str, numbers: Mapping[tuple[str, str], int], words: Mapping[tuple[str, str], str]
) -> int | None:
    passive = (i for i in range(10) if words.get((zone, f"trip_point_{i}_type")) == "passive")
    return min((trip for i in passive if (trip := numbers.get((zone, f"trip_point_{i}_temp"), 0)) > 0), default=None)
