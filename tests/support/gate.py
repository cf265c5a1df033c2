"""Holds lalian's queries inside MySQL, with their snapshots open, for as long as a test likes."""

import subprocess

from support.database import Database
from support.runner import PATIENCE_SECONDS, wait_until


class Gate:
    """A table with a column `id` passes the gate by having `condition` as its `where`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The name depends on the row, or MySQL would wait while it plans, before it has a snapshot.
        lock = f"concat('{database.name}', left(id, 0))"
        self.condition = f"get_lock({lock}, {PATIENCE_SECONDS}) + release_lock({lock})"

    def close(self) -> None:
        self._database.execute("select get_lock(%s, %s)", self._database.name, PATIENCE_SECONDS)

    def open(self) -> None:
        self._database.execute("select release_lock(%s)", self._database.name)

    def waiting(self) -> list[int]:
        """The ids of the connections that are held."""
        return self._database.connections(state="User lock")

    def wait_for(self, process: subprocess.Popen[bytes], connections: int = 1) -> list[int]:
        wait_until(lambda: len(self.waiting()) >= connections, process)
        return self.waiting()
