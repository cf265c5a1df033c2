"""The rules of a load, and the law, where the corpus does not reach: guards, warnings, `--append` and `rollback`."""

import pytest

from support import tutorial
from support.table import Table, counts

KEY = ("--key", "id")


def seats(first, last, state="free"):
    return ["id,state", *(f"{number},{state}" for number in range(first, last + 1))]


def warnings_of(table, day, load, *flags):
    return table.merge(day, load, *flags, "--json").json()["warnings"]


def test_first_snapshot_merged_again_is_judged_against_the_load_it_replaces(table):
    table.merge("2026-03-01", seats(1, 100), *KEY, "--snapshot")
    table.refuses_merge("2026-03-01", seats(1, 49), "--snapshot", naming=["--allow-mass-delete"])
    table.merge("2026-03-01", seats(1, 49), "--snapshot", "--allow-mass-delete")
    assert len(table.lines()) == 49


def test_late_snapshot_is_judged_against_the_day_before_it(table):
    table.merge("2026-03-01", seats(1, 100), *KEY, "--snapshot")
    table.merge("2026-03-05", seats(1, 10), "--snapshot", "--allow-mass-delete")
    table.refuses_merge("2026-03-03", seats(1, 10), "--snapshot", naming=["--allow-mass-delete"])


def test_later_loads_are_not_judged_again(table):
    table.merge("2026-03-05", seats(1, 10), *KEY, "--snapshot")
    table.merge("2026-03-01", seats(1, 200), "--snapshot")
    assert table.loads()[1] == ("2026-03-05", "snapshot", 10, 0, 0, 10, 190)


def test_small_delta_that_looks_like_a_second_batch_warns_of_append(table):
    table.merge("2026-03-01", seats(1, 99), *KEY)
    assert "--append" in table.merge("2026-03-01", seats(200, 201)).stderr
    assert table.lines("id") == ["200", "201"]


def test_large_delta_that_looks_like_a_second_batch_is_refused(table):
    table.merge("2026-03-01", seats(1, 100), *KEY)
    table.refuses_merge("2026-03-01", seats(1, 49), naming=["--append", "--allow-mass-delete"])
    table.merge("2026-03-01", seats(1, 49), "--allow-mass-delete")
    assert len(table.lines()) == 49


def test_second_batch_guard_counts_keys_that_the_day_left_unchanged(table):
    table.merge("2026-03-01", seats(1, 100), *KEY)
    table.merge("2026-03-02", seats(1, 100))
    table.refuses_merge("2026-03-02", seats(1, 1, "sold"), naming=["--append"])


def test_delta_merged_again_with_half_of_its_keys_needs_no_warning(table):
    table.merge("2026-03-01", seats(1, 100), *KEY)
    assert warnings_of(table, "2026-03-01", seats(1, 50)) == []


def test_append_joins_the_days_load_and_wins_for_its_keys(table):
    table.merge("2026-03-01", seats(1, 3), *KEY)
    table.merge("2026-03-02", seats(1, 2, "held"))
    table.merge("2026-03-02", ["id,state", "2,free", "4,sold"], "--append")
    assert table.lines() == [
        "1,free,2026-03-01,2026-03-01",
        "1,held,2026-03-02,9999-12-31",
        "2,free,2026-03-01,9999-12-31",
        "3,free,2026-03-01,9999-12-31",
        "4,sold,2026-03-02,9999-12-31",
    ]


def test_append_to_an_earlier_snapshot_brings_a_key_back_and_deletes_no_other(table):
    table.merge("2026-03-01", seats(1, 3), *KEY, "--snapshot")
    table.merge("2026-03-02", seats(1, 1), "--snapshot")
    table.merge("2026-03-03", seats(1, 1))
    table.merge("2026-03-02", seats(2, 2), "--append")
    assert table.lines("id, end_time") == ["1,9999-12-31", "2,9999-12-31", "3,2026-03-01"]
    assert table.loads()[1][:2] == ("2026-03-02", "snapshot")


def test_append_to_a_day_with_no_load_is_its_load(table):
    table.merge("2026-03-01", seats(1, 1), *KEY, "--append")
    assert table.lines() == ["1,free,2026-03-01,9999-12-31"]


def test_day_merged_again_as_the_other_kind_is_done_with_a_warning(table):
    table.merge("2026-03-01", seats(1, 2), *KEY)
    table.merge("2026-03-02", seats(1, 1))
    assert "snapshot" in " ".join(warnings_of(table, "2026-03-02", seats(1, 1), "--snapshot"))
    assert table.lines("id, end_time") == ["1,9999-12-31", "2,2026-03-01"]
    assert "delta" in " ".join(warnings_of(table, "2026-03-02", seats(1, 1)))
    assert table.lines("id, end_time") == ["1,9999-12-31", "2,9999-12-31"]


