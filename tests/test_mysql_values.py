"""Every MySQL column type keeps its exact value on the way to the zipper table."""

import struct
from datetime import date, datetime
from decimal import Decimal

import pytest

POINT = struct.pack("<IBIdd", 0, 1, 1, 1.0, 2.0)


def same(*values):
    return [(value, value) for value in values]


# For each MySQL type: DuckDB's name for the table's column, and pairs of what goes in and what must come out.
TYPES = {
    "tinyint": ("TINYINT", same(-128, 127)),
    "tinyint(1)": ("TINYINT", same(0, 2)),
    "smallint": ("SMALLINT", same(-32768, 32767)),
    "mediumint": ("INTEGER", same(-(2**23), 2**23 - 1)),
    "int": ("INTEGER", same(-(2**31), 2**31 - 1)),
    "bigint": ("BIGINT", same(-(2**63), 2**63 - 1)),
    "tinyint unsigned": ("SMALLINT", same(0, 255)),
    "smallint unsigned": ("INTEGER", same(0, 65535)),
    "int unsigned": ("BIGINT", same(0, 2**32 - 1)),
    "int(5) unsigned zerofill": ("BIGINT", same(7, 123456)),
    "bigint unsigned": ("DECIMAL(20,0)", same(0, 2**64 - 1)),
    "decimal(11,2)": ("DECIMAL(11,2)", same(Decimal("-0.01"), Decimal("999999999.99"))),
    "decimal(11,2) unsigned": ("DECIMAL(11,2)", same(Decimal("0.10"), Decimal("999999999.99"))),
    "decimal(5,5)": ("DECIMAL(5,5)", same(Decimal("-0.99999"), Decimal("0.00001"))),
    "decimal(10,0)": ("DECIMAL(10,0)", same(Decimal(-9999999999), Decimal(9999999999))),
    "decimal(38,10)": ("DECIMAL(38,10)", same(Decimal("-" + "9" * 28 + "." + "9" * 10), Decimal("1.5"))),
    "decimal(65,30)": ("VARCHAR", same("9" * 35 + "." + "9" * 30, "-0." + "0" * 29 + "1")),
    "float": ("FLOAT", same(-1.5, 16777215.0)),
    "double": ("DOUBLE", same(0.1 + 0.2, -1.7976931348623157e308)),
    "bit(1)": (None, same(0, 1)),
    "bit(12)": (None, same(1, 0xABC)),
    "bit(64)": (None, same(256, 2**64 - 1)),
    "date": ("DATE", same(date(1000, 1, 1), date(9999, 12, 31))),
    "datetime": ("VARCHAR", same("1000-01-01 00:00:00", "9999-12-31 23:59:59")),
    "datetime(6)": (
        "VARCHAR",
        [
            *same("2026-03-01 10:10:10.000001"),
            ("2026-03-01 10:10:10.120000", "2026-03-01 10:10:10.12"),
            ("2026-03-01 10:10:10.000000", "2026-03-01 10:10:10"),
        ],
    ),
    "timestamp(3) null": ("VARCHAR", same("1970-01-01 00:00:01", "2038-01-19 03:14:07.999")),
    "time": ("VARCHAR", same("-838:59:59", "00:00:00", "25:01:02")),
    "time(6)": ("VARCHAR", same("-00:00:00.000001", "12:34:56.789012")),
    "year": ("SMALLINT", same(1901, 2155)),
    "char(5)": ("VARCHAR", same("", "007")),
    "varchar(50)": ("VARCHAR", same("中文 🍵", " a\tb\r\n\x01\0\\N'\" ", "NULL")),
    "varchar(9) collate utf8mb4_bin": ("VARCHAR", same("Tea", "茶")),
    "varchar(9) character set gbk": ("VARCHAR", same("绿茶")),
    "varchar(9) character set latin1": ("VARCHAR", same("café €")),
    "text": ("VARCHAR", same("", "茶" * 20_000)),
    "enum('待支付','paid')": ("VARCHAR", same("待支付", "paid")),
    "set('a','b','c')": ("VARCHAR", [("", ""), ("c,a", "a,c")]),
    "json": ("VARCHAR", same('{"a": [1, null, "茶 🍵"], "b": 18446744073709551615}', "null")),
    "binary(3)": ("BLOB", [(b"\xff", b"\xff\0\0")]),
    "varbinary(9)": ("BLOB", same(b"", b"\0\xfe")),
    "blob": ("BLOB", same(bytes(range(256)))),
    "geometry": ("BLOB", same(POINT)),
}


