"""The processes below one that a test started, as Linux shows them."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_GONE = (FileNotFoundError, ProcessLookupError)


@dataclass(frozen=True)
class Process:
    id: int

    def arguments(self) -> list[str]:
        """Empty once it has ended, even if nobody has waited for it."""
        try:
            return Path(f"/proc/{self.id}/cmdline").read_text(errors="replace").split("\0")[:-1]
        except _GONE:
            return []

    def descendants(self, *arguments: str) -> list["Process"]:
        """Those at any depth that have all these arguments."""
        children: dict[int, list[Process]] = {}
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 - only the names are wanted
            with suppress(*_GONE):
                parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]
                children.setdefault(int(parent), []).append(Process(int(name)))
        found = children.pop(self.id, [])
        for process in found:
            found += children.pop(process.id, [])
        return [process for process in found if set(arguments) <= set(process.arguments())]

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.id, signal.SIGKILL)
