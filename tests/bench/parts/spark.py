"""The Spark engine, on a standalone Spark of two one-core executors and a real HDFS, all on this machine.

Only times are given, since the memory and the writes are spread over processes that lalian does not start. There is
one table, and a rollback undoes each merge: at the largest size, copies would cost more than what is timed.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from bench import report
from bench.measure import Contender, Cost, Run, in_turns, peer, process
from bench.oracle import KEY_AND_CHANGES, ZIPPER, Digest, Oracle, require, zipper_sql
from bench.settings import Settings, say
from bench.workload import Workload, day, scan
from support.runner import wait_until
from warehouse import jvm
from warehouse.hdfs import Cluster, HdfsPath
from warehouse.spark_cluster import SparkCluster, running_cluster

MOST_ROWS_CHECKED_IN_FULL = 10_000_000
_HDFS_OPTIONS = ("-Xmx2g", "-Dfor.timing=true")
_FIRST_LOAD = "first load, --engine spark"


def run(settings: Settings) -> None:
    """the tail delta with --engine spark on HDFS, beside the usual SQL on the same Spark and the local engine"""
    with (
        jvm.running("hdfs", _HDFS_OPTIONS, under=settings.work) as hdfs,
        running_cluster(for_timing=True, under=settings.work) as spark,
    ):
        warehouse = _Warehouse(settings, hdfs, spark)
        first_load = warehouse.first_load()
        size = f"{settings.rows:,} rows in {report.megabytes(warehouse.table_bytes())} MB"
        contenders = [
            warehouse.merge("lalian --engine spark", *warehouse.on_spark),
            warehouse.merge("lalian --engine spark --in-place", *warehouse.on_spark, "--in-place"),
            warehouse.merge("lalian"),
            warehouse.merge("lalian --in-place", "--in-place"),
        ]
        if "spark" in settings.peers:
            contenders.append(Contender("Spark SQL", warehouse.sql, once=True))
        costs = in_turns(settings, contenders)
    times = {name: [cost.seconds for cost in turns] for name, turns in costs.items()}
    _times_table(f"Merge on HDFS, tail: {warehouse.workload.delta_rows:,} rows into {size}", times)
    print(f"\nThe first load with --engine spark took {first_load.seconds:.1f} s.")
    times[_FIRST_LOAD] = [first_load.seconds]
    results = {name: {"seconds": median(turns), "turns": turns} for name, turns in times.items()}
    report.save(settings, "spark", settings.rows, results)


class _Warehouse:
    def __init__(self, settings: Settings, hdfs: jvm.Program, spark: SparkCluster) -> None:
        self.settings = settings
        self.spark = spark
        self.on_spark = ("--engine", "spark", "--master", spark.master)
        self.workload = Workload(settings, settings.rows)
        self.oracle = Oracle(self.workload, ZIPPER if settings.rows <= MOST_ROWS_CHECKED_IN_FULL else KEY_AND_CHANGES)
        self.expected = self.oracle.expected(
            zipper_sql(scan(self.workload.base()), {1: scan(self.workload.delta("tail"))})
        )
        self.hdfs_folder = hdfs.log.parent
        self.root = HdfsPath(Cluster(hdfs), "/bench").make_folder()
        self.table = self.root / "zipper"
        self.delta = (self.root / "delta.parquet").upload(self.workload.delta("tail"))
        self.is_merged = False

    def first_load(self) -> Cost:
        say("copying the first load into HDFS")
        base = (self.root / "base").upload(self.workload.base())
        cost = self._lalian("merge", str(base), "--date", day(0), "--key", "orderId", *self.on_spark).cost
        say(f"{_FIRST_LOAD}: {cost.seconds:.3f} s")
        base.remove()
        require(self._digest(self.table), self.oracle.expected(zipper_sql(scan(self.workload.base()), {})), _FIRST_LOAD)
        return cost

    def table_bytes(self) -> int:
        return sum(block.stat().st_size for blocks in _visible(self.table).values() for block in blocks)

    def merge(self, name: str, *flags: str) -> Contender:
        def turn() -> Cost:
            self._prepare()
            done = self._lalian("merge", str(self.delta), "--date", day(1), "--json", *flags)
            self.is_merged = True
            # After a rollback that undid nothing, the right table would come at no cost.
            require(json.loads(done.stdout)["rows_added"], self.workload.delta_rows, name)
            require(self._digest(self.table), self.expected, name)
            return done.cost

        return Contender(name, turn)

    def sql(self) -> Cost:
        """Reads lalian's own files, and writes the whole table anew."""
        self._prepare()
        folder = self.root / "sql"
        places = map(str, (self.table, self.delta, folder / "out", folder / "warm-up"))
        cost = peer(self.settings, "spark_cluster_merge", self.spark.master, *places, env=self.spark.env)
        require(self._digest(folder / "out"), self.expected, "Spark SQL")
        folder.remove()
        return cost

    def _lalian(self, command: str, *arguments: str) -> Run:
        return process(self.settings, self.settings.binary, command, str(self.table), *arguments, env=self.spark.env)

    def _prepare(self) -> None:
        """Brings back day 0, and waits for what the last turn left running: Spark's clean-up and HDFS's deletes."""
        if self.is_merged:
            self._lalian("rollback", "--to", day(0), "--in-place")
            self.is_merged = False
        wait_until(self.spark.is_idle)
        live = {block.name for blocks in self.root.blocks().values() for block in blocks}
        wait_until(lambda: all(block.name in live for block in self.hdfs_folder.rglob("blk_*[0-9]")))

    def _digest(self, folder: HdfsPath) -> Digest:
        """DuckDB reads the data node's own files. Only a file of several blocks has to be put together."""
        files = [self._joined(name, blocks) for name, blocks in _visible(folder).items()]
        return self.oracle.of_query(f"from read_parquet({list(map(str, files))}, hive_partitioning = false)")

    def _joined(self, name: str, blocks: Sequence[Path]) -> Path:
        if len(blocks) == 1:
            return blocks[0]
        file = self.settings.scratch / name
        with file.open("wb") as whole:
            for block in blocks:
                with block.open("rb") as piece:
                    shutil.copyfileobj(piece, whole)
        return file


def _visible(folder: HdfsPath) -> dict[str, list[Path]]:
    """The blocks of each file that an engine would read."""
    return {name: blocks for name, blocks in folder.blocks().items() if not name.startswith(("_", "."))}


def _times_table(title: str, times: Mapping[str, Sequence[float]]) -> None:
    first = median(next(iter(times.values())))

    def row(name: str, turns: Sequence[float]) -> list[str]:
        spread = f"{min(turns):.2f} to {max(turns):.2f}" if len(turns) > 1 else "one run"
        return [name, f"{median(turns):.2f}", spread, f"{median(turns) / first:.2f}×"]

    report.table(title, ["", "seconds", "range", "of the first"], [row(name, turns) for name, turns in times.items()])
