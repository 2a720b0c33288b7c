"""The harness for onnxruntime_perf_test, against a stand-in for each of the tool's forms."""

import json
import subprocess
import sys

import onnx
import pytest
from onnx import numpy_helper

from farm.boards.board import InstalledTool, Inventory
from farm.runtimes.harness import Places, RepeatOutput
from farm.runtimes.onnxruntime.perf_test import PerfTest
from farm.runtimes.routing import find_route, read_output, set_up
from tests.lab import models, planning
from tests.lab.busybox import write_files
from tests.lab.farms import job_for
from tests.lab.vendors import STANDINS, calls


class Bench:
    """A board without a server: a folder, with the tool in it."""

    def __init__(self, root, version, built_in=(), **quirks):
        self.root, tool = root, root / "onnxruntime_perf_test"
        program = f"{sys.executable} -BS {STANDINS}/tools/onnxruntime_perf_test.py"
        config = {"onnxruntime_perf_test.py": version, "built_in": built_in, **quirks}
        script = f'#!/bin/sh\nSTANDIN_ROOT={root} PYTHONPATH={STANDINS} exec {program} "$@"\n'
        write_files(root, {tool.name: script, "etc/standin.json": json.dumps(config), "tmp/calls": ""})
        usage = self._shell(f"tool={tool}; ({PerfTest.usage_command}) 2>&1").stdout
        installed = {tool.name: InstalledTool(path=str(tool), usage=usage)}
        self.board = planning.board(inventory=Inventory(tools=installed))

    def _shell(self, script):
        return subprocess.run(["sh", "-c", script], cwd=self.root / "tmp", capture_output=True, text=True)

    def plan(self, file, dims=None, **backend):
        job = job_for("a", {"file": file, "dims": dims or {}}, backend=backend, measure={"control": False})
        (run,) = planning.planned_runs(job, [self.board])
        return run

    def run(self, file, dims=None, **backend):
        spec = self.plan(file, dims, **backend).spec
        write_files(self.root, {f"graph/{spec.model.entry}": file.read_bytes()})
        places = Places(agent="", run="", graph=f"{self.root}/graph")
        setup = set_up(spec, find_route(spec, self.board), self.board, places)
        done = self._shell(PerfTest().launch(setup).script)
        files = {path.name: path.read_bytes() for path in (self.root / "tmp").glob("*.csv")}
        return read_output(setup, RepeatOutput(done.returncode, done.stdout, done.stderr, files))

    def inputs(self):
        (call,) = calls(self)
        tensors = [onnx.TensorProto.FromString(bytes.fromhex(file)) for file in call["inputs"]]
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


@pytest.fixture
def tokens(tmp_path):
    return models.tokens_onnx(tmp_path / "tokens.onnx")


@pytest.mark.parametrize("version", ["1.1.2", "1.5.3", "1.10.0", "1.16.1", "1.24.3"])
def test_every_form_measures_on_the_cpu(tmp_path, conv, version):
    reading = Bench(tmp_path, version).run(conv)
    assert reading.error is None
    assert (reading.samples_ms or [reading.summary.mean])[-1] == pytest.approx(56.9481)


@pytest.mark.parametrize(("version", "provider"), [("1.10.0", "vsi_npu"), ("1.10.0", "armnn"), ("1.24.3", "vsinpu")])
def test_a_provider_that_the_usage_leaves_out_is_taken(tmp_path, conv, version, provider):
    bench = Bench(tmp_path, version, [provider])
    assert bench.run(conv, provider=provider, unit="cpu" if provider == "armnn" else "npu").error is None
    assert calls(bench)[0]["argv"][:2] == ["-e", provider]


def test_a_provider_that_the_tool_refuses_is_not_tried(tmp_path, conv):
    planned = Bench(tmp_path, "1.13.1").plan(conv, provider="vsi_npu", unit="npu")
    assert "cannot use the provider vsi_npu" in planned.skipped


def test_an_old_build_gets_zeros_for_indexes(tmp_path, tokens):
    bench = Bench(tmp_path, "1.10.0")
    assert bench.run(tokens, {"batch": 1, "sequence": 3}).error is None
    assert {name: array.tolist() for name, array in bench.inputs().items()} == {"ids": [[0, 0, 0]], "mask": [[0, 0, 0]]}


def test_an_empty_input_comes_from_a_file(tmp_path, tokens):
    bench = Bench(tmp_path, "1.16.1")
    assert bench.run(tokens, {"batch": 1, "sequence": 0}).error is None
    assert bench.inputs()["ids"].shape == (1, 0)


def test_a_newer_build_makes_up_the_same_inputs_every_time(tmp_path, tokens):
    bench = Bench(tmp_path, "1.13.1")
    bench.run(tokens, {"batch": 1, "sequence": 3})
    assert calls(bench)[0]["inputs"] == "seeded"


def test_nnapi_gets_its_flags_without_values(tmp_path, conv):
    bench = Bench(tmp_path, "1.13.1", ["nnapi"])
    options = {"NNAPI_FLAG_USE_FP16": "true", "NNAPI_FLAG_USE_NCHW": "false"}
    assert bench.run(conv, provider="nnapi", unit="npu", options=options).error is None
    argv = calls(bench)[0]["argv"]
    assert argv[argv.index("-i") + 1] == "NNAPI_FLAG_USE_FP16"


@pytest.mark.parametrize(("version", "is_read"), [("1.16.1", False), ("1.24.3", True)])
def test_an_option_that_the_tool_would_drop_is_refused(tmp_path, conv, version, is_read):
    planned = Bench(tmp_path, version, ["acl"]).plan(conv, provider="acl", options={"enable_fast_math": "true"})
    assert ("cannot pass enable_fast_math to acl" in (planned.skipped or "")) != is_read


@pytest.mark.parametrize("version", ["1.10.0", "1.16.1"])
def test_an_inference_that_failed_in_a_thread_fails_the_repeat(tmp_path, conv, version):
    reading = Bench(tmp_path, version, inferences_fail=True).run(conv, instances=2, concurrency="threads")
    assert " inferences" in reading.error.message
