"""What a user says about a board, and what a worker then finds on it."""

from pydantic import BaseModel, field_validator

from farm.boards.board import Inventory
from farm.boards.board_type import Facts
from farm.boards.bsp import Bsp
from farm.schema import Labels, Name, Section, Text
from farm.words import DEFAULT_SITE


class Enrolment(Section):
    name: Name
    url: Text
    key: Text | None = None
    python: Text | None = None
    site: Name = DEFAULT_SITE
    labels: Labels = {}

    @field_validator("name")
    @classmethod
    def _fits_a_url(cls, name: str) -> str:
        if "/" in name or not name.strip(". ") or name != name.strip():
            raise ValueError("a board's name cannot hold '/', be only dots, or have spaces at its ends")
        return name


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
    inventory: Inventory | None = None
