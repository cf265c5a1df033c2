"""One test's own database on a running server, set up as root and read by lalian's read-only users."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from support.rows import csv_line
from support.servers import LOOPBACK, READER, TLS_READER, Server


class Database:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.name = f"shop{uuid4().hex[:8]}"
        self._root = server.connect_as_root()
        self.execute(f"create database {self.name}")
        self._root.select_db(self.name)
        for user in (READER, TLS_READER):
            self.execute(f"grant select on {self.name}.* to {user}@'{LOOPBACK}'")

    def reconnect(self, server: Server | None = None) -> None:
        """After a restart, or to a replica."""
        self.server = server or self.server
        self._root = self.server.connect_as_root()
        self._root.select_db(self.name)

    def url(self, *, user: str = READER, host: str = LOOPBACK, port: int | None = None) -> str:
        return f"mysql://{user}@{host}:{port or self.server.port}/{self.name}"

    def execute(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._root.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return list(cursor.fetchall())

    def put(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Inserts whole rows, each in place of the one that has its primary key."""
        rows = list(rows)
        with self._root.cursor() as cursor:
            cursor.executemany(f"replace into `{table}` values ({', '.join(['%s'] * len(rows[0]))})", rows)

    def lines(self, table: str) -> list[str]:
        """The table as sorted CSV lines, each value as the server itself prints it."""
        columns = ", ".join(f"cast(`{name}` as char)" for name, *_ in self.execute(f"show columns from `{table}`"))
        return sorted(map(csv_line, self.execute(f"select {columns} from `{table}`")))

    def connections(self, *, state: str = "%", user: str = READER) -> list[int]:
        """The ids of a user's connections to this database."""
        listed = "select id from information_schema.processlist where db = %s and user = %s and state like %s"
        return [number for (number,) in self.execute(listed, self.name, user, state)]

    @contextmanager
    def transaction(self, *statements: str) -> Iterator[None]:
        """Runs the statements on another connection, and commits them only when the block ends."""
        with self.server.connect_as_root() as connection, connection.cursor() as cursor:
            connection.select_db(self.name)
            for statement in ("begin", *statements):
                cursor.execute(statement)
            yield
            connection.commit()

    @contextmanager
    def server_setting(self, name: str, value: object) -> Iterator[None]:
        """Holds for the connections that are made during the block."""
        ((before,),) = self.execute(f"select @@global.{name}")
        self.execute(f"set global {name} = %s", value)
        try:
            yield
        finally:
            self.execute(f"set global {name} = %s", before)

    @contextmanager
    def overhearing(self) -> Iterator[list[str]]:
        """When the block ends, the list has every statement that the reader sent during it, from the general log."""
        heard: list[str] = []
        self.execute("truncate mysql.general_log")
        self.execute("set global log_output = 'TABLE', global general_log = on")
        try:
            yield heard
        finally:
            self.execute("set global general_log = off")
        logged = "select convert(argument using utf8mb4) from mysql.general_log where user_host like %s"
        heard += [sql for (sql,) in self.execute(logged, f"%[{READER}]%")]

    def drop(self) -> None:
        self.execute(f"drop database {self.name}")
        self._root.close()
