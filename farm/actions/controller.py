"""The services that the web server and the worker both stand on."""

from dataclasses import dataclass

from farm.boards.catalogue import Catalogue
from farm.common.settings import Settings
from farm.store.blobs import BlobStore
from farm.store.database import Database, open_database
from farm.tasks.doorbell import Doorbell


@dataclass(frozen=True)
class Controller:
    settings: Settings
    database: Database
    blobs: BlobStore
    catalogue: Catalogue
    doorbell: Doorbell


def open_controller(settings: Settings) -> Controller:
    database, blobs = open_database(settings.database), BlobStore(settings.blobs)
    return Controller(settings, database, blobs, Catalogue(settings.home), _doorbell(settings))


def _doorbell(settings: Settings) -> Doorbell:
    if not settings.broker_url:
        return Doorbell()
    # Imported late, to spare `farm up` its memory.
    from farm.tasks.celery_doorbell import CeleryDoorbell

    return CeleryDoorbell(settings.broker_url.get_secret_value())
