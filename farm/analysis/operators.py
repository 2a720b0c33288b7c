"""Which operators account for a change, and which moved between units."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from farm.results.answers import Move, OperatorChange
from farm.results.reading import Operator
from farm.runtimes.providers import Providers

MOST_LISTED = 20
REST = "fused, split or renamed"
# What runtimes add to a node's name or type when they renumber it, change its layout, or fuse an activation in.
DECORATION = re.compile(r":\d+$|_(nchwc|quant|token_\d+)$|^(Fused|Nhwc|Nchwc)")
Key = Callable[[Operator], str]


def operator_changes(before: Sequence[Operator], after: Sequence[Operator]) -> list[OperatorChange]:
    """Matched by name; then what is left, by type; then the rest as one. So nothing is ever new or gone."""
    sides = [[operator for operator in side if operator.ms is not None] for side in (before, after)]
    if not all(sides):
        return []
    changes = []
    keys: list[tuple[Key, str]] = [(_name, "{}"), (_type, "other {}"), (lambda _: REST, "{}")]
    for key, title in keys:
        groups = [_grouped(side, key) for side in sides]
        shared = [
            name for name in dict.fromkeys([*groups[0], *groups[1]]) if name == REST or all(name in g for g in groups)
        ]
        for name in shared:
            members = [group.get(name, []) for group in groups]
            before_ms, after_ms = (sum(operator.ms or 0 for operator in side) for side in members)
            kind = None if name == REST else members[1][0].type
            changes.append(OperatorChange(name=title.format(name), type=kind, before_ms=before_ms, after_ms=after_ms))
        sides = [[op for name in group.keys() - shared for op in group[name]] for group in groups]
    return sorted(changes, key=lambda change: -abs(change.after_ms - change.before_ms))[:MOST_LISTED]


def moved_operators(before: Sequence[Operator], after: Sequence[Operator], providers: Providers) -> list[Move]:
    """By what is on the CPU: an accelerator's fused partition hides what is in it."""
    counts = [
        Counter(_type(op) for op in side if providers.sole_unit(op.provider) == "cpu") for side in (before, after)
    ]
    if not (before and after) or [count.total() for count in counts] == [len(before), len(after)]:
        return []
    counts[1].subtract(counts[0])
    return [Move(type=kind, to_cpu=count) for kind, count in counts[1].most_common() if count]


def _name(operator: Operator) -> str:
    return DECORATION.sub("", operator.name)


def _type(operator: Operator) -> str:
    return DECORATION.sub("", operator.type)


def _grouped(operators: Sequence[Operator], key: Key) -> dict[str, list[Operator]]:
    groups = defaultdict(list)
    for operator in operators:
        groups[key(operator)].append(operator)
    return dict(groups)
