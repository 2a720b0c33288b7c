from pathlib import Path

from farm.common.lazy import imported_late
from farm.models.known_formats import NCNN
from farm.runtimes.ncnn.benchncnn import Benchncnn
from farm.runtimes.ncnn.benchncnn_log import BENCHNCNN
from farm.runtimes.ncnn.options import OPTIONS
from farm.runtimes.ncnn.python import NcnnPython
from farm.runtimes.providers import Provider, Providers
from farm.runtimes.runtime import Runtime

RUNTIME = Runtime(
    name="ncnn",
    formats=[NCNN],
    providers=Providers([Provider("cpu", "cpu"), Provider("vulkan", "gpu")]),
    default_providers={"cpu": "cpu", "gpu": "vulkan"},
    harnesses=[NcnnPython(), Benchncnn()],
    write_tiny_model=imported_late("farm.runtimes.ncnn.tiny_model:write_tiny_model"),
    tools=[BENCHNCNN],
    signatures=[Path(__file__).with_name("signatures.yaml")],
    options=OPTIONS,
    plain_options=[
        "use_fp16_packed",
        "use_fp16_storage",
        "use_fp16_arithmetic",
        "use_bf16_storage",
        "use_packing_layout",
        "use_winograd_convolution",
        "use_sgemm_convolution",
    ],
    doctor_needs={"gpu": ["vulkan", "android"]},
)
