"""The lines with which TFLite's programs fail, and those before them that say why."""

from farm.results.reading import RunError
from farm.runtimes.logs.text import Log
from farm.runtimes.logs.tool import failure

FATAL = (
    r"Failed to (?:verify graph|run graph|invoke|mmap model|load model|allocate tensors|parse flag|open device)"
    r"|Failed to (?:construct|initialize the) interpreter|Failed to apply (?!the default)[\w -]{1,40} delegate"
    r"|failed to invoke|Didn't find op for|Could not open '|Disallowed CPU fallback|Ethos_u inference failed"
    r"|Could not find the specified NNAPI accelerator|TIDL_RT_OVX: ERROR|\] Run failed: "
)
LAST_LINE = r"Benchmarking failed"
# A delegate's refusal of an operator is none of these, although some print it as an error.
CAUSES = (
    r"Encountered unresolved custom op|Select TensorFlow op|Op builtin_code out of range|Model provided has model ident"
    r"|ERROR: \S{1,200}\.(?:cc|h):\d+ |ERROR: \[\S{1,200}\] \w|TfLite\w{1,40} (?:Init|Prepare|Invoke): "
    r"|NN API returned error|only supports static-sized tensors|failed to prepare|Failed to (?:create|alloc) ethos_u"
    r"|compile to binary failed|The model is not a valid Flatbuffer|Please specify the name of your"
    r"|Signature not specified|cannot handle (?:in|out)put type"
)


def tflite_failure(log: Log, measured: bool) -> RunError | None:
    return failure(log, FATAL if log.first(FATAL) else LAST_LINE, measured, CAUSES)
