"""`versions = "all"`: a version for each commit. `SELECT` between two commits is the oracle."""

import random
import shutil

import pytest

from support.calendar import ORDERS
from support.model import add_days
from support.pipeline import ORDERS as POLLED
from support.servers import on, on_mysql_alone

ENTRY = {"name": "orders", "key": ["id"], "max_delete": 1.0, "versions": "all"}
COLUMNS = "id, buyer, seller"


def begin(calendar, entry=ENTRY, **top):
    calendar.execute(*ORDERS)
    calendar.configure(entry, top=top)
    calendar.night()
    return calendar.pipeline.table()


def random_change(draw):
    key, name = draw.randint(1, 5), draw.choice("ab")
    return draw.choice(
        [
            f"insert ignore into orders values ({key}, '{name}', 'new')",
            f"update orders set buyer = '{name}' where id >= {key}",
            f"update ignore orders set id = {draw.randint(1, 5)} where id = {key}",
            f"delete from orders where id = {key}",
        ]
    )


@pytest.mark.parametrize(("flavour", "form"), [("mysql", "parquet"), ("mysql57", "text"), ("mariadb", "parquet")])
def test_the_table_at_any_moment_is_what_select_gave_then(calendar, form):
    timestamps = {"timestamps": "string"} if form == "text" else {}
    table = begin(calendar, ENTRY | timestamps, ods={"format": form})
    draw, seen = random.Random(7), {}
    for day in range(3):
        for hour in range(10, 22):
            calendar.at(f"{hour}:00:00")
            changes = [random_change(draw) for _ in range(draw.randint(1, 3))]
            calendar.execute("begin", *changes, "commit" if draw.random() < 0.85 else "rollback")
            seen[f"{calendar.today} {hour}:30:00"] = calendar.database.lines("orders")
        calendar.midnight()
        if day > 0:
            calendar.run()
    assert {moment: table.at(moment, COLUMNS) for moment in seen} == seen
    assert calendar.lalian("verify", "--json").json()["differing_keys"] == 0

    rows = table.lines()
    shutil.rmtree(table.path)
    calendar.run()
    assert table.lines() == rows


@on("mysql")
def test_a_transaction_makes_one_version_at_its_commit_however_large(calendar):
    table = begin(calendar)
    day = calendar.today
    calendar.execute("begin", *(f"update orders set buyer = 'try {number}' where id = 1" for number in range(3)))
    # More images than are held until a commit.
    calendar.execute(
        "set cte_max_recursion_depth = 60000",
        "insert into orders with recursive n as (select 10 i union all select i + 1 from n where i < 50009) "
        "select i, 'many', 'many' from n",
    )
    calendar.at("11:00:00")
    calendar.execute("commit")
    calendar.at("10:00:00")
    calendar.execute("update orders set buyer = 'last' where id = 1")
    calendar.night()
    starts = table.values("start_time::varchar, count(*) over (partition by start_time), buyer")
    assert {(start[:16], count, buyer) for start, count, buyer in starts if start >= day} == {
        (f"{day} 11:00", 50001, "last"),
        (f"{day} 11:00", 50001, "many"),
    }
    assert calendar.pipeline.ods_lines(day, columns="distinct lalian_commit_time") == [starts[-1][0]]


@on("mysql")
def test_a_fix_keeps_the_days_versions_and_comes_last(calendar):
    table = begin(calendar, ENTRY | {"verify_every": "1d"})
    day = calendar.today
    calendar.execute("update orders set buyer = 'logged' where id = 1", "set sql_log_bin = 0")
    calendar.execute("update orders set buyer = 'hidden' where id = 1", "delete from orders where id = 2")
    calendar.execute("set sql_log_bin = 1")
    assert calendar.night()[0]["verification"]["differing_keys"] == 2
    assert table.at(f"{day} 23:59:59.999998", "buyer") == ["bo", "cy", "logged"]
    assert table.at(f"{day} 23:59:59.999999", "buyer") == ["cy", "hidden"]
    rows = table.lines()
    table.run("rollback", "--to", add_days(day, -1))
    calendar.run()
    assert table.lines() == rows


@on("mysql")
def test_the_hour_that_repeats_keeps_its_first_round_and_the_end_of_its_second(calendar):
    year = int(calendar.today[:4]) + 1
    sundays = "select makedate(%s, 1) + interval 10 month + interval (6 - weekday(concat(%s, '-11-01'))) day"
    day = str(calendar.database.execute(sundays, year, year)[0][0])

    def at(moment):
        calendar.database.server.set_clock(moment)
        calendar.lalian.set_clock(moment)

    calendar.execute(*ORDERS)
    calendar.pipeline.configure(ENTRY, time_zone="America/New_York", capture="binlog")
    at(f"{day} 00:05:00-04:00")
    calendar.run()
    for time, buyer in [("01:40-04", "first"), ("01:10-05", "lost"), ("01:50-05", "second"), ("02:30-05", "after")]:
        at(f"{day} {time[:5]}:00{time[5:]}:00")
        calendar.execute(f"update orders set buyer = '{buyer}' where id = 1")
    at(f"{add_days(day, 1)} 00:05:00-05:00")
    calendar.run()
    found = calendar.pipeline.table().lines("strftime(start_time, '%H:%M'), buyer", "id = 1")
    assert found == ["00:00,ann", "01:40,first", "01:59,second", "02:30,after"]


@on("mysql")
def test_another_setting_holds_the_merges_and_costs_no_version(calendar):
    table = begin(calendar)
    calendar.configure(ENTRY | {"versions": "daily"})
    calendar.execute("update orders set buyer = 'x' where id = 1", "update orders set buyer = 'y' where id = 1")
    calendar.midnight()
    assert 'versions = "all"' in calendar.run(code=1).json()["error"]
    calendar.configure(ENTRY)
    calendar.run()
    assert table.lines("buyer", "id = 1") == ["ann", "x", "y"]


@on_mysql_alone
def test_a_polled_row_that_has_changed_again_takes_effect_in_the_days_last_second(source, pipeline):
    pipeline.configure(dict(POLLED) | {"changed_at": "modified"})
    pipeline.run("2026-03-01")
    rows = [(1, "paid", "2026-03-01 10:00", "2026-03-02 09:30"), (2, "paid", "2026-03-02 23:00", "2026-03-03 00:05")]
    source.put("orders", rows)
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("id, start_time", "status = 'paid'") == [
        "1,2026-03-02 09:30:00",
        "2,2026-03-02 23:59:59",
    ]
