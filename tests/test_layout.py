"""A table on disk, as other engines find it."""

import os
import shutil

import polars as pl
import pyarrow.parquet as pq
import pytest

from support import tutorial
from support.rows import csv_line
from support.table import Table

HIVE_ENCODINGS = {"PLAIN", "RLE", "BIT_PACKED", "PLAIN_DICTIONARY", "RLE_DICTIONARY"}


def test_folder_is_flat_parquet_files_and_lalians_records(orders):
    assert [entry.name for entry in orders.path.iterdir() if entry not in orders.files()] == ["_lalian"]
    assert not any(file.name.startswith(("_", ".")) for file in orders.files())
    assert list((orders.path / "_lalian").rglob("*.parquet")) == []


@pytest.mark.parametrize(
    "read",
    [lambda path: pq.read_table(path).to_pylist(), lambda path: pl.read_parquet(path / "*.parquet").to_dicts()],
    ids=["pyarrow", "polars"],
)
@pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=["copied", "in-place"])
def test_other_readers_get_each_row_once(table, read, flags):
    for day in tutorial.DAYS:
        table.merge(day, tutorial.load(day), "--key", "order_id", *flags)
    assert sorted(csv_line(row.values()) for row in read(table.path)) == tutorial.ZIPPER
    assert table.lines() == tutorial.ZIPPER


def test_files_are_sorted_and_use_only_what_old_hives_read(table):
    rows = [f"{number * 7919 % 5000},{number}.25" for number in range(5000)]
    table.merge("2026-03-01", ["id,price", *rows], "--key", "id", "--types", "id=int,price=decimal(7,2)")
    table.merge("2026-03-02", ["id,price", "9,0", "10,0"])
    assert table.files()
    for path in table.files():
        file = pq.ParquetFile(path)
        assert file.schema.names == ["id", "price", "start_time", "end_time"]
        assert file.schema.column(1).physical_type == "FIXED_LEN_BYTE_ARRAY"
        assert file.num_row_groups == 1
        for column in map(file.metadata.row_group(0).column, range(4)):
            assert column.compression == "SNAPPY"
            assert set(column.encodings) <= HIVE_ENCODINGS
        keys = file.read()["id"].to_pylist()
        assert keys == sorted(keys)


def test_closing_a_row_keeps_its_files_bytes_up_to_the_end_column(table):
    table.merge("2026-03-01", ["id,state", *(f"{number},s{number}" for number in range(5000))], "--key", "id")
    (file,) = table.files()
    end_column = pq.read_metadata(file).row_group(0).column(3)
    kept = file.read_bytes()[: end_column.dictionary_page_offset or end_column.data_page_offset]
    table.merge("2026-03-02", ["id,state", "7,changed"])
    assert any(file.read_bytes().startswith(kept) for file in table.files())
    assert table.lines(where="end_time = '2026-03-01'") == ["7,s7,2026-03-01,2026-03-01"]


def test_in_place_only_appends_to_a_file(table):
    table.merge("2026-03-01", tutorial.load("2026-03-01"), "--key", "order_id")
    (file,) = table.files()
    before = file.read_bytes()
    table.merge("2026-03-02", tutorial.load("2026-03-02"), "--in-place")
    assert file.read_bytes().startswith(before)
    assert file.stat().st_size > len(before)
    table.run("check")


def test_in_place_spares_a_backup_made_of_hard_links(lalian, orders):
    backup = Table(lalian, "backup")
    shutil.copytree(orders.path, backup.path, copy_function=os.link)
    orders.merge("2026-03-04", [tutorial.HEADER, "30003,,,,,9,,"], "--in-place")
    assert backup.lines() == tutorial.ZIPPER
    backup.run("check")


def test_file_name_never_comes_back_with_other_bytes(orders):
    seen = orders.fingerprint()
    for state in "abc":
        orders.run("rollback", "--to", "2026-03-02")
        orders.merge("2026-03-03", [tutorial.HEADER, f"30001,,,,,{state},,"])
        for name, digest in orders.fingerprint().items():
            assert seen.setdefault(name, digest) == digest


def test_copy_of_a_table_is_a_table_of_its_own(lalian, orders):
    copy = Table(lalian, "副本 copy")
    shutil.copytree(orders.path, copy.path)
    copy.run("rollback", "--to", "2026-03-01")
    copy.run("check")
    assert len(copy.lines()) == 3
    assert orders.lines() == tutorial.ZIPPER
