"""`ssh://`: a kept connection, and one channel per command."""

import contextlib
import logging
import selectors
import time
from collections.abc import Mapping
from typing import BinaryIO

import paramiko

from farm.errors import BoardLost
from farm.transports.address import Address
from farm.transports.ssh_connect import NETWORK_ERRORS, Credentials, Session, watchdog
from farm.transports.transport import CHUNK_BYTES, PATIENCE, Reply, Transport, no_answer

# Paramiko logs a traceback for every failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class SshTransport(Transport):
    def __init__(
        self, address: Address, credentials: Credentials, pinned: Mapping[str, str], patience: float = PATIENCE
    ) -> None:
        """With nothing `pinned`, the first keys seen are. A board silent for twice `patience` seconds is lost."""
        self._address, self._credentials, self._pinned = address, credentials, dict(pinned)
        self._patience = patience
        self._sessions: set[Session] = set()
        # Calls that overlap get a connection each: when one command exits, Dropbear also shuts down
        # any channel of that connection whose command is just starting.
        self._idle: list[Session] = []

    @property
    def host_keys(self) -> dict[str, str]:
        return self._pinned

    def close(self) -> None:
        for session in list(self._sessions):
            self._drop(session)

    def _drop(self, session: Session) -> None:
        self._sessions.discard(session)
        session.close()

    def _exchange(self, command: str, stdin: BinaryIO | None, timeout: float) -> Reply:
        session, channel = self._open_channel(min(timeout, self._patience))
        started = time.monotonic()
        try:
            with watchdog(timeout, session.close), channel:
                with watchdog(self._patience, session.close):
                    channel.exec_command(command)
                reply = self._pump(session, channel, stdin)
            if time.monotonic() - started >= timeout:
                raise TimeoutError
        except NETWORK_ERRORS as error:
            self._drop(session)
            if (waited := time.monotonic() - started) >= min(timeout, self._patience):
                raise no_answer(waited) from None
            raise BoardLost(f"The connection to the board broke: {str(error).rstrip('.') or 'closed'}.") from None
        except BaseException:
            self._drop(session)
            raise
        self._idle.append(session)
        return reply

    def _open_channel(self, timeout: float) -> tuple[Session, paramiko.Channel]:
        # A kept connection may have died unnoticed. No command has begun, so taking another is safe.
        with contextlib.suppress(IndexError):
            while kept := self._idle.pop():
                with contextlib.suppress(*NETWORK_ERRORS):
                    return kept, _new_channel(kept, timeout)
                self._drop(kept)
        session = Session(self._address, self._credentials, self._pinned)
        self._sessions.add(session)
        self._pinned = self._pinned or session.host_keys
        try:
            return session, _new_channel(session, self._patience)
        except NETWORK_ERRORS as error:
            self._drop(session)
            raise BoardLost(f"The board accepted the login but runs no command: {error}.") from None

    def _pump(self, session: Session, channel: paramiko.Channel, stdin: BinaryIO | None) -> Reply:
        reply = Reply()
        channel.settimeout(2 * self._patience)
        while stdin and not channel.eof_received and (chunk := stdin.read(CHUNK_BYTES)):
            try:
                channel.sendall(chunk)
            except OSError:
                # The command may have ended early, with a complaint that is still to be read.
                if not channel.closed:
                    raise
                break
            _drain(channel, reply)
        channel.shutdown_write()
        with selectors.DefaultSelector() as selector:
            selector.register(channel, selectors.EVENT_READ)
            while not (channel.eof_received or channel.closed):
                if not selector.select(self._patience):
                    # Keepalives go unanswered without harm. Opening a channel needs the server, and forks nothing.
                    _new_channel(session, self._patience).close()
                _drain(channel, reply)
        _drain(channel, reply)
        # Once the command is reaped, its end cannot close the next one's channel.
        channel.status_event.wait(self._patience)
        return reply


def _new_channel(session: Session, timeout: float) -> paramiko.Channel:
    with watchdog(timeout, session.close):
        return session.board.open_session(timeout=timeout)


def _drain(channel: paramiko.Channel, reply: Reply) -> None:
    """Both streams share one window: either, left unread, stalls the other."""
    while channel.recv_ready() or channel.recv_stderr_ready():
        if channel.recv_ready():
            reply.stdout += channel.recv(CHUNK_BYTES)
        if channel.recv_stderr_ready():
            reply.stderr += channel.recv_stderr(CHUNK_BYTES)
        reply.check_size()
