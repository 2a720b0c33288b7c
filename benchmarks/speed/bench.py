"""One `farm up`, one OpenSSH board, and OpenSSH's own clients to compare with."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.farms import Farm
from tests.lab.openssh import OpenSshBoard, make_key

SFTP = "Subsystem sftp internal-sftp\nMaxSessions 100\n"


class Bench(contextlib.ExitStack):
    def __init__(self, folder, mounts=()):
        super().__init__()
        self.folder, self._mounts = folder, mounts

    def __enter__(self):
        board = OpenSshBoard(self.folder / "board", make_key(self.folder / "id"), config=SFTP, mounts=self._mounts)
        self.board, self.farm = self.enter_context(board), self.enter_context(Farm(self.folder / "farm"))
        self.farm.enrol("evk", board)
        self.host = f"{board.user}@127.0.0.1"
        settings = [f"Port={board.port}", f"IdentityFile={board.key}", f"UserKnownHostsFile={self.folder}/hosts"]
        settings += ["StrictHostKeyChecking=no", "LogLevel=ERROR"]
        self.cold = ["-F", "/dev/null", *(f"-o{setting}" for setting in settings)]
        self.warm = [*self.cold, f"-oControlPath={self.folder}/master"]
        subprocess.run(["ssh", *self.warm, "-MNf", self.host], check=True)
        self.callback(subprocess.run, ["ssh", *self.warm, "-O", "exit", self.host], capture_output=True)
        self._database = self.enter_context(contextlib.closing(sqlite3.connect(self.farm.home / "farm.db")))
        return self

    def scp(self, options, file, target):
        subprocess.run(["scp", "-q", *options, file, f"{self.host}:{target}"], check=True)

    def ssh(self, options, command):
        return subprocess.run(["ssh", *options, self.host, command], check=True, stdout=subprocess.PIPE).stdout

    def add_many(self, count):
        """Boards with no Python to take stock of. Each has its own server, and sees only its own processes."""
        names = [f"board-{n}" for n in range(count)]
        boards = [self.enter_context(OpenSshBoard(self.folder / name, self.board.key, config=SFTP)) for name in names]

        def enrol(name, board):
            self.farm.enrol(name, board, python="none", labels={"kind": "many"})

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(enrol, names, boards))
        return names

    def await_stored(self, job_id, poll_seconds=0.002):
        """Asks the database, since asking the server would slow it."""
        query = "SELECT state FROM jobs WHERE id = ? AND finished_at IS NOT NULL"
        while not (row := self._database.execute(query, [job_id]).fetchone()):
            time.sleep(poll_seconds)
        assert row[0] == "done", self.farm.client.job(job_id)

    def seconds_of_processes(self, run_id):
        """By purpose, as the board's own clock had them."""
        query = "SELECT purpose, sum(seconds) FROM repeats JOIN records ON id = record_id WHERE run_id = ? GROUP BY 1"
        return dict(self._database.execute(query, [run_id]))


def cpu_seconds(pid):
    """With those of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid, key="VmHWM"):
    """By default its peak."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[key].split()[0]) * 1024 / 1e6


FARM_SCRIPT = Path(sys.executable).with_name("farm")
