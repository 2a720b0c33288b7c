"""The examples of docs/extending.md, added as it says and run on a board."""

import json
import re
import shutil

from farm.runtimes.routing import HARNESSES
from tests.lab import models
from tests.lab.busybox import BusyBoxBoard, write_files
from tests.lab.farms import Farm, job_for
from tests.lab.needs import CHECKOUT

EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", (CHECKOUT / "docs/extending.md").read_text(), re.DOTALL))
BOARD = {
    "/proc/device-tree/compatible": "radxa,rock-5b\0rockchip,rk3588\0",
    "/sys/module/rknpu/version": "0.9.8\n",
    "/bin/looper": '#!/bin/sh\n[ -s "$1" ] || exit 1\necho "running on $2"\n'
    'for n in $(seq "$3"); do echo "took $n ms"; done\n',
}


def test_a_new_board_type_is_one_file_and_a_new_harness_one_module_and_its_name(tmp_path, monkeypatch):
    source = tmp_path / "source"
    for folder in ("farm", "agent", "web", "migrations"):
        shutil.copytree(CHECKOUT / folder, source / folder)
    words = (
        (source / "farm/common/words.py")
        .read_text()
        .replace("HarnessName = Literal[", 'HarnessName = Literal["looper", ')
    )
    write_files(source, {"farm/runtimes/looper.py": EXAMPLES["python"], "farm/common/words.py": words})
    write_files(tmp_path / "home", {"board-types/rk3588.yaml": EXAMPLES["yaml"]})
    job = job_for("rock", models.conv_tflite(tmp_path / "m.tflite"), "tflite", {"harness": "looper"})
    job["models"]["other"] = models.conv_onnx(tmp_path / "m.onnx")
    job["backends"] |= {
        "npu": {"runtime": "tflite", "harness": "looper", "unit": "npu"},
        "onnx": {"runtime": "onnxruntime", "harness": "looper"},
    }
    (tmp_path / "job.json").write_text(json.dumps(job, default=str))
    # `python -m farm` takes the package from the current folder.
    monkeypatch.chdir(source)

    with BusyBoxBoard(tmp_path / "board", BOARD) as board, Farm(tmp_path / "home") as farm:
        added = farm.enrol("rock", board)
        done = farm.cli_json("submit", tmp_path / "job.json", "--wait", exit_code=3)

    runs = {run["backend"]["name"]: run for run in done["runs"]}
    cpu, npu = runs["cpu"], runs["npu"]
    assert (added["type"], added["bsp"]["label"]) == ("rk3588", "rknpu-0.9.8")
    assert (cpu["backend"]["harness"], cpu["verdict"], cpu["samples"]) == ("looper", "verified", 20)
    assert [cpu["latency_ms"][key] for key in ("min", "mean", "max")] == [2, 6.5, 11]
    # The type gave the route. Nothing on this board shows that an NPU ran.
    assert (npu["backend"]["provider"], npu["verdict"]) == ("rknpu", "unverified")
    assert "The looper harness does not drive onnxruntime" in runs["onnx"]["reason"]


def test_no_harness_hides_another():
    served = [(harness.name, runtime) for harness in HARNESSES for runtime in harness.runtimes]
    assert len(served) == len(set(served)) >= 9
