"""Tells a model file's format, and reads it."""

from pathlib import Path, PurePosixPath

from farm.errors import BadInput
from farm.models.bundle import inside_path
from farm.models.info import Damaged, ModelInfo
from farm.models.ncnn_file import read_ncnn
from farm.models.tflite_file import read_tflite
from farm.words import Runtime

RUNTIMES: dict[str, Runtime] = {".onnx": "onnxruntime", ".tflite": "tflite", ".lite": "tflite", ".param": "ncnn"}


def _read_onnx(path: Path) -> ModelInfo:
    # Imported late: it takes a second, and workers never read a model.
    from farm.models.onnx_file import read_onnx

    return read_onnx(path)


READERS = {"onnxruntime": _read_onnx, "tflite": read_tflite, "ncnn": read_ncnn}


def runtime_of(name: str) -> Runtime:
    if runtime := RUNTIMES.get(PurePosixPath(name).suffix.lower()):
        return runtime
    raise BadInput(f"{name} is not a model that the farm reads. Give an .onnx, .tflite or ncnn .param file.")


def read_model(name: str, path: Path) -> ModelInfo:
    """`name` is what the user calls the file; `path` is where its bytes are."""
    reader = READERS[runtime_of(name)]
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise BadInput(f"{name} is a Git LFS pointer, not the model. Run `git lfs pull` first.")
    try:
        if not head:
            raise Damaged("it is empty")
        if reader is read_tflite and head[4:8] != b"TFL3":
            raise Damaged("it lacks the TFL3 signature")
        return reader(path)
    except (Damaged, ValueError) as error:
        reason = error if isinstance(error, Damaged) else "it holds a value that cannot be read"
        raise BadInput(f"{name} is truncated or damaged: {reason}. Export or download it again.") from None


def weight_files(name: str, info: ModelInfo) -> dict[str, str]:
    """The files beside a model that hold its weights: each one's place in the bundle, and its path for the user."""
    model = PurePosixPath(name)
    if info.runtime == "ncnn":
        return {"model.bin": str(model.with_suffix(".bin"))}
    places = (inside_path(location, f"{name} keeps weights in") for location in info.external_files)
    return {place: str(model.parent / place) for place in places}
