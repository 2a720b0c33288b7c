"""What a user says about a board, and what a worker then finds on it."""

from pydantic import BaseModel

from farm.boards.board import Inventory
from farm.boards.board_type import Facts
from farm.boards.bsp import Bsp
from farm.schema import BoardName, Labels, Name, Section, Text
from farm.words import DEFAULT_SITE


class Enrolment(Section):
    name: BoardName
    url: Text
    key: Text | None = None
    python: Text | None = None
    site: Name = DEFAULT_SITE
    labels: Labels = {}


class Contact(BaseModel):
    """All that a worker needs to reach a board."""

    enrolment: Enrolment
    # Empty: accept and pin whatever key the board shows.
    host_keys: dict[str, str] = {}


class Survey(BaseModel):
    type: str
    bsp: Bsp
    facts: Facts
    folder: str
    free_bytes: int | None
    boot_id: str
    host_keys: dict[str, str]
    units: list[str] = []
    temperature_c: float | None = None
    clock_skew_s: int | None = None
    probe: dict[str, str] = {}
    inventory: Inventory | None = None
