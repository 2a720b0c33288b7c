"""Upstream's builds of the runtimes that old BSPs ship, on Python 3.8, and Arm's compiler for the Ethos-U."""

import os
import shlex
import subprocess
import sys

from tests.lab.cache import wheels
from tests.lab.interpreters import python

FOR_PYTHON_38 = ["--python-version", "3.8"]
VELA = "ethos-u-vela==4.5.0"


def bsp_python(folder, versions):
    """`versions` maps packages to theirs. Like a minimal Yocto image, this Python has no `resource`."""
    interpreter = python("3.8")
    sites = [
        wheels(f"py38-{name}-{wanted}", [f"{name}=={wanted}"], *FOR_PYTHON_38) for name, wanted in versions.items()
    ]
    (folder / "sitecustomize.py").write_text('import sys\nsys.modules["resource"] = None\n')
    search_path = shlex.quote(os.pathsep.join(map(str, [folder, *sites])))
    wrapper = folder / "python3"
    wrapper.write_text(f'#!/bin/sh\nPYTHONPATH={search_path} exec {shlex.quote(str(interpreter))} "$@"\n')
    wrapper.chmod(0o755)
    return str(wrapper)


def compiled_by_vela(model):
    """For the i.MX 93's Ethos-U65."""
    env = os.environ | {"PYTHONPATH": str(wheels("vela", [VELA]))}
    options = ["--accelerator-config", "ethos-u65-256", "--output-dir", model.parent]
    subprocess.run([sys.executable, "-m", "ethosu.vela", model, *options], env=env, check=True, capture_output=True)
    return model.with_stem(f"{model.stem}_vela")
