"""What a job may call a model's inputs: by name, as their signature does, or several at once by a pattern with `*`."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from farm.errors import BadInput, suggest
from farm.models.info import Input

T = TypeVar("T")


def by_input(given: Mapping[str, T], inputs: list[Input]) -> dict[str, T]:
    names = [name for item in inputs for name in (item.name, item.alias) if name]
    refuse_unknown("input", (key for key in given if not any(_matches(key, name) for name in names)), names)
    keys = {item.name: key_for(item, given, inputs) for item in inputs}
    return {name: given[key] for name, key in keys.items() if key is not None}


def key_for(item: Input, keys: Collection[str], inputs: list[Input]) -> str | None:
    """Its own name comes before what its signature calls it, and that before the first pattern that fits."""
    if item.name in keys:
        return item.name
    names = [item.name]
    if item.alias and all(other.name != item.alias for other in inputs):
        names.append(item.alias)
    fitting = [key for key in keys if any(_matches(key, name) for name in names)]
    return item.alias if item.alias in fitting else next(iter(fitting), None)


def _matches(key: str, name: str) -> bool:
    # Names hold brackets and question marks of their own.
    return key == name or ("*" in key and fnmatch.fnmatchcase(name, re.sub(r"[\[?]", r"[\g<0>]", key)))


def refuse_unknown(kind: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise BadInput(f"it has no {kind} {name!r}. {suggest(name, known) if known else 'Remove it.'}")
