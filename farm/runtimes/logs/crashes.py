"""How shells, debuggers, C libraries and Android say that a process died."""

import re
from collections.abc import Sequence

from farm.runtimes.logs.text import Log

# By signal: its number on Linux, and what a shell calls it, in the languages that are most often pasted.
SIGNALS = {
    "SIGSEGV": (
        11,
        "Segmentation fault|Memory fault|Speicherzugriffsfehler|Erreur de segmentation|Violación de segmento"
        "|Errore di segmentazione|Falha de segmentação|Ошибка сегментирования|段错误"
        "|セグメンテーション違反|세그멘테이션 오류",
    ),
    "SIGBUS": (7, "Bus error|Bus-Zugriffsfehler|Erreur du bus|总线错误"),
    "SIGILL": (4, "Illegal (?:hardware )?instruction|Ungültiger Maschinenbefehl|Instruction non permise|非法指令"),
    "SIGFPE": (8, "Floating[ -]point exception|Arithmetic exception|浮点数例外"),
    "SIGTRAP": (5, "Trace/(?:breakpoint|BPT) trap|Trace trap|Trap$"),
    "SIGABRT": (6, r"Aborted|Abort(?= trap| {2}| \(|$)|IOT instruction|Abgebrochen|已放弃|已中止"),
    "SIGKILL": (9, "Killed|Getötet|已杀死"),
    "SIGTERM": (15, r"Terminated(?= {2}|$)"),
}
# The C and C++ libraries abort after these, whether or not the shell's word on it was pasted.
BEFORE_AN_ABORT = (
    r"[Aa]ssertion .{1,300} failed|terminate called|terminating (?:with|due to) uncaught|double free or corruption"
    r"|^(?:free|malloc|munmap_chunk|realloc)\(\): |^corrupted (?:size|double-linked)|stack smashing detected"
)


def _spellings(signals: Sequence[str]) -> re.Pattern[str]:
    names, words = "|".join(signals), "|".join(SIGNALS[name][1] for name in signals)
    numbers = "|".join(str(SIGNALS[name][0]) for name in signals)
    statuses = "|".join(str(128 + SIGNALS[name][0]) for name in signals)
    spellings = [
        rf"(?:^|\d |: )(?:{words})(?![a-z])",
        rf"^(?:zsh: |\[\d+\] [ +]*\d+ )(?i:{words})",
        rf"ignal:? (?:\d+ \()?(?:{names})\b|(?:by|target|atal|aught) signal (?:{numbers})\b",
        rf"xit(?:ed with)?(?: exit)? (?:code|status):? (?:{statuses}|-(?:{numbers}))\b",
    ]
    return re.compile("|".join([*spellings, BEFORE_AN_ABORT] if "SIGABRT" in signals else spellings))


# One pattern for them all is several times quicker than each in turn, and every line of a log meets it.
CRASH = _spellings(list(SIGNALS))
BY_SIGNAL = {name: _spellings([name]) for name in SIGNALS}


def first_crash(log: Log) -> tuple[str, str] | None:
    """The signal's name, and the line that tells of it."""
    found = log.first(CRASH.pattern)
    if found is None:
        return None
    return next(name for name, pattern in BY_SIGNAL.items() if pattern.search(found.string)), found.string
