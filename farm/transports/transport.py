"""The contract that every transport keeps."""

import io
import re
import secrets
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from farm.errors import BoardLost, LabError
from farm.formatting import size
from farm.limits import BOARD_REPLY_BYTES

CHUNK_BYTES = 2**18
SLOWEST_PUSH_BYTES_PER_S = 100_000
USUAL_TIMEOUT = 60.0
# After this long without a byte, a transport checks that the board is still there.
PATIENCE = 15.0


@dataclass(frozen=True)
class Output:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        return self.stderr.decode(errors="replace").strip()[-500:] or f"exit status {self.status}"


class Reply:
    """Both streams of a command as they arrive, refused once they are absurdly large."""

    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()

    def check_size(self) -> None:
        if len(self.stdout) + len(self.stderr) > BOARD_REPLY_BYTES:
            raise LabError(f"The board answered with more than {size(BOARD_REPLY_BYTES)}.")


class Transport(ABC):
    """Calls may come from several threads. Each raises `LabError` by its deadline at the latest."""

    def run(self, command: str, stdin: BinaryIO | None = None, timeout: float = USUAL_TIMEOUT) -> Output:
        # The first mark drops whatever a login script prints. The second carries the status, since SSH and adb
        # both report one for a command whose connection broke.
        mark = secrets.token_hex(8)
        wrapped = f'echo {mark}; ( {command}\n); echo " {mark} $?"'
        reply = self._exchange(f"sh -c {shlex.quote(wrapped)}", stdin, timeout)
        body, found, status = bytes(reply.stdout).partition(f"{mark}\n".encode())[2].rpartition(f" {mark} ".encode())
        if not found or not (digits := re.match(rb"\d{1,3}\n", status)):
            said = reply.stderr.decode(errors="replace").strip()[-300:]
            raise BoardLost("The connection ended before the command did" + (f": {said}" if said else "."))
        return Output(int(digits[0]), body, bytes(reply.stderr))

    def run_script(self, script: str, timeout: float = USUAL_TIMEOUT) -> Output:
        """For anything long: Dropbear and adbd cap a command's length."""
        return self.run("sh", io.BytesIO(f"{{\n{script}\n}} </dev/null\n".encode()), timeout)

    def push(self, source: Path | bytes, target: str) -> None:
        length = len(source) if isinstance(source, bytes) else source.stat().st_size
        folder = shlex.quote(target.rpartition("/")[0])
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
            command = f"umask 077; mkdir -p {folder} && cat >{shlex.quote(target)}"
            output = self.run(command, stream, transfer_timeout(length))
        if output.status:
            raise LabError(f"Could not write {target} on the board: {output.complaint}. Is its disk full or read-only?")

    def pull(self, source: str, timeout: float = USUAL_TIMEOUT) -> bytes:
        output = self.run(f"cat {shlex.quote(source)}", timeout=timeout)
        if output.status:
            raise LabError(f"Could not read {source} on the board: {output.complaint}.")
        return output.stdout

    @property
    def host_keys(self) -> dict[str, str]:
        """The keys that identified the board and its jump hosts."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Drops any connection. The next call makes a new one."""

    @abstractmethod
    def _exchange(self, command: str, stdin: BinaryIO | None, timeout: float) -> Reply: ...


def transfer_timeout(length: int) -> float:
    return USUAL_TIMEOUT + length / SLOWEST_PUSH_BYTES_PER_S


def no_answer(seconds: float) -> BoardLost:
    return BoardLost(f"The board did not answer within {seconds:.0f} s. Check its power and its network.")
