"""The services that the web server and the worker both stand on."""

from dataclasses import dataclass

from farm.boards.catalogue import Catalogue
from farm.settings import Settings
from farm.store.blobs import BlobStore
from farm.store.database import Database
from farm.worker.doorbell import Doorbell


@dataclass(frozen=True)
class Controller:
    settings: Settings
    database: Database
    blobs: BlobStore
    catalogue: Catalogue
    doorbell: Doorbell


def open_controller(settings: Settings) -> Controller:
    database = Database(settings.database)
    database.migrate()
    broker = settings.broker_url.get_secret_value() if settings.broker_url else None
    return Controller(
        settings, database, BlobStore(settings.home / "blobs"), Catalogue(settings.home), Doorbell(broker)
    )
