"""Findings from known lines in a run's logs."""

import functools
from collections.abc import Iterator
from pathlib import Path

from farm.boards.board_type import Pattern
from farm.documents import Finding
from farm.logs.text import Log
from farm.schema import Name, Section, Text, parse
from farm.verdicts.evidence import Evidence


class Signature(Section):
    pattern: Pattern
    code: Name
    message: Text
    remedy: Text


class Signatures(Section):
    signatures: list[Signature]


@functools.cache
def _known() -> list[Signature]:
    path = Path(__file__).with_suffix(".yaml")
    return parse(Signatures, path.read_bytes(), path.name).signatures


def known_signatures(evidence: Evidence) -> Iterator[Finding]:
    kernel = [line for conditions in evidence.conditions for line in conditions.kernel_messages]
    log = Log(list(dict.fromkeys([*evidence.log.lines, *kernel])))
    for signature in _known():
        if line := log.first(signature.pattern):
            message = f'{signature.message} The log says: "{line.string.strip()[:300]}"'
            yield Finding(code=signature.code, message=message, remedy=signature.remedy)
