"""Stands in for onnxruntime_perf_test: NXP's form from 1.8.2 to 1.10, and upstream's otherwise."""

import getopt
import json
import os
import sys
from pathlib import Path

from hardware import CONFIG, latency_ms, note, raise_interrupts, version, vivante_unit

NXP_FORM = (1, 8) <= version() <= (1, 10)
FLAGS = "e:m:r:t:c:x:y:o:p:i:f:Ivh" + ("" if NXP_FORM else "s") + ("C:" if version() > (1, 16) else "")
NAMES = {"cpu": "CPUExecutionProvider", "vsi_npu": "VsiNpuExecutionProvider", "nnapi": "NnapiExecutionProvider"}
NAMES |= {"acl": "ACLExecutionProvider", "vsinpu": "VSINPUExecutionProvider"}
LISTED = ["cpu", "acl", "nnapi", *(["vsi_npu"] if NXP_FORM else ["vsinpu"] if version() >= (1, 22) else [])]


def usage():
    print("perf_test [options...] model_path [result_file]\nOptions:")
    for flag in FLAGS.replace(":", ""):
        print(f"\t-{flag}" + (f" [{'|'.join(LISTED)}]" if flag == "e" else "") + ": an option.")
    sys.exit(255)


def parse():
    try:
        options, files = getopt.gnu_getopt(sys.argv[1:], FLAGS)
    except getopt.GetoptError:
        usage()
    options = dict(options)
    if "-h" in options or len(files) not in (1, 1 if NXP_FORM else 2) or options.get("-e", "cpu") not in LISTED:
        usage()
    if not Path(files[0]).exists() or "-I" not in options:
        print("there is no test data for model\nRun failed:failed to initialize.")
        sys.exit(255)
    if options.get("-e", "cpu") not in ["cpu", *CONFIG["built_in"]]:
        print(f"{options['-e'].upper()} is not supported in this build", file=sys.stderr)
        sys.exit(255)
    assert "-r" in options, "without -r it would run for ten minutes"
    return options, files


def report(runs, ms, unit, files):
    print("Session creation time cost: 0.126173 s")
    if NXP_FORM:
        print(f"Total inference requests: {runs + 1}\nWarm-up inference time cost: 744.977 ms")
        print(f"Average inference time cost (excluding warm-up): {ms:g} ms")
    else:
        print(f"First inference time cost: 196 ms\nTotal inference requests: {runs}")
        print(f"Average inference time cost: {ms:g} ms")
    print(f"Total inference run time: {runs * ms / 1000:g} s\nAvg CPU usage: {25 if unit == 'cpu' else 0} %")
    print("Peak working set size: 81121280 bytes")
    for path in files[1:]:
        with Path(path).open("a") as results:
            results.writelines(f"folder,{ms * (2 if i == 0 else 1) / 1000:g},81121280,25,{i}\n" for i in range(runs))


def main():
    options, files = parse()
    provider, runs = options.get("-e", "cpu"), int(options["-r"])
    unit = "cpu" if provider in ("cpu", "acl") else vivante_unit()
    note(tool="onnxruntime_perf_test", argv=sys.argv[1:], unit=unit)
    if provider == "vsi_npu" and b"QuantizeLinear" in Path(files[0]).read_bytes():
        print("E [_init_tensor:461]Create vx tensor fail.", file=sys.stderr, flush=True)
        os.abort()
    ms = latency_ms(unit, files[0])
    raise_interrupts(unit, runs + 1)
    if "-v" in options:
        print(
            f"[V:onnxruntime:, session_state.cc:1] All nodes have been placed on [{NAMES[provider]}].", file=sys.stderr
        )
    if "-p" in options:
        node = {"cat": "Node", "name": "fused_kernel_time", "dur": ms * 1000}
        node["args"] = {"provider": NAMES[provider], "op_name": "Fused"}
        Path(f"{options['-p']}_2026-01-01_00-00-00.json").write_text(json.dumps([node]))
    report(runs, ms, unit, files)


main()
