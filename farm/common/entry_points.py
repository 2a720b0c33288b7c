"""The runtimes that are installed. Their names are known without importing any of them."""

import functools
from importlib.metadata import EntryPoint, entry_points

from farm.errors import FarmError

GROUP = "inferfarm.runtimes"


@functools.cache
def runtime_entry_points() -> dict[str, EntryPoint]:
    """Ours come first, so that installing a plug-in does not change which runtime a file gets by default."""
    found = sorted(entry_points(group=GROUP), key=lambda each: (not each.module.startswith("farm."), each.name))
    if not found:
        raise FarmError("No runtime is registered. Install Inferfarm again: in a checkout, run `pip install -e .`")
    return {each.name: each for each in found}
