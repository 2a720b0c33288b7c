"""Models as people have them are planned, and then fed by the agent to the real runtimes."""

import importlib
import json
import re
import shlex

import ml_dtypes
import numpy as np
import pytest
import yaml

from agent import narrow_types
from agent.inputs import make_samples
from farm.boards.board import InstalledTool
from farm.cli.model_options import dim_sizes, model_keys
from farm.errors import BadInput
from farm.models import dtypes
from farm.runtimes.harness import Places
from farm.runtimes.routing import artifacts_for, find_route, harness_for, set_up
from tests.lab import models
from tests.lab import odd_models as odd
from tests.lab.farms import job_for
from tests.lab.planning import INVENTORY, board, plan, planned_runs, spec_of

RUNTIMES = {".onnx": "onnxruntime", ".ort": "onnxruntime", ".tflite": "tflite", ".param": "ncnn"}
PLACES = Places(agent="/agent", run="/run", graph="/graph", inputs="/inputs", artifacts="/compiled")


def job(path, backend=None, **keys):
    return job_for("a", {"file": path, **keys}, RUNTIMES[path.suffix], backend)


def planned(path, backend=None, **keys):
    (run,) = planned_runs(job(path, backend, **keys))
    return run


def shapes(path, backend=None, **keys):
    return [[feed.shape for feed in run.spec.feeds] for run in planned_runs(job(path, backend, **keys))]


def findings(path, backend=None, **keys):
    return {finding.code: finding for finding in planned(path, backend, **keys).findings}


def refused(message):
    return pytest.raises(BadInput, match=re.escape(message))


def launch_of(spec, on=None):
    on = on or board()
    return harness_for(spec.backend).launch(set_up(spec, find_route(spec, on), on, PLACES))


def opened(path, purpose="outputs", **keys):
    """A session with the first sample run, and its outputs."""
    spec = json.loads(launch_of(planned(path, **keys).spec).files["spec.json"])
    spec |= {"model": str(path), "inputs_file": keys.get("inputs"), "purpose": purpose}
    session = importlib.import_module(f"farm.runtimes.{spec['runtime']}.session").open_session(spec)
    return session, session.outputs(session.prepare(make_samples(spec)[0])())


def computed(path, **keys):
    (output,) = opened(path, **keys)[1].values()
    return output.tolist()


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "inputs.npz", **arrays)
        return tmp_path / "inputs.npz"

    return save


@pytest.fixture
def onnx_file(tmp_path):
    return tmp_path / "m.onnx"


@pytest.fixture
def tflite_file(tmp_path):
    return tmp_path / "m.tflite"


@pytest.fixture
def param_file(tmp_path):
    return tmp_path / "m.param"


