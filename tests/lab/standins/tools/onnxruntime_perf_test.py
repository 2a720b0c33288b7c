"""Stands in for onnxruntime_perf_test, in the form of the version that the board has.

From onnxruntime/test/perftest in nxp-imx/onnxruntime-imx for 1.1.2 to 1.16.1, and in microsoft/onnxruntime after that:
- flags, the names that -e takes and the fewer that its usage lists: command_args_parser.cc
- Abseil's form, which is inferred to begin with 1.23: main.cc and command_args_parser.cc
- providers that are not built in, their options, and what -I leaves in the inputs: ort_test_session.cc
- test data, the report and the result file: performance_runner.cc, and ../onnx/TestCase.cc
- the placement's log line: core/session/inference_session.cc, and core/framework/session_state.cc from 1.13
NXP's 1.22 could not be read. That it takes `-e neutron` is inferred from its recipe.
"""

import getopt
import json
import sys
from pathlib import Path

import hardware
from hardware import CONFIG, PROVIDER_NAMES

VERSION = hardware.version(parts=3)
NXP_FORM = (1, 8, 2) <= VERSION < (1, 11)
ABSEIL = VERSION >= (1, 23)
FIRST_VERSIONS = {"I": (1, 5), "i:": (1, 7), "f:": (1, 8), "S:": (1, 13), "C:": (1, 17)}
FLAGS = "e:m:r:t:c:x:y:o:p:vh" + "".join(flag for flag, first in FIRST_VERSIONS.items() if first <= VERSION)
FLAGS += "" if NXP_FORM else "s"
LISTED = ["cpu", "cuda", "dnnl", "tensorrt", "openvino", "acl"]
LISTED += ["armnn"] if VERSION < (1, 5) else ["nnapi"] if VERSION >= (1, 8) else []
TAKEN = {*LISTED, "nnapi", *CONFIG["built_in"], *([] if ABSEIL else ["armnn"])}
TAKEN |= {"vsi_npu"} if (1, 5) <= VERSION < (1, 11) else {"vsinpu"} if VERSION >= (1, 19) else set()
NNAPI_FLAGS = {f"NNAPI_FLAG_{name}" for name in ("USE_FP16", "USE_NCHW", "CPU_DISABLED", "CPU_ONLY")}
# The providers' options that it reads, which its usage then names. It drops any other without a word.
OPTIONS = [*(NNAPI_FLAGS if VERSION >= (1, 13) else []), *(["enable_fast_math"] if VERSION >= (1, 20) else [])]


def fail(message, stream=sys.stderr):
    print(message, file=stream)
    sys.exit(255)


def refuse():
    if ABSEIL:
        fail("See 'onnxruntime_perf_test --help'.")
    lines = ["perf_test [options...] model_path" + ("" if NXP_FORM else " [result_file]"), "Options:"]
    for flag in FLAGS.replace(":", ""):
        lines.append(f"\t-{flag}" + (f" [{'|'.join(LISTED)}]" if flag == "e" else "") + ": an option.")
    fail("\n".join(lines + [f"\t    [{name}]: an option." for name in OPTIONS]), sys.stdout)


def abseil_help():
    print("onnxruntime_perf_test: onnxruntime_perf_test [options...] model_path [result_file]\n")
    for flag in FLAGS.replace(":", ""):
        print(f"    --{flag} ({', '.join(map(repr, LISTED)) if flag == 'e' else 'An option.'}); default: ;")
    print(*(f"      [{name}]: An option." for name in OPTIONS), sep="\n")
    sys.exit(1)


def parse():
    if ABSEIL and "--help" in sys.argv:
        abseil_help()
    try:
        pairs, files = getopt.gnu_getopt(sys.argv[1:], FLAGS)
    except getopt.GetoptError:
        refuse()
    options = dict(pairs)
    counts = [2] if VERSION < (1, 5) else [1] if NXP_FORM else [1, 2]
    if "-h" in options or len(files) not in counts or options.get("-e", "cpu") not in TAKEN:
        refuse()
    if any(flag == "-f" and int(value.partition(":")[2]) <= 0 for flag, value in pairs):
        refuse()
    return options, files


