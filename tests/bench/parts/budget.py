"""Input whose size on disk, or whose count of rows, says little about the memory that it takes."""

import gzip
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench import report
from bench.measure import Contender, Cost, in_turns, process
from bench.oracle import require
from bench.settings import BenchError, Settings, cached
from bench.tables import base_table, built, clone, lalian
from bench.workload import Workload, connect, day, scan, write

ALLOWANCE_MB = 100
CELLS = 14_000_000
SNAPSHOTS = 250


def _repeated_text(length: int) -> Callable[[Path], None]:
    texts = pa.DictionaryArray.from_arrays([row % 3 for row in range(10_000)], [letter * length for letter in "abc"])
    return lambda file: pq.write_table(pa.table({"id": range(10_000), "v": texts}), file, store_schema=False)


def _one_row(file: Path) -> None:
    file.write_bytes(gzip.compress(b"id,v\n") + gzip.compress(f"1,{'x' * 1000}\n".encode() * 10_000) * 100)


def _half_under_one_key(file: Path) -> None:
    write("select if(range % 2 = 0, 0, range) as id, range as n, md5(n::varchar) as v from range(2000000)", file)


def _columns(count: int) -> Callable[[Path], None]:
    rows = CELLS // count
    header = ",".join(["id", *(f"c{column}" for column in range(1, count))])
    tails = ["".join(f",{100 + (seed * column) % 900}" for column in range(1, count)) for seed in range(97)]

    def make(file: Path) -> None:
        file.write_text("\n".join([header, *(f"{row * 7919 % rows}{tails[row % 97]}" for row in range(rows))]))

    return make


def _tiny_files(folder: Path) -> None:
    folder.mkdir()
    for key in range(5000):
        pq.write_table(pa.table({"id": [key]} | {f"c{column}": ["x"] for column in range(40)}), folder / f"{key}")


def run(settings: Settings) -> None:
    """peak memory beside --memory on input that is made to pass it, and 4,000 columns beside 40"""
    workload = Workload(settings, settings.rows)
    out = settings.out
    budgets: dict[str, int] = {}

    def within(budget: int, title: str, job: Callable[[str], Cost]) -> Contender:
        name = f"{title}, at {budget} MB"
        budgets[name] = budget
        return Contender(name, lambda: job(str(budget)))

    def rows_of(table: Path) -> int:
        return int(connect().sql(f"select count(*) from {scan(table)}").fetchall()[0][0])

    def loading(name: str, make: Callable[[Path], None], rows: int, *flags: str) -> Callable[[str], Cost]:
        file = cached(settings.work / "budget" / name, make)

        def job(budget: str) -> Cost:
            cost = lalian(settings, "merge", out, file, "--date", day(0), "--key", "id", *flags, "--memory", budget)
            require(rows_of(out), rows, name)
            return cost

        return job

    def snapshot(table: Path, number: int, value: int, *flags: str) -> Cost:
        file = settings.scratch / "snapshot.parquet"
        write(f"select range as id, {value} as v, {number} as seen from range(10000)", file)
        options = ("--key", "id", "--ignore", "seen", "--snapshot")
        return lalian(settings, "merge", table, file, "--date", day(number), *options, *flags)

    def snapshots(table: Path) -> None:
        for number in range(SNAPSHOTS):
            snapshot(table, number, 0)

    def correct_first_day(budget: str) -> Cost:
        clone(built(settings, workload, "snapshots", snapshots), out)
        cost = snapshot(out, 0, 1, "--memory", budget)
        require(rows_of(out), 20_000, "the corrected first day")
        return cost

    def show(budget: str) -> Cost:
        with out.open("wb") as file:
            command = ["show", str(base_table(settings, workload)), "--format", "csv", "--memory", budget]
            cost = process(settings, settings.binary, *command, stdout=file.fileno(), sync=False).cost
        with out.open("rb") as file:
            require(
                sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b"")) - 1, settings.rows, "show"
            )
        return cost

    contenders = [
        within(64, "10,000 rows of three 100 KB strings", loading("100kb", _repeated_text(100_000), 10_000)),
        within(64, "the same of 300 KB", loading("300kb", _repeated_text(300_000), 10_000)),
        within(512, "one row a million times", loading("one-row.csv.gz", _one_row, 1)),
        within(
            64,
            "half of 2 million rows under one key",
            loading("half", _half_under_one_key, 1_000_001, "--order-by", "n"),
        ),
        within(512, "40 columns", loading("40.csv", _columns(40), CELLS // 40)),
        within(512, "as many cells in 4,000 columns", loading("4000.csv", _columns(4000), CELLS // 4000)),
        within(64, "5,000 one-row files", loading("tiny", _tiny_files, 5000)),
        within(64, f"the first of {SNAPSHOTS} snapshots corrected", correct_first_day),
        within(64, "show of a table built under the default budget", show),
    ]
    costs = in_turns(settings, contenders)
    report.costs_table("Input that tries the budget", costs, relative=False)
    report.save(settings, "budget", settings.rows, report.as_json(costs))
    limits = {name: (budget + ALLOWANCE_MB) << 20 for name, budget in budgets.items()}
    if over := [name for name, turns in costs.items() if any(turn.peak_bytes > limits[name] for turn in turns)]:
        raise BenchError(f"past the memory budget: {'; '.join(over)}")
