"""An old board's Python: 3.8, with the last runtimes that support it. It is built once, in .lab/."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from tests.lab.needs import CHECKOUT

CACHE = CHECKOUT / ".lab"
ONNXRUNTIME_VERSION = "1.19.2"
# Without their dependencies, which serve tools that the agent does not use.
PACKAGES = [f"onnxruntime=={ONNXRUNTIME_VERSION}", "tflite-runtime==2.14.0", "ncnn==1.0.20260526", "numpy==1.24.4"]
INSTALL = "micromamba create -y -p .lab/python3.8 -c conda-forge python=3.8"


def find_interpreter():
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    candidates = [CACHE / "python3.8/bin/python", *pyenv.glob("versions/3.8.*/bin/python"), shutil.which("python3.8")]
    return next((path for path in candidates if path and Path(path).exists() and _starts(path)), None)


def old_python():
    CACHE.mkdir(exist_ok=True)
    environment = CACHE / "old-board"
    python, stamp = environment / "bin/python", environment / "packages"
    with FileLock(CACHE / "old-board.lock"):
        if not (stamp.exists() and stamp.read_text().split() == PACKAGES):
            interpreter = find_interpreter() or pytest.skip(f"Python 3.8 is missing: {INSTALL}")
            subprocess.run([interpreter, "-m", "venv", "--clear", environment], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", *PACKAGES], check=True)
            stamp.write_text(" ".join(PACKAGES))
    return str(python)


def _starts(python):
    return subprocess.run([python, "-V"], capture_output=True).returncode == 0
