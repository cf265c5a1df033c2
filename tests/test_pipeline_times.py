"""Every kind of time column cuts days at the pipeline's midnight, by ranges that MySQL can find in an index."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from support.model import add_days
from support.pipeline import ORDERS
from support.servers import on_mysql_alone

D1, D2, D3 = "2026-03-01", "2026-03-02", "2026-03-03"
SHANGHAI = "Asia/Shanghai"

# Each kind's type in MySQL, and how it holds a moment. TIMESTAMPs are written in a session at UTC.
KINDS = {
    "datetime": ("datetime(3)", lambda moment: moment.replace(tzinfo=None)),
    "timestamp": ("timestamp(3) null", lambda moment: moment.astimezone(ZoneInfo("UTC")).replace(tzinfo=None)),
    "date": ("date", lambda moment: moment.date()),
    "seconds": ("int unsigned", lambda moment: int(moment.timestamp())),
    "milliseconds": ("bigint", lambda moment: round(moment.timestamp() * 1000)),
    "text": ("varchar(19)", lambda moment: f"{moment:%Y-%m-%d %H:%M:%S}"),
}


def create_orders(database, kind, zone):
    """Gives the function that turns a wall-clock time in the zone into a value of the time columns."""
    mysql_type, hold = KINDS[kind]
    times = f"created {mysql_type}, modified {mysql_type}, key (created), key (modified)"
    database.execute(f"create table orders (id int primary key, status varchar(40), {times})")
    database.execute("set time_zone = '+00:00'")
    return lambda time: hold(datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(zone)))


def check_edges(pipeline, database, kind, zone, day):
    """Rows at the first and last moment of a day, and just outside it, each land on their own day."""
    before, after = add_days(day, -1), add_days(day, 1)
    at = create_orders(database, kind, zone)
    pipeline.configure(ORDERS, time_zone=zone, lookback=0)
    pipeline.run(add_days(day, -2))
    times = [f"{before} 23:59:59.999", f"{day} 00:00:00", f"{day} 23:59:59.999", f"{after} 00:00:00"]
    database.put("orders", [(number, time[:10], at(time), None) for number, time in enumerate(times)])
    database.put("orders", [(number, time[:10], at("2020-01-01"), at(time)) for number, time in enumerate(times, 4)])
    lines = pipeline.lalian("run", "--to", after, "--json").json_lines()
    assert [(line["read"], line["later_rows"]) for line in lines] == [(2, 0), (4, 0), (2, 0)]
    assert pipeline.table().lines("status, start_time") == sorted(f"{time[:10]},{time[:10]}" for time in times * 2)


@pytest.mark.parametrize("kind", KINDS)
def test_day_runs_from_midnight_to_midnight_in_the_pipelines_zone(lalian, pipeline, database, kind):
    lalian.env["TZ"] = "America/Los_Angeles"
    check_edges(pipeline, database, kind, SHANGHAI, D2)


@pytest.mark.parametrize("kind", ["timestamp", "seconds"])
@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"], ids=["23-hours", "25-hours"])
def test_day_on_which_the_clocks_change_is_whole(pipeline, database, kind, day):
    check_edges(pipeline, database, kind, "Europe/Berlin", day)


@on_mysql_alone
def test_lookback_on_a_date_column_reads_the_whole_day_before(pipeline, database):
    create_orders(database, "date", SHANGHAI)
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    database.put("orders", [(1, "late", D1, None), (2, "too old", "2026-02-28", None)])
    pipeline.run(D2)
    assert pipeline.table().lines("status") == ["late"]


@on_mysql_alone
def test_seconds_and_milliseconds_may_share_a_column_and_zero_means_never(pipeline, database):
    at = create_orders(database, "milliseconds", "UTC")
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    noon = at(f"{D2} 12:00:00")
    database.put("orders", [(1, "ms", noon, 0), (2, "s", noon // 1000, 0), (3, "later", at(D3) // 1000, 0)])
    assert pipeline.report(D2)["later_rows"] == 0
    assert pipeline.table().lines("status") == ["ms", "s"]


@on_mysql_alone
def test_row_with_no_time_at_all_is_read_every_day(pipeline, source):
    pipeline.configure({"name": "orders", "key": ["id"], "modified": "modified"})
    pipeline.run(D1)
    source.put("orders", [(2, "new", f"{D2} 10:00:00", None)])
    pipeline.run(D2)
    assert pipeline.table().lines("id, start_time") == [f"1,{D1}", f"2,{D2}"]


@on_mysql_alone
@pytest.mark.parametrize(
    ("mysql_type", "value"),
    [
        ("int", "20260301"),
        ("bigint", "20260301100000"),
        ("bigint", "1772359200000000"),
        ("varchar(30)", "2026/03/01 10:00"),
        ("varchar(30)", "2026-03-01T10:00:00Z"),
        ("time", "10:00:00"),
    ],
)
def test_time_column_that_no_range_would_match_is_refused(pipeline, database, mysql_type, value):
    database.execute(f"create table orders (id int primary key, touched {mysql_type})")
    database.put("orders", [(1, value)])
    pipeline.configure({"name": "orders", "key": ["id"], "modified": "touched"})
    pipeline.refuses_run(D1, naming=["touched", "time column"])


@pytest.mark.parametrize("kind", ["datetime", "timestamp", "date", "seconds", "milliseconds"])
def test_days_query_finds_its_rows_in_the_indexes(pipeline, database, kind):
    at = create_orders(database, kind, SHANGHAI)
    pipeline.configure(ORDERS, time_zone=SHANGHAI)
    pipeline.run(D1)
    days = [add_days(D2, -(number % 1000)) for number in range(5000)]
    # Half of the rows were never modified, as where the time is NULL on a new row.
    database.put("orders", [(n, "x", at(day), at(day) if n % 2 else None) for n, day in enumerate(days)])
    database.execute("analyze table orders")
    with database.overhearing() as heard:
        pipeline.run(D2)
    (query,) = {sql for sql in heard if "`status`" in sql and " where " in sql}
    traditional = "format = traditional" if database.server.flavour == "mysql" else ""
    (plan,) = database.execute(f"explain {traditional} {query}")
    assert "index_merge" in plan, json.dumps(plan, default=str)


@on_mysql_alone
def test_init_warns_of_each_time_column_that_leads_no_index(pipeline, source):
    source.execute("alter table orders add key (created), add key (status, modified)")
    (warning,) = pipeline.init("--json").json()["warnings"]
    assert "has no index" in warning
    assert warning.endswith(": orders.modified")
