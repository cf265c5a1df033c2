"""Jobs that read or write a whole table, each beside its peer."""

from collections.abc import Callable
from pathlib import Path

from bench import report
from bench.measure import Contender, Cost, in_turns, peer, process
from bench.oracle import Oracle, require, zipper_sql
from bench.settings import Settings, cached
from bench.tables import base_table, built, clone, lalian
from bench.workload import CHANGED_IN_SNAPSHOT, TYPES, Workload, day, scan, write

FIRST = ("--date", day(0), "--key", "orderId")


def run(settings: Settings) -> None:
    """first loads of Parquet and CSV, a slice as CSV, and compare"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload)
    base, table, out = workload.base(), base_table(settings, workload), settings.out
    some = f"(from {scan(base)} where orderId <= {settings.rows * 3 // 10})"
    csv = cached(workload.folder / "some.csv", lambda file: write(f"{some} order by hash(orderId)", file, "format csv"))
    types = ",".join(f"{name}={kind.replace('datetime', 'timestamp')}" for name, kind in TYPES.items())

    def writing(name: str, rows: str, job: Callable[[], Cost]) -> Contender:
        def turn() -> Cost:
            cost = job()
            found = (
                oracle.of_folder(out) if out.is_dir() else oracle.of_query(f"from read_csv('{out}', all_varchar = 1)")
            )
            require(found, oracle.expected(rows), name)
            return cost

        return Contender(name, turn)

    def show() -> Cost:
        with out.open("wb") as file:
            command = ["show", str(table), "--as-of", day(0), "--format", "csv"]
            return process(settings, settings.binary, *command, stdout=file.fileno()).cost

    def snapshot() -> Cost:
        clone(table, out)
        return lalian(settings, "merge", out, workload.snapshot(), "--date", day(1), "--snapshot")

    def twin(folder: Path) -> None:
        """The same rows, cut into files at other keys."""
        lalian(settings, "merge", folder, base, *FIRST, "--memory", "400")

    def compare() -> Cost:
        compared = process(settings, settings.binary, "compare", table, other)
        require(compared.stdout.strip(), "all slices are equal", "compare")
        return compared.cost

    other = built(settings, workload, "table-in-other-files", twin)
    whole, part = zipper_sql(scan(base), {}), zipper_sql(some, {})
    changed = zipper_sql(scan(base), {1: f"(from {scan(workload.snapshot())} where {CHANGED_IN_SNAPSHOT})"})
    contenders = [
        writing("first load, Parquet in key order", whole, lambda: lalian(settings, "merge", out, base, *FIRST)),
        writing("Polars, the same", whole, lambda: peer(settings, "polars_first_load", base, out)),
        writing("first load, CSV", part, lambda: lalian(settings, "merge", out, csv, *FIRST, "--types", types)),
        writing("DuckDB, the same", part, lambda: peer(settings, "duckdb_first_load", csv, out)),
        writing("show --as-of as CSV", whole, show),
        writing("DuckDB, the same slice", whole, lambda: peer(settings, "duckdb_slice", table, day(0), out)),
        Contender("compare", compare),
        writing("a snapshot of as many rows", changed, snapshot),
    ]
    costs = in_turns(settings, contenders)
    report.costs_table(f"Whole tables of {settings.rows:,} rows", costs, relative=False)
    report.save(settings, "whole", settings.rows, report.as_json(costs))
