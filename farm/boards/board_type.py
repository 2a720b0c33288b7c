"""The schema of a board type's data file."""

import re
from typing import Annotated

from pydantic import AfterValidator

from farm.schema import AnyCase, Name, Section, Text
from farm.words import Runtime, Unit

Facts = dict[str, str]
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[Text, AfterValidator(_compiles)]
# Each named fact must contain its pattern. A fact that the board lacks is the empty string.
Condition = dict[Name, Pattern]


def holds(condition: Condition, facts: Facts) -> bool:
    return all(re.search(pattern, facts.get(name, "")) for name, pattern in condition.items())


class LabelRule(Section):
    when: Condition = {}
    label: Text

    def apply(self, facts: Facts) -> str | None:
        if holds(self.when, facts) and all(facts.get(name) for name in PLACEHOLDER.findall(self.label)):
            return PLACEHOLDER.sub(lambda found: facts[found[1]], self.label)
        return None


class Route(Section):
    """How a runtime is asked for a unit."""

    provider: Name
    delegate: Text | None = None
    options: dict[Name, Text] = {}
    env: dict[Name, Text] = {}


class RouteRule(Route):
    runtime: AnyCase[Runtime]
    unit: AnyCase[Unit]
    when: Condition = {}


class BoardType(Section):
    name: AnyCase[Name]
    title: Text
    match: list[Condition] = []
    bsp_labels: list[LabelRule] = []
    routes: list[RouteRule] = []
