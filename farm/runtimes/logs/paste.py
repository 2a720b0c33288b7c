"""Finds the runs in a pasted log, which may hold several, of several tools."""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from farm.common.formatting import size
from farm.common.limits import LOG_BYTES, RUNS_PER_JOB
from farm.errors import BadInput, TooLarge
from farm.runtimes.logs.text import Log
from farm.runtimes.logs.tool import LoggedRun, Tool
from farm.runtimes.registry import runtimes

_DECLARED = dict.fromkeys(tool for runtime in runtimes().values() for tool in runtime.tools)
TOOLS = sorted(_DECLARED, key=lambda tool: tool.precedence)
UNIT_SWITCH = "USE_GPU_INFERENCE"
# Every run gets its own copy of the variables.
MAX_VARIABLES = 500
LASTING = re.compile(r"(?:\bexport |\bsetprop (?:vendor\.)?)([A-Z][A-Z0-9_]{2,60})[= ][\"']?([\w./-]{0,100})")
INLINE = re.compile(r"(?:^|[#$] |[\"' ])([A-Z][A-Z0-9_]{2,60})=([\w./-]{1,100})(?= )")
OPENING = re.compile("|".join([LASTING.pattern, r"\bunset ", *(tool.opening for tool in TOOLS)]))
COMMAND = re.compile("|".join(["python", *(re.escape(tool.name) for tool in TOOLS)]))
BODY = re.compile("|".join(tool.body for tool in TOOLS))
RESULT = re.compile("|".join(tool.result for tool in TOOLS))


def read_log(text: str, name: str) -> list[LoggedRun]:
    if len(text) > LOG_BYTES:
        raise TooLarge(f"{name} is over {size(LOG_BYTES)}. Cut it down to the runs that matter.")
    runs: list[LoggedRun] = []
    exported: dict[str, str] = {}
    for part in _parts(Log.from_text(text)):
        inline = _variables(part, exported)
        if len(exported) + len(inline) > MAX_VARIABLES:
            raise TooLarge(f"{name} sets over {MAX_VARIABLES} variables. Cut it down to the runs that matter.")
        if tool := _tool_of(part):
            runs += [_with_environment(run, exported | inline) for run in parse_part(tool, part, name)]
        if len(runs) > RUNS_PER_JOB:
            raise TooLarge(f"{name} holds over {RUNS_PER_JOB:,} runs. Split it.")
    if not runs:
        known = ", ".join(tool.name for tool in TOOLS)
        raise BadInput(f"{name} is not the output of a tool that the farm knows. It reads, as UTF-8 text: {known}.")
    return runs


def parse_part(tool: Tool, part: Log, name: str) -> list[LoggedRun]:
    try:
        return tool.parse(part)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{name} has an impossible {problem['loc'][-1]}: {problem['input']}. Was it edited?") from None


def _tool_of(part: Log) -> Tool | None:
    found = [tool for tool in TOOLS if part.first(tool.recognise)]
    # A tool that printed its result outranks one that is only mentioned.
    return next((tool for tool in found if part.first(tool.result)), next(iter(found), None))


def _parts(log: Log) -> Iterator[Log]:
    lines: list[str] = []
    in_body = has_result = False
    for line in log.lines:
        is_result = bool(RESULT.search(line))
        if (in_body and OPENING.search(line)) or (has_result and is_result):
            yield Log(lines)
            lines, in_body, has_result = [], False, False
        lines.append(line)
        in_body, has_result = in_body or bool(BODY.search(line)), has_result or is_result
    yield Log(lines)


def _variables(part: Log, exported: dict[str, str]) -> dict[str, str]:
    """Those set for one command. An `export` or a `setprop` lasts for the rest of the paste, and goes to `exported`."""
    inline: dict[str, str] = {}
    for line in part.lines:
        exported.update(LASTING.findall(line))
        for name in re.findall(r"\bunset (\w+)", line):
            exported.pop(name, None)
        if COMMAND.search(line):
            inline.update(INLINE.findall(line))
    return inline


def _with_environment(run: LoggedRun, env: dict[str, str]) -> LoggedRun:
    run.env = env
    if run.unit == "npu" and env.get(UNIT_SWITCH) == "1":
        run.unit = "gpu"
    return run
