"""What a backend's `options` may hold. Runtimes read `yes` as off, or drop a key, without a word."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from farm.errors import BadInput, suggest
from farm.results.judgement import Finding

ON_WORDS = ("1", "true", "yes", "y", "on", "enable", "enabled")
OFF_WORDS = ("0", "false", "no", "n", "off", "disable", "disabled")


class Kind(Protocol):
    def spelt(self, value: str) -> str:
        """The value as the runtime must get it. Raises `ValueError`, with what the option takes."""


@dataclass(frozen=True)
class Switch:
    """A word that the runtime already reads rightly stays as typed, since options are part of a case."""

    on: Sequence[str] = ("1",)
    off: Sequence[str] = ("0",)
    # What the runtime makes of any other word. None: it refuses it.
    otherwise: bool | None = None

    def spelt(self, value: str) -> str:
        word = value.strip().lower()
        if word not in ON_WORDS + OFF_WORDS:
            raise ValueError("true or false")
        meant = word in ON_WORDS
        known = self.on if meant else self.off
        return value if value in known or meant == self.otherwise else known[0]


@dataclass(frozen=True)
class WholeNumber:
    least: int = 0
    most: int = 2**31 - 1

    def spelt(self, value: str) -> str:
        if not (re.fullmatch(r"-?[0-9]{1,10}", value) and self.least <= int(value) <= self.most):
            raise ValueError(f"a whole number from {self.least} to {self.most}")
        return value


@dataclass(frozen=True)
class Choice:
    words: Sequence[str]
    # Other spellings, in lower case, each with the one that the harness takes.
    synonyms: Mapping[str, str] = field(default_factory=dict)

    def spelt(self, value: str) -> str:
        known = {word.lower(): word for word in self.words} | dict(self.synonyms)
        if value.lower() not in known:
            raise ValueError(f"one of {', '.join(self.words)}")
        return known[value.lower()]


@dataclass(frozen=True)
class AnyText:
    def spelt(self, value: str) -> str:
        return value


@dataclass(frozen=True)
class Options:
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    # Whether `kinds` lists every option. A vendor's provider or delegate has options that we cannot know.
    complete: bool = False
    # How the names begin that the runtime takes without looking whether they exist.
    unchecked_prefixes: tuple[str, ...] = ()
    # Given the harness, the provider and an option's name: why the runtime never sees that option, if it does not.
    why_unused: Callable[[str, str, str], str | None] | None = None

    def spelt(self, options: Mapping[str, str], where: str) -> dict[str, str]:
        spelt = dict(options)
        for name, value in options.items():
            if self.complete and name not in self.kinds:
                raise BadInput(f"{where}: there is no option {name!r}. {suggest(name, self.kinds)}")
            # A placeholder is filled in on the board.
            if name in self.kinds and "{" not in value:
                try:
                    spelt[name] = self.kinds[name].spelt(value)
                except ValueError as takes:
                    raise BadInput(f"{where}.{name}: {value!r} is not understood. Give {takes}.") from None
        return spelt

    def findings(self, options: Mapping[str, str], harness: str, provider: str) -> Iterator[Finding]:
        reasons = {name: self._why_unused(harness, provider, name, value) for name, value in options.items()}
        if unused := [name for name, reason in reasons.items() if reason]:
            message = " ".join(f"The option {name!r} has no effect: {reasons[name]}." for name in unused)
            yield Finding(code="ignored-option", message=message, remedy=f"Remove it.{self._nearest(unused[0])}")
        doubtful = [
            name
            for name, value in options.items()
            if name not in self.kinds
            and name not in unused
            and (name.startswith(self.unchecked_prefixes) or value.lower() in ("yes", "no", "on", "off"))
        ]
        if doubtful:
            yield Finding(
                code="unknown-option",
                message=f"The farm does not know the option {' or '.join(map(repr, doubtful))}, and passes it on as "
                "typed. A runtime may drop a name that it does not know, and take any word but 1 for off.",
                remedy=f"Check the name and the value against the runtime's manual.{self._nearest(doubtful[0])}",
            )

    def _why_unused(self, harness: str, provider: str, name: str, value: str) -> str | None:
        if harness == "command":
            # A placeholder still has an effect: {artifacts} sends the artifacts.
            return None if "{" in value else "a command gets `env`, and no options"
        return self.why_unused(harness, provider, name) if self.why_unused else None

    def _nearest(self, name: str) -> str:
        nearest = difflib.get_close_matches(name, self.kinds, n=1, cutoff=0.8)
        return f" Did you mean {nearest[0]!r}?" if nearest and name not in self.kinds else ""
