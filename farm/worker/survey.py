"""Finds out what a board is and what is installed on it."""

from shlex import quote
from typing import get_args

from pydantic import ValidationError

from farm.boards.board import InstalledRuntime, Inventory
from farm.boards.bsp import identify_bsp
from farm.boards.catalogue import Catalogue
from farm.boards.enrolment import Survey
from farm.boards.probe import one_line, parse_probe
from farm.errors import LabError
from farm.resources import AGENT
from farm.runtimes.failures import last_line
from farm.words import Runtime
from farm.worker.board_cache import BoardCache
from farm.worker.connections import Connection
from farm.worker.sections import as_text, new_boundary, split_sections
from farm.worker.sources import agent_bundle

# TensorFlow takes minutes to import on a small board.
INVENTORY_TIMEOUT = 240
PYTHON_IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 8))"


def survey_board(connection: Connection, catalogue: Catalogue) -> Survey:
    boundary = new_boundary()
    script = (AGENT / "shell" / "probe.sh").read_text(encoding="utf-8")
    output = connection.transport.run_script(f"boundary={boundary} folder={quote(connection.folder or '')}\n{script}")
    probe = parse_probe(as_text(split_sections(output.stdout, boundary)))
    if probe.missing_tools:
        raise LabError(f"The board lacks {' and '.join(probe.missing_tools)}. Add BusyBox or coreutils and util-linux.")
    if probe.folder is None:
        raise LabError(
            f"{connection.folder or 'None of the usual folders'} is "
            f"{'not ' if connection.folder else ''}this user's own, writable and executable on the board. "
            "Free some space, or name a folder in the URL: ssh://user@host/path."
        )
    board_type = catalogue.recognise(probe.facts)
    return Survey(
        type=board_type.name,
        bsp=identify_bsp(board_type, probe.facts),
        facts=probe.facts,
        folder=probe.folder,
        free_bytes=probe.free_bytes,
        boot_id=probe.boot_id,
        host_keys=connection.transport.host_keys,
    )


def take_inventory(connection: Connection, cache: BoardCache) -> Inventory:
    cache.stage([agent_bundle()])
    boundary, python = new_boundary(), quote(connection.python)
    main = quote(f"{cache.path(agent_bundle())}/agent/main.py")
    # A process each, so that one runtime's crash on import hides no other.
    script = (
        f"{python} -c {quote(PYTHON_IS_RECENT)} || exit 0\n"
        f"for runtime in {' '.join(get_args(Runtime))}; do printf '\\n%s %s\\n' {boundary} $runtime\n"
        f'{python} {main} --inventory $runtime 2>/dev/null || echo "Python ended with status $?"; done'
    )
    printed = as_text(split_sections(connection.transport.run_script(script, INVENTORY_TIMEOUT).stdout, boundary))
    runtimes = {name: _installed(text) for name, text in printed.items()}
    return Inventory(python=connection.python if runtimes else None, runtimes=runtimes)


def _installed(text: str) -> InstalledRuntime:
    try:
        return InstalledRuntime.model_validate_json(text.strip().rpartition("\n")[2][:20_000])
    except ValidationError:
        return InstalledRuntime(error=one_line(last_line(text)) or "it printed nothing")
