from pathlib import Path

from farm.boards.board_type import Route
from farm.common.lazy import imported_late
from farm.models.known_formats import TFLITE
from farm.runtimes import tidl
from farm.runtimes.runtime import Runtime
from farm.runtimes.tflite import NAME
from farm.runtimes.tflite.benchmark_model import BenchmarkModel
from farm.runtimes.tflite.benchmark_model_log import BENCHMARK_MODEL
from farm.runtimes.tflite.examples_log import LABEL_IMAGE, LABEL_IMAGE_SCRIPT, PYCORAL
from farm.runtimes.tflite.litert_log import LITERT_2, LITERT_BENCHMARK
from farm.runtimes.tflite.options import OPTIONS
from farm.runtimes.tflite.providers import PROVIDERS
from farm.runtimes.tflite.python import TflitePython
from farm.runtimes.tidl.log import TIDL

RUNTIME = Runtime(
    name=NAME,
    formats=[TFLITE],
    providers=PROVIDERS,
    default_providers={"cpu": "cpu"},
    harnesses=[TflitePython(), BenchmarkModel()],
    write_tiny_model=imported_late("farm.runtimes.tflite.tiny_model:write_tiny_model"),
    tools=[LABEL_IMAGE, LABEL_IMAGE_SCRIPT, PYCORAL, BENCHMARK_MODEL, LITERT_2, LITERT_BENCHMARK, TIDL],
    signatures=[Path(__file__).with_name("signatures.yaml"), tidl.SIGNATURES],
    options=OPTIONS,
    plain_options=["nnapi_accelerator_name", "debug_level"],
    takes_delegates=True,
    compiler_route=lambda tools: Route(provider="tidl-import", delegate=f"{tools}/tidl_model_import_tflite.so"),
)
