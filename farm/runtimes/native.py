"""What the harnesses for vendors' own tools share."""

from abc import abstractmethod

from farm.boards.board import Board
from farm.errors import CannotRun
from farm.jobs.run_spec import RunSpec
from farm.jobs.stored_model import TOOL_FILE
from farm.logs.text import Log
from farm.logs.tool import Tool
from farm.reading import Reading
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Harness, RepeatOutput, Setup
from farm.words import HarnessName


class NativeHarness(Harness):
    name: HarnessName = "native"
    tool: Tool
    # Shell that makes "$tool" describe its flags, without running a benchmark.
    usage_command: str

    def offers(self, spec: RunSpec, board: Board) -> str | None:
        """A pushed tool is asked once it is on the board, and is then listed under its hash."""
        installed = board.inventory.tools.get(spec.backend.tool.sha256 if spec.backend.tool else self.tool.name)
        return installed.usage if installed else None

    def check_installed(self, spec: RunSpec, board: Board) -> None:
        if not spec.backend.tool and self.tool.name not in board.inventory.tools:
            raise CannotRun(
                f"{board.name} has no {self.tool.name}.",
                f"Push one with `tool:`, or put it on the board's PATH and run `farm board doctor {board.name}`.",
            )

    def program(self, setup: Setup) -> str:
        pushed = setup.spec.backend.tool
        return f"{setup.places.tool}/{TOOL_FILE}" if pushed else setup.board.inventory.tools[self.tool.name].path

    def refusal(self, what: str) -> CannotRun:
        return CannotRun(f"This {self.tool.name} cannot {what}.", "Use `harness: python`, or a newer build as `tool`.")

    def read(self, setup: Setup, output: RepeatOutput) -> Reading:
        reading = self.parse(setup, Log.from_text(output.log), output)
        # The status comes first: after failed inferences, benchmark_model still prints its timings.
        if ended := process_failure(output, setup.spec.measure.deadline, None):
            explained = reading.error and reading.error.message not in ended.message and output.status is not None
            if reading.error and explained and "without having measured" not in reading.error.message:
                ended.message = f"{reading.error.message} {ended.message}"
            reading.error = ended
        reading.version = reading.version or (None if setup.spec.backend.tool else version_in(self.program(setup)))
        return reading

    @abstractmethod
    def parse(self, setup: Setup, log: Log, output: RepeatOutput) -> Reading: ...


def version_in(path: str) -> str | None:
    """The tools print no version, but BSPs keep them in folders such as tensorflow-lite-2.8.0."""
    return Log([path]).word(r"(?:tensorflow-lite|onnxruntime)-(\d[\d.]*)/")
