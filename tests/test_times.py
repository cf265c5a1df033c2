"""Versions within a day, and many days in one merge."""

import random
from datetime import datetime, timedelta

import pytest

from support.model import add_days
from support.rows import csv_text, query
from support.table import Table, counts

D1, D2, D3 = "2026-03-01", "2026-03-02", "2026-03-03"
HEADER = "id,status,at"
TIMES = ("--key", "id", "--changed-at", "at")
NEVER = "9999-12-31 23:59:59"
SHORT = ("--columns", "id,status,start_time,end_time")
AFTERNOON = [HEADER, f"1,created,{D1} 13:00", f"1,paid,{D1} 14:00:00.5", f"1,shipped,{D1} 17:00"]


@pytest.fixture
def order(table):
    assert counts(table.merge(D1, AFTERNOON, *TIMES, "--json").json()) == (3, 1, 2, 0, 0)
    return table


def test_show_and_diff_take_a_time_and_a_bare_day_means_its_end(order):
    for moment, status in [("12:59", []), ("14:00", ["created"]), ("14:00:00.5", ["paid"]), ("", ["shipped"])]:
        assert order.shown("--as-of", f"{D1} {moment}", "--columns", "status") == status
    change = order.run("diff", f"{D1}T13:30", D1, "--json").json()
    assert change["columns"] == {"status": {"from": "created", "to": "shipped"}}
    order.refuses("show", order.path, "--as-of", f"{D1} 25:00", naming=["25:00", "09:30:00"])


def test_a_daily_table_refuses_a_time(orders):
    orders.refuses("show", orders.path, "--as-of", f"{D1} 12:00", naming=["one version a day", "--changed-at"])


@pytest.mark.parametrize(("timestamps", "kind"), [("native", "TIMESTAMP"), ("string", "VARCHAR")])
def test_bounds_follow_timestamps_and_survive_new_tails(table, timestamps, kind):
    table.merge(D1, AFTERNOON, *TIMES, "--timestamps", timestamps)
    table.merge(D2, [HEADER, f"1,done,{D2} 08:00:00.000001"], "--in-place")
    assert table.types()["start_time"] == table.types()["end_time"] == kind
    assert table.at(f"{D2} 08:00:00", "status") == ["shipped"]
    assert table.lines("status, end_time", f"start_time > '{D2} 08:00:00'") == [f"done,{NEVER}"]
    table.run("check")


@pytest.mark.parametrize(
    ("row", "naming"),
    [
        (f"1,a,{D3} 00:00", ["line 3", f"{D3} 00:00:00", "--date-from"]),
        ("1,a,03/02/2026 10:00", ["line 3", "column at", "ambiguous"]),
        (f"1,a,{D2} 10:00+08:00", ["line 3", "time zone"]),
        (f"2,b,{D2} 9:00", ['id="2"', f"at {D2} 09:00:00", "--order-by"]),
    ],
)
def test_a_row_that_has_no_place_in_the_day_is_refused(order, row, naming):
    order.refuses_merge(D2, [HEADER, f"2,a,{D2} 09:00", row], naming=naming)


@pytest.mark.parametrize(
    "flags", [("--interval", "closed"), ("--day-format", "date"), ("--open-end", "9999-99-99"), ("--key", "at")]
)
def test_options_that_times_cannot_have_are_refused(table, flags):
    table.refuses_merge(D1, AFTERNOON, *TIMES, *flags, naming=[flags[0]])


def test_a_table_keeps_its_kind_and_its_column_of_times(lalian, order):
    for change in ("--track", "--drop", "--retire"):
        order.refuses("alter", order.path, change, "at", naming=["--changed-at"])
    order.refuses_merge(D2, ["id,status", "1,x"], naming=["lacks at"])
    daily = Table(lalian, "daily")
    daily.merge(D1, AFTERNOON[:2], "--key", "id")
    daily.refuses_merge(D2, AFTERNOON[:2], *TIMES, naming=["--changed-at unset"])


def test_an_export_is_partitioned_by_the_day_of_the_end_and_compares_equal(lalian, order):
    order.run("export", "out", "--format", "text", "--partition-by-end")
    assert sorted(path.name for path in lalian.folder.glob("out/dt=*")) == [f"dt={D1}", "dt=9999-12-31"]
    order.run("compare", "out", "--columns", f"{HEADER},start_time,end_time")


def test_compare_names_the_first_moment_of_a_difference(lalian, order):
    other = Table(lalian, "other")
    other.merge(D1, [line for line in AFTERNOON if "paid" not in line], *TIMES)
    (difference,) = order.run("compare", other.path, "--json", code=1).json()["differences"]
    assert (difference["day"], difference["time"]) == (D1, f"{D1} 14:00:00.5")


def test_adopting_times_as_days_is_not_silent(lalian, table):
    file = lalian.write("old.csv", csv_text(f"{HEADER},start_time,end_time", f"1,a,,{D1} 13:00:00,{NEVER}"))
    flags = [file, "--key", "id", "--date", D2]
    assert "--changed-at" in table.run("adopt", *flags, "--dry-run").stderr
    assert table.run("adopt", *flags, "--changed-at", "at").stderr == ""
    assert table.shown(*SHORT) == [f"1,a,{D1} 13:00:00,{NEVER}"]


