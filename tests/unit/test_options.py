"""Options and variables reach a runtime with the meaning that they were typed with."""

import re

import pytest

from farm.common.redaction import secrets_in
from farm.errors import BadInput
from farm.runtimes.ncnn.session import NcnnSession
from tests.lab import models
from tests.lab.farms import job_for
from tests.lab.planning import planned_runs

WRITERS = {
    "ncnn": (models.conv_ncnn, "m.param"),
    "onnxruntime": (models.conv_onnx, "m.onnx"),
    "tflite": (models.conv_tflite, "m.tflite"),
}


@pytest.fixture
def planned(tmp_path):
    def planned(runtime, options, **backend):
        write, name = WRITERS[runtime]
        return planned_runs(job_for("a", write(tmp_path / name), runtime, {"options": options, **backend}))[0]

    return planned


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *[("use_bf16_storage", word, True) for word in ("yes", "on", "ON", "Yes", "true", "tRUE", "1")],
        *[("use_packing_layout", word, False) for word in ("no", "Off", "false", "0")],
        ("openmp_blocktime", "7", 7),
    ],
)
def test_ncnn_gets_what_was_meant(planned, tmp_path, name, typed, meant):
    options = planned("ncnn", {name: typed}).spec.backend.options
    session = NcnnSession({"threads": 1, "provider": "cpu", "options": options, "model": str(tmp_path / "m.param")})
    assert getattr(session._net.opt, name) == meant


@pytest.mark.parametrize(
    ("runtime", "name", "typed", "sent"),
    [
        ("onnxruntime", "session.intra_op.allow_spinning", "true", "1"),
        ("onnxruntime", "mlas.enable_gemm_fastmath_arm64_bfloat16", "on", "1"),
        ("onnxruntime", "session.disable_double_qdq_remover", "no", "0"),
        ("onnxruntime", "enable_fast_math", "1", "true"),
        ("onnxruntime", "graph_optimization_level", "ORT_ENABLE_BASIC", "basic"),
        ("tflite", "xnnpack_force_fp16", "Yes", "true"),
        ("tflite", "allowed_cache_mode", "off", "false"),
    ],
)
def test_a_word_that_the_runtime_would_misread_is_respelt(planned, runtime, name, typed, sent):
    assert planned(runtime, {name: typed}).spec.backend.options == {name: sent}


@pytest.mark.parametrize(
    ("runtime", "options"),
    [
        ("ncnn", {"use_fp16_storage": "off", "use_bf16_storage": "true"}),
        ("onnxruntime", {"session.intra_op.allow_spinning": "false", "graph_optimization_level": "99"}),
        ("tflite", {"allow_fp16": "1", "a_vendors_own": "anything"}),
    ],
)
def test_a_word_that_it_reads_rightly_stays_and_so_does_the_case(planned, runtime, options):
    assert planned(runtime, options).spec.backend.options == options


@pytest.mark.parametrize(
    ("runtime", "options", "message"),
    [
        ("ncnn", {"use_fp16_storage": "maybe"}, "options.use_fp16_storage: 'maybe' is not understood. Give true or"),
        ("ncnn", {"use_fp16_storge": "1"}, "no option 'use_fp16_storge'. Did you mean 'use_fp16_storage'?"),
        ("ncnn", {"openmp_blocktime": "yes"}, "Give a whole number"),
        ("onnxruntime", {"session.force_spinning_stop": "2"}, "Give true or false"),
        ("onnxruntime", {"graph_optimization_level": "most"}, "Give one of disable, basic"),
        ("tflite", {"max_delegated_partitions": "2.5"}, "Give a whole number"),
    ],
)
def test_what_cannot_be_meant_is_refused(planned, runtime, options, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        planned(runtime, options)


@pytest.mark.parametrize(
    "name",
    "HF_TOKEN GITHUBTOKEN apiKey APIKEY2 PGPASSWORD DB_PASS LICENCE_KEY AUTHORIZATION AWS_ACCESS_KEY_ID x-auth "  # noqa: SIM905
    "MYSECRETS API_TOKENS TOKENIZER_API_KEY key1 LM_LICENSE_FILE SECRET_TYPE".split(),
)
def test_a_secrets_name(name):
    assert secrets_in({name: "llama"}) == ["llama"]


@pytest.mark.parametrize(
    "name",
    "TOKENIZER TOKENIZERS_PARALLELISM tokenizerPath KEYPOINTS KEYWORD AUTHOR PASSTHROUGH BYPASS_CACHE MONKEY "  # noqa: SIM905
    "disabled_passes EOS_TOKEN KEY_CACHE AUTH_MODE".split(),
)
def test_a_name_that_only_looks_like_a_secrets(name):
    assert secrets_in({name: "llama"}) == []
