"""Taking back a command with `undo`, or one load with `rollback --only`, also where a pipeline writes the table."""

import pytest

from support import tutorial
from support.model import add_days
from support.pipeline import ORDERS
from support.rows import csv_text
from support.servers import on_mysql_alone
from support.table import OPEN, Table

D0 = "2026-02-28"
D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
HEADER = "id,state"
KEY = ("--key", "id")

copied_or_in_place = pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=["copied", "in-place"])


def state(table):
    """The rows as DuckDB reads them, and the loads, of a table that passes its check."""
    table.run("check")
    return table.lines(), table.loads()


def undo(table, *flags):
    return table.run("undo", "--json", *flags).json()


def report(undone, rows_before, rows_after, *, dropped=(), restored=()):
    days = {"dropped_days": list(dropped), "restored_days": list(restored)}
    return {"undone": undone, **days, "rows_before": rows_before, "rows_after": rows_after, "warnings": []}


def adopt(lalian, table, *flags):
    old = csv_text(f"{HEADER},start_time,end_time", f"1,a,2026-02-01,{D0}", f"1,b,{D1},{OPEN}")
    lalian("adopt", table.path, lalian.write("old.csv", old), "--date", D1, *flags)


@copied_or_in_place
def test_merge_is_undone_and_the_next_undo_brings_it_back(table, flags):
    for day in (D1, D2):
        table.merge(day, tutorial.load(day), "--key", "order_id", *flags)
    before = state(table)
    table.merge(D3, tutorial.load(D3), *flags)
    after = state(table)
    assert after[0] == tutorial.ZIPPER

    assert undo(table) == report("merge", 10, 6, dropped=[D3])
    assert state(table) == before
    assert undo(table) == report("undo", 6, 10, restored=[D3])
    assert state(table) == after
    assert undo(table) == report("undo", 10, 6, dropped=[D3])
    assert state(table) == before

    table.merge(D3, tutorial.load(D3), *flags)
    assert state(table) == after


@copied_or_in_place
def test_undo_restores_the_load_that_a_wrong_file_replaced(orders, flags):
    before = state(orders)
    orders.merge(D2, [tutorial.HEADER, "30003,,,,,9,,"], *flags)
    assert state(orders) != before
    assert undo(orders)["undone"] == "merge"
    assert state(orders) == before


def test_undo_takes_back_an_added_and_a_widened_column(table):
    table.merge(D1, ["id,units", "1,5"], *KEY, "--types", "units=int")
    before = table.types(), state(table)
    table.merge(D2, ["id,units,note", "2,5000000000,new"], "--types", "units=bigint")
    undo(table)
    assert (table.types(), state(table)) == before


def test_undo_restores_the_notes_that_a_late_day_needs(table):
    table.merge(D1, [HEADER, "1,a"], *KEY)
    table.merge(D3, [HEADER, "1,a"])
    table.run("rollback", "--to", D1)
    undo(table)
    table.merge(D2, [HEADER, "1,b"])
    assert table.lines() == [f"1,a,{D1},{D1}", f"1,a,{D3},{OPEN}", f"1,b,{D2},{D2}"]


def test_merge_is_undone_together_with_its_compaction(table):
    for number in range(10):
        table.merge(add_days("2026-01-01", number), [HEADER, f"{number},a"], *KEY)
    before = state(table)
    table.merge(D1, [HEADER, "0,b"])
    after = state(table)
    assert len(table.files()) < 10, "the merge must have compacted the old days' files"

    assert undo(table) == report("merge", 11, 10, dropped=[D1])
    assert state(table) == before
    undo(table)
    assert state(table) == after


@copied_or_in_place
def test_rollback_is_undone(orders, flags):
    before = state(orders)
    orders.run("rollback", "--to", D1, *flags)
    assert undo(orders) == report("rollback", 3, 10, restored=[D2, D3])
    assert state(orders) == before


def test_undo_after_compact_takes_back_the_compaction_alone(orders):
    before, files = state(orders), len(orders.files())
    orders.run("compact", "--all")
    assert len(orders.files()) != files
    assert undo(orders) == report("compact", 10, 10)
    assert (state(orders), len(orders.files())) == (before, files)


def test_commands_that_changed_nothing_do_not_count(orders):
    orders.merge(D3, tutorial.load(D3))
    orders.merge(D4, tutorial.load(D1), "--dry-run")
    orders.refuses_merge(D4, ["order_id", "30001"], naming=["--allow-missing-columns"])
    orders.run("rollback", "--to", D3)
    assert orders.run("compact", "--json").json()["files_rewritten"] == 0
    assert undo(orders) == report("merge", 10, 6, dropped=[D3])


def test_dry_run_reports_the_undo_and_changes_nothing(orders):
    before = orders.fingerprint()
    assert undo(orders, "--dry-run") == report("merge", 10, 6, dropped=[D3])
    assert D3 in orders.run("undo", "--dry-run").stdout
    assert orders.fingerprint() == before
    assert undo(orders) == report("merge", 10, 6, dropped=[D3])


