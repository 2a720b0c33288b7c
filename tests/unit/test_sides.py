"""Which runs meet in a comparison."""

import pytest

from farm.analysis.sides import find_sides, pair_up
from farm.errors import BadInput
from tests.lab.runs import measured


def pairs(runs, across=None, reference=None):
    """Each as the positions of its two runs."""
    sides = find_sides(runs, across, reference)
    return sides.across, sides.reference, [(runs.index(a), runs.index(b)) for a, b in pair_up(runs, sides)]


def on(fingerprint, label="6.6", **fields):
    return measured(**fields).model_copy(
        update={"bsp": measured(bsp=fingerprint).bsp.model_copy(update={"label": label})}
    )


def of_file(file, runtime, model="net", version=1, backend="cpu", **settings):
    run = measured(model, backend=backend, settings={"runtime": runtime, **settings}, case=f"{file} {settings}")
    run.lineage = f"{model} {runtime} {settings}"
    run.model.sha256, run.model.version = file, version
    return run


def test_a_new_driver_under_the_same_label_is_a_side_of_its_own():
    assert pairs([on("aaaa"), on("aaaa"), on("bbbb"), on("bbbb")]) == ("bsp", "6.6 (aaaa)", [(1, 3)])


def test_a_label_that_covers_two_systems_means_its_newest_beside_another_label():
    runs = [on("aaaa"), on("bbbb"), on("cccc", "6.12")]
    assert pairs(runs, "bsp", "6.6") == ("bsp", "6.6 (bbbb)", [(1, 0), (1, 2)])


def test_one_label_on_two_boards_is_one_side():
    assert pairs([on("aaaa"), on("bbbb", board="other")]) == ("board", "evk", [(0, 1)])


def test_two_runtimes_under_one_backends_name_are_compared():
    runs = [of_file("net.onnx", "onnxruntime"), of_file("net.tflite", "tflite", version=2)]
    assert pairs(runs) == ("backend", "cpu (onnxruntime)", [(0, 1)])


@pytest.mark.parametrize("across", ["backend", "model"])
def test_two_formats_of_a_job_are_compared_under_any_names(across):
    runs = [of_file("a.onnx", "onnxruntime", "a", backend="ort"), of_file("b.tflite", "tflite", "b", backend="lite")]
    assert pairs(runs, across)[2] == [(0, 1)]


def test_models_meet_by_their_backends_settings_and_not_its_name():
    runs = [
        of_file("a", "onnxruntime", "a", backend="cpu"),
        of_file("b", "onnxruntime", "b", backend="plain"),
        of_file("b", "onnxruntime", "b", backend="cpu", settings={"options.level": "0"}),
    ]
    assert pairs(runs, "model") == ("model", "a", [(0, 1)])


def test_a_backends_settings_are_compared_when_nothing_else_varies():
    runs = [of_file("a", "onnxruntime", threads=1), of_file("a", "onnxruntime", threads=4)]
    assert pairs(runs) == ("backend", "cpu (cpu, 1 thread)", [(0, 1)])


def test_a_models_versions_are_compared_when_nothing_else_varies():
    runs = [of_file("a", "onnxruntime"), of_file("b", "onnxruntime", version=2)]
    assert pairs(runs) == ("model", "net v1", [(0, 1)])


def test_artifacts_may_differ_across_bsps_but_not_across_boards_of_one():
    def with_artifacts(digest, **place):
        return measured(case=f"net.{digest}", settings={"settings": {"artifacts": digest}}, **place)

    assert pairs([with_artifacts("8", bsp="8.6"), with_artifacts("9", bsp="9.2")])[2] == [(0, 1)]
    assert pairs([with_artifacts("8bit"), with_artifacts("16bit", board="other")])[2] == []


def test_an_unknown_reference_is_named_with_the_known_ones():
    with pytest.raises(BadInput, match=r"Did you mean '6\.6 \(aaaa\)'"):
        pairs([on("aaaa"), on("bbbb")], "bsp", "6.6 (aaa)")