class TestSizes:
    def test_a_decoders_first_step(self, onnx_file):
        keys = {"dims": {"past": 0, "past + 1": 1}, "inputs": {"token": 3, "mask": 2}}
        assert computed(odd.decoder(onnx_file), **keys) == [[6]]

    def test_an_empty_cache_in_an_npz_file(self, onnx_file, npz):
        inputs = npz(cache=np.zeros((1, 0)), token=[[3.0]], mask=[[2.0]])
        assert computed(odd.decoder(onnx_file), inputs=inputs) == [[6]]

    def test_an_empty_cache_in_shapes(self, onnx_file):
        assert shapes(odd.decoder(onnx_file), shapes={"cache": [1, 0], "mask": [1, 1]}) == [[[1, 0], [1, 1], [1, 1]]]

    def test_a_fixed_size_of_0_is_not_dynamic(self, onnx_file, tflite_file):
        assert shapes(odd.stacker(onnx_file, 0, 2)) == [[[0, 4], [2, 4]]]
        assert shapes(odd.unary_tflite(tflite_file, "NEG", shape=(1, 0))) == [[[1, 0]]]

    def test_tflite_still_resizes_a_size_of_0(self, tflite_file):
        path = odd.unary_tflite(tflite_file, "NEG", shape=(1, 0))
        assert computed(path, dims={"x:1": 2}, inputs={"x": 1}) == [[-1, -1]]

    def test_an_empty_first_axis_is_no_batch_of_0(self, onnx_file):
        assert planned(odd.stacker(onnx_file, "past", 2), dims={"past": 0}).spec.backend.batch_size == 1

    def test_an_npz_file_without_a_sample(self, onnx_file, npz):
        with refused("is empty"):
            planned(odd.caster(onnx_file, "float32", shape=("batch", 5)), inputs=npz(x=np.zeros((0, 5))))
        with refused("the array 'boxes' is empty"):
            planned(odd.stacker(onnx_file, 1, 1), inputs=npz(images=np.ones((1, 4)), boxes=np.ones((0, 4))))

    def test_a_negative_size(self, onnx_file):
        with refused("dims.past: must be greater than or equal to 0"):
            planned(odd.decoder(onnx_file), dims={"past": -1})

    def test_lists_sweep(self, onnx_file):
        swept = shapes(odd.stacker(onnx_file, "n", "m"), dims={"n": [1, 2, 2], "m": [0, 5]})
        assert [(images[0], boxes[0]) for images, boxes in swept] == [(1, 0), (1, 5), (2, 0), (2, 5)]

    def test_a_sum_keeps_in_step_with_its_terms(self, onnx_file):
        swept = shapes(odd.decoder(onnx_file), dims={"past": [0, 7], "past + 1": [1, 8]})
        assert [(cache[1], mask[1]) for cache, _, mask in swept] == [(0, 1), (7, 8)]

    def test_no_listed_size_is_dropped_for_a_sum(self, onnx_file):
        assert len(shapes(odd.decoder(onnx_file), dims={"past": 0, "past + 1": [1, 8]})) == 2

    def test_a_sweep_has_a_limit(self, onnx_file):
        with refused("expands into 1,000,000 runs"):
            shapes(odd.stacker(onnx_file, "n", "m"), dims={"n": list(range(1000)), "m": list(range(1000))})

    def test_sizes_are_no_setting_to_tune(self, onnx_file):
        with refused("Give one size for each of `dims`"):
            plan(
                job(odd.stacker(onnx_file, "n", 1), {"threads": [1, 2]}, dims={"n": [1, 2]}) | {"tune": {"budget": 60}}
            )

    def test_one_size_is_echoed_as_it_was_given(self, onnx_file):
        spec = spec_of(job(onnx_file, dims={"n": 1, "m": [2, 3]}))
        assert spec.model_dump()["models"]["net"]["dims"] == {"n": 1, "m": [2, 3]}

    def test_unnamed_first_axes_may_differ(self, onnx_file, npz):
        path = odd.stacker(onnx_file)
        assert shapes(path, dims={"batch": 2}) == [[[2, 4], [2, 4]]]
        assert shapes(path, dims={"batch": 1, "boxes:0": 5}) == [[[1, 4], [5, 4]]]
        assert shapes(path, inputs=npz(images=np.ones((1, 4)), boxes=np.ones((5, 4)))) == [[[1, 4], [5, 4]]]

    def test_batch_size_spares_an_axis_that_was_set_apart(self, onnx_file):
        assert shapes(odd.stacker(onnx_file), {"batch_size": 2}, dims={"boxes:0": 5}) == [[[2, 4], [5, 4]]]
        named = odd.stacker(onnx_file, "n", "m")
        assert shapes(named, {"batch_size": 2}, dims={"n": 1, "m": 5}) == [[[2, 4], [5, 4]]]
        assert shapes(named, {"batch_size": 2}, dims={"n": 1, "m": 1}) == [[[2, 4], [2, 4]]]

    def test_each_tflite_input_has_its_own_stored_size(self, tflite_file):
        file = odd.Tflite().begin()
        a, b = (file.tensor([rows, 4], shapeSignature=[-1, 4]) for rows in (1, 5))
        file.end({"a": a, "b": b}, file.operator("ADD", [a, b], file.tensor([5, 4])))
        assert shapes(file.save(tflite_file)) == [[[1, 4], [5, 4]]]

    @pytest.mark.parametrize("name", ["past + 1", "a, b", "it's", "n: m", "#tokens", "2*w", "größe", "{x}", "null"])
    def test_a_hint_can_be_pasted(self, onnx_file, name):
        with pytest.raises(BadInput) as error:
            planned(odd.stacker(onnx_file, 1, name))
        keys, flags = re.search("Give `(.*)` in a job file, or (.*).", str(error.value)).groups()
        assert yaml.load(keys, yaml.BaseLoader) == {"dims": {name: "N"}}
        assert shlex.split(flags) == ["--dim", f"{name}=N"]

    def test_an_array_gives_the_shape_that_a_file_lacks(self, onnx_file, npz):
        assert shapes(odd.caster(onnx_file, "float32", shape=None), inputs=npz(x=np.ones((2, 3)))) == [[[2, 3]]]


