"""Tells workers to look for work. A ring is safe to lose or to repeat."""

from collections.abc import Callable, Collection


class Doorbell:
    """Rings within this process alone. With a broker, Celery carries the ring."""

    def __init__(self) -> None:
        self._on_ring: Callable[[], None] = lambda: None

    def ring(self, sites: Collection[str]) -> None:
        self._on_ring()

    def listen(self, sites: Collection[str], on_ring: Callable[[], None]) -> None:
        self._on_ring = on_ring

    def close(self) -> None:
        self._on_ring = lambda: None
