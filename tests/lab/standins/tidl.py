"""Stands in for TI's TIDL under both runtimes: it compiles artifacts, checks them, and keeps TI's counters.

From TexasInstruments/onnxruntime, tidl-1.7, tidl-1.14 and tidl-1.15:
- the counters, which before 1.15 cover only the first subgraph: core/session/inference_session.cc
- a failed call to the DSP, which 1.7 ignores: core/providers/tidl/tidl_execution_provider.cc
The options and the environment are from examples/osrt_python and README.md of edgeai-tidl-tools 11_00_06_00.
The files and the printed lines are from public copies of TIDL's import tool and runtime, which name no release.
"""

import ctypes
import os
import tempfile
import time
from pathlib import Path

from hardware import CONFIG, note, raise_interrupts, version

OFFLOADED = "Final number of subgraphs created are : {}, - Offloaded Nodes - 119, Total Nodes - 119 "
ONNX_RUNTIME = version("onnxruntime") if CONFIG.get("onnxruntime") else (1, 15)


def printf(line):
    """TI's provider prints from C, which keeps a buffer of its own."""
    ctypes.CDLL(None).printf(b"%s\n", line.encode())


class Compiler:
    def __init__(self, options):
        self._options, self._frames = options, 0
        self._folder = Path(options["artifacts_folder"])
        assert not any(self._folder.iterdir()), "the artifacts folder must be empty"
        assert options["tidl_tools_path"] == os.environ["TIDL_TOOLS_PATH"] == os.environ["LD_LIBRARY_PATH"]
        assert os.environ["SOC"] in ("am68pa", "j721e")
        if options.get("tensor_bits", "8") not in ("8", "16", "32"):
            raise RuntimeError("tensor_bits is not supported")
        note(tool="tidl-compile", options=options)
        (self._folder / "allowedNode.txt").write_text("1\n1\n0\n")
        (self._folder / "tempDir").mkdir()
        printf(OFFLOADED.format(1))

    def infer(self):
        self._frames += 1
        if self._frames == int(self._options.get("advanced_options:calibration_frames", 20)):
            sdk = Path(self._options["tidl_tools_path"], "libvx_tidl_rt.so").read_text()
            (self._folder / "subgraph_0_tidl_net.bin").write_text(sdk)


class Runtime:
    def __init__(self, options):
        folder = Path(options.get("artifacts_folder", "/none"))
        note(tool="tidl", options=options, sdk=[net.read_text() for net in folder.glob("*_tidl_net.bin")])
        if not folder.is_dir():
            raise RuntimeError("ERROR : artifacts_folder not a directory")
        self._subgraphs = int((folder / "allowedNode.txt").read_text().split()[0])
        self._fits = CONFIG.get("sdk") in (None, next(folder.glob("*_tidl_net.bin")).read_text())
        self._slowdown = 0.002 * int(options.get("debug_level", 0))
        self._graph = tempfile.mkstemp(prefix="dsp-graph-", dir="/tmp")[1]
        printf(OFFLOADED.format(self._subgraphs))
        printf(" 0.22s:  VX_ZONE_ERROR:Enabled")
        if not self._fits:
            printf(
                "TIDL_RT_OVX: ERROR: Config file size (94 bytes) does not match size of sTIDL_IOBufDesc_t (93 bytes)"
            )

    def __del__(self, unlink=os.unlink):
        """Only the application gives the DSP's memory back: "Resource Teardown" in the TIOVX 9.0 user guide."""
        if hasattr(self, "_graph"):
            unlink(self._graph)

    def infer(self):
        if not self._fits and ONNX_RUNTIME > (1, 7):
            raise RuntimeError("TIDL Compute Invoke Failed.")
        time.sleep(self._slowdown)
        raise_interrupts("npu", int(self._fits))

    def counters(self):
        """Per subgraph: 1 ms of copying in, 8 ms of graph, 0.5 ms of copying out."""
        data = {"ts:run_start": 0, "ts:run_end": 10_000_000 * self._subgraphs}
        for i in range(1 if ONNX_RUNTIME < (1, 15) else self._subgraphs):
            for step, ns in {"copy_in": 1_000_000, "proc": 8_000_000, "copy_out": 500_000}.items():
                data |= {f"ts:subgraph_subgraph_{i}_{step}_start": 7, f"ts:subgraph_subgraph_{i}_{step}_end": 7 + ns}
        moved = 15_000_000 if "sdk" in CONFIG and os.environ.get("TIDL_RT_DDR_STATS") == "1" else 0
        return data | {"ddr:read_start": 5, "ddr:read_end": 5 + moved, "ddr:write_start": 5, "ddr:write_end": 5 + moved}
