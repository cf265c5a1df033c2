"""Several clients that write to a shop at once, in every way that a log must be followed through."""

import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import pymysql

from support.database import Database

TABLES = ["orders", "items"]
SCHEMA = [
    "create table orders (id int primary key, status varchar(20), amount decimal(10,2), code int unique)",
    "create table items (id int primary key, quantity int, note text)",
    "create table unread (id int primary key auto_increment)",
    # A range locks the row after it too, which must not be one of a transaction that waits for days.
    "insert into orders values (500, 'fence', 0, null)",
    "insert into items values (500, 0, 'fence')",
]
_CLIENTS = 3
_KEYS = 150
# A duplicate key, a lock that was waited for too long, a deadlock, and what XA says after those.
_EXPECTED_ERRORS = {1062, 1205, 1213, 1399, 1613, 1614}

Execute = Callable[[str], object]


class BusyShop:
    def __init__(self, database: Database, seed: int) -> None:
        self._database = database
        self._seed = seed
        self._rounds = 0

    def _connect(self) -> Any:
        connection = self._database.server.connect_as_root()
        connection.select_db(self._database.name)
        connection.query("set innodb_lock_wait_timeout = 1")
        return connection

    def work(self, transactions: int) -> None:
        """Each client tries so many. The seed decides what they try, and the server in which order."""
        self._rounds += 1
        with ThreadPoolExecutor(_CLIENTS) as pool:
            list(
                pool.map(
                    lambda client: self._client(f"{self._seed}-{self._rounds}-{client}", transactions), range(_CLIENTS)
                )
            )

    @contextmanager
    def working(self) -> Iterator[None]:
        """They work for as long as the block lasts."""
        has_ended = False

        def go_on() -> None:
            while not has_ended:
                self.work(2)

        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(go_on)
            try:
                yield
            finally:
                has_ended = True
                work.result()

    def _client(self, name: str, transactions: int) -> None:
        draw = random.Random(name)
        for number in range(transactions):
            # A connection that ends takes its open transaction with it.
            with self._connect() as connection, connection.cursor() as cursor:
                try:
                    _transaction(draw, cursor.execute, f"'{name}-{number}'")
                except pymysql.MySQLError as error:
                    if error.args[0] not in _EXPECTED_ERRORS:
                        raise

    def leave_open(self, key: int) -> Callable[[], None]:
        """Begins a transaction on keys that no client touches, and gives what commits it."""
        connection = self._connect()
        connection.begin()
        connection.query(f"insert into orders values ({key}, 'slow', 1, null)")
        connection.query(f"delete from orders where id = {key - 2}")

        def commit() -> None:
            connection.commit()
            connection.close()

        return commit

    def prepare(self, key: int) -> str:
        """Leaves such a transaction to XA, and gives its id."""
        xid = f"'waiting-{key}'"
        with self._connect() as connection:
            for sql in ["xa start", f"insert into items values ({key}, 1, 'prepared')", "xa end", "xa prepare"]:
                connection.query(f"{sql} {xid}" if sql.startswith("xa") else sql)
        return xid


def _change(draw: random.Random) -> list[str]:
    key, other, value = draw.randrange(_KEYS), draw.randrange(_KEYS), draw.randrange(10**6)
    return draw.choice(
        [
            [f"insert into orders values ({key}, '新', {value / 100}, null)"],
            [f"replace into orders values ({key}, 'replaced', 0, {other})"],
            [f"update orders set status = 's{value}' where id between {key} and {key + 5}"],
            [f"update orders set id = {other} where id = {key}"],
            [f"update items set id = id + 1 where id between {key} and {min(key + 9, _KEYS)} order by id desc"],
            [f"delete from orders where id between {key} and {min(key + 2, _KEYS)}"],
            [f"insert into items values ({key}, 1, null) on duplicate key update quantity = quantity + 1"],
            [f"insert into items values ({key}, 1, 'passing')", f"delete from items where id = {key}"],
            [f"update orders join items using (id) set amount = quantity, note = '{value}' where id = {key}"],
            ["insert into unread values ()"],
        ]
    )


def _transaction(draw: random.Random, execute: Execute, xid: str) -> None:
    def changes() -> None:
        for _ in range(draw.randint(1, 3)):
            for sql in _change(draw):
                with suppress(pymysql.IntegrityError):
                    execute(sql)

    kind = draw.choice(["alone", "commit", "rollback", "savepoint", "xa", "xa one phase", "xa rollback"])
    if kind == "alone":
        return changes()
    if kind.startswith("xa"):
        execute(f"xa start {xid}")
        changes()
        execute(f"xa end {xid}")
        if kind == "xa one phase":
            execute(f"xa commit {xid} one phase")
        else:
            execute(f"xa prepare {xid}")
            execute(f"xa {'rollback' if kind == 'xa rollback' else 'commit'} {xid}")
        return None
    execute("begin")
    changes()
    if kind == "savepoint":
        execute("savepoint one")
        changes()
        execute("savepoint two")
    # With a temporary table, the older servers log what they then roll back.
    if draw.random() < 0.5:
        execute("create temporary table scratch (n int)")
    changes()
    if kind == "savepoint":
        execute(f"rollback to {draw.choice(['ONE', 'two'])}")
        changes()
    execute("rollback" if kind == "rollback" else "commit")
    return None
