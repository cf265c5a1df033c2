"""Row changes from the binary log of a real MySQL server, on the same cores, over loopback TCP without TLS."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from bench import report
from bench.measure import Contender, Cost, Run, in_turns, process
from bench.oracle import require
from bench.parts.extract import LOGIN
from bench.settings import BenchError, Settings, remove, say
from support.calendar import ZONE, Calendar, grant_the_log
from support.database import Database
from support.rows import parquet_in, query
from support.runner import CACHE, Lalian
from support.servers import LOOPBACK, READER, running

CHANGES = 1_000_000
ROWS_A_TRANSACTION = 1000
BUDGET_MB = 256
TABLE = """create table orders (id bigint primary key, user_id bigint, product_id int, status varchar(12),
    amount decimal(11,2), quantity smallint, city varchar(20), remark varchar(40),
    created datetime, modified datetime)"""
ROW = """n, n * 7919 % 1000003, n * 31 % 50021, 'unpaid', n * 37 % 100000 / 100, n % 5 + 1,
    elt(n % 3 + 1, '北京', '上海', '成都'), if(n % 4, null, md5(n)),
    now() - interval n % 30000 second, now() - interval n % 30000 second"""
# The same in MySQL and in DuckDB.
SUMS = """count(*), sum(id), sum(user_id), sum(product_id), sum(ascii(status)), sum(amount), sum(quantity),
    sum(city = '上海'), count(remark), sum(second(created)), sum(minute(modified))"""
DEBEZIUM = """name=bench
connector.class=io.debezium.connector.mysql.MySqlConnector
database.hostname={host}
database.port={port}
database.user={user}
database.server.id=99
database.ssl.mode=disabled
database.allowPublicKeyRetrieval=true
database.include.list={database}
topic.prefix=bench
snapshot.mode=no_data
snapshot.locking.mode=none
offset.storage.file.filename=debezium/offsets
offset.flush.interval.ms=1000
schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
schema.history.internal.file.filename=debezium/schemas
"""


class Shop:
    """An empty table of orders after its first night. What the readers know then is kept in `saved`."""

    def __init__(self, settings: Settings, database: Database, saved: Path) -> None:
        self.settings = settings
        self.saved = saved
        self.calendar = Calendar(Lalian(saved), database)
        digit = f"({' union all '.join(f'select {number} n' for number in range(10))})"
        self.calendar.execute(
            "set global innodb_buffer_pool_size = 2147483648",
            "alter instance disable innodb redo_log",
            f"create table thousand select a.n * 100 + b.n * 10 + c.n n from {digit} a, {digit} b, {digit} c",
            TABLE,
        )
        self.calendar.configure({"name": "orders", "key": ["id"]})
        self.calendar.night()

    def insert(self, first: int, count: int) -> None:
        """One transaction, of whole thousands."""
        thousands = f"select a.n * 1000 + b.n k from thousand a, thousand b where a.n <= {count // 10**6}"
        thousands = "select 0 k" if count == ROWS_A_TRANSACTION else f"{thousands} having k < {count // 1000}"
        numbers = f"select {first} + k * 1000 + n n from ({thousands}) k, thousand order by 1"
        self.calendar.execute(f"insert into orders select {ROW} from ({numbers}) numbers")

    def trade(self, first: int) -> None:
        """A day's orders, each of which is then paid, in no order."""
        count = CHANGES // 2
        for start in range(first, first + count, ROWS_A_TRANSACTION):
            self.insert(start, ROWS_A_TRANSACTION)
        for start in range(0, count, ROWS_A_TRANSACTION):
            ids = ", ".join(str(first + number * 7919 % count) for number in range(start, start + ROWS_A_TRANSACTION))
            self.calendar.execute(f"update orders set status = 'paid', modified = now() where id in ({ids})")

    def restore(self) -> None:
        shutil.copytree(self.saved, self.settings.scratch, dirs_exist_ok=True)

    def run(self, *flags: str) -> Run:
        """Its marker is the last day in ODS."""
        self.restore()
        warehouse = self.settings.scratch / "warehouse"
        marker = warehouse / f"ods/orders/dt={max(self.calendar.held)}/_SUCCESS"
        done = process(self.settings, self.settings.binary, "run", "--json", *flags, marker=marker, env=LOGIN)
        if {json.loads(line)["kind"] for line in done.stdout.splitlines()} != {"delta"}:
            raise BenchError(f"lalian read the table, and not the log: {done.stdout}")
        found = query(f"select {SUMS} from {parquet_in(warehouse / 'dws/orders_zip')} where end_time > '9999'")
        require(found, self.calendar.execute(f"select {SUMS} from orders"), "lalian")
        return done


