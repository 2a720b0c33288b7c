"""Turns a job's uploads into a model's bundles."""

from pathlib import PurePosixPath

from farm.errors import BadInput
from farm.jobs.files import JobFiles
from farm.jobs.run_spec import INPUTS_FILE, StoredModel
from farm.jobs.spec import ModelSpec
from farm.models.bundle import Bundle
from farm.models.reading import read_model, weight_files

# One name for every model, so that a renamed file is still the cached one.
ENTRIES = {"onnxruntime": "model.onnx", "tflite": "model.tflite", "ncnn": "model.param"}


def store_model(name: str, spec: ModelSpec, files: JobFiles) -> StoredModel:
    upload = files.require(spec.file)
    info = read_model(spec.file, upload.path)
    entry = ENTRIES[info.runtime]
    graph = {entry: upload.blob}
    needed = {str(PurePosixPath(location)): size for location, size in info.external_files.items()}
    for place, path in weight_files(spec.file, info).items():
        weights = files.find(path) if info.runtime == "ncnn" else files.require(path)
        if weights is None:
            continue
        if place == entry:
            raise BadInput(f"{spec.file} keeps weights in a file called {entry}. Save them under another name.")
        if weights.blob.size < needed.get(place, 0):
            raise BadInput(
                f"{path} is truncated: {spec.file} needs {needed[place]:,} bytes of it, "
                f"and it has {weights.blob.size:,}. Export or download it again."
            )
        graph[place] = weights.blob
    inputs = Bundle(files={INPUTS_FILE: files.require(spec.inputs.file).blob}) if spec.inputs.file else None
    return StoredModel(name=name, info=info, graph=Bundle(files=graph), entry=entry, inputs=inputs)