def test_undone_first_merge_leaves_an_empty_table_and_can_be_brought_back(table):
    table.merge(D1, [HEADER, "1,a", "2,a"], *KEY)
    before = state(table)
    assert undo(table) == report("merge", 2, 0, dropped=[D1])
    assert state(table) == ([], [])
    assert table.shown("--all") == []
    assert undo(table) == report("undo", 0, 2, restored=[D1])
    assert state(table) == before


def test_undone_first_merge_lets_the_next_give_other_options(table):
    table.merge(D1, [HEADER, "1,a", "2,b"], *KEY)
    undo(table)
    table.merge(D1, ["sku,price", "tea,1"], "--key", "sku", "--open-end", "null")
    table.merge(D2, ["sku,price", "tea,2"])
    assert state(table)[0] == [f"tea,1,{D1},{D1}", f"tea,2,{D2},"]


def test_undone_first_merge_makes_room_for_adopt(lalian, table):
    table.merge(D2, [HEADER, "1,a"], "--key", "state")
    undo(table)
    adopt(lalian, table, *KEY)
    table.merge(D2, [HEADER, "1,c"])
    assert state(table)[0] == [f"1,a,2026-02-01,{D0}", f"1,b,{D1},{D1}", f"1,c,{D2},{OPEN}"]


def test_adopt_is_undone_and_done_again_with_another_key(lalian, table):
    adopt(lalian, table, "--key", "id,state")
    assert undo(table) == report("adopt", 2, 0, dropped=[D1])
    assert state(table) == ([], [])
    adopt(lalian, table, *KEY)
    table.merge(D2, [HEADER, "1,c"])
    assert table.slice(D2) == ["1,c"]


def test_undo_names_a_replaced_file_that_is_gone(table):
    table.merge(D1, [HEADER, "1,a"], *KEY)
    table.merge(D2, [HEADER, "1,b"])
    before = state(table)
    (replaced,) = table.path.glob("_lalian/retired/*")
    replaced.unlink()
    table.refuses("undo", table.path, naming=[replaced.stem])
    assert state(table) == before


def test_undo_makes_no_table_where_there_is_none(lalian, table):
    lalian.refuses("undo", table.path, naming=["no table"])
    assert table.records() == []


def test_rollback_of_every_load_warns_and_names_undo(orders):
    before = state(orders)
    assert "undo" in orders.lalian.without_folder(orders.run("rollback", "--to", D0).stderr)
    assert state(orders) == ([], [])
    assert undo(orders) == report("rollback", 0, 10, restored=[D1, D2, D3])
    assert state(orders) == before

    (warning,) = orders.run("rollback", "--to", D0, "--json").json()["warnings"]
    assert "undo" in orders.lalian.without_folder(warning)


def test_rollback_that_leaves_a_load_has_no_warnings(orders):
    outcome = orders.run("rollback", "--to", D1, "--json")
    assert outcome.json() == {"to": D1, "dropped_days": [D2, D3], "rows_removed": 7, "rows_reopened": 2}
    assert outcome.stderr == ""


# Each day's rows and flags. The 2nd repeats a key, and the snapshot of the 3rd repeats one and deletes another.
LOADS = {
    D1: (["1,a", "2,a", "3,a"], []),
    D2: (["1,b", "2,a", "4,a"], []),
    D3: (["1,b", "2,b", "4,a"], ["--snapshot"]),
    D4: (["1,a", "2,b", "3,a"], []),
}


def build(table, days):
    for day in days:
        rows, flags = LOADS[day]
        table.merge(day, [HEADER, *rows], *KEY, *flags)
    return table


@copied_or_in_place
@pytest.mark.parametrize("day", LOADS)
def test_table_without_one_load_equals_a_clean_build_without_it(lalian, table, day, flags):
    before = state(build(table, LOADS))
    clean = build(Table(lalian, "clean"), [other for other in LOADS if other != day])
    table.run("rollback", "--only", day, *flags)
    assert (state(table)[0], table.days()) == (clean.lines(), clean.days())

    undone = undo(table)
    assert (undone["undone"], undone["restored_days"]) == ("rollback", [day])
    assert state(table) == before


def test_dropped_load_is_a_missing_day_that_can_be_merged_again(orders):
    orders.run("rollback", "--only", D2)
    assert orders.run("log", "--json").json()["missing_days"] == [{"from": D2, "to": D2}]
    orders.merge(D2, tutorial.load(D2))
    assert orders.lines() == tutorial.ZIPPER


def test_only_counts_its_rows_and_a_dry_run_changes_none(orders):
    counted = {"only": D2, "rows_added": 0, "rows_ended": 1, "rows_removed": 3}
    before = orders.fingerprint()
    assert orders.run("rollback", "--only", D2, "--dry-run", "--json").json() == counted
    assert orders.fingerprint() == before
    assert orders.run("rollback", "--only", D2, "--json").json() == counted
    assert len(orders.lines()) == 7


def test_only_refuses_a_day_with_no_load(table):
    build(table, [D1, D3])
    for day in (D0, D2, D4):
        table.refuses("rollback", table.path, "--only", day, naming=[day])