def changes(seed, days):
    draw = random.Random(seed)
    moments = draw.sample(range(len(days) * 24), k=len(days) * 12)
    start = datetime.fromisoformat(days[0])
    rows = [(draw.randrange(5), draw.choice("aab"), start + timedelta(hours=hour)) for hour in moments]
    return [f"{key},{status},{at},{draw.choice('UUUUD')}" for key, status, at in rows]


@pytest.mark.parametrize("kind", [(), ("--snapshot",)])
@pytest.mark.parametrize("seed", range(2))
def test_each_slice_is_the_daily_tables_and_one_merge_gives_what_many_do(lalian, seed, kind):
    days = [add_days(D1, number) for number in range(5)]
    rows, header = changes(seed, days), f"{HEADER},op"
    common = ("--key", "id", "--deleted-when", "op=D", "--allow-mass-delete", *kind)
    tables = []
    for name, options in [("timed", ("--changed-at", "at")), ("daily", ("--order-by", "at", "--ignore", "at"))]:
        by_day, at_once = Table(lalian, name), Table(lalian, f"{name}_at_once")
        for day in random.Random(seed).sample(days, k=len(days)):
            by_day.merge(day, [header, *(row for row in rows if day in row)], *common, *options)
        summary = at_once.merge("", [header, *rows], "--date-from", "at", *common, *options, "--json").json()
        assert (summary["first_day"], summary["day"], summary["loads"]) == (days[0], days[-1], 5)
        assert (at_once.lines(), at_once.loads(), len(at_once.records())) == (by_day.lines(), by_day.loads(), 1)
        tables.append(by_day)
    timed, daily = tables
    assert len(timed.lines()) > len(daily.lines())
    for day in days:
        assert timed.at(f"{day} 23:59:59.999999", "id, status") == daily.slice(day, "id, status")
    timed.run("compare", daily.path)
    daily.run("compare", timed.path)


def test_partition_folders_give_the_days_of_snapshots(lalian, table):
    for day, rows in [(D1, ["1,a", "2,a"]), (D2, ["1,a"]), (D3, ["1,b", "2,a"])]:
        lalian.write(f"ods/dt={day}/part.csv", csv_text("id,status", *rows))
    flags = ("--key", "id", "--snapshot", "--date-from", "dt")
    assert "--exclude dt" in table.merge("", lalian.folder / "ods", *flags, "--dry-run").stderr
    outcome = table.merge("", lalian.folder / "ods", *flags, "--exclude", "dt")
    assert outcome.output == f"{D1} to {D3}, 3 loads: read 5, new 3, changed 1, unchanged 1, deleted 1\n"
    assert table.lines() == [f"1,a,{D1},{D2}", f"1,b,{D3},9999-12-31", f"2,a,{D1},{D1}", f"2,a,{D3},9999-12-31"]
    assert table.run("undo", "--json").json()["dropped_days"] == [D1, D2, D3]


@pytest.mark.parametrize(
    ("rows", "flags", "naming"),
    [
        ([f"1,a,{D1}", "2,a,"], (), ["line 3", "no day"]),
        ([f"1,a,{D1}", "2,a,9999-12-31"], (), ["line 3", "open end"]),
        ([], (), ["no rows", "--date"]),
        ([f"1,a,{D1}", f"1,b,{D1}", f"1,b,{D2}"], (), [f"on {D1}", "differ"]),
        ([f"1,a,{D1}", f"2,a,{D2}", f"2,a,{D3}"], ("--snapshot",), [f"snapshot of {D2}", "1 of the 1"]),
    ],
)
def test_one_bad_day_refuses_them_all(table, rows, flags, naming):
    table.refuses_merge("", [HEADER, *rows], "--key", "id", "--date-from", "at", *flags, naming=naming)


def test_a_key_with_more_versions_than_a_task_holds(lalian, table):
    def load(name, status):
        time = f"timestamp '{D2}' + to_seconds(range)"
        rows = f'select 7 id, {status} status, {time} as "at" from range(60000) order by hash(range)'
        query(f"copy ({rows}) to '{lalian.folder / name}'")
        return lalian.folder / name

    def merged(day, load):
        summary = table.merge(day, load, *TIMES, "--memory", "64MB", "--json").json()
        return summary["rows_added"], summary["rows_ended"], summary["rows_removed"]

    pairs = load("pairs.parquet", "range // 2")
    assert merged(D2, pairs) == (30000, 0, 0)
    assert len(table.files()) == 1
    assert merged(D2, pairs) == (0, 0, 0)
    assert merged(D2, load("all.parquet", "range")) == (59999, 1, 29999)
    assert len(table.files()) > 1
    assert merged(D1, [HEADER, f"7,0,{D1} 10:00"]) == (1, 0, 1)
    assert table.values("count(*), sum(status), max(start_time)::varchar") == [(60000, 1799970000, f"{D2} 16:39:59")]
    assert table.shown("--all", "--columns", "status", "--memory", "64MB") == list(map(str, range(60000)))
    table.run("check", "--memory", "64MB")
    table.run("rollback", "--only", D2, "--memory", "64MB")
    assert table.lines("status, end_time") == [f"0,{NEVER}"]