def test_late_load_that_brings_a_column_is_done_with_a_warning(table):
    table.merge("2026-03-03", ["id,state", "1,a"], *KEY)
    assert "tier" in table.merge("2026-03-01", ["id,state,tier", "1,a,gold"]).stderr
    assert table.lines() == ["1,a,,2026-03-03,9999-12-31", "1,a,gold,2026-03-01,2026-03-02"]


def test_missing_key_column_is_refused_even_where_others_may_be_missing(table):
    table.merge("2026-03-01", ["sku,state", "1,a"], "--key", "sku")
    table.refuses_merge("2026-03-02", ["state", "b"], "--allow-missing-columns", naming=["sku"])


@pytest.mark.parametrize("column", ["start_time", "END_TIME"])
def test_column_named_like_an_interval_column_is_refused(table, column):
    way_out = f"--{column.lower().removesuffix('_time')}-column"
    table.refuses_merge("2026-03-01", [f"id,{column}", "1,a"], *KEY, naming=[column, way_out])


def test_null_keys_are_dropped_and_counted_on_request(table):
    load = ["id,state", "1,a", ",b", ",c"]
    table.refuses_merge("2026-03-01", load, *KEY, naming=["load.csv", "line 3", "--drop-null-keys"])
    summary = table.merge("2026-03-01", load, *KEY, "--drop-null-keys", "--json").json()
    assert (summary["new"], summary["dropped_null_keys"]) == (1, 2)


def test_empty_delta_records_its_day_and_may_start_a_table(table):
    table.merge("2026-03-01", ["id,state"], *KEY)
    assert table.loads() == [("2026-03-01", "delta", 0, 0, 0, 0, 0)]
    assert table.lines() == []
    assert list(table.types()) == ["id", "state", "start_time", "end_time"]


def test_table_may_be_all_key(table):
    table.merge("2026-03-01", ["user,role", "u1,admin", "u1,editor"], "--key", "user,role", "--snapshot")
    table.merge("2026-03-02", ["user,role", "u1,editor"], "--snapshot")
    assert table.lines() == ["u1,admin,2026-03-01,2026-03-01", "u1,editor,2026-03-01,9999-12-31"]


def test_keys_differ_by_case_and_trailing_space(table):
    table.merge("2026-03-01", ["id", "a", "A", "a "], *KEY)
    assert table.values("id") == [("A",), ("a",), ("a ",)]


def test_same_rows_again_change_no_data_file(orders):
    before = {file: file.read_bytes() for file in orders.files()}
    for day in reversed(tutorial.DAYS):
        orders.merge(day, tutorial.load(day))
    assert {file: file.read_bytes() for file in orders.files()} == before


def test_late_day_reports_and_logs_the_counts_of_an_in_order_build(lalian, orders):
    late = Table(lalian, "late")
    for day in ["2026-03-03", "2026-03-01", "2026-03-02"]:
        summary = late.merge(day, tutorial.load(day), "--key", "order_id", "--json").json()
    assert counts(summary) == (3, 2, 1, 0, 0)
    assert late.loads() == orders.loads()
    assert late.lines() == tutorial.ZIPPER


def test_rollback_forgets_what_the_dropped_loads_said(table):
    table.merge("2026-03-01", ["id,state", "1,a"], *KEY)
    table.merge("2026-03-03", ["id,state", "1,a"])
    table.run("rollback", "--to", "2026-03-02")
    table.merge("2026-03-02", ["id,state", "1,b"])
    assert table.lines() == ["1,a,2026-03-01,2026-03-01", "1,b,2026-03-02,9999-12-31"]
    assert table.days() == ["2026-03-01", "2026-03-02"]


def test_columns_and_wider_types_outlive_a_rollback(table):
    table.merge("2026-03-01", ["id,views", "1,5"], *KEY, "--types", "views=int")
    table.merge("2026-03-02", ["id,views,tier", "1,5000000000,gold"], "--types", "views=bigint")
    table.run("rollback", "--to", "2026-03-01")
    assert table.types()["views"] == "BIGINT"
    table.merge("2026-03-02", ["id,views", "1,5"])
    assert table.lines() == ["1,5,,2026-03-01,9999-12-31"]


def test_rollback_to_before_the_first_day_leaves_an_empty_table_with_its_options(orders):
    orders.run("rollback", "--to", "2026-02-01")
    assert orders.lines() == []
    assert orders.loads() == []
    for day in tutorial.DAYS:
        orders.merge(day, tutorial.load(day))
    assert orders.lines() == tutorial.ZIPPER


def test_rollback_to_the_last_day_changes_nothing(orders):
    orders.run("rollback", "--to", "2026-03-03")
    assert orders.lines() == tutorial.ZIPPER


def test_dry_run_of_a_rollback_changes_nothing(orders):
    before = orders.fingerprint()
    summary = orders.run("rollback", "--to", "2026-03-01", "--dry-run", "--json").json()
    assert summary["dropped_days"] == ["2026-03-02", "2026-03-03"]
    assert (summary["rows_removed"], summary["rows_reopened"]) == (7, 2)
    assert orders.fingerprint() == before
