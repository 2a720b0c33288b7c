"""The files that a job names: gathered from disk by a client, and looked up again by the server."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from farm.errors import BadInput
from farm.jobs.spec import JobSpec
from farm.models.bundle import Blob
from farm.models.reading import read_model, weight_files


@dataclass(frozen=True)
class Upload:
    blob: Blob
    path: Path


class JobFiles:
    """Uploads by the path that the job file uses for them. These paths are keys, never places on the server."""

    def __init__(self, uploads: Mapping[str, Upload]) -> None:
        self._uploads = {_normal(path): upload for path, upload in uploads.items()}
        self._asked_as: dict[str, str] = {}

    def find(self, path: str) -> Upload | None:
        path = _normal(path)
        # curl sends a file's name without its folder.
        key = path if path in self._uploads else posixpath.basename(path)
        if key in self._uploads and self._asked_as.setdefault(key, path) != path:
            raise BadInput(
                f"The upload {key!r} could be {self._asked_as[key]} or {path}. "
                f"Send each under its path: -F 'file=@{path};filename={path}'."
            )
        return self._uploads.get(key)

    def require(self, path: str) -> Upload:
        if upload := self.find(path):
            return upload
        raise BadInput(f"The job needs {path}, which was not sent. Add it to the request: -F 'file=@{path}'.")


def gather_files(spec: JobSpec, folder: Path) -> dict[str, Path]:
    """Every file to send with a job whose paths are relative to `folder`."""
    found: dict[str, Path] = {}

    def add(name: str) -> Path:
        path = _on_disk(name, folder)
        if not path.is_file():
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise BadInput(f"{path} {problem}. Check the path; in a job file, it is relative to that file.")
        return found.setdefault(_normal(name), path)

    for model in spec.models.values():
        info = read_model(model.file, add(model.file))
        for name in weight_files(_normal(model.file), info).values():
            if info.runtime != "ncnn" or _on_disk(name, folder).exists():
                add(name)
        if model.inputs.file:
            add(model.inputs.file)
    return found


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _on_disk(name: str, folder: Path) -> Path:
    return folder / (Path(name).expanduser() if name.startswith("~/") else _normal(name))
