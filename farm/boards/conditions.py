"""The state of a board during one repeat, from what agent/shell/sensors.sh prints. A missing sensor is unknown."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pydantic import BaseModel

from farm.common.words import Unit

SENSOR_LINE = re.compile(r"^([0-9]{1,12}(?:\.[0-9]{1,6})?) (/\S{1,200})/(\w{1,40}) ([ -~]{1,200})$", re.MULTILINE)
INTEGER = re.compile(r"-?[0-9]{1,18}")
SHELL_TIME = re.compile(r"([0-9]{1,9})m ?([0-9]{1,9}(?:[.,][0-9]{1,9})?)s")
KERNEL_LINE = re.compile(r"^(?:<\d>)?\[ {0,9}([0-9]{1,12}\.[0-9]{1,9})\].*", re.MULTILINE)
# user, nice, system, irq and softirq, in ticks of 10 ms.
BUSY_COLUMNS = (0, 1, 2, 5, 6)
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


def parse_conditions(files: Mapping[str, str], witnesses: Mapping[Unit, str]) -> Conditions:
    before, after = files.get("before", ""), files.get("after", "")
    (start, busy_before), (end, busy_after) = _counters(before), _counters(after)
    conditions = parse_sensors(files.get("sensors", ""))
    conditions.own_cpu_seconds = own = _children_seconds(files.get("cpu-time", ""))
    if start is not None and end is not None:
        conditions.seconds = max(0, round(end - start, 2))
        since = [line[0][:300] for line in KERNEL_LINE.finditer(files.get("kernel", "")) if float(line[1]) >= start]
        conditions.kernel_messages = since[-200:]
    if own is not None and busy_before is not None and busy_after is not None:
        conditions.other_cpu_seconds = max(0, round(busy_after - busy_before - own, 2))
    for unit, pattern in witnesses.items():
        first, last = count_interrupts(before, pattern), count_interrupts(after, pattern)
        if first is not None and last is not None:
            conditions.interrupts[unit] = max(0, last - first)
    return conditions


def count_interrupts(table: str, pattern: str) -> int | None:
    """The sum over CPUs of the rows that match."""
    rows = (
        re.match(r" *\w{1,9}:((?: {1,20}[0-9]{1,18}\b)+)", row) for row in table.split("\n") if re.search(pattern, row)
    )
    counts = [sum(map(int, row[1].split())) for row in rows if row]
    return sum(counts) if counts else None


def parse_sensors(text: str) -> Conditions:
    moments: defaultdict[float, dict[tuple[str, str], int]] = defaultdict(dict)
    words: dict[tuple[str, str], str] = {}
    for uptime, folder, file, value in SENSOR_LINE.findall(text):
        if INTEGER.fullmatch(value):
            moments[float(uptime)][folder, file] = int(value)
        else:
            words[folder, file] = value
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


def _counters(snapshot: str) -> tuple[float | None, float | None]:
    """The uptime, and the CPU time that all processes have used."""
    lines = {file: (uptime, value) for uptime, _, file, value in SENSOR_LINE.findall(snapshot[:2000])}
    ticks = INTEGER.findall(lines["stat"][1]) if "stat" in lines else []
    busy = sum(int(ticks[column]) for column in BUSY_COLUMNS) / 100 if len(ticks) > max(BUSY_COLUMNS) else None
    return float(lines["uptime"][0]) if "uptime" in lines else None, busy


def _children_seconds(times: str) -> float | None:
    """`times` prints the shell's user and system time, then its children's. It ran before and after."""
    values = [60 * int(minutes) + float(rest.replace(",", ".")) for minutes, rest in SHELL_TIME.findall(times[:1000])]
    return max(0, round(sum(values[6:]) - sum(values[2:4]), 3)) if len(values) == 8 else None
