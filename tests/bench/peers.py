"""Each peer's way to do a job, in a process of its own. Prints the cost of the work alone, as JSON.

usage: python -m bench.peers FUNCTION ARGUMENT...

Each function imports its own library, so that no peer's memory counts another's. As in the usual hand-written merge,
the peers take every row of a delta as a change and compare no values; lalian compares them.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.launch import bytes_written

EVE, DAY, OPEN_END = "2020-07-11", "2020-07-12", "9999-12-31"
CORES = len(os.sched_getaffinity(0))


@contextmanager
def _timed(process: int | str = "self") -> Iterator[None]:
    os.sync()
    before = bytes_written(process)
    began = time.perf_counter()
    yield
    os.sync()
    print(json.dumps({"seconds": time.perf_counter() - began, "written_bytes": bytes_written(process) - before}))


def _merge_sql(table: str, closing: str, opening: str, exclude: str = "exclude") -> str:
    return f"""
        select /*+ broadcast(c) */ z.* {exclude} (end_time),
            if(c.orderId is not null and z.end_time = '{OPEN_END}', '{EVE}', z.end_time) as end_time
        from {table} z left join (select orderId from {closing}) c on c.orderId = z.orderId
        union all
        select *, '{DAY}', '{OPEN_END}' from {opening}"""


def _duckdb(database: str = ":memory:") -> Any:
    import duckdb

    connection = duckdb.connect(database, config={"preserve_insertion_order": False})
    connection.execute("set enable_progress_bar = false")
    return connection


def duckdb_merge(table: str, delta: str, out: str) -> None:
    database = _duckdb()
    query = _merge_sql(f"'{table}'", f"'{delta}'", f"'{delta}'")
    with _timed():
        database.execute(f"copy ({query}) to '{out}' (format parquet, per_thread_output)")


def duckdb_snapshot(table: str, snapshot: str, out: str) -> None:
    """One join finds the new, the changed and the deleted keys; then the usual merge."""
    database = _duckdb()
    rows = f"'{snapshot}/*.parquet'"
    names = database.sql(f"from {rows}").columns
    differs = " or ".join(f"s.{name} is distinct from z.{name}" for name in names)
    closing = "(select old_key as orderId from differences)"
    opening = "(select * exclude (old_key) from differences where orderId is not null)"
    with _timed():
        database.execute(f"""
            create temp table differences as select z.orderId as old_key, s.*
            from {rows} s full join (from '{table}' where end_time = '{OPEN_END}') z on s.orderId = z.orderId
            where {differs};
            copy ({_merge_sql(f"'{table}'", closing, opening)}) to '{out}' (format parquet, per_thread_output)""")


def duckdb_file_merge(file: str, delta: str) -> None:
    database = _duckdb(file)
    with _timed():
        database.execute(f"""
            begin;
            update zipper z set end_time = '{EVE}' from '{delta}' d
            where d.orderId = z.orderId and z.end_time = '{OPEN_END}';
            insert into zipper select *, '{DAY}', '{OPEN_END}' from '{delta}';
            commit;
            checkpoint""")


def polars_merge(table: str, delta: str, out: str) -> None:
    import polars as pl

    Path(out).mkdir()
    with _timed():
        changes = pl.read_parquet(delta)
        closes = (pl.col("end_time") == OPEN_END) & pl.col("orderId").is_in(changes["orderId"].implode())
        kept = pl.scan_parquet(table).with_columns(end_time=pl.when(closes).then(pl.lit(EVE)).otherwise("end_time"))
        added = changes.lazy().with_columns(start_time=pl.lit(DAY), end_time=pl.lit(OPEN_END))
        pl.concat([kept, added]).sink_parquet(f"{out}/zipper.parquet", compression="snappy", maintain_order=False)


def polars_first_load(rows: str, out: str) -> None:
    import polars as pl

    Path(out).mkdir()
    with _timed():
        opened = pl.scan_parquet(f"{rows}/*.parquet").with_columns(start_time=pl.lit(EVE), end_time=pl.lit(OPEN_END))
        opened.sink_parquet(f"{out}/zipper.parquet", compression="snappy")


def duckdb_first_load(csv: str, out: str) -> None:
    """It finds the columns' types by itself, where lalian is told them."""
    database = _duckdb()
    Path(out).mkdir()
    query = f"select *, '{EVE}' as start_time, '{OPEN_END}' as end_time from '{csv}' order by orderId"
    with _timed():
        database.execute(f"copy ({query}) to '{out}/zipper.parquet'")


