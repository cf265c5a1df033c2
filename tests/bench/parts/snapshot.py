"""A full snapshot, in which the few changes have to be found first."""

from bench import report
from bench.measure import in_turns
from bench.oracle import Oracle, zipper_sql
from bench.rivals import Rivals
from bench.settings import Settings
from bench.tables import base_table, both_ways
from bench.workload import CHANGED_IN_SNAPSHOT, Workload, day, scan


def run(settings: Settings) -> None:
    """a snapshot in key order with 1% changed, beside DuckDB's SQL for the same job"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload)
    snapshot = workload.snapshot()
    changed = f"(from {scan(snapshot)} where {CHANGED_IN_SNAPSHOT})"
    expected = oracle.expected(zipper_sql(scan(workload.base()), {1: changed}))
    table = base_table(settings, workload)
    contenders = both_ways(
        settings, "lalian", table, ["merge", snapshot, "--date", day(1), "--snapshot"], oracle, expected
    )
    if "duckdb" in settings.peers:
        rivals = Rivals(settings, workload, snapshot, oracle, expected)
        contenders.append(rivals.rewriting("DuckDB on Parquet", "duckdb_snapshot"))
    title = f"A snapshot of {settings.rows:,} rows, 1% changed"
    report.publish(settings, "snapshot", settings.rows, title, in_turns(settings, contenders))
