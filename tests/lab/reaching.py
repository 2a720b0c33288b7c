import os
from pathlib import Path

from farm.transports.adb import AdbTransport
from farm.transports.address import parse_address
from farm.transports.ssh import SshTransport
from farm.transports.ssh_connect import Credentials


def transport_to(board, url=None, pinned=None, patience=15, **credentials):
    address = parse_address(url or board.url)
    if address.scheme == "adb":
        return AdbTransport(address, patience)
    given = Credentials(**{"key_file": board.key, "ssh_config": Path(os.devnull), **credentials})
    return SshTransport(address, given, pinned or {}, patience)
