"""One model's runs, grouped so that only comparable numbers stand next to each other."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from farm.analysis.measured import may_be_ranked
from farm.results.documents import Run


@dataclass(frozen=True)
class CaseGroup:
    # Fastest first.
    ranked: list[Run]
    set_apart: list[Run]

    @property
    def example(self) -> Run:
        return [*self.ranked, *self.set_apart][0]

    @property
    def mixed_labels(self) -> list[str]:
        """BSP labels under which different software ran."""
        fingerprints = defaultdict(set)
        for run in self.ranked:
            if run.bsp and run.bsp.fingerprint:
                fingerprints[run.bsp.label].add(run.bsp.fingerprint)
        return [label for label, seen in fingerprints.items() if len(seen) > 1]


def newest_in_each_place(runs: Iterable[Run]) -> list[Run]:
    """Of each case, on each board and BSP, newest first. A skipped run replaces nothing."""
    newest: dict[tuple[str | None, ...], Run] = {}
    for run in sorted(runs, key=lambda run: -(run.id or 0)):
        if run.state != "skipped":
            newest.setdefault((run.case, run.board, run.bsp.label if run.bsp else None), run)
    return list(newest.values())


def side_by_side(runs: Iterable[Run]) -> list[CaseGroup]:
    cases = defaultdict(list)
    for run in runs:
        cases[run.case].append(run)
    groups = [
        CaseGroup(
            ranked=sorted(filter(may_be_ranked, members), key=lambda run: run.typical_ms or 0),
            set_apart=[run for run in members if not may_be_ranked(run)],
        )
        for members in cases.values()
    ]
    return sorted(groups, key=lambda group: (-len(group.ranked), -(group.example.id or 0)))
