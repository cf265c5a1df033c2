"""Runs one command and writes what it cost, as JSON.

usage: python -I -S launch.py REPORT SYNC MARKER COMMAND...

A child's ru_maxrss starts from its parent's size. So the parent is this bare interpreter, of about 10 MB, and not the
benchmark with its libraries. With a MARKER, the cost up to the moment when that file appears is reported too.
"""

import json
import os
import select
import sys
import time


def _field(path: str, name: str) -> int:
    with open(path) as lines:  # noqa: PTH123 - pathlib would add to this process's size
        return next((int(line.split()[1]) for line in lines if line.startswith(f"{name}:")), 0)


def bytes_written(process: int | str = "self") -> int:
    """What a process, and the children that it has waited for, handed to write() and its kin."""
    return _field(f"/proc/{process}/io", "wchar")


def _cpu_seconds(process: int) -> float:
    with open(f"/proc/{process}/stat") as file:  # noqa: PTH123
        user, system = file.read().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _until_marker(child: int, marker: str, began: float) -> dict[str, float] | None:
    ended = os.pidfd_open(child)
    while not os.access(marker, os.F_OK):
        if select.select([ended], [], [], 0.005)[0]:
            return None
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": _cpu_seconds(child),
        "peak_bytes": _field(f"/proc/{child}/status", "VmHWM") * 1024,
        "written_bytes": bytes_written(child),
    }


def main(report: str, sync: str, marker: str, *command: str) -> int:
    before = bytes_written()
    began = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    early = _until_marker(child, marker, began) if marker else None
    _, status, usage = os.wait4(child, 0)
    if sync:
        os.sync()
    seconds = time.perf_counter() - began
    whole = {
        "seconds": seconds,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_bytes": usage.ru_maxrss * 1024,
        "written_bytes": bytes_written() - before,
    }
    with open(report, "w") as file:  # noqa: PTH123
        json.dump({"whole": whole, "marker": early}, file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
