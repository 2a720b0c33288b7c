"""A board's software, as a fingerprint and a label."""

from collections.abc import Mapping
from dataclasses import dataclass

from farm.boards.board_type import BoardType, Facts
from farm.common.digests import value_digest

# Raise it whenever the same board would give another fingerprint.
FINGERPRINT_VERSION = 1
SOFTWARE_FACTS = ("os_id", "os_version", "os_name", "os_build", "kernel", "kernel_build", "arch")


@dataclass(frozen=True)
class Bsp:
    fingerprint: str
    label: str
    facts: Facts


def identify_bsp(board_type: BoardType, facts: Facts) -> Bsp:
    names = [*SOFTWARE_FACTS, *(name for name, source in board_type.facts.items() if source.software)]
    software = {name: facts[name] for name in names if facts.get(name)}
    label = next(filter(None, (rule.apply(facts) for rule in board_type.bsp_labels)), "unknown")
    fingerprint = value_digest([FINGERPRINT_VERSION, board_type.name, software])[:16]
    return Bsp(fingerprint, label[:200], software)


def differences(
    before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> dict[str, tuple[str | None, str | None]]:
    pairs = {name: (before.get(name), after.get(name)) for name in [*before, *after]}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
