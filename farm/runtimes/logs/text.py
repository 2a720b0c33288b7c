"""A log as people paste it, made plain, and the means to pick lines and numbers out of it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

# Longer lines are lists of tensor names. Cutting them keeps every pattern's work linear in the log's size.
MAX_LINE_LENGTH = 1000
NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?(?:[eE][-+]?[0-9]{1,2})?"
COUNT = r"[0-9]{1,12}"
ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]{0,20}[A-Za-z]|\][^\x07\n]{0,200}\x07)|[\x00\ufeff\ufffd\u200b]")
# What web pages and word processors make of spaces, quotes and dashes. A long option's two dashes become one.
TYPESET = str.maketrans("\u00a0\u202f\u2018\u2019\u201c\u201d\u2011\u2013\u2014", "  ''\"\"---")
LONG_OPTION = re.compile(r"(?<= )[\u2013\u2014](?=[a-z]{2})")
PREFIX = re.compile(
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?"  # a CI system's timestamp
    r"(?:> )?"  # a forum's quotation
    r"(?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} +(?:\d+ +\d+ +)?(?=[VDIWEF][ /]))?"  # logcat's time and process
    r"(?:[VDIWEF](?:/[\w.-]+ *(?:\( *\d+\))?| [a-z][\w.-]{1,40} *): )?"  # logcat's tag
    r"(?:(?:INFO|WARN|VERBOSE): )?"
)
# The ends of a line that sh, cmd and PowerShell continue.
CONTINUED = re.compile(r"(?:\\| [\^`])$")
ELISION = r"^[\[(<]? ?(?:\.{3,}|\u2026|(?i:snip|truncated)) ?[\])>]?$"
KERNEL_MESSAGE = re.compile(r"(?=\[ {0,6}\d{1,9}\.\d{6}\] )")


class Log:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    @classmethod
    def from_text(cls, text: str) -> "Log":
        return cls(list(_joined(PREFIX.sub("", line.lstrip(), count=1).strip() for line in _lines(text))))

    @property
    def has_gaps(self) -> bool:
        """Whoever pasted it left lines out, so a line that is absent proves nothing."""
        return self.first(ELISION) is not None

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def all(self, pattern: str) -> Iterator[re.Match[str]]:
        return filter(None, map(re.compile(pattern).search, self.lines))

    def first(self, pattern: str) -> re.Match[str] | None:
        return next(self.all(pattern), None)

    def word(self, pattern: str) -> str | None:
        found = self.first(pattern)
        return found[1] if found else None

    def number(self, label: str, scale: float = 1, after: str = "") -> float | None:
        """The number that follows `label`, a pattern."""
        found = self.word(rf"{label} {{0,40}}({NUMBER}){after}")
        return None if found is None else scaled(found, scale)

    def count(self, label: str) -> int | None:
        found = self.word(rf"{label} {{0,40}}({COUNT})\b")
        return None if found is None else int(found)


def scaled(number: str, scale: float) -> float:
    """Without the stray digits of binary arithmetic."""
    return float(f"{float(number) * scale:.12g}")


def _as_printed(line: str) -> str:
    return line if line.isascii() else unicodedata.normalize("NFC", LONG_OPTION.sub("--", line).translate(TYPESET))


def _joined(lines: Iterable[str]) -> Iterator[str]:
    """A command that was continued becomes one line. A path or a spinner may end in a backslash too."""
    begun = ""
    for line in lines:
        if begun and not line:
            continue
        if begun and (begun[-2:-1] == " " or line.startswith("-")):
            line = f"{begun[:-1].rstrip()} {line}"[:MAX_LINE_LENGTH]
        elif begun:
            yield begun
        begun = line if CONTINUED.search(line[-2:]) else ""
        if not begun:
            yield line
    if begun:
        yield begun


def _lines(text: str) -> Iterator[str]:
    """On a serial console a kernel message can land inside another line, whose rest then follows it."""
    begun = ""
    for raw in ESCAPE.sub("", text).splitlines():
        before, *kernel = KERNEL_MESSAGE.split(_as_printed(raw[:MAX_LINE_LENGTH]), maxsplit=1)
        if kernel:
            begun = (begun + before)[:MAX_LINE_LENGTH]
            yield kernel[0]
        else:
            yield (begun + before)[:MAX_LINE_LENGTH]
            begun = ""
    if begun:
        yield begun
