"""A folder of TI's model zoo, as its `param.yaml` describes it."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

import yaml

from farm.common.limits import JOB_FILE_BYTES
from farm.errors import BadInput
from farm.models.bundle import inside_path


@dataclass(frozen=True)
class ZooPackage:
    model: str
    artifacts: str
    # What it was compiled with. None: TI's packaging script has left that out.
    options: dict[str, str] | None


def read_package(folder: str, description: Path) -> ZooPackage:
    source = posixpath.join(folder, "param.yaml")
    with description.open("rb") as file:
        content = file.read(4 * JOB_FILE_BYTES)
    try:
        # BaseLoader builds only text, lists and mappings, whatever tags TI's scripts wrote.
        session = yaml.load(content, yaml.BaseLoader)["session"]
        listed = session["model_path"]
        paths = [listed if isinstance(listed, str) else listed[0], session.get("artifacts_folder") or "artifacts"]
        model, artifacts = (posixpath.join(folder, inside_path(path, f"{source} names")) for path in paths)
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(
            f"{source} gives no session.model_path. Give the model's file and `artifacts` instead."
        ) from None
    options = session.get("runtime_options")
    if not isinstance(options, dict):
        return ZooPackage(model, artifacts, None)
    return ZooPackage(model, artifacts, {name: value for name, value in options.items() if isinstance(value, str)})
