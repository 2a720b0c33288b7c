"""The names, shapes and types in an `.npz` file, read from its headers alone."""

import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

from numpy.lib import format as npy

from farm.errors import BadInput, TooLarge
from farm.formatting import size
from farm.limits import FILES_PER_JOB, INPUT_BYTES


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: str


def read_arrays(name: str, path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > FILES_PER_JOB or sum(member.file_size for member in members) > INPUT_BYTES:
                raise TooLarge(f"{name} holds over {size(INPUT_BYTES)} or {FILES_PER_JOB} arrays. Keep fewer samples.")
            return {member.filename.removesuffix(".npy"): _header(name, archive, member) for member in members}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, TokenError, OSError):
        raise BadInput(f"{name} is not a whole .npz file. Write it with numpy.savez(file, INPUT_NAME=array).") from None


def _header(name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.kind not in "biuf":
        raise BadInput(f"{name}: {member.filename} holds {dtype} values, and pickles are never loaded. Save numbers.")
    if min(shape, default=1) < 1 or math.prod(shape) * dtype.itemsize > member.file_size:
        raise ValueError
    return Array(shape, dtype.name)
