"""When a delegate's library does not load, some builds of `benchmark_model` crash, and others run on the CPU."""

import re
from shlex import quote

# glibc's words for a library and for one that it needs, and then Android's.
NOT_FOUND = "-e 'cannot open shared object' -e '=> not found' -e 'library .* not found'"


def delegate_check(library: str | None, tool: str) -> str:
    """Shell that ends the repeat with the cause, before the tool gets to hide it."""
    if not library:
        return ""
    complaint = quote(f"Cannot load the delegate {library}:")
    script = ""
    if "/" in library:
        script += f"[ -r {quote(library)} ] || {{ echo {complaint} it is missing or unreadable. >&2; exit 1; }}\n"
    # LD_PRELOAD would take such a name for several.
    if not re.search(r"[\s:]", library):
        # Only the loader knows where it looks. One that cannot just trace starts the tool, which the bad value ends.
        trace = f"LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD={quote(library)} {quote(tool)} --num_runs=x 2>&1"
        script += f"lacking=$({trace} | grep {NOT_FOUND}) && {{ echo {complaint} $lacking >&2; exit 1; }}\n"
    return script
