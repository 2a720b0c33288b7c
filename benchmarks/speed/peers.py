"""Copies a model and runs a tool through labgrid or devlib, once for each line read, and prints the seconds taken.

It runs in an environment of its own, as neither is a dependency of the farm.
"""

import logging
import sys
import time


def with_labgrid(user, port, key):
    from labgrid import Target
    from labgrid.driver import SSHDriver
    from labgrid.resource import NetworkService

    target = Target("board")
    NetworkService(target, "ssh", address="127.0.0.1", username=user, port=port)
    target.activate(driver := SSHDriver(target, "ssh", keyfile=key))
    return driver.put, driver.run_check


def with_devlib(user, port, key):
    from devlib import LinuxTarget

    settings = {"host": "127.0.0.1", "username": user, "port": port, "keyfile": key, "strict_host_check": False}
    target = LinuxTarget(settings, load_default_modules=False, working_directory=f"{copy}-devlib")
    return target.push, target.execute


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    peer, user, port, key, model, copy, command, times = sys.argv[1:]
    push, run = {"labgrid": with_labgrid, "devlib": with_devlib}[peer](user, int(port), key)
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(times)):
            push(model, copy)
            run(command)
        print((time.perf_counter() - start) / int(times), flush=True)
