"""An old board's Python: 3.8, with the last runtimes that support it. It is built once, in .lab/."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.cache import CACHE, built_once

ONNXRUNTIME_VERSION = "1.19.2"
# Without their dependencies, which serve tools that the agent does not use.
PACKAGES = [f"onnxruntime=={ONNXRUNTIME_VERSION}", "tflite-runtime==2.14.0", "ncnn==1.0.20260526", "numpy==1.24.4"]
INSTALL = "micromamba create -y -p .lab/python3.8 -c conda-forge python=3.8"


def find_interpreter():
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    candidates = [CACHE / "python3.8/bin/python", *pyenv.glob("versions/3.8.*/bin/python"), shutil.which("python3.8")]
    return next((path for path in candidates if path and Path(path).exists() and _starts(path)), None)


def old_python():
    def build(folder):
        interpreter = find_interpreter() or pytest.skip(f"Python 3.8 is missing: {INSTALL}")
        subprocess.run([interpreter, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "--no-deps", *PACKAGES], check=True)

    return str(built_once("old-board", PACKAGES, build) / "bin/python")


def _starts(python):
    return subprocess.run([python, "-V"], capture_output=True).returncode == 0
