"""The JSON that the API and the CLI give. Fields are added, never renamed. What was not measured is null."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from farm.boards.board import Inventory
from farm.jobs.run_spec import Feed
from farm.runtimes.reading import Reading, RunError
from farm.words import Check, Concurrency, JobState, Offload, Precision, RunState, Scope, Unit, Verdict


class Document(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Finding(Document):
    code: str
    message: str
    remedy: str


class Latency(Document):
    mean: float | None = None
    min: float | None = None
    max: float | None = None
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None


class Placement(Document):
    observed: Unit | None = None
    offload: Offload | None = None
    nodes_offloaded: int | None = None
    nodes_total: int | None = None
    partitions: int | None = None
    evidence: list[str] = []


class Numbers(Document):
    """A run's repeats, summarised."""

    repeats: int = 0
    samples: int | None = None
    init_ms: float | None = None
    first_ms: float | None = None
    throughput_per_s: float | None = None
    peak_memory_mb: float | None = None
    latency_ms: Latency = Latency()
    # The geometric mean of the repeats' medians, and its 95% interval.
    typical_ms: float | None = None
    interval_ms: tuple[float, float] | None = None


class Judgement(Document):
    placement: Placement = Placement()
    check: Check = "not-run"
    verdict: Verdict | None = None
    findings: list[Finding] = []


class BspRef(Document):
    label: str
    fingerprint: str | None


class ModelRef(Document):
    name: str | None = None
    sha256: str | None = None
    precision: Precision | None = None


class BackendRef(Document):
    name: str | None = None
    runtime: str | None = None
    version: str | None = None
    harness: str | None = None
    unit: Unit | None = None
    provider: str | None = None
    threads: int | None = None
    instances: int = 1
    concurrency: Concurrency = "processes"
    batch_size: int | None = None


class RunHeading(Document):
    id: int | None = None
    job: int | None = None
    state: RunState
    error: RunError | None = None
    # Why it was skipped or cancelled.
    reason: str | None = None
    case: str | None = None
    board: str | None = None
    bsp: BspRef | None = None
    model: ModelRef = ModelRef()
    backend: BackendRef = BackendRef()
    inputs: list[Feed] = []
    finished_at: datetime | None = None


class Run(Judgement, Numbers, RunHeading):
    pass


class Repeat(Document):
    number: int
    finished_at: datetime
    status: int | None
    stdout: str
    stderr: str
    reading: Reading


class RunDetail(Run):
    command: str | None = None
    # What the harness was given beside the command, by file name.
    command_files: dict[str, str] = {}
    repeat_details: list[Repeat] = []


class Progress(Document):
    repeats_done: int
    repeats_total: int


class JobHeading(Document):
    id: int | None = None
    name: str
    state: JobState
    priority: int = 50
    labels: dict[str, str] = {}
    submitter: str | None = None
    created_at: datetime | None = None
    finished_at: datetime | None = None


class Job(JobHeading):
    runs: list[Run] = []
    progress: Progress | None = None
    waiting: list[str] = []
    notes: list[str] = []
    # Models and backends of the job that have no run, or only skipped ones.
    ran_nowhere: list[str] = []


class JobList(Document):
    jobs: list[JobHeading]
    # Pass it as `before` for the next page.
    next: int | None


class Event(Document):
    id: int
    at: datetime
    board: str | None
    message: str


class EventList(Document):
    events: list[Event]


class BoardDocument(Document):
    name: str
    type: str
    bsp: BspRef
    url: str
    site: str
    labels: dict[str, str]
    health: str
    health_reason: str | None
    running_job: int | None
    host_key: str | None
    folder: str | None
    free_bytes: int | None
    facts: dict[str, str]
    inventory: Inventory
    probed_at: datetime


class BoardList(Document):
    boards: list[BoardDocument]


class Token(Document):
    id: int
    name: str
    scope: Scope
    created_at: datetime
    revoked: bool


class NewToken(Token):
    token: str


class TokenList(Document):
    tokens: list[Token]


class Problem(Document):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
