from pathlib import Path

from farm.results.reading import Reading
from farm.runtimes.harness import RepeatOutput, Setup
from farm.runtimes.logs.text import Log
from farm.runtimes.python import PythonHarness
from farm.runtimes.tidl.log import add_tidl_evidence


class TflitePython(PythonHarness):
    session = Path(__file__).with_name("session.py")
    package = "tflite-runtime or ai-edge-litert"
    no_shared_session = "A TFLite interpreter cannot be called from several threads."
    built_in_providers = ("cpu", "builtin", "xnnpack")

    def add_evidence(self, setup: Setup, output: RepeatOutput, reading: Reading) -> None:
        if setup.route.provider == "tidl":
            add_tidl_evidence(Log.from_text(output.log), reading)
