"""Everything that a worker needs to make one run. It is stored with the run, so its fields only ever grow."""

from pydantic import BaseModel

from farm.common.digests import value_digest
from farm.common.words import Concurrency, HarnessName, Role, Unit
from farm.jobs.spec import Measure, Verify
from farm.models.bundle import Bundle
from farm.models.info import ModelInfo

INPUTS_FILE = "inputs.npz"
TOOL_FILE = "tool"


class Conversion(BaseModel):
    dtype: str
    factor: float
    offset: float


class Feed(BaseModel):
    """One input: an array of the `.npz` file, random values from `low` to `high`, or else the tool's own values."""

    name: str
    dtype: str
    shape: list[int]
    array: str | None = None
    low: float | None = None
    high: float | None = None
    # For a reference model: the checked model's name for this input, and how its values become this model's.
    seed: str | None = None
    conversion: Conversion | None = None
    # In place of a range: every value in turn, or the text of a string input.
    values: list[float] | None = None
    text: str | None = None
    # It is a list of tensors, and the first axis of `shape` is the list's length.
    sequence: bool = False
    # An optional input that is left out.
    absent: bool = False


class StoredModel(BaseModel):
    name: str
    info: ModelInfo
    graph: Bundle
    entry: str
    inputs: Bundle | None = None
    # By SDK version: the options that a run of its artifacts needs.
    artifact_options: dict[str, dict[str, str]] = {}
    # By SDK version. A bundle without files is still to be compiled.
    artifacts: dict[str, Bundle] = {}

    @property
    def sha256(self) -> str:
        """What `sha256sum` prints, for a model that is one file."""
        return self.graph.files[self.entry].sha256 if len(self.graph.files) == 1 else self.graph.sha256

    @property
    def identity(self) -> str:
        """Each signature of a file is a model of its own. The one that runs unasked goes by the file's hash alone."""
        return f"{self.sha256}:{self.info.subgraph}" if self.info.subgraph else self.sha256


class Backend(BaseModel):
    """One point of a backend's sweep, as requested. What the board type adds is the run's route."""

    name: str
    runtime: str
    unit: Unit
    harness: HarnessName
    provider: str | None = None
    delegate: str | None = None
    tool: Bundle | None = None
    command: str | None = None
    graph_cache: bool = False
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
    role: Role = "asked"
    verify: Verify | None = None
    # The model that `verify` names, on the CPU, with this run's inputs.
    reference: "RunSpec | None" = None
    # The processor that a pushed tool was built for.
    tool_arch: str | None = None

    @property
    def work(self) -> str:
        """Runs that share this compute the same thing in the same harness, on whichever unit."""
        inputs = self.model.inputs and self.model.inputs.sha256
        return value_digest(
            [self.model.identity, inputs, [feed.model_dump() for feed in self.feeds], self.backend.harness]
        )

    @property
    def case(self) -> str:
        """Runs that share this are comparable. Defaults are left out, so that a new setting renames no case."""
        return value_digest(
            {
                "model": self.model.identity,
                "inputs": self.model.inputs and self.model.inputs.sha256,
                "feeds": [feed.model_dump(exclude_defaults=True) for feed in self.feeds],
                "backend": self.backend.model_dump(exclude={"name"}, exclude_defaults=True),
            }
            | self.measure.model_dump(include={"rate", "governor", "soak"}, exclude_defaults=True)
        )[:16]