@contextmanager
def _shop(settings: Settings, days: int) -> Iterator[Shop]:
    """So many days are left until today, so that lalian needs no faked clock."""
    saved = settings.work / "binlog"
    remove(saved)
    saved.mkdir()
    first_moment = datetime.now(ZoneInfo(ZONE)).replace(hour=8) - timedelta(days=days + 2)
    with running("mysql", tls=False, binlog=True, clock=first_moment.isoformat()) as server:
        grant_the_log(server)
        yield Shop(settings, Database(server), saved)


def run(settings: Settings) -> None:
    """a million changes from MySQL 8.4's binary log to ODS, beside `mysqlbinlog -v` and Debezium"""
    whole_runs: list[Cost] = []

    def lalian() -> Cost:
        done = shop.run()
        if done.until_marker is None:
            raise BenchError("lalian run ended before its ODS day was seen")
        whole_runs.append(done.cost)
        return done.until_marker

    def mysqlbinlog() -> Cost:
        program = Path(os.environ["LALIAN_TEST_MYSQLD"]).with_name("mysqlbinlog")
        flags = ["--no-defaults", "--verbose", "--base64-output=decode-rows"]
        with settings.out.open("wb") as text:
            cost = process(settings, program, *flags, server.folder / "data" / file, stdout=text.fileno()).cost
        with settings.out.open("rb") as text:
            require(sum(line.startswith((b"### INSERT", b"### UPDATE")) for line in text), CHANGES, "mysqlbinlog")
        return cost

    def debezium_reads(count: int) -> Run:
        source = Path(__file__).parents[1] / "debezium/Changes.java"
        shop.restore()
        classes = ["-cp", f"{CACHE}/jars/debezium/*"]
        return process(settings, "java", *classes, source, "debezium/properties", str(count), sync=False, env=LOGIN)

    def debezium() -> Cost:
        done = debezium_reads(CHANGES)
        said = json.loads(done.stdout.splitlines()[-1])
        require(said.pop("keys"), 2 * sum(range(CHANGES // 2)), "Debezium")
        return replace(done.cost, **said)

    peers = {"mysqlbinlog": Contender("mysqlbinlog -v", mysqlbinlog), "debezium": Contender("Debezium", debezium)}
    contenders = [Contender("lalian run, until ODS has _SUCCESS", lalian)]
    contenders += [peers[name] for name in peers if name in settings.peers]
    with _shop(settings, days=1) as shop:
        database = shop.calendar.database
        server = database.server
        if "debezium" in settings.peers:
            properties = DEBEZIUM.format(host=LOOPBACK, port=server.port, user=READER, database=database.name)
            shop.calendar.lalian.write("debezium/properties", properties)
            debezium_reads(0)
            shutil.copytree(settings.scratch / "debezium", shop.saved / "debezium", dirs_exist_ok=True)
        say("changing rows")
        shop.calendar.execute("flush binary logs")
        shop.trade(0)
        file = shop.calendar.log_files()[-1]
        shop.calendar.midnight()
        say(f"the log has {report.megabytes((server.folder / 'data' / file).stat().st_size)} MB")
        costs = in_turns(settings, contenders)
    costs["lalian run, with the merge"] = whole_runs
    report.costs_table(f"{CHANGES:,} changes from the binary log", costs, relative=False)
    report.save(settings, "binlog", CHANGES, report.as_json(costs))


def within_memory(settings: Settings) -> None:
    """one transaction of --rows rows, and a week of a million changes a day, from the binary log within 256 MB"""
    costs = {}
    with _shop(settings, days=1) as shop:
        say("inserting rows")
        shop.insert(0, settings.rows)
        shop.calendar.midnight()
        costs[f"one transaction of {settings.rows:,} rows"] = [shop.run("--memory", f"{BUDGET_MB}MB").cost]
    settings.clear_scratch()
    with _shop(settings, days=7) as shop:
        say("changing rows")
        for day in range(7):
            shop.trade(day * CHANGES // 2)
            shop.calendar.midnight("09:00:00")
        costs[f"a week of {CHANGES:,} changes a day"] = [shop.run("--memory", f"{BUDGET_MB}MB").cost]
    report.costs_table(f"The binary log with --memory {BUDGET_MB}MB", costs, relative=False)
    report.save(settings, "binlog-memory", settings.rows, report.as_json(costs))
    if any(cost.peak_bytes > BUDGET_MB << 20 for (cost,) in costs.values()):
        raise BenchError("lalian passed its budget")
