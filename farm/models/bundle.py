"""A folder of files named by their contents: how everything reaches a board."""

import posixpath
from pathlib import PurePosixPath

from pydantic import BaseModel

from farm.digests import value_digest
from farm.errors import BadInput


class Blob(BaseModel, frozen=True):
    sha256: str
    size: int


class Bundle(BaseModel, frozen=True):
    files: dict[str, Blob]

    @property
    def sha256(self) -> str:
        return value_digest({path: blob.sha256 for path, blob in self.files.items()})

    @property
    def size(self) -> int:
        return sum(blob.size for blob in self.files.values())


def inside_path(path: str, context: str) -> str:
    """`path`, normalised, if it stays within the folder that it is relative to."""
    parts = PurePosixPath(path)
    if parts.is_absolute() or ".." in parts.parts or "\\" in path or not parts.parts or not path.isprintable():
        raise BadInput(f"{context} {path!r}, which leaves the bundle. Use a plain relative path, without '..'.")
    return posixpath.normpath(path)
