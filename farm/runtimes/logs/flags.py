"""Reads a command's flags as getopt, argparse and Abseil do. Where two of them take a spelling, they agree on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.runtimes.logs.shell import Command
from farm.runtimes.logs.text import COUNT


@dataclass(frozen=True)
class Syntax:
    """A tool's flags, with spaces between them and without dashes. `count,c` gives `count` a second name."""

    valued: str
    switches: str = ""
    # Those of `valued` that choose where the model runs.
    deciding: str = ""
    most_operands: int = 0

    def names(self) -> dict[str, str]:
        flags = [flag.split(",") for flag in f"{self.valued} {self.switches}".split()]
        return {name: flag[0] for flag in flags for name in flag}

    def takes_a_value(self, name: str) -> bool:
        return name in re.split(r"[\s,]+", self.valued)


@dataclass
class Flags:
    # By each flag's first name. A switch has the value "true".
    values: dict[str, str] = field(default_factory=dict)
    operands: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def count(self, name: str) -> int | None:
        value = self.values.get(name, "")
        return int(value) if re.fullmatch(COUNT, value) else None


def unknown_flag(word: str) -> str:
    return f"The farm does not know what `{word[:100]}` does."


def unknown_value(word: str) -> str:
    return f"The log does not show what `{word[:100]}` stood for."


def read_flags(command: Command | None, syntax: Syntax) -> Flags:
    """Of a flag that is given twice, the last counts."""
    if command is None:
        return Flags()
    flags, words = Flags(doubts=list(command.doubts)), iter(command.args)
    for word in words:
        if word == "--":
            flags.operands += words
        elif word.startswith("-") and word != "-":
            _read_flag(word, words, syntax, flags)
        else:
            flags.operands.append(word)
    for name in syntax.deciding.split():
        if "$" in flags.values.get(name, "").rpartition("/")[2]:
            flags.doubts.append(unknown_value(flags.values.pop(name)))
    # A variable may hold flags, and dots stand for what was left out. A path that ends in a file's name is neither.
    flags.doubts += [unknown_value(word) for word in flags.operands if re.search(r"\$[^.]*$|\.{3}|\u2026", word)]
    flags.doubts += [unknown_flag(word) for word in flags.operands[syntax.most_operands :]]
    return flags


def _read_flag(word: str, following: Iterator[str], syntax: Syntax, flags: Flags) -> None:
    names = syntax.names()
    name, equals, value = word.lstrip("-").partition("=")
    if name not in names and word.startswith("--"):
        # A long name may be cut short, as far as it stays the only one.
        longer = [each for each in names if each.startswith(name)]
        name = longer[0] if len(longer) == 1 else name
    if name in names:
        _set(names[name], value if equals else None, following, syntax, flags)
        return
    for end, letter in enumerate(word[1:], 2):
        if letter not in names:
            flags.doubts.append(unknown_flag(word))
            return
        if syntax.takes_a_value(letter):
            _set(names[letter], word[end:] or None, following, syntax, flags)
            return
        flags.values[names[letter]] = "true"


def _set(name: str, value: str | None, following: Iterator[str], syntax: Syntax, flags: Flags) -> None:
    if value is None:
        value = next(following, None) if syntax.takes_a_value(name) else "true"
    if value is None:
        flags.doubts.append(f"The command ends before the value of its flag `{name}`.")
    else:
        flags.values[name] = value
