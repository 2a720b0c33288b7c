"""Stands in for TFLite's benchmark_model, with the flags and the traps of the version that the board has.

From tensorflow/lite/tools in nxp-imx/tensorflow-imx, imx-v2.1.0 to lf-6.6.3_1.0.0:
- flags, the usage and unconsumed words: command_line_flags.cc
- the run's length and its timing lines: benchmark/benchmark_model.cc
- what it says of a delegate: benchmark/benchmark_tflite_model.cc, and each delegate's name from delegates/*_provider.cc
- the crash when a delegate's library does not load: delegates/external_delegate_provider.cc, and the real 2.14
The Ethos-U's and the Neutron's lines are from simple_delegate.cc of NXP's two delegates, lf-6.6.3_1.0.0.
"""

import os
import signal
import sys
import time
from pathlib import Path

from hardware import CONFIG, ROOT, latency_ms, note, raise_interrupts, version, vivante_unit

VERSION = version()
INFO = "INFO: " if VERSION >= (2, 13) else ""
DEFAULTS = {"graph": "", "num_threads": "-1", "num_runs": "50", "min_secs": "1", "max_secs": "150", "warmup_runs": "1"}
DEFAULTS |= dict.fromkeys(["warmup_min_secs", "enable_op_profiling", "use_xnnpack", *CONFIG["flags"]], "")
DEFAULTS |= dict.fromkeys(["input_layer", "input_layer_shape", "input_layer_value_range"], "")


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
        if "neutron" in library and b"NeutronGraph" not in Path(flags["graph"]).read_bytes():
            print(
                "INFO: NeutronDelegate delegate: 0 nodes delegated out of 2 nodes with 0 partitions.", file=sys.stderr
            )
            say("Though EXTERNAL delegate is explicitly applied, the model graph will not be executed by the delegate.")
            return "cpu", None
        name, node = "EXTERNAL", "Vx Delegate" if "vx" in library else "EthosuDelegate"
    elif flags.get("use_nnapi") == "true":
        say("Use NNAPI: [1]")
        say("NNAPI accelerators available: [vsi-npu,nnapi-reference]")
        name, node = "NNAPI", "TfLiteNnapiDelegate"
    elif flags.get("use_vxdelegate") == "true":
        name, node = "VX Delegate", "Vx Delegate"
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
    if CONFIG.get("inferences_fail"):
        sys.exit("ERROR: Node number 2 (Vx Delegate) failed to invoke.\nBenchmarking failed.")


main()