class TestSignatures:
    @pytest.fixture
    def two(self, tflite_file):
        return odd.two_signatures(tflite_file)

    def test_the_one_that_is_timed_unasked_is_named(self, two):
        finding = findings(two)["signature-not-chosen"]
        assert "only the signature 'decode' is timed, and not 'encode'" in finding.message
        assert "`signature: encode`" in finding.remedy

    @pytest.mark.parametrize("signature", ["decode", "encode"])
    def test_a_chosen_one_needs_no_warning(self, two, signature):
        assert findings(two, signature=signature) == {}

    def test_the_chosen_one_runs_with_inputs_by_either_name(self, two):
        inputs = {"x": {"values": [1, 2, 3, 104] * 2}, "encode_shift:0": {"values": [1, 2, 3, 4] * 2}}
        outputs = computed(two, signature="encode", dims={"batch": 2}, inputs=inputs)
        assert outputs == [pytest.approx([-100, -100, -100, 0])] * 2

    def test_the_profile_is_of_the_chosen_one(self, two):
        nodes = opened(two, "profile", signature="encode")[0].end_profile()
        assert [(node["type"], node["provider"]) for node in nodes] == [("SUB", "xnnpack"), ("LOG_SOFTMAX", "cpu")]

    def test_naming_the_first_keeps_its_case(self, two):
        assert planned(two, signature="decode").spec.case == planned(two).spec.case

    def test_signatures_with_equal_inputs_are_different_cases(self, tflite_file):
        file = odd.Tflite()
        for name in ("NEG", "ABS"):
            x = file.begin().tensor([2], name="x")
            file.end({"x": x}, file.operator(name, [x], file.tensor([2])), name)
        first, second = (planned(file.save(tflite_file), signature=name).spec for name in ("NEG", "ABS"))
        assert first.case != second.case
        assert first.work != second.work

    def test_one_that_is_not_there(self, two, conv):
        with refused("has no signature 'encod'. Did you mean 'encode'?"):
            planned(two, signature="encod")
        with refused("It has none, so remove `signature`"):
            planned(conv, signature="encode")

    def native(self, two, flags, **keys):
        usage = " ".join(f"--{flag}=" for flag in ["graph", "num_threads", "num_runs", "warmup_runs", *flags])
        tools = {"benchmark_model": InstalledTool(path="/bin/benchmark_model", usage=usage)}
        on = board(inventory=INVENTORY.model_copy(update={"tools": tools}))
        (run,) = planned_runs(job(two, {"harness": "native"}, **keys), [on])
        return run.skipped or launch_of(run.spec, on).argv

    def test_benchmark_model_is_told(self, two):
        assert "--signature_to_run_for=encode" in self.native(two, ["signature_to_run_for"], signature="encode")
        assert "--signature_to_run_for=decode" in self.native(two, ["signature_to_run_for"])

    def test_an_old_benchmark_model_runs_only_the_first(self, two):
        assert self.native(two, [])[0] == "/bin/benchmark_model"
        assert "cannot take --signature_to_run_for" in self.native(two, [], signature="encode")

    @pytest.mark.parametrize("key", ["encode_shift:0", "shift", "*shift*"])
    def test_another_harness_keeps_the_values_that_were_asked_for(self, two, key):
        feeds = planned(two, {"command": "true"}, signature="encode", inputs={key: 2}).spec.feeds
        assert [feed.low for feed in feeds] == [None, 2]

    def test_a_command_is_told(self, two):
        assert launch_of(planned(two, {"command": "true"}, signature="encode").spec).env["FARM_SIGNATURE"] == "encode"


