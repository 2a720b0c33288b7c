"""The far end of a serial console: a pseudo-terminal, a raw TCP server, or an RFC 2217 server, each on this machine."""

import contextlib
import os
import socket
import threading
import tty
from types import SimpleNamespace

import serial
from serial.rfc2217 import PortManager

# In the forms of arch/arm64/mm/fault.c, arch/arm64/kernel/traps.c and kernel/panic.c. The values are made up.
PANIC = [
    "[  812.403117] Unable to handle kernel NULL pointer dereference at virtual address 0000000000000028",
    "[  812.411960] Internal error: Oops: 96000004 [#1] PREEMPT SMP",
    "[  812.417544] Call trace:",
    "[  812.419991]  npu_submit+0x48/0x1d0 [npu]",
    "[  812.424012] Kernel panic - not syncing: Oops: Fatal exception in interrupt",
]


def as_printed(lines):
    return "".join(f"{line}\r\n" for line in lines).encode()


class Terminal:
    """Its address is a link, as udev makes for a USB adapter."""

    def __init__(self, link):
        self.address, self._link, self._ends = str(link), link, ()

    def start(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self._link.symlink_to(os.ttyname(self._ends[1]))

    def send(self, data):
        while data:
            data = data[os.write(self._ends[0], data) :]

    def stop(self):
        self._link.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()


class Server:
    """With `rfc2217`, pySerial's own server side negotiates, and `line` has the settings that the client asked for."""

    def __init__(self, scheme):
        self._scheme, self._port, self._client, self.received = scheme, 0, None, b""
        self.line = serial.serial_for_url("loop://")

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self._port))
        self._port = self._listener.getsockname()[1]
        self.address = f"{self._scheme}://127.0.0.1:{self._port}"
        self._connected = threading.Event()
        threading.Thread(target=self._serve, args=(self._listener,), daemon=True).start()

    def _serve(self, listener):
        with contextlib.suppress(OSError):
            while True:
                self._client = client = listener.accept()[0]
                with client, contextlib.suppress(OSError):
                    self._talk(client)
                self._connected.clear()

    def _talk(self, client):
        telnet = PortManager(self.line, SimpleNamespace(write=client.sendall)) if self._scheme == "rfc2217" else None
        self._connected.set()
        while data := client.recv(4096):
            self.received += b"".join(telnet.filter(data)) if telnet else data

    def send(self, data):
        assert self._connected.wait(30)
        self._client.sendall(data.replace(b"\xff", b"\xff\xff") if self._scheme == "rfc2217" else data)

    def stop(self):
        for end in filter(None, (self._listener, self._client)):
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)
