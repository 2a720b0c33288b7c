"""Replays each doctor's bundle in tests/bundles. CONTRIBUTING.md says how to add one."""

import json
from pathlib import Path

import pytest

from farm.cli.doctor_bundle import doctor_bundle
from tests.lab.replay import differences

BUNDLES = Path(__file__).parents[1] / "bundles"
ON_THE_NPU = "tflite npu, doctor-tflite"


def load(path):
    return json.loads(path.read_text(encoding="utf-8-sig"))


@pytest.mark.parametrize("path", sorted(BUNDLES.glob("*.json")), ids=lambda path: path.stem)
def test_a_bundle_gives_what_it_expects(path):
    assert differences(load(path)) == {}


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        pytest.param("fsl,imx8mp", "fsl,imx8mm", "type", id="probing"),
        pytest.param("exists /usr/lib/libvx_delegate.so", "exists /nothing", f"{ON_THE_NPU}: provider", id="routing"),
        pytest.param("420121", "420500", f"{ON_THE_NPU}: latency_ms", id="parsing"),
        pytest.param("interrupts 55:", "unread 55:", f"{ON_THE_NPU}: verdict", id="verdicts"),
        pytest.param("interrupts 55:", "unread 55:", "lines", id="calibration"),
    ],
)
def test_a_replay_works_from_what_the_board_printed(old, new, noticed):
    text = (BUNDLES / "standin-imx8mp-5.10.72-2.2.0.json").read_text()
    assert noticed in differences(json.loads(text.replace(old, new)))


def test_a_bundle_of_release_1_is_replayed_as_far_as_it_goes():
    whole = load(BUNDLES / "standin-imx8mp-5.10.72-2.2.0.json")
    old = {key: whole[key] for key in ("type", "probe", "runtimes", "tools")}
    assert differences(old | {"type": "imx93"}) == {"type": {"expected": "imx93", "found": "imx8mp"}}


def bundled(stderr="", kernel=""):
    inventory = {"python": "/srv/acme/venv/bin/python", "runtimes": {}, "tools": {}, "learnt": {"lines": {}}}
    board = {"type": "generic", "bsp": {"label": "1"}, "folder": "/tmp", "inventory": inventory}
    launch = {"purpose": "timing", "number": 1, "status": 1, "stdout": "", "stderr": stderr, "files": {}}
    launch["series"] = {"kernel log": {"seconds": [1.0], "values": [kernel]}}
    run = {"backend": {"name": "b"}, "model": {"name": "m"}, "state": "skipped", "spec": {}, "passes": []}
    return doctor_bundle(board, {}, [run | {"repeat_details": [launch]}])["runs"][0]["launches"][0]


@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        ("Graph: [/tmp/cache/m.tflite]", "Graph: [/farm/cache/m.tflite]"),
        ('File "/srv/acme/venv/lib/x.py"', 'File "/python/lib/x.py"'),
        ("in /home/ada/build/x.so", "in /home/user/build/x.so"),
        ("/data/local/tmp/benchmark_model /tmpfs", "/data/local/tmp/benchmark_model /tmpfs"),
        ("Galcore version 6.4.11.3", "Galcore version 6.4.11.3"),
    ],
)
def test_a_bundle_names_no_folder_of_the_users(printed, kept):
    assert bundled(stderr=printed)["stderr"] == kept


@pytest.mark.parametrize("private", ["192.0.2.7", "00:00:5e:00:53:af", "2001:db8::7", "SerialNumber: 0A1B"])
def test_a_bundle_holds_no_address_from_the_kernels_log(private):
    (line,) = bundled(kernel=f"[ 1.0] dropped {private}")["series"]["kernel log"]["values"]
    assert line.removeprefix("[ 1.0] dropped ").removeprefix("SerialNumber: ") == "REMOVED"
