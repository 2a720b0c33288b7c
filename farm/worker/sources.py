"""Where a worker gets the bytes of what it pushes."""

import functools
from pathlib import Path

from farm.client import Client
from farm.digests import file_digest
from farm.errors import FarmError
from farm.models.bundle import Blob, Bundle
from farm.resources import AGENT
from farm.settings import Settings
from farm.store.blobs import BlobStore


@functools.cache
def _agent_files() -> dict[Path, Blob]:
    paths = sorted(path for path in AGENT.rglob("*") if path.suffix in (".py", ".sh"))
    return {path: Blob(sha256=file_digest(path), size=path.stat().st_size) for path in paths}


def agent_bundle() -> Bundle:
    return Bundle(files={f"agent/{path.relative_to(AGENT).as_posix()}": blob for path, blob in _agent_files().items()})


class Sources:
    def __init__(self, blobs: BlobStore, settings: Settings) -> None:
        self._blobs, self._settings = blobs, settings
        self._agent = {blob.sha256: path for path, blob in _agent_files().items()}

    def keep(self, content: bytes) -> Blob:
        """Stores a file that a board made where the server and other workers find it."""
        stored = self._blobs.add([content])
        if self._settings.url and self._settings.token:
            with Client(self._settings.url, self._settings.token.get_secret_value()) as client:
                client.upload(stored.path)
        return stored.blob

    def path(self, blob: Blob) -> Path:
        path = self._agent.get(blob.sha256) or self._blobs.path(blob.sha256)
        if path.exists():
            return path
        if not (self._settings.url and self._settings.token):
            raise FarmError(
                f"The worker does not have the file {blob.sha256[:12]}. "
                "Give it the server's FARM_HOME, or FARM_URL and a FARM_TOKEN with the scope 'read'."
            )
        with Client(self._settings.url, self._settings.token.get_secret_value()) as client:
            return self._blobs.add(client.download(blob.sha256), blob.sha256).path
