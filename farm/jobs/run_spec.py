"""Everything that a worker needs to make one run. It is stored with the run, so its fields only ever grow."""

from pydantic import BaseModel

from farm.digests import value_digest
from farm.jobs.spec import Measure
from farm.models.bundle import Bundle
from farm.models.info import ModelInfo
from farm.words import Concurrency, HarnessName, Runtime, Unit

INPUTS_FILE = "inputs.npz"


class Feed(BaseModel):
    """One input: an array of the `.npz` file, or else random values from `low` to `high`."""

    name: str
    dtype: str
    shape: list[int]
    array: str | None = None
    low: float | None = None
    high: float | None = None


class StoredModel(BaseModel):
    name: str
    info: ModelInfo
    graph: Bundle
    entry: str
    inputs: Bundle | None = None

    @property
    def sha256(self) -> str:
        """What `sha256sum` prints, for a model that is one file."""
        return self.graph.files[self.entry].sha256 if len(self.graph.files) == 1 else self.graph.sha256


class Backend(BaseModel):
    """One point of a backend's sweep, as requested. What the board type adds is the run's route."""

    name: str
    runtime: Runtime
    unit: Unit
    harness: HarnessName
    provider: str | None = None
    delegate: str | None = None
    options: dict[str, str] = {}
    env: dict[str, str] = {}
    threads: int = 1
    instances: int = 1
    concurrency: Concurrency = "processes"
    batch_size: int = 1


class RunSpec(BaseModel):
    model: StoredModel
    feeds: list[Feed]
    backend: Backend
    measure: Measure

    @property
    def bundles(self) -> list[Bundle]:
        """What must be on the board."""
        return [bundle for bundle in (self.model.graph, self.model.inputs) if bundle]

    @property
    def case(self) -> str:
        """Runs that share this are comparable. Defaults are left out, so that a new setting renames no case."""
        return value_digest(
            {
                "model": self.model.sha256,
                "inputs": self.model.inputs and self.model.inputs.sha256,
                "feeds": [feed.model_dump(exclude_defaults=True) for feed in self.feeds],
                "backend": self.backend.model_dump(exclude={"name"}, exclude_defaults=True),
            }
        )[:16]
