"""An old board's Python: 3.8, with the last runtimes that support it. It is built once, in .lab/."""

import subprocess

from tests.lab.cache import built_once
from tests.lab.interpreters import python

ONNXRUNTIME_VERSION = "1.19.2"
# Without their dependencies, which serve tools that the agent does not use.
PACKAGES = [f"onnxruntime=={ONNXRUNTIME_VERSION}", "tflite-runtime==2.14.0", "ncnn==1.0.20260526", "numpy==1.24.4"]


def old_python():
    def build(folder):
        subprocess.run([python("3.8"), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "--no-deps", *PACKAGES], check=True)

    return str(built_once("old-board", PACKAGES, build) / "bin/python")
