"""What a file of outputs says about itself. It is stored in that file, so its fields only ever grow."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from farm.results.reading import Count, Word

# The array that holds it, as the bytes of its JSON.
MANIFEST = "manifest"
MAX_INFERENCES = 1000
# Labels are whole numbers that name or count things. Text is stored as a hash of each string.
OutputKind = Literal["numbers", "labels", "text"]


class Manifest(BaseModel):
    # Each stored sample's place among the inputs, and how many those are.
    numbers: list[Count] = Field([], max_length=MAX_INFERENCES)
    total: Count | None = None
    # How many further inferences went through the samples again.
    reruns: Annotated[int, Field(ge=0, le=MAX_INFERENCES)] = 0
    # The rest is by the output's position.
    kinds: dict[int, OutputKind] = {}
    # For each sample's number, a hash of a map's keys or of a sequence's shapes.
    keys: dict[int, dict[int, Word]] = {}
    # Why an output was not stored.
    unread: dict[int, Word] = {}