def make_session(provider, options, model):
    if not model.exists():
        fail("Open file failed")
    if provider not in ["cpu", *CONFIG["built_in"]]:
        fail(f"{provider.upper()} is not supported in this build")
    if provider == "nnapi" and VERSION >= (1, 13) and not set(options.get("-i", "").split()) <= NNAPI_FLAGS:
        fail("[ERROR] [NNAPI] wrong key type entered.")


def load_inputs(options, model):
    """What the inputs hold, or the bytes of their files."""
    if "-I" in options:
        return "uninitialised" if VERSION < (1, 13) else "seeded" if "-S" in options else "zeros"
    folders = [path for path in model.parent.iterdir() if path.is_dir() and not path.is_symlink()]
    if not folders:
        fail("there is no test data for model\nRun failed:failed to initialize.", sys.stdout)
    files = [path for folder in folders for path in sorted(folder.glob("input_*.pb"))]
    return [path.read_bytes()[:2000].hex() for path in files]


def log_placement(name):
    line = f"All nodes have been placed on [{name}]."
    if VERSION >= (1, 13):
        line = f" All nodes placed on [{name}]. Number of nodes: 1"
    print(f"[V:onnxruntime:, session_state.cc:1] {line}", file=sys.stderr)


def report(runs, ms, unit):
    if VERSION < (1, 5):
        print(f"Total time cost:{runs * ms / 1000:g}\nTotal iterations:{runs}\nAverage time cost:{ms:g} ms")
        print(f"Total run time:{runs * ms / 1000:g} s")
        return
    print("Session creation time cost: 0.126173 s")
    if NXP_FORM:
        print(f"Total inference requests: {runs + 1}\nWarm-up inference time cost: 744.977 ms")
        print(f"Average inference time cost (excluding warm-up): {ms:g} ms")
    else:
        if VERSION >= (1, 15):
            print("First inference time cost: 196 ms")
        print(f"Total inference requests: {runs}\nAverage inference time cost{' total' * ABSEIL}: {ms:g} ms")
    print(f"Total inference run time: {runs * ms / 1000:g} s\nAvg CPU usage: {25 if unit == 'cpu' else 0} %")
    print("Peak working set size: 81121280 bytes")


def main():
    options, files = parse()
    provider, model = options.get("-e", "cpu"), Path(files[0])
    make_session(provider, options, model)
    assert "-r" in options, "without -r it would run for ten minutes"
    runs, inputs = int(options["-r"]), load_inputs(options, model)
    unit = hardware.vivante_unit() if provider in hardware.VIVANTE_PROVIDERS else "cpu"
    hardware.note(tool="onnxruntime_perf_test", argv=sys.argv[1:], unit=unit, inputs=inputs)
    hardware.abort_if_quantised(provider, model)
    # The Neutron provider takes quantised matrix products, which no test model has.
    placed_on = PROVIDER_NAMES["cpu" if provider == "neutron" else provider]
    ms = hardware.latency_ms(unit, model)
    hardware.raise_interrupts(unit, runs + 1)
    if "-c" in options and CONFIG.get("inferences_fail"):
        # Only the threads' loop goes on after a failure, and leaves the exit status at 0.
        print("PerformanceRunner::RunOneIteration caught exception: std::bad_alloc", file=sys.stderr)
        runs -= 1
    if "-v" in options:
        log_placement(placed_on)
    if "-p" in options:
        node = {"cat": "Node", "name": "fused_kernel_time", "dur": ms * 1000}
        node["args"] = {"provider": placed_on, "op_name": "Fused"}
        Path(f"{options['-p']}_2026-01-01_00-00-00.json").write_text(json.dumps([node]))
    report(runs, ms, unit)
    for path in files[1:]:
        with Path(path).open("a") as results:
            results.writelines(f"folder,{ms * (2 if i == 0 else 1) / 1000:g},81121280,25,{i}\n" for i in range(runs))


main()
