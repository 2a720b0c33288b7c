"""The known board types: ours, and the user's own."""

from pathlib import Path

from farm.boards.board_type import BoardType
from farm.common.schema import parse
from farm.errors import BadInput, suggest

BUILT_IN = Path(__file__).with_name("types")
USERS_FOLDER = "board-types"
GENERIC = "generic"


class Catalogue:
    def __init__(self, home: Path | None = None) -> None:
        """A type in `home`/board-types is tried before ours, and replaces ours of the same name."""
        self._written: dict[str, BoardType] = {}
        for folder in filter(None, [home and home / USERS_FOLDER, BUILT_IN]):
            for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
                board_type = parse(BoardType, path.read_bytes(), str(path))
                self._written.setdefault(board_type.name, board_type)
        self.types = {name: self._resolve(name, ()) for name in self._written}

    def get(self, name: str) -> BoardType:
        """A type whose file is gone reads as generic, so that its boards stay usable."""
        return self.types.get(name) or self.types[GENERIC]

    def named(self, name: str) -> BoardType:
        if board_type := self.types.get(name.lower()):
            return board_type
        raise BadInput(f"There is no board type {name!r}. {suggest(name, self.types)}")

    def _resolve(self, name: str, heirs: tuple[str, ...]) -> BoardType:
        if name in heirs:
            raise BadInput(f"The board type {name!r} extends itself. Change its `extends`.")
        if name not in self._written:
            raise BadInput(f"The board type {heirs[-1]!r} extends {name!r}. {suggest(name, self._written)}")
        own = self._written[name]
        return own if name == GENERIC else own.inheriting(self._resolve(own.extends, (*heirs, name)))
