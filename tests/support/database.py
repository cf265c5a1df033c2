"""One test's own database on a running server, set up as root and read by lalian's read-only users."""

from collections.abc import Iterable, Sequence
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

    def drop(self) -> None:
        self.execute(f"drop database {self.name}")
        self._root.close()
