"""All that the rules know about a run, whether the farm made it or a log tells of it."""

from dataclasses import dataclass, field
from functools import cached_property

from farm.analysis.outputs import Outputs
from farm.analysis.summary import summarise
from farm.boards.board import Board
from farm.boards.board_type import BoardType, Facts, Route
from farm.boards.conditions import Conditions
from farm.documents import Numbers
from farm.jobs.run_spec import RunSpec
from farm.jobs.spec import Verify
from farm.logs.text import Log
from farm.models.info import ModelInfo
from farm.reading import Delegation, Operator, Reading, RunError
from farm.runtimes.native import version_in
from farm.words import Concurrency, Unit


@dataclass(frozen=True)
class Subject:
    """What was asked for, and of which board. A log leaves some of it unknown."""

    board_type: BoardType
    facts: Facts = field(default_factory=dict)
    runtime: str | None = None
    harness: str | None = None
    unit: Unit | None = None
    provider: str | None = None
    model: ModelInfo | None = None
    # Runs with the same `work` computed the same thing, so their times can be held against each other.
    work: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    instances: int = 1
    concurrency: Concurrency = "processes"
    batch_size: int = 1
    version: str | None = None
    # The providers that the board's runtime has, if that is known.
    available: list[str] | None = None
    tool_arch: str | None = None
    has_weights: bool = True

    @property
    def shares_a_session(self) -> bool:
        return self.instances > 1 and self.concurrency == "threads"

    @property
    def traits(self) -> Facts:
        """What a board type's conditions can ask about."""
        own = {"runtime": self.runtime, "harness": self.harness, "unit": self.unit, "provider": self.provider}
        own["concurrency"] = self.concurrency if self.instances > 1 else None
        if self.model:
            own |= self.model.model_dump(include={"precision", "quantisation", "compiled_for"})
        settings = {f"env.{k}": v for k, v in self.env.items()} | {f"options.{k}": v for k, v in self.options.items()}
        return self.facts | settings | {name: value for name, value in own.items() if value}


@dataclass(frozen=True)
class Evidence:
    subject: Subject
    # The timed repeats, and the board's state during each.
    readings: list[Reading] = field(default_factory=list)
    conditions: list[Conditions] = field(default_factory=list)
    log: Log = field(default_factory=lambda: Log([]))
    error: RunError | None = None
    profile: Reading | None = None
    idle: Conditions | None = None
    verify: Verify | None = None
    outputs: Outputs | None = None
    reference: Outputs | None = None
    # Why the pass for either of those gave nothing.
    missing_outputs: str | None = None

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers() if self.error else summarise(self.readings, self.subject.batch_size, self.conditions)

    @property
    def accounts(self) -> list[Reading]:
        return [*self.readings, *filter(None, [self.profile])]

    @property
    def operators(self) -> list[Operator]:
        return next((reading.operators for reading in reversed(self.accounts) if reading.operators), [])

    @property
    def delegation(self) -> Delegation:
        """The least favourable of the runtime's accounts, and of those the most detailed."""
        order = {"none": 0, "partial": 1, "full": 2, None: 3}
        accounts = [reading.delegation for reading in self.accounts]
        return min(
            accounts, key=lambda d: (order[d.offload], -(d.nodes_total or 0), not d.evidence), default=Delegation()
        )


def subject_of(spec: RunSpec, route: Route, board: Board) -> Subject:
    backend = spec.backend
    installed = board.inventory.runtimes.get(backend.runtime) if backend.harness == "python" else None
    tools = [tool.path for tool in board.inventory.tools.values() if backend.runtime in tool.path]
    native = version_in(tools[0]) if tools and backend.harness == "native" and not backend.tool else None
    return Subject(
        board_type=board.type,
        facts=board.facts,
        runtime=backend.runtime,
        harness=backend.harness,
        unit=backend.unit,
        provider=route.provider,
        model=spec.model.info,
        work=spec.work,
        options=route.options,
        env=route.env,
        instances=backend.instances,
        concurrency=backend.concurrency,
        batch_size=backend.batch_size,
        version=installed.version if installed else native,
        available=installed.providers if installed and installed.providers else None,
        tool_arch=spec.tool_arch,
        has_weights=backend.runtime != "ncnn" or backend.harness != "python" or len(spec.model.graph.files) > 1,
    )
