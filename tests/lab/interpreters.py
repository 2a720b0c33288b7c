"""Pythons of other versions than the one that runs the tests."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.cache import CACHE


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    candidates = [CACHE / f"python{version}/bin/python", *pyenv.glob(f"versions/{version}.*/bin/python")]
    candidates.append(shutil.which(f"python{version}"))
    return next((path for path in candidates if path and Path(path).exists() and _starts(path)), None)


def python(version):
    install = f"micromamba create -y -p .lab/python{version} -c conda-forge python={version}"
    return find_python(version) or pytest.skip(f"Python {version} is missing: {install}")


def _starts(interpreter):
    return subprocess.run([interpreter, "-V"], capture_output=True).returncode == 0
