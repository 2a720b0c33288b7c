import hashlib
import re
import shutil

import numpy as np
import onnx
import pytest

from farm.boards.board import InstalledRuntime, Inventory
from farm.errors import BadInput
from farm.planning.privileges import needs_exec
from farm.runtimes.registry import read_model
from tests.lab import models
from tests.lab.farms import job_for
from tests.lab.planning import board, plan, planned_runs, spec_of

LAB = [board("a", "1.0", labels={"rack": "x"}), board("b", "1.0"), board("c", "2.0", labels={"rack": "x"})]


@pytest.fixture
def tokens(tmp_path):
    return models.tokens_onnx(tmp_path / "tokens.onnx")


def refused(message):
    return pytest.raises(BadInput, match=re.escape(message))


def feeds(model, **job):
    return planned_runs(job_for("a", model, **job))[0].spec.feeds


@pytest.mark.parametrize(
    ("selector", "groups"),
    [
        (["c", "a"], ["c", "a"]),
        ({"type": "Generic"}, ["abc"]),
        ({"each": "board"}, ["a", "b", "c"]),
        ({"each": "bsp"}, ["ab", "c"]),
        ({"each": "type"}, ["abc"]),
        ({"labels": {"rack": "x"}}, ["ac"]),
        ({"bsp": "1.0", "each": "board"}, ["a", "b"]),
    ],
)
def test_selectors(conv, selector, groups):
    batches = plan(job_for(selector, conv), LAB).batches
    assert ["".join(each.name for each in batch.boards) for batch in batches] == groups


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("cc", "There is no board 'cc'. Did you mean 'c'?"),
        ({"bsp": "2.1"}, "no matching board with the BSP '2.1'. Did you mean '2.0'?"),
        ({"labels": {"rack": "y"}}, "No board matches"),
    ],
)
def test_selectors_that_match_nothing(conv, selector, message):
    with refused(message):
        plan(job_for(selector, conv), LAB)


def test_a_sweep_makes_each_distinct_case_once(conv):
    sweep = {"threads": [1, 2], "instances": [1, 4], "concurrency": ["threads", "processes"]}
    runs = planned_runs(job_for("a", conv, backend=sweep))
    assert len(runs) == len({run.spec.case for run in runs}) == 6


def test_too_large_a_sweep_is_refused(conv):
    with refused("expands into 10,000 runs"):
        plan(job_for("a", conv, backend={"threads": list(range(100)), "instances": list(range(1, 101))}))


def test_a_case_depends_on_contents_not_names(conv, tmp_path):
    original = planned_runs(job_for("a", conv))[0].spec
    renamed = {"boards": "a", "models": {"x": shutil.copy(conv, tmp_path / "y.onnx")}}
    renamed["backends"] = {"z": {"runtime": "onnxruntime"}}
    assert planned_runs(renamed)[0].spec.case == original.case
    assert planned_runs(job_for("a", models.conv_onnx(tmp_path / "b.onnx", seed=5)))[0].spec.case != original.case
    assert original.model.sha256 == hashlib.sha256(conv.read_bytes()).hexdigest()


def test_backends_pair_with_the_models_that_they_read(conv, tmp_path):
    job = job_for("a", conv)
    job["models"]["lite"] = models.conv_tflite(tmp_path / "m.tflite")
    assert plan(job).unpaired == ["No backend reads the model 'lite'. Add one with `runtime: tflite`."]
    with refused("Add one with `runtime: onnxruntime`"):
        plan(job_for("a", conv, "ncnn"))


def test_what_a_board_cannot_do_is_skipped_with_the_reason(conv):
    broken = Inventory(python="python3", runtimes={"onnxruntime": InstalledRuntime(error="ImportError: libm.so.6")})
    (run,) = planned_runs(job_for("a", conv), [board(inventory=broken)])
    assert "cannot import onnxruntime (ImportError: libm.so.6). Install onnxruntime" in run.skipped
    (run,) = planned_runs(job_for("a", conv, backend={"unit": "npu"}))
    assert "no known way to run onnxruntime on the NPU" in run.skipped


def test_the_first_free_match_is_one_that_can_run_the_job(conv):
    (batch,) = plan(job_for({"type": "generic"}, conv), [board("bare", inventory=Inventory()), board("b")]).batches
    assert [each.name for each in batch.boards] == ["b"]


def test_dynamic_dimensions_are_never_assumed(tokens):
    with refused("have no size: batch, sequence. Give `dims: {batch: N, sequence: N}` in a job file, or --dim batch=N"):
        feeds(tokens)
    with refused("no dynamic dimension 'seqence'. Did you mean 'sequence'?"):
        feeds({"file": tokens, "dims": {"batch": 1, "seqence": 8}})


def test_a_tflite_batch_stored_in_the_file_is_used_and_said(tmp_path):
    planned = plan(job_for("a", models.conv_tflite(tmp_path / "m.tflite", signature=[-1, 16, 16, 8]), "tflite"))
    assert "'batch' takes the size stored in the file, 1" in planned.notes[0]
    with refused("have no size: t0:1"):
        plan(job_for("a", models.conv_tflite(tmp_path / "n.tflite", signature=[1, -1, 16, 8]), "tflite"))


