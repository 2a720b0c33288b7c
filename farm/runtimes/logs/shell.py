"""Finds the command that started a tool in a log, and splits it into words as a shell does."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.runtimes.logs.crashes import CRASH
from farm.runtimes.logs.text import MAX_LINE_LENGTH, Log

# Only the last few lines that name a program can be the command of the output below them.
MAX_CANDIDATES = 4
# As in: ssh board "sh -c '...'".
MAX_NESTING = 3
PROMPT = re.compile(r".*?(?:[#$%>\u276f](?=\s|\.?/|$))")
WRAPPER = re.compile(r"(?:.*/)?(?:sudo|env|time|timeout|taskset|numactl|chrt|nice|nohup|shell|ssh|python[\d.]*)")
NOT_A_COMMAND = re.compile(r"(?i)usage: |cmdline: |\[options")
SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
REDIRECTION = re.compile(r"[<>]+&?|&>+")
OPERATOR = re.compile(r"[;&|()]+")


@dataclass(frozen=True)
class Command:
    args: list[str]
    # Why these may not be all of its arguments. Each is a sentence.
    doubts: list[str] = field(default_factory=list)


def naming(program: str) -> re.Pattern[str]:
    """For a line that holds the name of a program, itself a pattern, as a word or as the end of a path."""
    return re.compile(rf"""(?<![^\s/\\"'`$#>])(?:{program})(?:\.exe)?(?=["'`]?(?:\s|$))""")


def may_be_a_command(line: str, name: re.Pattern[str]) -> bool:
    """A shell repeats the command when it reports a crash, and a tool does in its usage."""
    return bool(name.search(line)) and not (NOT_A_COMMAND.search(line) or CRASH.search(line))


def find_command(log: Log, program: str) -> Command | None:
    name = naming(program)
    candidates = [number for number, line in enumerate(log.lines) if may_be_a_command(line, name)]
    read = (_command(log.lines, number, name) for number in candidates[-MAX_CANDIDATES:])
    commands = [command for command in read if command]
    if not commands:
        return None
    if any(command.args != commands[-1].args for command in commands):
        return Command([], ["Several commands stand above one output, and nothing says which of them printed it."])
    return commands[-1]


def _command(lines: list[str], number: int, name: re.Pattern[str]) -> Command | None:
    line, doubts = _unwrapped(lines, number), []
    if len(line) >= MAX_LINE_LENGTH - 1 or line.endswith("\\"):
        doubts.append("The end of the command is missing.")
    # Markdown's quotes around the whole of it.
    line = re.sub(r"^`+(.*?)`+$", r"\1", line)
    if re.search(r"\.exe\b", line):
        line = line.replace("\\", "/")
    found = name.search(line)
    if found is None:
        return None
    prompt = PROMPT.match(line[: found.start()])
    typed = line[prompt.end() :] if prompt else line
    # An apostrophe in a sentence before the command opens no quotation.
    for text in (typed, line[found.start() :]):
        try:
            args = _arguments(_words(text), name, MAX_NESTING)
        except ValueError:
            continue
        return None if args is None else Command(args, doubts)
    return Command([], ["The command has a quotation that does not end."])


def _unwrapped(lines: list[str], number: int) -> str:
    """Pages and mail break a long command before a flag, without a backslash."""
    line = lines[number]
    for following in lines[number + 1 : number + 50]:
        if following and not re.match(r"--?[A-Za-z]", following):
            break
        line = f"{line} {following}".rstrip()
    return line[:MAX_LINE_LENGTH]


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=\s)\d(?=>)", "", SUBSTITUTION.sub("$OUTPUT", text))
    # People escape the spaces of a name such as `net (2).onnx`, and forget its brackets.
    text = re.sub(r"(?<=\\ )\(([^()\s]*)\)", r"\\(\1\\)", text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)


def _arguments(words: list[str], name: re.Pattern[str], nesting: int) -> list[str] | None:
    """Of the first command among the words that runs the program."""
    for simple in _simple_commands(words):
        for place, word in enumerate(simple):
            found = name.search(word)
            if found and found.end() == len(word):
                if _runs_it(simple[:place], word, simple[place + 1 :]):
                    return simple[place + 1 :]
            elif found and nesting:
                # adb and ssh join their arguments, and hand them to another shell.
                inner = _arguments([*_words(word), *simple[place + 1 :]], name, nesting - 1)
                if inner is not None:
                    return inner
    return None


def _runs_it(before: list[str], program: str, args: list[str]) -> bool:
    """`chmod +x PROGRAM` only names it, as does a heading or a sentence."""
    if any(re.match(r"--?[A-Za-z]|\d+$", arg) for arg in args) or any(map(WRAPPER.fullmatch, before)):
        return True
    comes_first = all("=" in word for word in before)
    return comes_first and ("/" in program or any(re.search(r"\.\w|\$", arg) for arg in args))


def _simple_commands(words: list[str]) -> Iterator[list[str]]:
    simple: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word.startswith("#") and simple:
            break
        if REDIRECTION.fullmatch(word):
            next(remaining, None)
        elif OPERATOR.fullmatch(word):
            yield simple
            simple = []
        else:
            simple.append(word)
    yield simple
