"""The installed runtimes, and the formats that they read."""

import functools
from pathlib import Path, PurePosixPath

from farm.common.entry_points import runtime_entry_points
from farm.errors import BadInput, FarmError
from farm.models.formats import ModelFormat
from farm.models.info import ModelInfo
from farm.runtimes.providers import Providers
from farm.runtimes.runtime import Runtime


@functools.cache
def runtimes() -> dict[str, Runtime]:
    loaded = {}
    for name, entry_point in runtime_entry_points().items():
        subject = f"The runtime {name!r} ({entry_point.value})"
        try:
            runtime = entry_point.load()
        except Exception as error:
            raise FarmError(f"{subject} does not load: {error!r}. Mend or uninstall its package.") from error
        if not (isinstance(runtime, Runtime) and runtime.name == name):
            raise FarmError(f"{subject} must be a farm.plugin.Runtime of that name. Mend or uninstall its package.")
        loaded[name] = runtime
    return loaded


def providers_of(runtime: str | None) -> Providers:
    """Nothing is known of the providers of a runtime that is not installed."""
    return runtimes()[runtime].providers if runtime in runtimes() else Providers()


def formats_by_suffix() -> dict[str, ModelFormat]:
    formats: dict[str, ModelFormat] = {}
    for runtime in runtimes().values():
        for model_format in runtime.formats:
            formats = dict.fromkeys(model_format.suffixes, model_format) | formats
    return formats


def find_format(file_name: str) -> ModelFormat | None:
    return formats_by_suffix().get(PurePosixPath(file_name).suffix.lower())


def format_of(file_name: str) -> ModelFormat:
    if model_format := find_format(file_name):
        return model_format
    raise BadInput(f"{file_name} is not a model that the farm reads. Give a file that ends in {known_suffixes()}.")


def known_suffixes() -> str:
    *others, last = sorted({model_format.suffixes[0] for model_format in formats_by_suffix().values()})
    return f"{', '.join(others)} or {last}"


def read_model(file_name: str, path: Path) -> ModelInfo:
    return format_of(file_name).read_file(file_name, path)


def default_runtime(format_name: str) -> Runtime:
    """The one that a format gets where no backend says. A runtime lists its own format first."""
    readers = [runtime for runtime in runtimes().values() if runtime.format_named(format_name)]
    if not readers:
        raise FarmError(f"No runtime that is installed here reads {format_name} models. Install its plug-in.")
    return min(readers, key=lambda runtime: runtime.formats[0].name != format_name)