class TestValuesThatSteer:
    @pytest.mark.parametrize(
        ("write", "name", "said"),
        [
            (odd.brancher, "m.onnx", "'rate' decides which branch runs, and is left at 1"),
            (odd.looper, "m.onnx", "'steps' decides how often a loop runs, and is left at 1"),
            (
                odd.voice,
                "m.onnx",
                "input 'length' sets a length, and is left at 1; 'scales' sets a length, and is random.",
            ),
            (odd.branching_tflite, "m.tflite", "'cached' decides which branch runs, and is left at 1"),
            (lambda path: odd.as_ort(odd.brancher(path)), "m.onnx", "'rate' decides which branch runs"),
            (lambda path: odd.caster(path, "string"), "m.onnx", "'x' is text, whose length may set the work"),
        ],
    )
    def test_a_made_up_one_is_named(self, tmp_path, write, name, said):
        assert said in findings(write(tmp_path / name))["input-steers-work"].message

    def test_tokens_and_masks_do_not_steer(self, onnx_file):
        assert findings(models.tokens_onnx(onnx_file), dims={"batch": 1, "sequence": 1}) == {}

    def test_a_given_one_needs_no_warning(self, onnx_file, npz):
        assert findings(odd.brancher(onnx_file), inputs={"rate": 1}) == {}
        assert findings(onnx_file, inputs={"r*": 1}) == {}
        assert findings(onnx_file, inputs=npz(x=[1.0, 2.0], rate=1)) == {}

    def test_a_users_command_has_its_own_values(self, onnx_file):
        assert findings(odd.brancher(onnx_file), {"command": "true"}) == {}

    def test_given_values_reach_the_model(self, onnx_file, tflite_file):
        assert computed(odd.brancher(onnx_file), inputs={"x": 2, "rate": 16000}) == [-2, -2]
        assert computed(odd.branching_tflite(tflite_file), inputs={"x": 2, "cached": "false"}) == [2, 2]
        assert np.shape(computed(odd.voice(onnx_file), inputs={"scales": {"values": [2, 3]}})) == (2, 12)

    @pytest.mark.parametrize(
        ("inputs", "message"),
        [
            ({"x": {"values": [1]}}, "Give 2 `values`, not 1"),
            ({"rate": {"values": [0.5]}}, "Give whole numbers"),
            ({"rate": "16k"}, "'16k' is no number"),
            ({"rate": {"absent": True}}, "is not optional"),
            ({"rate": {"constant": 1, "text": "a"}}, "give either"),
        ],
    )
    def test_values_that_do_not_fit(self, onnx_file, inputs, message):
        with refused(message):
            planned(odd.brancher(onnx_file), inputs=inputs)


class TestOrdinaryFiles:
    def test_an_ort_file(self, onnx_file):
        assert computed(odd.as_ort(odd.brancher(onnx_file)), inputs={"x": 2, "rate": 16000}) == [-2, -2]

    def test_a_cut_ort_file(self, onnx_file):
        path = odd.as_ort(models.conv_onnx(onnx_file))
        whole = path.read_bytes()
        for length in range(0, len(whole) - 16, 97):
            path.write_bytes(whole[:length])
            with refused("m.ort is truncated or damaged"):
                planned(path)

    def test_an_optional_input(self, onnx_file, npz):
        assert computed(odd.with_optional(onnx_file)) == 1
        assert computed(onnx_file, inputs={"bias": {"absent": True}}) == 0
        assert computed(onnx_file, inputs=npz(x=[1.0, 2.0])) == 0

    def test_an_optional_input_of_no_known_shape_is_left_out(self, onnx_file):
        assert computed(odd.with_optional(onnx_file, ["n"])) == 0
        assert "The optional input 'bias' is left out" in plan(job(onnx_file)).notes[0]
        assert computed(onnx_file, dims={"n": 3}) == 1

    def test_a_sequence(self, onnx_file):
        assert computed(odd.with_sequence(onnx_file), dims={"parts:length": 3}, inputs={"parts": 2}) == [2] * 6

    def test_text(self, onnx_file, npz):
        path = odd.caster(onnx_file, "string", shape=[2])
        assert computed(path) == [1, 1]
        assert computed(path, inputs={"x": {"text": "2.5"}}) == [2.5, 2.5]
        assert computed(path, inputs=npz(x=["3", "4"])) == [3, 4]
        assert computed(path, inputs=npz(x=[b"5", b"6"])) == [5, 6]

    def test_text_in_tflite(self, tflite_file):
        file = odd.Tflite().begin()
        a, b = (file.tensor([1], "string", name=name) for name in "ab")
        path = file.end({"a": a, "b": b}, file.operator("EQUAL", [a, b], file.tensor([1], "bool"))).save(tflite_file)
        assert [computed(path, inputs={"a": "grüß", "b": b}) for b in ("grüß", "gruß")] == [[True], [False]]

    def test_text_is_no_number(self, onnx_file, npz):
        with refused("holds string, but the input 'x' takes float32"):
            planned(odd.caster(onnx_file, "float32"), inputs=npz(x=["1"] * 5))
        with refused("takes text. Give `{text: ...}`"):
            planned(odd.caster(onnx_file, "string"), inputs={"x": 5})

    @pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4"])
    @pytest.mark.parametrize("same_output", [False, True])
    def test_types_that_numpy_lacks(self, onnx_file, dtype, same_output):
        values = [0, 1, 2, 7 if dtype == "uint4" else -6, 3]
        path = odd.caster(onnx_file, dtype, dtype if same_output else "float32")
        assert computed(path, inputs={"x": {"values": values}}) == values

    @pytest.mark.parametrize("dtype", ["bfloat16", "int4", "complex64"])
    def test_such_types_in_tflite(self, tflite_file, dtype):
        values = [0, 1, 2, -6, 3, 4]
        assert (
            computed(odd.unary_tflite(tflite_file, "CAST", dtype, shape=[6]), inputs={"x": {"values": values}})
            == values
        )

    def test_saved_values_must_fit(self, onnx_file, npz):
        with pytest.raises(ValueError, match="Save values from -8 to 7"):
            computed(odd.caster(onnx_file, "int4"), inputs=npz(x=np.full(5, 8, np.int8)))

    def test_a_tool_is_not_asked_for_what_it_cannot_feed(self, onnx_file):
        tools = {"onnxruntime_perf_test": InstalledTool(path="/bin/onnxruntime_perf_test", usage="")}
        on = board(inventory=INVENTORY.model_copy(update={"tools": tools}))
        (run,) = planned_runs(job(odd.caster(onnx_file, "int4"), {"harness": "native"}), [on])
        assert "cannot feed the input 'x' (int4)" in run.skipped


