"""The worker's side of agent/shell/agent.sh."""

import math
import re
import secrets
import shlex
import threading
from collections.abc import Mapping

from farm.errors import BoardLost, HostKeyChanged, LabError
from farm.runtimes.harness import Launch, RepeatOutput
from farm.transports.transport import USUAL_TIMEOUT, Transport
from farm.worker.instruments import BoardClock
from farm.worker.sections import new_boundary, split_sections

RECONNECT_DELAYS = (0, 1, 3)
STOP_TIMEOUT = 15
# Files this small travel inside one script, which saves a command each.
INLINE_BYTES = 32_000
PRINT_UPTIME = '{ read -r uptime _ </proc/uptime && echo "uptime $uptime"; } 2>/dev/null || true'


class Interrupted(Exception):
    """The batch was cancelled, lost its lease, or its worker is shutting down."""


class BoardTaken(Exception):
    """A benchmark that this farm did not start holds the board's lock."""


class SettingRefused(Exception):
    """A setting did not read back as it was set, or the board did not cool."""


class RemoteAgent:
    def __init__(
        self, transport: Transport, agent_folder: str, folder: str, owner: str, boot_id: str, stop: threading.Event
    ) -> None:
        self.agent_folder = agent_folder
        self._transport, self._boot_id, self._stop = transport, boot_id, stop
        self._runs = f"{folder}/work/{owner}/runs"
        self._command = ["sh", f"{agent_folder}/shell/agent.sh", folder, owner, secrets.token_hex(8)]

    def run_folder(self, name: str) -> str:
        return f"{self._runs}/{name}"

    def begin(self, launches: Mapping[str, Launch]) -> BoardClock:
        """Ends whatever an earlier lease left running, and writes each run's files."""
        lines, large = ["set -e; umask 077", shlex.join([*self._command, "begin"])], {}
        for name, launch in launches.items():
            lines.append(shlex.join(["mkdir", self.run_folder(name)]))
            for file, content in {"command.sh": launch.script.encode(), **launch.files}.items():
                target = f"{self.run_folder(name)}/{file}"
                if len(content) <= INLINE_BYTES and content.isascii() and b"\0" not in content:
                    lines.append(f"printf %s {shlex.quote(content.decode())} >{shlex.quote(target)}")
                else:
                    large[target] = content
        output = self._transport.run("\n".join([*lines, PRINT_UPTIME]))
        if output.status:
            raise LabError(f"Cannot write the agent's files: {output.complaint}. Is the disk full or read-only?")
        uptime = re.search(rb"^uptime ([0-9]{1,12}\.[0-9]{1,6})$", output.stdout, re.MULTILINE)
        # As for the sensors, time counts from 0 on a board that hides its uptime.
        clock = BoardClock(float(uptime[1]) if uptime else 0)
        for target, content in large.items():
            self._transport.push(content, target)
        return clock

    def repeat(self, name: str, launch: Launch, timeout: float, cooling: float = 0) -> RepeatOutput:
        boundary = new_boundary()
        arguments = ["repeat", boundary, name, str(math.ceil(timeout)), *launch.results]
        reply = self._see_through(arguments, timeout + 2 * cooling + USUAL_TIMEOUT)
        tail_heading = rb"\n==> (%s)/([\w-]+) <==\n" % boundary.encode()
        files = split_sections(re.sub(tail_heading, rb"\n\1 \2\n", reply), boundary)
        status, boot, stdout, stderr = (
            files.pop(section, b"").decode(errors="replace") for section in ("status", "boot", "stdout", "stderr")
        )
        match status.strip():
            case "superseded" if self._stop.is_set():
                raise Interrupted
            case "refused":
                raise SettingRefused(stderr.strip()[-500:])
            case "busy":
                raise BoardTaken
            case "superseded" | "unwritable" as word:
                raise LabError(f"The agent's folder was {word}. Is the board's disk full or read-only?")
            case _ if boot.strip() != self._boot_id:
                raise BoardLost("The board rebooted during a repeat.")
            case "timeout":
                return RepeatOutput(None, stdout, stderr, files)
            case number if number.isascii() and number.isdigit() and len(number) <= 3:
                return RepeatOutput(int(number), stdout, stderr, files)
        raise BoardLost("The repeat ended without a status: the agent was killed, or the board's disk is full.")

    def _see_through(self, arguments: list[str], timeout: float) -> bytes:
        """A repeat goes on without its connection, and asking for it again only waits for it."""
        delays = iter(RECONNECT_DELAYS)
        while True:
            try:
                output = self._transport.run(shlex.join(["exec", *self._command, *arguments]), timeout=timeout)
                break
            except HostKeyChanged:
                raise
            except LabError as error:
                if (delay := next(delays, None)) is None:
                    raise BoardLost(f"The board was lost during a repeat. {error}") from None
                if self._stop.wait(delay):
                    raise Interrupted from None
        if output.status:
            raise BoardLost(f"The agent failed during a repeat: {output.complaint}.")
        return output.stdout

    def stop(self) -> None:
        self._transport.run(shlex.join([*self._command, "stop"]), timeout=STOP_TIMEOUT)

    def end(self) -> None:
        self._transport.run(shlex.join([*self._command, "end"]), timeout=STOP_TIMEOUT)