def test_only_refuses_an_adopted_day(lalian, table):
    adopt(lalian, table, *KEY)
    table.merge(D2, [HEADER, "1,c"])
    table.refuses("rollback", table.path, "--only", D1, naming=[D1])


def test_only_refuses_the_first_day_of_a_table_whose_rows_start_earlier(table):
    table.merge(D1, ["id,since", "1,2026-01-01"], *KEY, "--start-from", "since")
    table.merge(D2, ["id,since", f"2,{D2}"])
    table.refuses("rollback", table.path, "--only", D1, naming=[D1])
    table.run("rollback", "--only", D2)
    assert table.lines() == [f"1,2026-01-01,2026-01-01,{OPEN}"]


@pytest.mark.parametrize("flags", [[], ["--to", D1, "--only", D2]], ids=["neither", "both"])
def test_rollback_needs_exactly_one_of_to_and_only(orders, flags):
    before = orders.fingerprint()
    message = orders.run("rollback", *flags, code=2).stderr
    assert "--to" in message
    assert "--only" in message
    assert orders.fingerprint() == before


def set_status(source, status, day):
    source.put("orders", [(1, status, f"{D1} 10:00:00", f"{day} 11:00:00")])


@pytest.fixture(params=[ORDERS, {"name": "orders", "key": ["id"]}], ids=["deltas", "snapshots"])
def piped(request, pipeline, source):
    """A table that took three nightly runs. MySQL no longer has what they read."""
    pipeline.configure(request.param)
    for day, status in [(D1, "unpaid"), (D2, "paid"), (D3, "sent")]:
        set_status(source, status, day)
        pipeline.run(day)
    set_status(source, "lost", D3)
    return pipeline.table()


def assert_next_run_merges_from_ods(lalian, days):
    lines = lalian("run", "--to", D3, "--json").json_lines()
    assert [(line["day"], line["extracted"]) for line in lines if line["status"] == "merged"] == [
        (day, False) for day in days
    ]


# A command, and the days that it drops.
DROPS = {
    "undo": (["undo"], [D3]),
    "later-days": (["rollback", "--to", D1], [D2, D3]),
    "every-day": (["rollback", "--to", D0], [D1, D2, D3]),
    "first-day": (["rollback", "--only", D1], [D1]),
    "middle-day": (["rollback", "--only", D2], [D2]),
}


@on_mysql_alone
@pytest.mark.parametrize(("command", "days"), DROPS.values(), ids=DROPS)
def test_days_dropped_from_a_pipelines_table_come_back_from_ods(lalian, piped, command, days):
    outcome = piped.run(*command, "--json")
    assert "ODS" in outcome.stderr
    assert any("ODS" in warning for warning in outcome.json()["warnings"])
    assert piped.days() == [day for day in (D1, D2, D3) if day not in days]

    assert_next_run_merges_from_ods(lalian, days)
    assert piped.lines("start_time, end_time, status") == [f"{D1},{D1},unpaid", f"{D2},{D2},paid", f"{D3},{OPEN},sent"]
    piped.run("check")


@on_mysql_alone
def test_undone_re_extraction_comes_back_from_ods(lalian, pipeline, source, piped):
    pipeline.run(D3, "--re-extract")
    set_status(source, "found", D3)
    assert "ODS" in piped.run("undo").stderr
    assert piped.slice(D3, "status") == ["sent"]
    assert_next_run_merges_from_ods(lalian, [D3])
    assert piped.slice(D3, "status") == ["lost"]


@on_mysql_alone
@pytest.mark.parametrize("in_place", [False, True], ids=["copied", "in-place"])
def test_run_of_several_days_is_undone_whole(lalian, pipeline, source, in_place):
    pipeline.configure({**ORDERS, "in_place": in_place})
    table = pipeline.table()
    source.put("orders", [(2, "unpaid", f"{D1} 10:00:00", None)])
    pipeline.run(D1)
    before = state(table)
    # Each day ends a row of the first day's file.
    source.put("orders", [(key, "paid", f"{D1} 10:00:00", f"{day} 09:00:00") for key, day in [(1, D2), (2, D3)]])
    lalian("run", "--to", D3)
    after = state(table)
    assert lalian("run", "--to", D3, "--json").json()["status"] == "up_to_date"

    undone = undo(table)
    assert undone | {"warnings": []} == report("merge", 4, 2, dropped=[D2, D3])
    assert state(table) == before
    assert undo(table)["restored_days"] == [D2, D3]
    assert state(table) == after


@on_mysql_alone
def test_undone_first_run_comes_back_from_ods(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    lalian("run", "--from", D1, "--to", D3)
    before = state(pipeline.table())
    source.execute("delete from orders")
    assert undo(pipeline.table())["dropped_days"] == [D1, D2, D3]
    assert state(pipeline.table()) == ([], [])
    assert_next_run_merges_from_ods(lalian, [D1, D2, D3])
    assert state(pipeline.table()) == before
