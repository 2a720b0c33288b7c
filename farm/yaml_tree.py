"""Reads YAML or JSON with every scalar as typed, and remembers each key's line.

YAML's own typing would turn the BSP `10.10` into 10.1 and the commit `0123456` into an octal number.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from farm.errors import BadInput, TooLarge
from farm.formatting import size
from farm.limits import JOB_FILE_BYTES, JOB_FILE_DEPTH, JOB_FILE_VALUES

Place = tuple[str | int, ...]
NULLS = ("", "~", "null", "Null", "NULL")
SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


@dataclass
class Tree:
    source: str
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def where(self, place: Place) -> str:
        """The file and the line of the nearest enclosing key."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.source}, line {self.lines[place]}" if place and self.source else self.source


def read_tree(data: bytes, source: str) -> Tree:
    if len(data) > JOB_FILE_BYTES:
        raise TooLarge(f"{source} is over {size(JOB_FILE_BYTES)}. Is it the right file? Split a job this large.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    # JSON writes a rare character as two escapes, which YAML refuses.
    text = SURROGATE_PAIR.sub(lambda pair: str(json.loads(f'"{pair[0]}"')), text)
    try:
        return _Builder(source, yaml.parse(text, Loader=yaml.CBaseLoader)).build()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
        advice = "Indent with spaces, not tabs." if has_tab else "Check the indentation, quotes and brackets there."
        raise BadInput(f"{source}, line {line + 1}: not valid YAML or JSON: {error.problem}. {advice}") from None
    except yaml.YAMLError:
        raise BadInput(f"{source} holds control characters. Save it as plain UTF-8 text.") from None


class _Builder:
    def __init__(self, source: str, events: Iterator[Any]) -> None:
        self._tree = Tree(source)
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def build(self) -> Tree:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), ())
                if value is not None and self._tree.value is not None:
                    raise self._error(event, "a second document begins here. Keep one per file.")
                self._tree.value = self._tree.value if value is None else value
        return self._tree

    def _value(self, event: Any, place: Place) -> Any:
        before = self._values
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} has no anchor. Put it in quotes if it is text.")
            value, count = self._anchors[str(event.anchor)]
            self._count(event, count, place)
            return value
        self._count(event, 1, place)
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, i)) for i, item in enumerate(self._until(yaml.SequenceEndEvent))]
        else:
            value = self._mapping(place)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be plain text.")
            here = (*place, event.value)
            if event.value in own:
                first = self._tree.lines[here]
                raise self._error(event, f"{event.value!r} was already given on line {first}. Keep one of the two.")
            self._tree.lines[here] = _line(event)
            own[event.value] = self._value(next(self._events), here)
        merged = own.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise BadInput(f"{self._tree.where((*place, '<<'))}: only a mapping can be merged with '<<'.")
            own = base | own
        return own

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _count(self, event: Any, count: int, place: Place) -> None:
        self._values += count
        if len(place) > JOB_FILE_DEPTH:
            raise self._error(event, f"nested more than {JOB_FILE_DEPTH} levels deep. Flatten it.")
        if self._values > JOB_FILE_VALUES:
            raise self._error(event, f"more than {JOB_FILE_VALUES:,} values, with aliases expanded. Split the file.")

    def _error(self, event: Any, message: str) -> BadInput:
        return BadInput(f"{self._tree.source}, line {_line(event)}: {message}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
