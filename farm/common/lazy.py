import pkgutil
from collections.abc import Callable
from typing import Any


def imported_late(name: str) -> Callable[..., Any]:
    """The function `module:function`, whose module is slow to load and is imported at the first call."""

    def call(*arguments: Any) -> Any:
        return pkgutil.resolve_name(name)(*arguments)

    return call