@pytest.mark.parametrize("dtype", [*dtypes.NARROW_FLOATS, *dtypes.NARROW_INTEGERS])
def test_narrow_types_agree_with_ml_dtypes(dtype):
    kind, count = getattr(ml_dtypes, dtype), 2 ** narrow_types.BITS[dtype]
    exact = np.arange(count).astype(np.uint16 if count > 256 else np.uint8).view(kind).astype(np.float32)
    # NumPy warns of a signalling NaN.
    exact[np.isnan(exact)] = np.nan
    memory = narrow_types.to_packed(exact, dtype).tobytes()
    np.testing.assert_array_equal(narrow_types.from_packed(memory, [count], dtype), exact)
    assert narrow_types.held_as(dtype) == dtypes.held_as(dtype)
    if dtype in dtypes.NARROW_FLOATS:
        between = np.random.default_rng(0).uniform(0.01, 6, 1000).astype(np.float32)
        rounded = narrow_types.to_codes(between, dtype).view(kind)
        np.testing.assert_array_equal(rounded.astype(np.float32), between.astype(kind).astype(np.float32))


class TestNcnn:
    @pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
    def test_token_ids_stay_integers(self, param_file, npz, dtype):
        rows = computed(odd.embedder(param_file), inputs=npz(ids=np.array([1, 2, 3, 4], dtype)))
        assert [row[0] for row in rows] == [1, 2, 3, 4]

    def test_made_up_ids_cover_the_table(self, param_file):
        (feed,) = planned(odd.embedder(param_file)).spec.feeds
        assert (feed.dtype, feed.low, feed.high) == ("int32", 0, 7)

    def test_ids_beyond_the_table(self, param_file):
        with refused("Give numbers from 0 to 7"):
            planned(odd.embedder(param_file), inputs={"ids": 8})

    def test_a_line_more_than_the_header_says(self, param_file):
        odd.param(param_file, "Input in 0 1 x 0=2", "AbsVal abs 1 1 x y", "UnaryOp negate 1 1 y z 0=1", count=2)
        assert computed(param_file, inputs={"x": -3}) == [3, 3]
        assert "1 layer more than its header counts" in findings(param_file)["unread-layers"].message

    @pytest.mark.parametrize(
        ("parameters", "shape"),
        [
            ("-23330=4,3,6,5,4", [4, 5, 6]),
            ("-23330=4,2,6,5,1", [5, 6]),
            ("-23330=5,4,6,5,2,4", [4, 2, 5, 6]),
            ("-23330=4,3,6,5,4 0=9 1=8 2=7", [7, 8, 9]),
            ("0=6 1=-233 2=-233", [6]),
        ],
    )
    def test_shapes_and_their_hints(self, param_file, parameters, shape):
        assert shapes(odd.param(param_file, f"Input in 0 1 x {parameters}", "ReLU relu 1 1 x y")) == [[shape]]

    def test_one_layer_may_hold_many_inputs_and_a_pattern_shapes_them(self, param_file):
        layers = ["Input in 0 1 x 0=2", "Input caches 0 2 cache_k cache_v", "Concat join 3 1 x cache_k cache_v y"]
        odd.param(param_file, *layers, blobs=4)
        keys = {"shapes": {"cache_v": [2], "cache_*": [1]}, "inputs": {"x": 5, "*": 7}}
        assert computed(param_file, **keys) == [5, 5, 7, 7, 7]
        with refused("no input 'past_*'"):
            planned(param_file, shapes={"past_*": [1]})

    def test_an_empty_cache(self, param_file):
        layers = ["Input in 0 1 x", "Input caches 0 2 k v", "Split split 1 3 x a b c"]
        odd.param(param_file, *layers, "SDPA attend 5 3 a b c k v y new_k new_v 7=1", blobs=9)
        keys = {"shapes": {"x": [1, 1, 2], "*": [0]}, "inputs": {"x": 3}}
        assert opened(param_file, **keys)[1]["y"].tolist() == [[[3, 3]]]

    def test_a_detector_that_finds_nothing(self, param_file):
        layers = ["Input a 0 1 boxes 0=4", "Input b 0 1 scores 0=2", "Input c 0 1 priors 0=4 1=2"]
        odd.param(param_file, *layers, "DetectionOutput find 3 1 boxes scores priors y 0=2 4=0.5")
        assert computed(param_file, inputs={"scores": 0}) == []

    def test_an_open_size_is_asked_for(self, param_file):
        with refused("have no size: x:1, x:2"):
            planned(odd.param(param_file, "Input in 0 1 x 0=-1 1=-1 2=3", "ReLU relu 1 1 x y"))
        with refused("or --shape x=NxNxN"):
            planned(odd.param(param_file, "Input in 0 1 x", "ReLU relu 1 1 x y"))


