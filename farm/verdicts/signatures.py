"""Findings from known lines in a run's logs, and on its board's console."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from farm.boards.board_type import Pattern
from farm.common.schema import Name, Section, Text, parse
from farm.results.judgement import Finding
from farm.runtimes.logs.text import Log
from farm.runtimes.registry import runtimes
from farm.verdicts.evidence import Evidence

SHARED = Path(__file__).with_suffix(".yaml")


class Signature(Section):
    pattern: Pattern
    code: Name
    message: Text
    remedy: Text


class Signatures(Section):
    signatures: list[Signature]


@functools.cache
def _known() -> list[Signature]:
    paths = [path for runtime in runtimes().values() for path in runtime.signatures]
    files = (parse(Signatures, path.read_bytes(), str(path)) for path in dict.fromkeys([*paths, SHARED]))
    return [signature for file in files for signature in file.signatures]


def is_known(line: str) -> bool:
    return any(re.search(signature.pattern, line) for signature in _known())


def known_signatures(evidence: Evidence) -> Iterator[Finding]:
    kernel = [line for conditions in evidence.conditions for line in conditions.kernel_messages]
    logs = {"log": Log(list(dict.fromkeys([*evidence.log.lines, *kernel]))), "console": evidence.console}
    for signature in _known():
        for source, log in logs.items():
            if line := log.first(signature.pattern):
                message = f'{signature.message} The {source} says: "{line.string.strip()[:300]}"'
                yield Finding(code=signature.code, message=message, remedy=signature.remedy)
                break
