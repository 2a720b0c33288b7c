"""A board behind a real adbd, with mksh and properties, and an adb server of the tests' own."""

import contextlib
import subprocess
from pathlib import Path

from tests.lab.busybox import RootedBoard, make_root, write_files
from tests.lab.cache import debian_packages
from tests.lab.needs import program
from tests.lab.processes import Daemon, free_port

GETPROP = '#!/bin/sh\ncat "/properties/$1" 2>/dev/null || echo\n'
SETPROP = '#!/bin/sh\n[ -e /not-root ] && { echo "Failed to set property" >&2; exit 1; }\necho "$2" >"/properties/$1"\n'
LIBRARIES = "lib/x86_64-linux-gnu"


@contextlib.contextmanager
def adb_server(folder):
    """Yields the variables that make adb use it. It looks for no device by itself."""
    port = free_port()
    env = {"ADB_SERVER_SOCKET": f"tcp:localhost:{port}", "ADB_MDNS": "0", "ADB_LOCAL_TRANSPORT_MAX_PORT": "5554"}
    own = env | {"HOME": str(folder), "TMPDIR": str(folder), "ADB_USB": "0"}
    with Daemon([program("adb"), "nodaemon", "server"], folder / "adb.log", port, env=own):
        yield env


class AndroidBoard(RootedBoard):
    def __init__(self, root, files=None, properties=None, mounts=()):
        adbd, port = debian_packages("adbd", ["adbd"], ["bookworm", "bookworm-backports"], "amd64"), free_port()
        make_root(root, shell="mksh")
        (root / "data/local/tmp").mkdir(parents=True)
        write_files(root, {"/bin/getprop": GETPROP, "/bin/setprop": SETPROP, **(files or {})})
        write_files(root, {f"/properties/{name}": f"{value}\n" for name, value in (properties or {}).items()})
        source = Path(__file__).with_name("loopback.c")
        subprocess.run([program("gcc"), "-shared", "-fPIC", source, "-o", root / "loopback.so"], check=True)
        search = ":".join(f"/adbd/{folder}" for folder in (LIBRARIES, f"usr/{LIBRARIES}", f"usr/{LIBRARIES}/android"))
        loader = [f"/adbd/{LIBRARIES}/ld-linux-x86-64.so.2", "--library-path", search, "--preload", "/loopback.so"]
        server = ["--ro-bind", adbd, "/adbd", "--setenv", "ADBD_PORT", port, *loader, "/adbd/usr/sbin/adbd"]
        super().__init__(root, server, port, mounts)
        self.url = f"adb://127.0.0.1:{port}"
