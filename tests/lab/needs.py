"""Programs that tests need from the system."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = (CHECKOUT / ".ci" / "packages").read_text().split()
INSTALL = f"sudo apt-get install {' '.join(PACKAGES)}"
SEARCH_PATH = os.pathsep.join(
    [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"], "/usr/sbin"]
)


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip(f"System packages are missing: {INSTALL}")
