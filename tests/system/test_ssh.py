"""The ways in which real SSH servers let us in, and fail."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.errors import BoardLost, HostKeyChanged, LabError
from farm.transports.host_keys import key_fingerprint
from tests.lab.busybox import BusyBoxBoard
from tests.lab.needs import program
from tests.lab.openssh import OpenSshBoard, make_key
from tests.lab.processes import Daemon, eventually
from tests.lab.reaching import transport_to


@pytest.fixture(autouse=True)
def _no_keys_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


def answers(transport):
    return transport.run("echo hello").stdout == b"hello\n"


def test_ssh_agent(ssh_board, key, tmp_path, monkeypatch):
    socket = tmp_path / "a"
    with Daemon([program("ssh-agent"), "-D", "-a", socket], tmp_path / "agent.log"):
        eventually(socket.exists, "ssh-agent")
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        subprocess.run([program("ssh-add"), "-q", make_key(tmp_path / "other"), key], check=True)
        assert answers(transport_to(ssh_board, key_file=None))


def test_the_default_key(ssh_board, key, tmp_path):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/id_ed25519").write_bytes(key.read_bytes())
    assert answers(transport_to(ssh_board, key_file=None))


def test_ssh_config_with_a_jump_host(ssh_board, key, tmp_path):
    jump_key = make_key(tmp_path / "jump_key")
    with OpenSshBoard(tmp_path / "jump", jump_key) as jump:
        (tmp_path / ".ssh").mkdir()
        (tmp_path / ".ssh/config").write_text(
            f"Host Evk\n HostName 127.0.0.1\n Port {ssh_board.port}\n IdentityFile {key}\n ProxyJump gate\n"
            f"Host gate\n HostName 127.0.0.1\n Port {jump.port}\n IdentityFile {jump_key}\n"
        )
        transport = transport_to(ssh_board, "ssh://Evk", key_file=None, ssh_config=None)
        assert answers(transport)
        assert set(transport.host_keys) == {"board", f"jump host 127.0.0.1:{jump.port}"}
        make_key(jump.folder / "host_key")
        jump.reboot()
        with pytest.raises(HostKeyChanged, match="host key of the jump host"):
            answers(transport)


def test_a_proxy_command(ssh_board, tmp_path):
    config = tmp_path / "config"
    config.write_text(f"Host evk\n ProxyCommand {program('busybox')} nc 127.0.0.1 {ssh_board.port}\n")
    transport = transport_to(ssh_board, "ssh://evk", ssh_config=config)
    assert answers(transport)
    transport.close()


def test_a_password(tmp_path):
    with BusyBoxBoard(tmp_path / "board", password="s3cret") as board:
        assert answers(transport_to(board, password="s3cret"))
        with pytest.raises(LabError, match=r"refused the login of 'root'.*FARM_PASSWORD"):
            answers(transport_to(board, password="wrong"))


def test_a_server_with_only_ssh_rsa_and_sha1(tmp_path):
    old = "HostKeyAlgorithms ssh-rsa\nPubkeyAcceptedAlgorithms ssh-rsa\nKexAlgorithms diffie-hellman-group14-sha1\n"
    with OpenSshBoard(tmp_path / "old", make_key(tmp_path / "rsa", "rsa"), host_key_kind="rsa", config=old) as board:
        assert answers(transport_to(board))


def test_unusable_keys_are_named(ssh_board, tmp_path):
    locked = make_key(tmp_path / "locked", passphrase="secret")
    cases = {locked: "has a passphrase", f"{locked}.pub": "not a private key", tmp_path / "no": "a path on the worker"}
    for path, message in (cases | {make_key(tmp_path / "stranger"): "refused the login"}).items():
        with pytest.raises(LabError, match=message):
            answers(transport_to(ssh_board, key_file=str(path)))


def test_a_changed_host_key_is_refused_before_logging_in(ssh_board):
    transport = transport_to(ssh_board)
    assert answers(transport)
    listed = subprocess.check_output([program("ssh-keygen"), "-lf", ssh_board.folder / "host_key"], text=True)
    assert key_fingerprint(transport.host_keys["board"]) == listed.split()[1]
    make_key(ssh_board.folder / "host_key")
    ssh_board.reboot()
    with pytest.raises(HostKeyChanged, match="farm board reaccept"):
        answers(transport)
    assert ssh_board.log.read_text().count("Accepted publickey") == 1


def test_a_server_that_gains_a_key_is_still_trusted(tmp_path, key):
    with OpenSshBoard(tmp_path / "board", key, host_key_kind="rsa") as board:
        transport = transport_to(board)
        assert answers(transport)
        with (board.folder / "sshd_config").open("a") as config:
            config.write(f"HostKey {make_key(tmp_path / 'newer')}\n")
        board.reboot()
        assert answers(transport)


def test_what_a_login_script_prints_is_not_output(tmp_path, key):
    noisy = 'ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"\n'
    with OpenSshBoard(tmp_path / "board", key, config=noisy) as board:
        assert answers(transport_to(board))


def test_a_silent_server_is_noticed_long_before_the_deadline(ssh_board):
    transport = transport_to(ssh_board, patience=1)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(transport.run, "sleep 1000", timeout=1000)
        eventually(lambda: ssh_board.processes("sleep 1000"), "the command")
        for pid in ssh_board.processes("@notty"):
            os.kill(pid, signal.SIGSTOP)
        with pytest.raises(BoardLost, match="did not answer"):
            call.result(60)
    assert answers(transport)
