from pathlib import Path

from farm.common.limits import MIB
from farm.common.words import Precision
from farm.models.info import Damaged, Input, ModelInfo, check_input, check_input_count, overall_precision

MAGIC = "7767517"
# Some 30,000 layers. Split into words, the file takes up to fifty times its size.
PARAM_BYTES = 4 * MIB
# The parameter that is non-zero in a quantised layer depends on the layer's type.
INT8_KEYS = {
    **dict.fromkeys(("Convolution", "ConvolutionDepthWise", "InnerProduct", "LSTM", "GRU", "RNN"), "8"),
    **dict.fromkeys(("Gemm", "MultiHeadAttention", "Embed", "SDPA"), "18"),
}
# Channels, depth, height, width: NumPy's order.
SHAPE_KEYS = ("2", "11", "1", "0")


def read_ncnn(path: Path) -> ModelInfo:
    if path.stat().st_size > PARAM_BYTES:
        raise Damaged("it is too large for a .param file")
    rows = [line.split() for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    if len(rows) < 2 or rows[0] != [MAGIC]:
        raise Damaged(f"it does not begin with {MAGIC} and the number of layers")
    declared, layers = int(rows[1][0]), rows[2:]
    if len(layers) != declared:
        raise Damaged(f"it has {len(layers)} of its {declared} layers")
    inputs: list[Input] = []
    precisions: list[Precision] = []
    for row in layers:
        if len(row) < 4 or len(row) < 4 + int(row[2]) + int(row[3]) or int(row[3]) < 1:
            raise Damaged("one of its layers is cut short")
        parameters = dict(word.split("=", 1) for word in row[4:] if "=" in word)
        if row[0] == "Input":
            shape: list[int | str] = [size for key in SHAPE_KEYS if (size := int(parameters.get(key, 0))) > 0]
            check_input_count(len(inputs) + 1)
            check_input(row[4], len(shape))
            inputs.append(Input(name=row[4], dtype="float32", shape=shape or None))
        elif row[0] in INT8_KEYS:
            precisions.append("fp32" if parameters.get(INT8_KEYS[row[0]], "0") == "0" else "int8")
    return ModelInfo(
        format="ncnn",
        precision=overall_precision(precisions),
        quantisation="static" if "int8" in precisions else None,
        inputs=inputs,
    )
