"""A board behind a real adbd, with toybox, mksh and properties, and an adb server of the tests' own."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.busybox import RootedBoard, install, make_root, write_files
from tests.lab.cache import debian_packages
from tests.lab.needs import program
from tests.lab.processes import Daemon, free_port

GETPROP = '#!/bin/sh\ncat "/properties/$1" 2>/dev/null || echo\n'
SETPROP = '#!/bin/sh\n[ -e /not-root ] && { echo "Failed to set property" >&2; exit 1; }\necho "$2" >"/properties/$1"\n'
LIBRARIES = "lib/x86_64-linux-gnu"
# toys/other/setsid.c of toybox 0.8.3, which Android 11 has, makes itself a group's leader before it calls setsid().
# So it always forks, and returns 0 at once. Debian has no build that old, and util-linux's does the same with -f.
FORKING_SETSID = '#!/bin/sh\nexec /util-linux/setsid -f "$@"\n'
SHELL_USER = 2000


@contextlib.contextmanager
def adb_server(folder):
    """Yields the variables that make adb use it. It looks for no device by itself."""
    port = free_port()
    env = {"ADB_SERVER_SOCKET": f"tcp:localhost:{port}", "ADB_MDNS": "0", "ADB_LOCAL_TRANSPORT_MAX_PORT": "5554"}
    own = env | {"HOME": str(folder), "TMPDIR": str(folder), "ADB_USB": "0"}
    with Daemon([program("adb"), "nodaemon", "server"], folder / "adb.log", port, env=own):
        yield env


def install_toybox(root):
    toybox = debian_packages("toybox", ["toybox"], ["bookworm"], "amd64") / "bin/toybox"
    install(root, str(toybox), "/bin/toybox")
    for applet in subprocess.check_output([toybox], text=True).split():
        (root / "bin" / applet).symlink_to("toybox")


class AndroidBoard(RootedBoard):
    def __init__(self, root, files=None, properties=None, mounts=(), setsid_forks=False):
        adbd, port = debian_packages("adbd", ["adbd"], ["bookworm", "bookworm-backports"], "amd64"), free_port()
        make_root(root, "mksh", install_toybox)
        if setsid_forks:
            (root / "bin/setsid").unlink()
            install(root, program("setsid"), "/util-linux/setsid")
            write_files(root, {"/bin/setsid": FORKING_SETSID})
        (root / "data/local/tmp").mkdir(parents=True)
        write_files(root, {"/bin/getprop": GETPROP, "/bin/setprop": SETPROP, **(files or {})})
        write_files(root, {f"/properties/{name}": f"{value}\n" for name, value in (properties or {}).items()})
        source = Path(__file__).with_name("loopback.c")
        subprocess.run([program("gcc"), "-shared", "-fPIC", source, "-o", root / "loopback.so"], check=True)
        search = ":".join(f"/adbd/{folder}" for folder in (LIBRARIES, f"usr/{LIBRARIES}", f"usr/{LIBRARIES}/android"))
        loader = [f"/adbd/{LIBRARIES}/ld-linux-x86-64.so.2", "--library-path", search, "--preload", "/loopback.so"]
        self._adbd = [*loader, "/adbd/usr/sbin/adbd"]
        super().__init__(
            root, ["--setenv", "ADBD_PORT", port, *self._adbd], port, ["--ro-bind", adbd, "/adbd", *mounts]
        )
        self._sandbox = self.argv[: -len(self._adbd)]
        self.url = f"adb://127.0.0.1:{port}"

    def restart_as(self, user):
        """As `adb root` and `adb unroot` do. As on a device, only /data/local/tmp can then be written."""
        if os.geteuid() != 0:
            pytest.skip("Only root can start adbd as another user: sudo make test")
        self.stop()
        install(self.root, program("setpriv"), "/util-linux/setpriv")
        write_files(self.root, {"/etc/passwd": f"root::0:0::/:/bin/sh\nshell::{SHELL_USER}:{SHELL_USER}::/:/bin/sh\n"})
        os.chown(self.root / "data/local/tmp", SHELL_USER, SHELL_USER)
        read_only = ["--bind", str(self.root / "data"), "/data", "--remount-ro", "/"]
        become = ["/util-linux/setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        self.argv = [*self._sandbox, *read_only, *become, *self._adbd]
        self.start()
