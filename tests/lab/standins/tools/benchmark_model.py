"""Stands in for TFLite's benchmark_model, with the flags and the traps of the version that the board has.

From tensorflow/lite/tools in nxp-imx/tensorflow-imx, imx-v2.1.0 to lf-6.6.3_1.0.0:
- flags, the usage and unconsumed words: command_line_flags.cc
- the run's length and its timing lines: benchmark/benchmark_model.cc
- what it says of a delegate: benchmark/benchmark_tflite_model.cc, and each delegate's name from delegates/*_provider.cc
- the crash when a delegate's library does not load: delegates/external_delegate_provider.cc, and the real 2.14
- the Ethos-U's operator, which an i.MX 93's TFLite runs by itself up to lf-6.1.22_2.0.0: ../kernels/register.cc
- the count of delegated nodes: ../delegates/utils/simple_delegate.cc, and the Ethos-U delegate's own copy of that
"""

import os
import signal
import sys
import time
from pathlib import Path

import tensor_files
from hardware import CONFIG, ROOT, latency_ms, neutron_takes, note, raise_interrupts, version, vivante_unit

VERSION = version()
INFO = "INFO: " if VERSION >= (2, 13) else ""
DEFAULTS = {"graph": "", "num_threads": "-1", "num_runs": "50", "min_secs": "1", "max_secs": "150", "warmup_runs": "1"}
DEFAULTS |= dict.fromkeys(["warmup_min_secs", "enable_op_profiling", *CONFIG["flags"]], "")
DEFAULTS |= {name: "" for name, first in {"use_xnnpack": (2, 2), "run_frequency": (2, 5)}.items() if first <= VERSION}
DEFAULTS |= dict.fromkeys(["input_layer", "input_layer_shape", "input_layer_value_range"], "")
DEFAULTS |= {name: "" for name, first in tensor_files.FLAGS.items() if first <= VERSION}
KERNELS = {
    "libvx_delegate.so": "Vx Delegate",
    "libethosu_delegate.so": "EthosuDelegate",
    "libneutron_delegate.so": "NeutronDelegate",
}


def say(line):
    print(INFO + line)


def parse():
    flags, unconsumed = {}, []
    for word in sys.argv[1:]:
        name, has_value, value = word.removeprefix("--").partition("=")
        if name == "num_runs" and has_value and not value.isdigit():
            print(f"Failed to parse flag '{name}' against argv '{word}'", file=sys.stderr)
            sys.exit(
                "usage: benchmark_model\nFlags:\n" + "".join(f"\t--{k}={v}\toptional\n" for k, v in DEFAULTS.items())
            )
        if name in DEFAULTS and has_value and name not in flags:
            flags[name] = value
        else:
            unconsumed.append(word)
    if unconsumed and VERSION >= (2, 3):
        say("Unconsumed cmdline flags: " + " ".join(unconsumed))
    return DEFAULTS | flags


def apply_delegate(flags):
    """The unit that runs the model, and the name of the delegate's node."""
    if library := flags.get("external_delegate_path"):
        say(f"External delegate path: [{library}]")
        say("EXTERNAL delegate created.")
        if not (ROOT / "usr/lib" / library).exists() and not (ROOT / library.lstrip("/")).exists():
            sys.stdout.flush()
            os.kill(os.getpid(), signal.SIGSEGV)
        name, node = "EXTERNAL", KERNELS[Path(library).name]
        taken = int(node != "NeutronDelegate" or neutron_takes(flags["graph"], VERSION))
        if node != "Vx Delegate":
            speaker = node if node == "EthosuDelegate" else f"{node} delegate"
            print(f"INFO: {speaker}: {taken} nodes delegated out of 1 nodes with {taken} partitions.", file=sys.stderr)
        if not taken:
            say("Though EXTERNAL delegate is explicitly applied, the model graph will not be executed by the delegate.")
            return "cpu", None
    elif flags.get("use_nnapi") == "true":
        say("Use NNAPI: [1]")
        say("NNAPI accelerators available: [vsi-npu,nnapi-reference]")
        name, node = "NNAPI", "TfLiteNnapiDelegate"
    elif flags.get("use_vxdelegate") == "true":
        name, node = "VX Delegate", "Vx Delegate"
    elif b"ethos-u" in Path(flags["graph"]).read_bytes():
        if not ((ROOT / "dev/ethosu0").exists() and VERSION < (2, 11)):
            sys.exit("ERROR: Encountered unresolved custom op: ethos-u.\nFailed to allocate tensors!")
        return "npu", None
    else:
        return "cpu", None
    if VERSION < (2, 3):
        say(f"Applied {name} delegate.")
    elif VERSION < (2, 4):
        say(f"Applied {name} delegate, and the model graph will be completely executed w/ the delegate.")
    else:
        say(f"Explicitly applied {name} delegate, and the model graph will be completely executed by the delegate.")
    return vivante_unit(), node


def statistics(count, us):
    spread = f"first={us:.0f} curr={us:.0f} min={us * 0.99:.0f} max={us * 1.01:.0f} avg={us:g} std={us / 200:.0f}"
    return f"count={count} " + (spread if count > 1 else f"curr={us:.0f}")


def profile(node, ms):
    start = ["[start]"] if VERSION < (2, 10) else []
    if VERSION >= (2, 2):
        say("Operator-wise Profiling Info for Regular Benchmark Runs:")
    print("=" * 30, "Run Order", "=" * 30)
    print("\t".join(["", "[node type]", *start, "[first]", "[avg ms]", "[%]", "[cdf%]", "[mem KB]", "[times called]"]))
    cells = [node or "CONV_2D", *["0.010"] * len(start), f"{ms:.3f}", f"{ms:.3f}", "100.000%", "100.000%", "0.000", "1"]
    print("".join(f"\t{cell:>12}" for cell in cells) + "\t[out]:0")


def main():
    say("STARTING!")
    flags = parse()
    say(f"Graph: [{flags['graph']}]")
    say(f"Loaded model {flags['graph']}")
    unit, node = apply_delegate(flags)
    note(tool="benchmark_model", argv=sys.argv[1:], unit=unit)
    if CONFIG.get("measures_nothing"):
        return
    ms = latency_ms(unit, flags["graph"])
    # It runs until both the count and the time are reached.
    runs = max(int(flags["num_runs"]), int(float(flags["min_secs"]) * 1000 / ms))
    raise_interrupts(unit, runs + int(flags["warmup_runs"]))
    time.sleep(min(runs * ms / 1000, CONFIG.get("longest_run", 0.05)))
    say("Initialized session in 12.5ms.")
    say(statistics(int(flags["warmup_runs"]), ms * 3000))
    say(statistics(runs, ms * 1000))
    if VERSION < (2, 3):
        steady = "no stats" if VERSION < (2, 2) else "Inference"
        say(f"Average inference timings in us: Warmup: {ms * 3000:g}, Init: 12500, {steady}: {ms * 1000:g}")
    else:
        say(f"Inference timings in us: Init: 12500, First inference: 4625131, Inference (avg): {ms * 1000:g}")
    if flags["enable_op_profiling"] == "true":
        profile(node, ms)
    if flags.get("input_layer_value_files"):
        tensor_files.compute(flags, unit)
    if CONFIG.get("inferences_fail"):
        sys.exit("ERROR: Node number 2 (Vx Delegate) failed to invoke.\nBenchmarking failed.")


main()