def test_batch_size_sets_the_first_dimension(tokens, conv):
    runs = planned_runs(job_for("a", {"file": tokens, "dims": {"sequence": 8}}, backend={"batch_size": [1, 4]}))
    assert [run.spec.feeds[1].shape for run in runs] == [[1, 8], [4, 8]]
    fits, fixed = planned_runs(job_for("a", conv, backend={"batch_size": [1, 4]}))
    assert fits.skipped is None
    assert "batch is fixed at 1" in fixed.skipped


def test_ranges_and_constants(tokens):
    model = {"file": tokens, "dims": {"batch": 1, "sequence": 8}}
    given = feeds(model | {"inputs": {"ids": {"range": [0, 99]}, "mask": 0}})
    assert [(feed.low, feed.high) for feed in given] == [(0, 99), (0, 0)]
    with refused("is int64. Give whole numbers"):
        feeds(model | {"inputs": {"ids": 0.5}})
    with refused("no input 'id'. Did you mean 'ids'?"):
        feeds(model | {"inputs": {"id": 1}})


def test_an_npz_file_gives_the_dimensions(tokens, tmp_path):
    ids, path = np.ones((6, 12), np.int32), tmp_path / "in.npz"
    np.savez(path, ids=ids, mask=ids)
    assert feeds({"file": tokens, "inputs": path})[0].shape == [6, 12]
    assert feeds({"file": tokens, "inputs": path, "dims": {"batch": 2}})[0].shape == [2, 12]
    with refused("is [6, 12], but the input 'ids' is [6, 8]"):
        feeds({"file": tokens, "inputs": path, "dims": {"sequence": 8}})
    np.savez(path, ids=ids * 0.5, mask=ids)
    with refused("holds float64, but the input 'ids' takes int64"):
        feeds({"file": tokens, "inputs": path})
    np.savez(path, ids=ids)
    with refused("has no array for mask"):
        feeds({"file": tokens, "inputs": path})


def with_external_weights(folder, location="weights/all.bin"):
    (folder / "weights").mkdir()
    path = models.conv_onnx(folder / "m.onnx", save_as_external_data=True, location="weights/all.bin", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    return path


def test_external_weights_join_the_bundle(tmp_path):
    path = with_external_weights(tmp_path)
    assert list(planned_runs(job_for("a", path))[0].spec.model.graph.files) == ["model.onnx", "weights/all.bin"]
    (tmp_path / "weights/all.bin").write_bytes(b"short")
    with refused("all.bin is truncated"):
        plan(job_for("a", path))
    (tmp_path / "weights/all.bin").unlink()
    with refused("all.bin does not exist"):
        plan(job_for("a", path))


@pytest.mark.parametrize("location", ["../secret", "/etc/passwd", "weights/../../secret", "..\\secret", "", "a\nb"])
def test_weights_cannot_leave_the_bundle(tmp_path, location):
    with refused("which leaves the bundle"):
        plan(job_for("a", with_external_weights(tmp_path, location)))


@pytest.mark.parametrize(
    ("backend", "reasons"),
    [
        ({"env": {"OMP_NUM_THREADS": "2"}, "options": {"graph_optimization_level": "basic"}}, []),
        ({"env": {"LD_PRELOAD": "x"}}, ["backends.cpu.env.LD_PRELOAD"]),
        ({"options": {"cache_dir": "x"}}, ["backends.cpu.options.cache_dir"]),
        ({"options": {"device_type": "a;cache:/x"}}, ["backends.cpu.options.device_type"]),
        ({"delegate": "/tmp/x.so"}, ["backends.cpu.delegate"]),
    ],
)
def test_what_needs_the_exec_scope(backend, reasons):
    assert needs_exec(spec_of(job_for("a", "m.tflite", "tflite", backend)), [board()]) == reasons


def test_artifacts_built_at_8_and_at_16_bits_are_two_cases_on_the_accelerator_and_one_on_the_cpu(conv, tmp_path):
    def cases(bits):
        (folder := tmp_path / bits).mkdir()
        (folder / "subgraph_0_tidl_net.bin").write_text(bits)
        backends = {"npu": {"runtime": "onnxruntime", "unit": "npu"}, "cpu": {"runtime": "onnxruntime"}}
        job = {"boards": "a", "models": {"net": {"file": conv, "artifacts": folder}}, "backends": backends}
        return {run.spec.backend.name: run.spec.case for run in planned_runs(job)}

    eight, sixteen = cases("8"), cases("16")
    assert eight["npu"] != sixteen["npu"]
    assert eight["cpu"] == sixteen["cpu"]


def test_artifacts_that_the_farm_compiles_go_by_their_options(conv, tmp_path):
    np.savez(
        calibration := tmp_path / "frames.npz", np.zeros((2, *read_model("m.onnx", conv).inputs[0].shape[1:]), "f")
    )
    host = board("host", facts={"arch": "x86_64", "tidl_tools": "/opt/tidl_tools"})

    def case(bits):
        asked = {"on": "host", "calibration": calibration, "sdk": "9.2", "options": {"tensor_bits": bits}}
        backends = {"npu": {"runtime": "onnxruntime", "unit": "npu"}}
        job = {"boards": "a", "models": {"net": {"file": conv, "compile": asked}}, "backends": backends}
        return planned_runs(job, [board(), host])[0].spec.case

    assert case(8) == case(8)
    assert case(8) != case(16)