def duckdb_slice(table: str, day: str, out: str) -> None:
    """Unlike lalian's, its rows are in no order."""
    database = _duckdb()
    query = f"from '{table}/*.parquet' where start_time <= '{day}' and end_time >= '{day}'"
    with _timed():
        database.execute(f"copy ({query}) to '{out}' (format csv)")


def delta_rs_merge(table: str, delta: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from deltalake import DeltaTable, write_deltalake

    with _timed():
        changes = pq.read_table(delta)
        target = DeltaTable(table)
        matches = f'z."orderId" = d."orderId" and z.end_time = \'{OPEN_END}\''
        # Unstreamed, it skips the files that lie outside the delta's range of keys.
        merge = target.merge(changes.select(["orderId"]), matches, "d", "z", streamed_exec=False)
        merge.when_matched_update({"end_time": f"'{EVE}'"}).execute()
        for name, value in (("start_time", DAY), ("end_time", OPEN_END)):
            changes = changes.append_column(name, pa.repeat(value, len(changes)))
        write_deltalake(target, changes, mode="append")


def delta_rs_open(table: str) -> None:
    from deltalake import DeltaTable

    with _timed():
        DeltaTable(table).file_uris()


def pyiceberg_open(table: str) -> None:
    from pyiceberg.table import StaticTable

    with _timed():
        list(StaticTable.from_metadata(table).scan().plan_files())


def s3_copy(bucket: str, *keys: str) -> None:
    """The server does all the work."""
    import boto3

    client = boto3.client("s3")
    with _timed(), ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda key: client.copy_object(Bucket=bucket, Key=f"copy/{key}", CopySource=f"{bucket}/{key}"), keys
            )
        )


def spark_merge(table: str, delta: str, out: str) -> None:
    options = {
        "spark.master": f"local[{CORES}]",
        "spark.driver.memory": "6g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": str(Path.cwd()),
        "spark.sql.shuffle.partitions": CORES,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    _spark_merge(options, table, delta, out, "warm-up")


def spark_cluster_merge(master: str, table: str, delta: str, out: str, warm_up: str) -> None:
    """The other settings are the cluster's, from SPARK_CONF_DIR."""
    _spark_merge({"spark.master": master, "spark.sql.shuffle.partitions": CORES}, table, delta, out, warm_up)


def _spark_merge(options: dict[str, Any], table: str, delta: str, out: str, warm_up: str) -> None:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    session = SparkSession.builder.config(map=options).getOrCreate()
    gateway: Any = SparkContext._gateway
    zipper, changes = f"parquet.`{table}`", f"parquet.`{delta}`"
    # Loading the classes is start-up too.
    session.sql(_merge_sql(f"(select * from {zipper} limit 1000)", changes, changes, "except")).write.parquet(warm_up)
    with _timed(gateway.proc.pid):
        session.sql(_merge_sql(zipper, changes, changes, "except")).write.parquet(out)
    session.stop()
    # The JVM's memory counts only once it has been waited for. It ends when its input does.
    gateway.proc.stdin.close()
    gateway.proc.wait()


def connectorx_extract(url: str, out: str) -> None:
    import connectorx
    import pyarrow.parquet as pq

    Path(out).mkdir()
    with _timed():
        batches = connectorx.read_sql(
            url, "select * from orders", return_type="arrow_stream", partition_on="orderId", partition_num=CORES
        )
        with pq.ParquetWriter(f"{out}/orders.parquet", batches.schema, compression="snappy") as writer:
            for batch in batches:
                writer.write_batch(batch)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
