"""Days that pass in seconds on a server with a binary log and a clock of its own, and what its tables held."""

from typing import Any

from support.database import Database
from support.model import add_days
from support.pipeline import Pipeline, Settings
from support.runner import Argument, Lalian, Outcome, wait_until
from support.servers import LOOPBACK, READER, TLS_READER, Server

# Neither the server's zone nor UTC.
ZONE = "Asia/Shanghai"
OFFSET = "+08:00"
FIRST_MOMENT = f"2026-03-01 08:00:00{OFFSET}"
# The one setting that is not every server's default.
ROW_FORMAT = "--binlog-format=ROW"
GTIDS = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]


def grant_the_log(server: Server) -> None:
    with server.connect_as_root() as root, root.cursor() as cursor:
        cursor.execute("set sql_log_bin = 0")
        for user in (READER, TLS_READER):
            cursor.execute(f"grant replication slave, replication client on *.* to {user}@'{LOOPBACK}'")


class Calendar:
    """Begins on the day after the server's last. `SELECT` at each midnight is the oracle."""

    def __init__(self, lalian: Lalian, database: Database, *others: Server) -> None:
        self.lalian = lalian
        self.pipeline = Pipeline(lalian, database)
        self.servers = [database.server, *others]
        self.database = database
        self.execute(f"set time_zone = '{OFFSET}'")
        self.first = self.today = add_days(str(self.execute("select curdate()")[0][0]), 1)
        # By day and table: its columns, and the sorted lines of its rows.
        self.held: dict[str, dict[str, tuple[str, list[str]]]] = {}
        self.watched: list[str] = []
        self.at("09:00:00")

    def execute(self, *statements: str) -> list[tuple[Any, ...]]:
        return [self.database.execute(sql) for sql in statements][-1]

    def configure(self, *tables: Settings | str, top: Settings | None = None, **source: object) -> None:
        """A name stands for a table with the key `id`, which the oracle then watches."""
        self.watched += [table for table in tables if isinstance(table, str) and table not in self.watched]
        plain = {"key": ["id"], "max_delete": 1.0}
        entries = [{"name": table, **plain} if isinstance(table, str) else table for table in tables]
        # lalian shares no version of TLS with this MySQL 5.7, and would warn of that.
        tls = {"tls": "disabled"} if self.database.server.flavour == "mysql57" else {}
        settings = {"capture": "binlog", "retry_wait": "1ms"} | tls | source
        self.pipeline.configure(*entries, time_zone=ZONE, top=top, **settings)

    def day(self, number: int) -> str:
        """Counted from 0."""
        return add_days(self.first, number)

    def at(self, time: str) -> None:
        for server in self.servers:
            server.set_clock(f"{self.today} {time}{OFFSET}")
        self.lalian.set_clock(f"{self.today} {time}{OFFSET}")

    def midnight(self, then: str = "00:05:00") -> None:
        """Ends the day."""
        self.held[self.today] = {table: (self._columns(table), self.database.lines(table)) for table in self.watched}
        self.today = add_days(self.today, 1)
        self.at(then)

    def _columns(self, table: str) -> str:
        return ", ".join(name for name, *_ in self.execute(f"show columns from {table}"))

    def run(self, *flags: Argument, code: int = 0) -> Outcome:
        return self.lalian("run", "--json", *flags, code=code)

    def night(self, *flags: Argument) -> list[Any]:
        """Ends the day, runs, and gives the lines of the report."""
        self.midnight()
        lines = self.run(*flags).json_lines()
        self.at("09:00:00")
        return lines

    def log_files(self) -> list[str]:
        return [name for name, *_ in self.execute("show binary logs")]

    def reset_log(self) -> None:
        self.execute("reset binary logs and gtids" if self.database.server.flavour == "mysql" else "reset master")

    def purge_log(self) -> None:
        """MariaDB keeps a file until a checkpoint has passed it."""
        self.execute("flush binary logs")
        newest = self.log_files()[-1]
        wait_until(lambda: self.execute(f"purge binary logs to '{newest}'") == [] and self.log_files() == [newest])

    def events(self) -> list[tuple[Any, ...]]:
        """Of the newest file: name, offset, type, server, end and text."""
        return self.execute(f"show binlog events in '{self.log_files()[-1]}'")

    def kinds(self, table: str = "orders") -> list[str]:
        return [load[1] for load in self.pipeline.table(table).loads()]

    def assert_exact(self, table: str = "orders", *, but: tuple[int, ...] = (), since: int = 0) -> None:
        """Each day that has ended is loaded, and is the oracle's, except that just these are marked."""
        zipper = self.pipeline.table(table)
        days = [day for day in self.held if day >= self.day(since)]
        assert [day for day in zipper.days() if day >= days[0]] == days
        marked = {day: why for day, why in self.pipeline.approximate(table).items() if day in days}
        assert marked == {self.day(number): ["unlogged"] for number in but}
        for day in days:
            columns, lines = self.held[day][table]
            assert day in marked or zipper.slice(day, columns) == lines, day


ORDERS = [
    "create table orders (id int primary key, buyer varchar(9), seller varchar(9))",
    "insert into orders values (1, 'ann', 'sam'), (2, 'bo', 'sue'), (3, 'cy', 'sid')",
]


def trade(calendar: Calendar) -> None:
    """Changes to those orders that the log does show."""
    ((key,),) = calendar.execute("select max(id) + 1 from orders")
    calendar.execute(
        f"insert into orders (id, buyer, seller) values ({key}, 'b{key}', 's{key}')",
        f"update orders set seller = 'for {key}' where id = 1",
    )


def pass_day(calendar: Calendar, *at_noon: str) -> None:
    """With trade before and after the statements, and no run."""
    calendar.at("12:00:00")
    trade(calendar)
    if at_noon:
        calendar.execute(*at_noon)
        trade(calendar)
    calendar.midnight()
