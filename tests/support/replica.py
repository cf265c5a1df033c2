"""A real replica, which a test can stop or hold back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymysql

from support.database import Database
from support.runner import wait_until
from support.servers import LOOPBACK, PASSWORD, READER, Server

_COPIER = "copier"


class Replica:
    def __init__(self, server: Server, primary: Server) -> None:
        self.server = server
        self._is_mysql8 = server.flavour == "mysql"
        # MySQL 8.4 has dropped the older words, and 5.7 has no others.
        self._source, self._replica = ("source", "replica") if self._is_mysql8 else ("master", "slave")
        self._root = server.connect_as_root()
        self._primary_root = primary.connect_as_root()
        with self._primary_root.cursor() as cursor:
            cursor.execute("set sql_log_bin = 0")
            cursor.execute("create user if not exists %s@%s identified by %s", (_COPIER, LOOPBACK, PASSWORD))
            cursor.execute("grant replication slave on *.* to %s@%s", (_COPIER, LOOPBACK))
        file, position = self._primary_position()
        self._change(host=LOOPBACK, port=primary.port, user=_COPIER, password=PASSWORD, log_file=file, log_pos=position)
        self.execute(
            "change replication source to get_source_public_key = 1"
            if self._is_mysql8
            else "change master to master_ssl = 0"
        )
        self.execute("set global read_only = on")
        self.start()

    def execute(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        with self._root.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(sql, parameters or None)
            return list(cursor.fetchall())

    def start(self, *, delay: int = 0) -> None:
        """Copies from now on, each transaction `delay` seconds after its time."""
        self.stop()
        self._change(delay=delay)
        self.execute(f"start {self._replica}")
        wait_until(lambda: self._status("Replica_IO_Running", "Slave_IO_Running") == "Yes")

    def stop(self, thread: str = "") -> None:
        self.execute(f"stop {self._replica} {thread}")

    def restart(self, *options: str) -> None:
        self.server.restart("--read-only", *options)
        self._root = self.server.connect_as_root()
        self.start()

    def promote(self) -> None:
        self.stop()
        self.execute("set global read_only = off")

    def lag(self) -> int:
        return int(self._status("Seconds_Behind_Source", "Seconds_Behind_Master") or 0)

    def catch_up(self) -> None:
        self.execute(f"select {self._source}_pos_wait(%s, %s)", *self._primary_position())
        wait_until(lambda: self.lag() == 0)

    def grant(self, privilege: str) -> None:
        self.execute(f"grant {privilege} on *.* to %s@%s", READER, LOOPBACK)

    @property
    def lag_privilege(self) -> str:
        return "SLAVE MONITOR" if self.server.flavour == "mariadb" else "REPLICATION CLIENT"

    def dissolve(self) -> None:
        self.stop()
        self.execute(f"reset {self._replica} all")
        self.execute("set global read_only = off")
        self.execute(f"revoke {self.lag_privilege} on *.* from %s@%s", READER, LOOPBACK)
        self._root.close()
        self._primary_root.close()

    def _change(self, **settings: object) -> None:
        command = "change replication source to" if self._is_mysql8 else "change master to"
        self.execute(f"{command} {', '.join(f'{self._source}_{name} = %s' for name in settings)}", *settings.values())

    def _status(self, new_name: str, old_name: str) -> Any:
        return self.execute(f"show {self._replica} status")[0][new_name if self._is_mysql8 else old_name]

    def _primary_position(self) -> tuple[str, int]:
        with self._primary_root.cursor() as cursor:
            cursor.execute("show binary log status" if self._is_mysql8 else "show master status")
            file, position, *_ = cursor.fetchone()
        return file, position


@contextmanager
def replicating(primary: Server, server: Server) -> Iterator[tuple[Database, Replica]]:
    """A new database on `primary`, and `server` as a read-only replica that copies it."""
    replica = Replica(server, primary)
    database = Database(primary)
    try:
        yield database, replica
    finally:
        replica.execute(f"drop database if exists {database.name}")
        replica.dissolve()
        database.drop()
