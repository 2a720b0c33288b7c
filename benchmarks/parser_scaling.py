"""How the parsers' time grows on text made to be hard: each input at one size, and at eight times that.

A ratio near 8 is linear, and one near 64 is quadratic. Usage: python benchmarks/parser_scaling.py [KIB]
"""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable

from farm.boards.catalogue import Catalogue
from farm.boards.conditions import conditions_of
from farm.boards.facts import recognise
from farm.boards.probe import parse_basic_facts
from farm.boards.series import read_series
from farm.common.limits import KIB
from farm.errors import FarmError
from farm.verdicts.explaining import Paste, PastedLog, explain

GROWTH = 8
ATTEMPTS = 3
CATALOGUE = Catalogue()
SECTIONS = ["uname", "os-release", "cpuinfo", "meminfo", "df", "clock", "missing", "/proc/device-tree/compatible"]
TIMED = "STARTING!\nGraph: [m.tflite]\n{}\nInference timings in us: Inference (avg): 900\n"
ON_NPU = TIMED.format("NNAPI delegate created.")
PROFILE = TIMED.format("") + "Operator-wise Profiling Info for Regular Benchmark Runs:\nRun Order\n"
Maker = Callable[[int], str]


def repeated(piece: str, head: str = "") -> Maker:
    """`{0}` in the piece counts its copies."""

    def make(size: int) -> str:
        pieces = (piece.replace("{0}", f"{number:06}") for number in itertools.count())
        return head + "".join(itertools.islice(pieces, size // len(piece.replace("{0}", "000000"))))

    return make


def full_lines(word: str, head: str, start: str = "") -> Maker:
    """Each as long as a line that is still read whole."""
    return repeated((start + word * 1000)[:990] + "x{0}\n", head)


def halves(first: Maker, second: Maker) -> Maker:
    return lambda size: first(size // 2) + second(size // 2)


def read_as_log(text: str) -> None:
    explain(Paste(logs=[PastedLog(text=text)]), CATALOGUE)


def read_as_probe(text: str) -> None:
    sections = dict.fromkeys(SECTIONS, text)
    recognise(CATALOGUE, parse_basic_facts(sections).facts, sections)


def read_as_conditions(text: str) -> None:
    files = dict.fromkeys(["sensors", "before", "after", "cpu-time", "kernel"], text)
    conditions_of(read_series(files), CATALOGUE.get("imx8mp").witnesses)


INPUTS: dict[Callable[[str], None], dict[str, Maker]] = {
    read_as_log: {
        "one endless line": repeated("1", "STARTING! "),
        "empty lines": repeated("\n", "STARTING!"),
        "unfinished escape codes": repeated("\x1b]0;"),
        "stacked accents": repeated("\u0301\u0316", "STARTING! a"),
        "kernel messages inside a line": repeated("x[    1.000000] usb\n", "STARTING!\n"),
        "runs of one model on the CPU": repeated(TIMED.format("")),
        "runs of one model on two units": repeated(ON_NPU + TIMED.format("GPU delegate created.")),
        "crashes of one model": repeated(ON_NPU + "Segmentation fault\n"),
        "variables, then runs": halves(repeated("export VAR_{0}=1\n"), repeated(TIMED.format("x" * 200))),
        "benchncnn rows": repeated("net  min = 1.00  max = 1.00  avg = 1.00\n", "loop_count = 4\n"),
        "benchncnn padding": full_lines(" ", "loop_count = 4\n", "net"),
        "profile rows without an end": full_lines("1 ", PROFILE),
        "perf_test commands": full_lines("a", "Session creation time cost: 1 s\n", "onnxruntime_perf_test "),
        "perf_test node lists": full_lines("a", "Session creation time cost: 1 s\n", "Provider: [A]: ["),
        "label_image commands": full_lines("label_image ", "resolved reporter\n"),
        "commands that crashed": repeated("./benchmark_model --graph=a{0}.tflite\nKilled\n"),
        "commands inside commands": full_lines("'sh -c \"label_image -a\"' ", "", "adb shell "),
        "continued lines": repeated("-e a \\\n", "STARTING!\nbenchmark_model \\\n"),
        "many delegates": repeated("Applied x{0} delegate.\n", TIMED.format("")),
        "many providers": repeated("Failed to create A{0}ExecutionProvider\n", "Session creation time cost: 1 s\n"),
        "words before a delegate": full_lines("Applied a ", "STARTING!\n"),
        "assertions": full_lines(": Assertion ", "STARTING!\n"),
        "TIDL summaries": full_lines("Completed_Model ", ""),
    },
    read_as_probe: {
        "spaces": repeated(" ", "processor"),
        "digits": repeated("1", "MemTotal: "),
        "keys": repeated("processor{0}: a=b\n"),
        "columns": repeated(" 1"),
    },
    read_as_conditions: {
        "a new sensor at every moment": repeated("{0}.00 /sys/zone{0}/temp 40000\n"),
        "one sensor at every moment": repeated("{0}.00 /sys/zone/temp 40000\n"),
        "slashes": repeated("1 " + "/a" * 120 + "\n"),
        "an interrupt row": repeated(" 1", "GICv3 45 \n 54: GICv3 45 "),
        "kernel messages": repeated("[ 2.000000] usb\n", "1.00 /proc/uptime 1\n"),
    },
}


def seconds(read: Callable[[str], None], text: str) -> float:
    """Of CPU time, which a busy machine disturbs least."""
    times = []
    for _ in range(ATTEMPTS):
        start = time.process_time()
        with contextlib.suppress(FarmError):
            read(text)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    size = int(sys.argv[1]) * KIB if sys.argv[1:] else 24 * KIB
    print(f"| Parser | Input | {size // KIB} KiB, ms | {GROWTH * size // KIB} KiB, ms | Ratio |\n|---|---|---|---|---|")
    for read, inputs in INPUTS.items():
        for name, make in inputs.items():
            small, large = seconds(read, make(size)), seconds(read, make(GROWTH * size))
            parser = read.__name__.removeprefix("read_as_")
            print(f"| {parser} | {name} | {1000 * small:.1f} | {1000 * large:.1f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
