"""The product as someone else has it: installed by root, and used by an account that cannot see this checkout."""

import json
import os
import pwd
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.lab.needs import CHECKOUT, program

USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def uv(*arguments):
    """pip takes minutes over the same packages."""
    found = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
    found = found or pytest.skip("uv is missing: pip install -e '.[dev]'")
    subprocess.run([found, "--quiet", "--no-python-downloads", *arguments], check=True)


class Install:
    def __init__(self, folder, interpreter, requirement):
        self.venv, self.home = folder / "the énv", folder / "my home"
        uv("venv", "--python", interpreter, self.venv)
        pins = ["--constraint", CHECKOUT / "constraints.txt"]
        uv("pip", "install", "--python", self.venv / "bin/python", *pins, requirement)
        self.home.mkdir()
        os.chown(self.home, USER.pw_uid, USER.pw_gid)
        # The user cannot write bytecode beside the sources, and compiling them at every start is slow.
        self.env = {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "PYTHONPYCACHEPREFIX": f"{self.home}/bytecode"}
        self.env |= {"HOME": str(self.home), "LANG": "C.UTF-8", "ORT_DISABLE_TELEMETRY": "1"}

    def give(self, path):
        os.chown(shutil.copy(path, self.home), USER.pw_uid, USER.pw_gid)
        return self.home / path.name

    def argv(self, *command):
        """The interpreter may lie in the checkout or in root's home, so it is put back after those are hidden."""
        prefix = (self.venv / "bin/python").resolve().parents[1]
        sandbox = [program("bwrap"), "--dev-bind", "/", "/", "--die-with-parent", "--chdir", self.home]
        sandbox += ["--tmpfs", Path.home(), "--tmpfs", CHECKOUT]
        sandbox += ["--dir", prefix, "--ro-bind", prefix, prefix]
        if os.geteuid() == 0:
            sandbox += [program("setpriv"), f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
            # A change of user clears the signal that --die-with-parent asked for.
            sandbox += ["--pdeathsig", "TERM"]
        return [*sandbox, *command]

    def run(self, *command):
        done = subprocess.run(self.argv(*command), env=self.env, capture_output=True, text=True, timeout=200)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def farm(self, *arguments):
        return json.loads(self.run("farm", *arguments, "--json"))
