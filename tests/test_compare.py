"""Proving that two zipper tables have the same slices."""

import pytest

from support import tutorial
from support.foreign import LAYOUTS
from support.rows import csv_text
from support.table import Table

FIRST, SECOND, THIRD = tutorial.DAYS


@pytest.mark.parametrize("layout", LAYOUTS)
def test_table_equals_the_one_that_the_tutorials_sql_makes(lalian, orders, layout):
    flags = LAYOUTS[layout].write(tutorial.zip_with_sql(tutorial.DAYS), lalian.folder / "old")
    orders.run("compare", "old", *flags)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_day_that_the_sql_missed_shows_as_its_orders(lalian, orders, layout):
    flags = LAYOUTS[layout].write(tutorial.zip_with_sql([FIRST, THIRD]), lalian.folder / "old")
    report = orders.run("compare", "old", *flags, code=1).stdout
    assert [order for order in range(30001, 30008) if str(order) in report] == [30002, 30004, 30005]


def test_reversed_rows_of_a_rerun_are_in_no_slice(lalian, orders):
    LAYOUTS["parquet"].write(tutorial.zip_with_sql([FIRST, SECOND, SECOND, THIRD]), lalian.folder / "old")
    orders.run("compare", "old")


def test_overlap_from_an_old_days_rerun_is_a_difference(lalian, orders):
    LAYOUTS["parquet"].write(tutorial.zip_with_sql([FIRST, SECOND, THIRD, SECOND]), lalian.folder / "old")
    assert "30004" in orders.run("compare", "old", code=1).stdout


def test_lalian_tables_compare_across_conventions(lalian, orders):
    other = Table(lalian, "other")
    flags = ["--interval", "half-open", "--day-format", "date", "--open-end", "null", "--end-column", "valid_to"]
    for day in tutorial.DAYS:
        other.merge(day, tutorial.load(day), "--key", "order_id", *flags)
    orders.run("compare", other.path)
    other.run("compare", orders.path)
    other.run("rollback", "--to", SECOND)
    assert "30007" in orders.run("compare", other.path, code=1).stdout


@pytest.fixture
def compare_with(lalian, table):
    """Compares these CSV lines with a table whose one key, k7, has the state `a` from 2026-03-01 on."""
    table.merge("2026-03-01", ["id,state", "k7,a"], "--key", "id")

    def compare(*lines, code, header="id,state,start_time,end_time"):
        return table.run("compare", lalian.write("other.csv", csv_text(header, *lines)), code=code)

    return compare


def test_identical_neighbouring_versions_count_as_one(compare_with):
    compare_with("k7,a,2026-03-05,9999-12-31", "k7,a,2026-03-01,2026-03-04", code=0)


def test_columns_are_matched_by_name(compare_with):
    compare_with("9999-12-31,a,2026-03-01,k7", code=0, header="end_time,STATE,start_time,id")


DIFFERENCES = {
    "value": ["k7,b,2026-03-01,9999-12-31"],
    "null": ["k7,,2026-03-01,9999-12-31"],
    "start": ["k7,a,2026-03-02,9999-12-31"],
    "end": ["k7,a,2026-03-01,2026-03-09"],
    "gap": ["k7,a,2026-03-01,2026-03-03", "k7,a,2026-03-05,9999-12-31"],
    "doubled-row": ["k7,a,2026-03-01,9999-12-31"] * 2,
    "no-rows": [],
}


@pytest.mark.parametrize("lines", DIFFERENCES.values(), ids=DIFFERENCES)
def test_any_difference_in_a_slice_names_its_key(compare_with, lines):
    assert "k7" in compare_with(*lines, code=1).stdout


def test_key_that_only_the_other_table_has_is_a_difference(compare_with):
    report = compare_with("k7,a,2026-03-01,9999-12-31", "k8,a,2026-03-01,9999-12-31", code=1).stdout
    assert "k8" in report
    assert "k7" not in report


def test_column_that_the_other_table_lacks_is_named(compare_with):
    assert "state" in compare_with("k7,2026-03-01,9999-12-31", code=1, header="id,start_time,end_time").output
