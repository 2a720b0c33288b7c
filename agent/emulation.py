"""Whether this very process runs under an instruction-set emulator."""

from __future__ import annotations

import os
from pathlib import Path


def emulation_signs() -> str | None:
    # qemu disguises /proc/self/exe, but not a thread's.
    executable = Path(f"/proc/self/task/{os.getpid()}/exe")
    if executable.is_symlink() and (name := os.readlink(executable).rpartition("/")[2]).startswith("qemu-"):
        return f"The benchmark's process is {name}."
    kernel, machine = Path("/proc/sys/kernel/arch"), os.uname().machine
    if kernel.exists() and _is_x86(arch := kernel.read_text(encoding="ascii").strip()) != _is_x86(machine):
        return f"The benchmark ran as {machine} code on an {arch} kernel."
    return None


def _is_x86(machine: str) -> bool:
    return machine.startswith("x86") or machine.endswith("86")
