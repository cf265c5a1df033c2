"""The data: a table of 16-column orders on day 0, and deltas of 1% of its size for the days after.

Every value is a function of the order's id and the day, so any piece can be made alone, and made again.
"""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import duckdb

from bench.settings import Settings, cached, say

SHAPES = ("recent", "tail", "scattered")
OPEN_END = "9999-12-31"
TYPES = {
    "orderId": "bigint",
    "orderNo": "varchar(16)",
    "userId": "bigint",
    "status": "tinyint",
    "productMoney": "decimal(11, 2)",
    "totalMoney": "decimal(11, 2)",
    "payMethod": "tinyint",
    "isPay": "tinyint",
    "areaId": "int",
    "tradeSrc": "tinyint",
    "tradeType": "int",
    "isRefund": "tinyint",
    "dataFlag": "tinyint",
    "createTime": "datetime",
    "payTime": "datetime",
    "modifiedTime": "datetime",
}
# The orders that differ in the snapshot of day 1.
CHANGED_IN_SNAPSHOT = "hash(orderId, 21) % 100 = 0"


def day(number: int) -> str:
    return str(date(2020, 7, 11) + timedelta(days=number))


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"temp_directory": ""})


def connect() -> duckdb.DuckDBPyConnection:
    connection = _database().cursor()
    connection.execute("set enable_progress_bar = false")
    return connection


def write(query: str, file: Path, options: str = "format parquet") -> None:
    connect().execute(f"copy ({query}) to '{file}' ({options})")


def write_pieces(folder: Path, count: int, query: Callable[[int], str]) -> None:
    """One file for each query, on all cores, since DuckDB's `range` uses one."""
    say(f"generating {folder.name.removeprefix('partial-')}")
    folder.mkdir()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda piece: write(query(piece), folder / f"{piece:03}.parquet"), range(count)))


def scan(path: Path) -> str:
    """A Parquet file, or those of a folder, as an SQL table."""
    return f"read_parquet('{path / '*.parquet' if path.is_dir() else path}', hive_partitioning = false)"


class Workload:
    def __init__(self, settings: Settings, rows: int) -> None:
        self.rows = rows
        self.delta_rows = rows // 100
        self.folder = settings.work / f"data-{rows}"

    def orders(self, ids: str, changed_on: int | str = 0, extra_status: str = "0") -> str:
        """The orders that the query `ids` names, as last changed on a day's number. Both may be SQL over `orderId`."""

        def draw(salt: int, below: int) -> str:
            return f"(hash(orderId, {salt}) % {below})::bigint"

        created = f"timestamp '2019-01-01' + to_seconds(orderId * 47000000 // {self.rows})"
        is_paid = f"{draw(6, 10)} > 0"
        values = {
            "orderId": "orderId",
            "orderNo": "md5(orderId::varchar)[:16]",
            "userId": draw(1, 2_000_000),
            "status": f"({draw(2, 5)} + ({changed_on}) + ({extra_status})) % 100",
            "productMoney": f"{draw(3, 500_000)} / 100",
            "totalMoney": f"({draw(3, 500_000)} + {draw(4, 3)} * 500) / 100",
            "payMethod": draw(5, 5),
            "isPay": is_paid,
            "areaId": f"110000 + {draw(7, 3000)}",
            "tradeSrc": draw(8, 5),
            "tradeType": draw(9, 3),
            "isRefund": f"{draw(10, 50)} = 0",
            "dataFlag": "1",
            "createTime": created,
            "payTime": f"if({is_paid}, {created} + to_seconds({draw(13, 1800)}), null)",
            "modifiedTime": f"""if(({changed_on}) = 0, {created} + to_seconds({draw(11, 3600)}),
                timestamp '{day(0)}' + to_seconds(({changed_on}) * 86400 + {draw(12, 86400)}))""",
        }
        columns = ", ".join(f"({values[name]})::{kind} as {name}" for name, kind in TYPES.items())
        return f"select {columns} from ({ids}) ids(orderId)"

    def base(self) -> Path:
        """Day 0, in key order."""
        return self._in_key_order("base", 0)

    def snapshot(self) -> Path:
        """The whole table on day 1, in key order, with 1% changed."""
        return self._in_key_order("snapshot", f"({CHANGED_IN_SNAPSHOT})::int")

    def delta(self, shape: str, number: int = 1) -> Path:
        query = f"{self.orders(self._delta_ids(shape, number), number)} order by hash(orderId)"
        return cached(self.folder / "deltas" / f"{shape}-{number}.parquet", lambda file: write(query, file))

    def corrected_delta(self, number: int) -> Path:
        """That day's tail delta again, with another status in a tenth of its rows."""
        orders = self.orders(self._delta_ids("tail", number), number, "(hash(orderId, 22) % 10 = 0)::int")
        query = f"{orders} order by hash(orderId)"
        return cached(self.folder / "deltas" / f"corrected-{number}.parquet", lambda file: write(query, file))

    def _in_key_order(self, name: str, changed_on: int | str) -> Path:
        count = 10
        size = self.rows // count

        def piece(index: int) -> str:
            return self.orders(f"from range({index * size + 1}, {(index + 1) * size + 1})", changed_on)

        return cached(self.folder / name, lambda folder: write_pieces(folder, count, piece))

    def _delta_ids(self, shape: str, number: int) -> str:
        def spread(count: int, above: int, up_to: int) -> str:
            step = (up_to - above) // count
            offset = f"(hash(range, {19 + number}) % {step})::bigint"
            return f"select {above + 1} + range * {step} + {offset} from range({count})"

        if shape == "scattered":
            return spread(self.delta_rows, 0, self.rows)
        half = self.delta_rows // 2
        newest = self.rows + (number - 1) * half
        hot = newest - 5 * self.delta_rows
        refunds = self.delta_rows // 100 if shape == "tail" else 0
        queries = [f"from range({newest + 1}, {newest + half + 1})", spread(half - refunds, hot, newest)]
        if refunds:
            queries.append(spread(refunds, 0, hot))
        return " union all ".join(queries)


def shuffled_ids(rows: int, percent: int) -> str:
    """One hundredth of the ids 1 to `rows`, from all over that range and in no order, without sorting anything."""
    stride = int(rows * 0.6180339887)
    while math.gcd(stride, rows) != 1:
        stride += 1
    size = rows // 100
    return f"select range * {stride} % {rows} + 1 from range({percent * size}, {(percent + 1) * size})"
