"""What is particular to adb, against a real adbd."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.errors import BoardLost, LabError
from farm.transports.adb import AdbTransport
from farm.transports.address import parse_address
from tests.lab.android import AndroidBoard
from tests.lab.processes import eventually, free_port

pytestmark = pytest.mark.usefixtures("adb")


@pytest.fixture
def phone(tmp_path):
    with AndroidBoard(tmp_path / "phone") as board:
        yield board


def test_a_device_that_is_not_there():
    for url, message in [(f"adb://127.0.0.1:{free_port()}", "failed to connect"), ("adb://0A1B2C", "not found")]:
        with pytest.raises(LabError, match=f"Cannot reach the device .*{message}.* Check `adb devices`"):
            AdbTransport(parse_address(url)).run("true")


def test_a_lost_device_is_not_a_status_and_comes_back(phone):
    transport = AdbTransport(parse_address(phone.url))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(transport.run, "touch /tmp/begun; sleep 777")
        eventually((phone.root / "tmp/begun").exists, "the command")
        phone.stop()
        assert isinstance(call.exception(), BoardLost)
    phone.start()
    assert transport.run("echo back").stdout == b"back\n"


def test_a_silent_device_is_noticed_long_before_the_deadline(phone):
    with ThreadPoolExecutor() as pool:
        transport = AdbTransport(parse_address(phone.url), patience=3)
        call = pool.submit(transport.run, "touch /tmp/begun; sleep 777", timeout=1000)
        eventually((phone.root / "tmp/begun").exists, "the command")
        for pid in phone.processes("adbd"):
            os.kill(pid, signal.SIGSTOP)
        assert isinstance(call.exception(60), BoardLost)
        for pid in phone.processes("adbd"):
            os.kill(pid, signal.SIGCONT)
