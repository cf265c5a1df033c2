"""The worked example of 徐老师's data-warehouse course on imooc: seven orders, three days, and their zipper."""

import duckdb

from support.rows import connect, parse_csv

HEADER = "order_id,order_date,user_id,order_money,order_type,order_status,pay_id,update_time"
COLUMNS = HEADER.split(",")
DAYS = ["2026-03-01", "2026-03-02", "2026-03-03"]

ZIPPER = [
    "30001,2026-03-01 10:10:10,10096,200.0,1,0,,,2026-03-01,2026-03-02",
    "30001,2026-03-01 10:10:10,10096,200.0,1,1,40004,2026-03-03 11:11:11,2026-03-03,9999-12-31",
    "30002,2026-03-01 10:10:10,10096,200.0,1,0,,,2026-03-01,2026-03-01",
    "30002,2026-03-01 10:10:10,10096,200.0,1,1,40002,2026-03-02 11:11:11,2026-03-02,9999-12-31",
    "30003,2026-03-01 10:10:10,10096,200.0,1,1,40001,2026-03-01 11:11:11,2026-03-01,9999-12-31",
    "30004,2026-03-02 10:10:10,10096,200.0,1,0,,,2026-03-02,2026-03-02",
    "30004,2026-03-02 10:10:10,10096,200.0,1,1,40005,2026-03-03 11:11:11,2026-03-03,9999-12-31",
    "30005,2026-03-02 10:10:10,10096,200.0,1,1,40003,2026-03-02 11:11:11,2026-03-02,9999-12-31",
    "30006,2026-03-03 10:10:10,10096,200.0,1,1,40006,2026-03-03 11:11:11,2026-03-03,9999-12-31",
    "30007,2026-03-03 10:10:10,10096,200.0,1,0,,,2026-03-03,9999-12-31",
]

MYSQL_TABLE = """
    create table user_order (
        order_id bigint primary key, order_date datetime, user_id bigint, order_money double,
        order_type int, order_status int, pay_id bigint, update_time datetime
    )
"""

# A left join closes the open rows of the day's orders, and a union adds the day's rows.
_NIGHTLY_SQL = """
    create or replace table zip as
    select zip.* replace (
        case when today.order_id is not null and zip.end_time = '9999-12-31'
        then (date '{day}' - 1)::varchar else zip.end_time end as end_time
    )
    from zip left join today on zip.order_id = today.order_id
    union all
    select *, '{day}', '9999-12-31' from today
"""


def changes(day: str) -> list[str]:
    """The day's new and changed orders, as CSV lines."""
    versions = (line.rsplit(",", 2) for line in ZIPPER)
    return [order for order, start, _ in versions if start == day]


def load(day: str) -> list[str]:
    return [HEADER, *changes(day)]


def zip_with_sql(days: list[str]) -> duckdb.DuckDBPyConnection:
    """A DuckDB whose table `zip` is what the course's SQL makes when it is run for these days in turn."""
    database = connect()
    database.execute(MYSQL_TABLE.replace("user_order", "today").replace("datetime", "varchar"))
    database.execute("create table zip as select *, '' as start_time, '' as end_time from today")
    for day in days:
        database.execute("delete from today")
        database.executemany("insert into today values (?, ?, ?, ?, ?, ?, ?, ?)", parse_csv("\n".join(changes(day))))
        database.execute(_NIGHTLY_SQL.format(day=day))
    return database
