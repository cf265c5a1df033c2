"""Loads whose size on disk, or whose count of rows, says little about the memory that they take."""

import gzip
import subprocess
import sys

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.runner import BINARY

D1, D2 = "2026-03-01", "2026-03-02"
KEY = ("--key", "id")
BUDGET, ALLOWANCE = 64, 100
# A child's peak starts from its parent's size, so the parent is a bare interpreter.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
)


@pytest.fixture
def within_budget(lalian):
    def run(*arguments):
        command = [sys.executable, "-I", "-S", "-c", PEAK, BINARY, *arguments, "--memory", str(BUDGET)]
        done = subprocess.run(command, env=lalian.environment(), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert int(done.stdout) <= BUDGET + ALLOWANCE

    return run


def repeated_text():
    texts = pa.DictionaryArray.from_arrays([row % 3 for row in range(3000)], [letter * 100_000 for letter in "abc"])
    return pa.table({"id": range(3000), "v": texts})


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_long_strings_that_a_dictionary_repeats(lalian, table, within_budget, kind):
    file, rows = lalian.folder / "day", repeated_text()
    if kind == "parquet":
        pq.write_table(rows, file, store_schema=False)
    else:
        plain = rows.cast(pa.schema({"id": pa.int64(), "v": pa.string()}))
        pyarrow.orc.write_table(plain, file, dictionary_key_size_threshold=1.0)
    assert file.stat().st_size < 1 << 20
    within_budget(*table.merge_command(D1, file, *KEY))
    assert table.values("count(*), sum(length(v))") == [(3000, 300_000_000)]


@pytest.mark.parametrize(("last", "flags", "winner"), [("", [], "0"), ("1,10,\n", ["--order-by", "n"], "10")])
def test_one_row_many_times(lalian, table, within_budget, last, flags, winner):
    rows = gzip.compress(f"1,0,{'x' * 10_000}\n".encode() * 100)
    file = lalian.write(
        "day.csv.gz", gzip.compress(b"id,n,v\n") + rows * 125 + gzip.compress(last.encode()) + rows * 125
    )
    within_budget(*table.merge_command(D1, file, *KEY, *flags))
    assert table.lines("id, n") == [f"1,{winner}"]


def test_one_differing_row_among_many_of_its_key_is_still_refused(lalian, table):
    rows = f"1,{'x' * 1000}\n" * 8000
    file = lalian.write("day.csv", f"id,v\n{rows}1,y\n{rows}")
    table.refuses_merge(D1, file, *KEY, "--memory", "64", naming=["differ in v"])


def test_thousands_of_columns(table, within_budget):
    header = ",".join(["id", *(f"c{column}" for column in range(3999))])
    within_budget(*table.merge_command(D1, [header, *(f"{key * 7 % 401}{',123' * 3999}" for key in range(401))], *KEY))
    assert table.values("count(distinct id), min(c3998)") == [(401, "123")]


def test_narrow_deletes_into_a_wide_table(table, within_budget):
    header = ",".join(["id", "op", *(f"c{column}" for column in range(398))])
    table.merge(D1, [header, f"1,I{',x' * 398}"], *KEY, "--deleted-when", "op=D")
    within_budget(
        *table.merge_command(D2, ["id,op", *(f"{key},D" for key in range(100_000))], "--allow-missing-columns")
    )
    assert table.lines("id, end_time") == [f"1,{D1}"]


def test_thousands_of_tiny_files(lalian, table, within_budget):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": [1]} | {f"c{column}": ["x"] for column in range(40)}), sink)
    content = sink.getvalue().to_pybytes()
    for number in range(2000):
        lalian.write(f"day/{number}.parquet", content)
    within_budget(*table.merge_command(D1, lalian.folder / "day", *KEY))
    assert table.loads() == [(D1, "delta", 2000, 1, 0, 0, 0)]


def test_table_that_was_built_under_a_greater_budget(lalian, table, within_budget):
    table.merge(D1, ["id,v", *(f"{key},{key:020000}" for key in range(5000))], *KEY)
    within_budget("show", table.path, "--format", "csv")
    within_budget("compare", table.path, table.path)
    within_budget("export", table.path, lalian.folder / "out", "--format", "text")
    within_budget(*table.merge_command(D2, ["id,v,more", "1,a,b"]))
    assert len(table.lines("id")) == 5001
