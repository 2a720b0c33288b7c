"""The known board types."""

from pathlib import Path

from farm.boards.board_type import BoardType, Facts, holds
from farm.schema import parse

BUILT_IN = Path(__file__).with_name("types")
GENERIC = "generic"


class Catalogue:
    def __init__(self) -> None:
        own = [parse(BoardType, path.read_bytes(), str(path)) for path in sorted(BUILT_IN.glob("*.yaml"))]
        generic = next(board_type for board_type in own if board_type.name == GENERIC)
        self.types = {board_type.name: _with_fallback(board_type, generic) for board_type in own}

    def get(self, name: str) -> BoardType:
        """A type whose file is gone reads as generic, so that its boards stay usable."""
        return self.types.get(name) or self.types[GENERIC]

    def recognise(self, facts: Facts) -> BoardType:
        matching = (kind for kind in self.types.values() if any(holds(rule, facts) for rule in kind.match))
        return next(matching, self.types[GENERIC])


def _with_fallback(board_type: BoardType, generic: BoardType) -> BoardType:
    if board_type is generic:
        return generic
    return board_type.model_copy(
        update={"routes": board_type.routes + generic.routes, "bsp_labels": board_type.bsp_labels + generic.bsp_labels}
    )