@pytest.mark.parametrize(
    ("keys", "case"),
    [
        ({}, "56f9db085ce94749"),
        ({"shapes": {"x": [4]}}, "612f1f20b95c9737"),
        ({"inputs": {"x": 0}}, "0c3860fe4942f2d6"),
        ({"inputs": {"x": 1}}, "720fef455a97f65c"),
    ],
)
def test_a_job_makes_the_case_that_it_made_in_release_1(param_file, keys, case):
    assert planned(odd.param(param_file, "Input in 0 1 x 0=2", "ReLU relu 1 1 x y"), **keys).spec.case == case


class TestCommandLine:
    @pytest.mark.parametrize("text", ["1x3x8", "1,3,8", "[1, 3, 8]", "(1, 3, 8)", "1 3 8", "1X3X8", "x=1x3x8"])
    def test_a_shape_as_tools_print_it(self, conv, text):
        assert model_keys(conv, [text], None, None)["shapes"] == {"x": [1, 3, 8]}

    @pytest.mark.parametrize("text", ["1x-1", "NxCxHxW", "1.5", "1xx3"])
    def test_what_is_no_shape(self, conv, text):
        with refused("--shape takes whole sizes"):
            model_keys(conv, [text], None, None)

    def test_a_shape_names_one_of_several_inputs(self, onnx_file):
        with refused("are: images, boxes. Write --shape INPUT=SHAPE"):
            model_keys(odd.stacker(onnx_file), ["1x4"], None, None)

    def test_values(self, conv):
        inputs = model_keys(conv, None, None, ["a=1", "b=[0.5, 1]", "c=[CLS]"])["inputs"]
        assert inputs == {"a": "1", "b": {"values": ["0.5", "1"]}, "c": "[CLS]"}

    def test_a_repeated_dimension_sweeps(self):
        assert dim_sizes(["past + 1=1", "n=2", "n=3"]) == {"past + 1": ["1"], "n": ["2", "3"]}


@pytest.mark.parametrize("section", ["env", "options"])
@pytest.mark.parametrize("text", ["{artifacts}", "--from={artifacts}/net.bin"])
def test_artifacts_are_sent_wherever_they_are_named(tmp_path, conv, section, text):
    (tmp_path / "net.bin").write_text("compiled")
    backend = {"command": "true", section: {"PLACE": text}}
    spec = planned(conv, backend, artifacts=tmp_path).spec
    route = find_route(spec, board())
    assert list(artifacts_for(spec, route, board()).files) == ["net.bin"]
    assert getattr(set_up(spec, route, board(), PLACES).route, section) == {"PLACE": text.format(artifacts="/compiled")}
    assert "has none" in planned(conv, backend).skipped
