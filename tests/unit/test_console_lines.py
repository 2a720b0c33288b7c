"""A console's bytes as lines, the known ones among them, and its place in the hooks file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.common.schema import parse
from farm.errors import BadInput
from farm.verdicts.signatures import is_known
from farm.worker.console_transcript import Transcript
from farm.worker.hooks import Hooks
from tests.lab.consoles import PANIC, as_printed


def lines_of(*chunks):
    transcript = Transcript()
    for seconds, chunk in enumerate(chunks):
        transcript.hear(chunk, seconds)
    return transcript.series().values


@pytest.mark.parametrize(
    ("printed", "lines"),
    [
        (b"one\r\ntwo\n\rthree\rfour", ["one", "two", "three", "four"]),
        (b"[\x1b[0;32m  OK  \x1b[0m] Started\x1b[6n\x00\x07\r\n", ["[  OK  ] Started"]),
        (b"\xff\xfe at 85 \xc2\xb0C\n", ["\ufffd\ufffd at 85 °C"]),
        (b"x" * 100_000 + b"\nnext\n", ["x" * 500, "next"]),
    ],
    ids=["line ends", "terminal codes", "a wrong speed", "an endless line"],
)
def test_bytes_become_plain_lines(printed, lines):
    assert lines_of(printed) == lines


@given(st.lists(st.binary(max_size=400) | st.sampled_from([b"\r", b"\n", b"\x1b[", b"0m", b"\xc2", b"\xb0"])))
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    assert lines_of(*chunks) == lines_of(b"".join(chunks))


def test_a_flood_keeps_its_beginning_and_its_end():
    flood = [f"line {number}" for number in range(5000)]
    assert lines_of(as_printed(flood)) == [*flood[:100], "[4700 lines left out]", *flood[-200:]]


def test_a_panic_between_a_flood_and_a_boot_is_kept():
    flood, boot = ["npu: waiting"] * 1000, ["booting"] * 1000
    assert lines_of(as_printed([*flood, *PANIC, *boot])) == [
        *flood[:100],
        "[900 lines left out]",
        *PANIC,
        *boot[:95],
        "[705 lines left out]",
        *boot[-200:],
    ]


@pytest.mark.parametrize(
    "line",
    [
        *(PANIC[index] for index in (0, 1, 4)),
        "SError Interrupt on CPU2, code 0xbf000002 -- SError",
        "watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [python3:612]",
        "rcu: INFO: rcu_preempt self-detected stall on CPU",
        "rcu: INFO: rcu_sched detected stalls on CPUs/tasks:",
        "INFO: task benchmark_model:701 blocked for more than 120 seconds.",
        "remoteproc remoteproc3: crash detected in 64800000.dsp: type watchdog",
    ],
)
def test_the_kernels_reports_are_known(line):
    assert is_known(line)


@pytest.mark.parametrize(
    "line",
    [
        "Kernel command line: console=ttymxc1,115200 panic=5",
        "rcu: RCU calculated value of scheduler-enlistment delay is 25 jiffies.",
        "remoteproc remoteproc3: remote processor 64800000.dsp is now up",
        "Internal error: Failed to run on the given Interpreter",
    ],
)
def test_ordinary_lines_are_not(line):
    assert not is_known(line)


def hooks_with(console):
    return parse(Hooks, f"boards:\n  evk-*: {{console: '{console}'}}".encode(), "hooks.yaml")


def test_a_pattern_gives_each_board_its_own_console():
    assert hooks_with("/dev/consoles/$FARM_BOARD").of("evk-2").console_of("evk-2") == "/dev/consoles/evk-2"


@pytest.mark.parametrize("console", ["ttyUSB0", "socket://lab", "socket://lab:port", "telnet://lab:23", "loop://"])
def test_a_console_that_is_no_device_or_server_is_refused(console):
    with pytest.raises(BadInput, match="must be a device such as /dev/ttyUSB0, socket://HOST:PORT or rfc2217"):
        hooks_with(console)
