"""One day's delta into the table: the daily job."""

import shutil
from functools import cache
from pathlib import Path

from bench import report
from bench.measure import Contender, Cost, in_turns, process
from bench.oracle import Oracle, zipper_sql
from bench.rivals import Rivals
from bench.settings import Settings, remove, say
from bench.tables import base_table, both_ways, clone, file_sizes, lalian
from bench.workload import Workload, day, scan


def shapes(settings: Settings) -> None:
    """a delta of 1% in three shapes, beside DuckDB, Polars, delta-rs, Spark and a plain copy"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload)
    table = base_table(settings, workload)
    size = f"{settings.rows:,} rows in {report.megabytes(sum(file_sizes(table)))} MB"
    results = {}
    for shape in settings.shapes:
        say(f"merge, {shape}")
        delta = workload.delta(shape)
        expected = oracle.expected(zipper_sql(scan(workload.base()), {1: scan(delta)}))
        rivals = Rivals(settings, workload, delta, oracle, expected)
        peers = {
            "copy": _plain_copy(settings, table, delta),
            "duckdb": rivals.rewriting("DuckDB on Parquet", "duckdb_merge"),
            "duckdb-file": rivals.duckdb_file(),
            "polars": rivals.rewriting("Polars", "polars_merge"),
            "delta-rs": rivals.delta_rs(),
        }
        if "spark" in settings.peers and shape in settings.spark_shapes:
            if shutil.which("java"):
                peers["spark"] = rivals.rewriting("Spark", "spark_merge", once=True)
            else:
                say("leaving Spark out: it needs Java 17 or later on PATH")
        contenders = both_ways(settings, "lalian", table, ["merge", delta, "--date", day(1)], oracle, expected)
        costs = in_turns(settings, contenders + [peers[name] for name in peers if name in settings.peers])
        report.costs_table(f"Merge, {shape}: {workload.delta_rows:,} rows into {size}", costs)
        results[shape] = report.as_json(costs)
        report.save(settings, "merge", settings.rows, results)


def string_key(settings: Settings) -> None:
    """the tail delta by the 16-character orderNo, beside the same by the integer orderId"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload)
    delta = workload.delta("tail")
    expected = oracle.expected(zipper_sql(scan(workload.base()), {1: scan(delta)}))
    contenders = []
    for name, key in (("integer key", "orderId"), ("string key", "orderNo")):
        table = base_table(settings, workload, key)
        contenders += both_ways(settings, name, table, ["merge", delta, "--date", day(1)], oracle, expected)
    title = f"Merge, tail, by the kind of key: {settings.rows:,} rows"
    report.publish(settings, "string-key", settings.rows, title, in_turns(settings, contenders))


def _plain_copy(settings: Settings, table: Path, delta: Path) -> Contender:
    """The least that a merge can cost if it replaces files: `cp` of those that lalian replaced, and a sync."""

    @cache
    def touched() -> list[Path]:
        clone(table, settings.out)
        lalian(settings, "merge", settings.out, delta, "--date", day(1))
        files = [file for file in table.glob("*.parquet") if not (settings.out / file.name).exists()]
        remove(settings.out)
        return files

    def turn() -> Cost:
        files = touched()
        settings.out.mkdir()
        return process(settings, "cp", *files, settings.out).cost

    return Contender("copy of the files touched", turn)
