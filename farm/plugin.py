"""What a package that adds a runtime imports. docs/extending.md has an example."""

from farm.boards.board import Board
from farm.errors import CannotRun
from farm.jobs.run_spec import RunSpec
from farm.models.formats import ModelFormat
from farm.models.info import Damaged, Input, ModelInfo
from farm.models.known_formats import NCNN, ONNX, TFLITE
from farm.results.judgement import Finding
from farm.results.reading import Delegation, Operator, Reading, RunError, ToolSummary
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Harness, Launch, RepeatOutput, Setup
from farm.runtimes.logs.text import NUMBER, Log
from farm.runtimes.logs.tool import LoggedRun, Tool
from farm.runtimes.native import NativeHarness
from farm.runtimes.providers import Choice, Provider, Providers
from farm.runtimes.python import PythonHarness
from farm.runtimes.runtime import Runtime

__all__ = [
    "NCNN",
    "NUMBER",
    "ONNX",
    "TFLITE",
    "Board",
    "CannotRun",
    "Choice",
    "Damaged",
    "Delegation",
    "Finding",
    "Harness",
    "Input",
    "Launch",
    "Log",
    "LoggedRun",
    "ModelFormat",
    "ModelInfo",
    "NativeHarness",
    "Operator",
    "Provider",
    "Providers",
    "PythonHarness",
    "Reading",
    "RepeatOutput",
    "RunError",
    "RunSpec",
    "Runtime",
    "Setup",
    "Tool",
    "ToolSummary",
    "process_failure",
]
