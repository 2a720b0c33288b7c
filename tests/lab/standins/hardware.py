"""The stand-in hardware of a lab board, as /etc/standin.json describes it. It runs on the board.

The interrupt rows are those of linux-imx's imx8mp.dtsi and Linux 6.12's k3-j721e-sk.dts. That each inference raises one
is our assumption. The switch between NPU and GPU is that of NXP's Machine Learning User's Guide for 6.1.22.
"""

import json
import os
import re
import sys
from pathlib import Path

# Set by tests that run a stand-in without a board around it.
ROOT = Path(os.environ.get("STANDIN_ROOT", "/"))
CONFIG = json.loads((ROOT / "etc/standin.json").read_text())
ROWS = {"npu": r"45 Level|mbox-c71-0", "gpu": r"35 Level"}
WATCHED = ("USE_GPU", "VIV_", "TIDL_", "SOC", "ORT_DISABLE")
CALLS = ROOT / "tmp/calls"
PROVIDER_NAMES = {
    "cpu": "CPUExecutionProvider",
    "acl": "ACLExecutionProvider",
    "armnn": "ArmNNExecutionProvider",
    "nnapi": "NnapiExecutionProvider",
    "vsi_npu": "VsiNpuExecutionProvider",
    "vsinpu": "VSINPUExecutionProvider",
    "neutron": "NeutronExecutionProvider",
}
VIVANTE_PROVIDERS = ("nnapi", "vsi_npu", "vsinpu")


def version(of=None, parts=2):
    return tuple(int(part) for part in CONFIG[of or Path(sys.argv[0]).name].split(".")[:parts])


def note(**call):
    """Keeps what the board was asked, for tests to look at."""
    env = {name: value for name, value in os.environ.items() if name.startswith(WATCHED)}
    with CALLS.open("a") as calls:
        calls.write(json.dumps({"env": env, **call}) + "\n")


def vivante_unit():
    """The driver alone reads the switch: a property on Android, and a variable elsewhere."""
    switch = ROOT / "properties/vendor.USE_GPU_INFERENCE"
    wanted = switch.read_text().strip() if switch.exists() else os.environ.get("USE_GPU_INFERENCE")
    return "gpu" if wanted == "1" and not CONFIG.get("ignores_the_gpu_switch") else "npu"


def raise_interrupts(unit, count):
    table = ROOT / "proc/interrupts"
    if unit in ROWS and table.exists() and not CONFIG.get("silent"):
        row = rf"(?m)^( *\d+: +)(\d+)(?=.*(?:{ROWS[unit]}))"
        table.write_text(re.sub(row, lambda found: f"{found[1]}{int(found[2]) + count}", table.read_text()))


def abort_if_quantised(provider, model):
    """As reported on NXP's forum for 5.10.72."""
    if provider == "vsi_npu" and b"QuantizeLinear" in Path(model).read_bytes():
        print("E [_init_tensor:461]Create vx tensor fail.", file=sys.stderr, flush=True)
        os.abort()


def neutron_takes(model, tflite_version):
    """By neutron_delegate.cc in nxp-imx/tflite-neutron-delegate, lf-6.6.3_1.0.0 to lf-6.6.52_2.2.0.

    The two releases with TFLite 2.16 convert a model on the board. Later ones could not be read.
    """
    return b"NeutronGraph" in Path(model).read_bytes() or tflite_version == (2, 16)


def latency_ms(unit, model):
    """Figures like those on NXP's forum, where float models are slow on the NPU. Test models say that they are int8."""
    content = Path(model).read_bytes()
    quantised = any(word in content for word in (b"QuantizeLinear", b"int8", b"ethos-u"))
    speeds = {"cpu": 56.9481, "gpu": 163.347, "npu": 2.526 if quantised else 420.121}
    # Successive processes take turns through these factors.
    factors, made = CONFIG.get("jitter") or [1], len(CALLS.read_text().splitlines())
    return speeds[unit] * factors[made % len(factors)]