def load_values(pipeline, columns, rows, **settings):
    """Runs the first day of a table with these columns after its key. Gives the zipper table and the summary."""
    pipeline.database.execute(f"create table t (id int primary key, {columns})")
    pipeline.database.put("t", [(number, *row) for number, row in enumerate(rows)])
    zone = settings.pop("time_zone", "UTC")
    pipeline.configure({"name": "t", "key": ["id"], "timestamps": "string", **settings}, time_zone=zone)
    (summary,) = pipeline.run("2026-03-01", "--json").json_lines()
    return pipeline.table("t"), summary


@pytest.mark.parametrize("mysql_type", TYPES)
def test_value_is_exact_and_makes_no_version_when_read_again(pipeline, database, mysql_type):
    duckdb_type, pairs = TYPES[mysql_type]
    pairs = [*pairs, (None, None)]
    database.execute("set time_zone = '+00:00'")
    table, _ = load_values(pipeline, f"value {mysql_type}", [[given] for given, _ in pairs])
    pipeline.run("2026-03-02")
    assert table.values("id, value") == [(number, expected) for number, (_, expected) in enumerate(pairs)]
    assert duckdb_type in (None, table.types()["value"])


def test_value_longer_than_a_protocol_packet_is_whole(pipeline):
    text = "0123456789abcdef" * (2**20 + 1)
    table, _ = load_values(pipeline, "value longtext", [[text]])
    assert table.values("value") == [(text,)]


def test_native_timestamps_keep_microseconds_and_far_years(pipeline):
    moments = [datetime(1000, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    table, _ = load_values(pipeline, "value datetime(6)", [[moment] for moment in moments], timestamps="native")
    assert table.values("value") == [(moment,) for moment in moments]


@pytest.mark.parametrize("timestamps", ["string", "native"])
def test_zero_dates_become_null_and_are_counted(pipeline, database, timestamps):
    database.execute("set sql_mode = ''")
    zero = "0000-00-00 00:00:00"
    rows = [("0000-00-00", zero, zero), ("2026-00-15", "2026-03-00 10:00:00", None), ("2026-03-01", None, None)]
    table, summary = load_values(pipeline, "a date, b datetime, c timestamp null", rows, timestamps=timestamps)
    assert table.lines("id, a, b, c") == ["0,,,", "1,,,", "2,2026-03-01,,"]
    assert summary["zero_dates"] == 5


@pytest.mark.parametrize("zone", ["+08:00", "Asia/Shanghai"])
def test_timestamp_is_read_in_the_pipelines_zone_and_datetime_as_it_is(lalian, pipeline, database, zone):
    lalian.env["TZ"] = "America/New_York"
    database.execute("set time_zone = '+00:00'")
    table, _ = load_values(pipeline, "a timestamp null, b datetime", [["2026-02-28 20:00:00"] * 2], time_zone=zone)
    assert table.lines("a, b") == ["2026-03-01 04:00:00,2026-02-28 20:00:00"]


def test_named_zone_follows_summer_time_on_a_server_without_zone_tables(pipeline, database):
    database.execute("set time_zone = '+00:00'")
    rows = [["2025-01-15 12:00:00"], ["2025-07-15 12:00:00"]]
    table, _ = load_values(pipeline, "value timestamp null", rows, time_zone="Europe/Berlin")
    assert table.lines("value") == ["2025-01-15 13:00:00", "2025-07-15 14:00:00"]


def test_keys_are_matched_by_bytes_whatever_mysqls_collation(pipeline, database):
    database.execute("create table t (id varchar(9) collate utf8mb4_general_ci primary key, state int)")
    database.put("t", [(key, 0) for key in ["a", "B", "c", "_", "É", "茶"]])
    pipeline.configure({"name": "t", "key": ["id"]})
    pipeline.run("2026-03-01")
    database.execute("update t set state = 1 where id = 'B'")
    pipeline.run("2026-03-02")
    assert [line[:3] for line in pipeline.table("t").shown("--all")] == [
        "B,0",
        "B,1",
        "_,0",
        "a,0",
        "c,0",
        "É,0",
        "茶,0",
    ]
