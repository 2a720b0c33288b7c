"""A lab with a past: a reflashed board, a sick one, a regression, a fallback, a crash and a sweep."""

import contextlib
from types import SimpleNamespace

from tests.lab import models, vendors
from tests.lab.busybox import write_files
from tests.lab.farms import job_for

NPU = {"runtime": "tflite", "unit": "npu"}
OLD, NEW = "5.10.72-2.2.0", "6.6.3-1.0.0"


@contextlib.contextmanager
def full_lab(farm, folder):
    int8, fp32 = models.conv_tflite(folder / "q.tflite", int8=True), models.conv_tflite(folder / "f.tflite")
    conv = models.conv_onnx(folder / "conv.onnx")
    suite = {"name": "nightly", "boards": "evk", "measure": {"repeats": 2, "control": False}}
    suite["models"] = {"mobilenet": int8, "detector": models.quantised_onnx(folder / "q.onnx", conv)}
    suite["backends"] = {"vx": NPU, "ort": NPU | {"runtime": "onnxruntime"}}

    def nightly(first):
        return [farm.run(suite | {"labels": {"commit": f"c0ffee{n}"}}) for n in range(first, first + 3)]

    with vendors.imx(folder / "old", OLD) as old:
        farm.enrol("evk", old, labels={"rack": "a"})
        farm.enrol("spare", old)
        before = nightly(1)
    farm.run(job_for("spare", int8, "tflite", name="smoke"))
    farm.client.promote("main", before[-1]["id"], "release", model="mobilenet")
    farm.client.remove_board("evk")
    with vendors.imx(folder / "new", NEW) as new:
        write_files(new.root, {"/sys/module/galcore/version": "6.4.11.p2.4\n"})
        vendors.configure(new, jitter=[1.3])
        farm.enrol("evk", new, labels={"rack": "a"})
        nightly(4)
        gate = {"name": "pull request", "models": {"mobilenet": fp32}, "backends": {"vx": NPU}}
        gated = farm.run(suite | gate | {"gate": {"baseline": {"stored": "main"}}})
        farm.client.add_board("here", "local://")
        sweep = {"threads": [0, 1, 2], "instances": [1, 2]}
        swept = farm.run(job_for("here", conv, backend=sweep, measure={"iterations": 100}, name="sweep"))
        absent = {"unit": "npu", "provider": "vsinpu"}
        fallback = farm.run(job_for("here", conv) | {"backends": {"npu": {"runtime": "onnxruntime", **absent}}})
        yield SimpleNamespace(
            gate=gated, sweep=swept, fallback=fallback["runs"][0], run=before[0]["runs"][0], conv=conv
        )
