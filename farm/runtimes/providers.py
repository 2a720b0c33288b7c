"""A runtime's providers and delegates: their names, and the unit that each computes on."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from farm.common.words import Unit


@dataclass(frozen=True)
class Provider:
    # As the runtime reports it.
    name: str
    # The one unit that it can compute on. None: it could be one of several.
    unit: Unit | None = None
    # Other names that a job or a tool may use, in lower case.
    aliases: Sequence[str] = ()
    # The option that chooses its unit, and a pattern for the values that choose each.
    unit_option: str | None = None
    units: Mapping[str, Unit] = field(default_factory=dict)
    # Of a delegate: a word in the name of its library or its kernel.
    library_word: str | None = None

    def unit_with(self, options: Mapping[str, str]) -> Unit | None:
        if self.unit_option is None or self.unit_option not in options:
            return self.unit
        chosen = options[self.unit_option]
        return next((unit for pattern, unit in self.units.items() if re.fullmatch(pattern, chosen)), None)


@dataclass(frozen=True)
class Providers:
    known: Sequence[Provider] = ()
    # How a name that is not known is written.
    spelling: Callable[[str], str] = str.lower

    def find(self, name: str) -> Provider | None:
        # Exact names come first: two providers may differ only in their capitals.
        exact = [provider for provider in self.known if provider.name == name]
        loose = [provider for provider in self.known if name.lower() in (provider.name.lower(), *provider.aliases)]
        return next(iter(exact + loose), None)

    def canonical(self, name: str) -> str:
        provider = self.find(name)
        return provider.name if provider else self.spelling(name)

    def sole_unit(self, name: str, options: Mapping[str, str] | None = None) -> Unit | None:
        """None: the provider is not known, or could be on one of several units."""
        provider = self.find(name)
        return provider.unit_with(options or {}) if provider else None

    def of_library(self, library_or_kernel: str) -> str | None:
        name = library_or_kernel.rpartition("/")[2].lower().replace("-", "")
        return next((each.name for each in self.known if each.library_word and each.library_word in name), None)
