"""Files as people, spreadsheets, Windows and other tools save them give the clean file's table, or a clear refusal."""

import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.pipeline import ORDERS
from support.rows import query
from support.servers import PASSWORD, READER

DAY = "2026-03-01"
KEY = ("--key", "id")

CLEAN = 'id,名称,price\n007,"绿茶\n特级",1.50\n2,,20\n'
ROWS = [("007", "绿茶\n特级", "1.50"), ("2", None, "20")]
HEADER, _, BODY = CLEAN.partition("\n")

SAVED = {
    "excels-unicode-text": (
        "a.txt",
        '\ufeffid\t名称\tprice\r\n007\t"绿茶\n特级"\t1.50\r\n2\t\t20\r\n'.encode("utf-16-le"),
    ),
    "utf16-big-endian": ("a.csv", ("\ufeff" + CLEAN).encode("utf-16-be")),
    "semicolons": ("a.csv", CLEAN.replace(",", ";")),
    "excels-separator-line": ("a.csv", "sep=;\n" + CLEAN.replace(",", ";")),
    "tabs-in-a-csv": ("a.csv", CLEAN.replace(",", "\t")),
    "bars": ("a.csv", CLEAN.replace(",", "|")),
    "hives-separator": ("a.csv", CLEAN.replace(",", "\x01")),
    "old-mac-line-ends": ("a.csv", 'id,名称,price\r007,"绿茶\n特级",1.50\r2,,20\r'),
    "blank-rows": ("a.csv", f"\n{HEADER}\n\n{BODY},,\n \n"),
    "title": ("a.csv", f"三月的价格, by product\n,,\n{CLEAN}"),
    "spaces-in-the-header": ("a.csv", f" id , 名称,price \n{BODY}"),
    "capitals-in-the-header": ("a.csv", f"ID,名称,Price\n{BODY}"),
    "empty-last-column": ("a.csv", 'id,名称,price,\n007,"绿茶\n特级",1.50,\n2,,20,\n'),
    "chinese-file-name": ("三月 价格.CSV", CLEAN),
}


@pytest.mark.parametrize(("name", "content"), SAVED.values(), ids=SAVED)
def test_saved_file_changes_nothing_in_the_clean_files_table(lalian, table, name, content):
    table.merge(DAY, lalian.write("clean.csv", CLEAN), *KEY)
    table.merge("2026-03-02", lalian.write(name, content), "--snapshot")
    assert table.values("* exclude (start_time, end_time)") == ROWS
    assert table.loads()[-1] == ("2026-03-02", "snapshot", 2, 0, 0, 2, 0)


def test_skipped_title_is_reported(lalian, table):
    assert "title" in table.merge(DAY, lalian.write(*SAVED["title"]), *KEY).stderr


def test_chinese_key_in_a_gbk_file(lalian, table):
    file = lalian.write("订单.csv", "订单号,状态\r\n1,已支付\r\n".encode("gbk"))
    table.merge(DAY, file, "--key", "订单号", "--encoding", "gbk")
    assert table.values("订单号, 状态") == [("1", "已支付")]


@pytest.mark.parametrize(
    "spelling", ["2026-3-4", "2026/3/4", "2026.03.04", "20260304", "2026年3月4日", " 2026-03-04 ", "2026/3/4 0:00"]
)
def test_day_with_the_year_first_is_read_however_it_is_spelled(table, spelling):
    table.merge(DAY, ["id,day", f"1,{spelling}"], *KEY, "--types", "day=date")
    assert table.values("day") == [(date(2026, 3, 4),)]


@pytest.mark.parametrize("spelling", ["2026/3/4 9:30", "2026-03-04T09:30:00", "2026-03-04 09:30:00.0"])
def test_time_is_read_as_excel_iso_and_java_spell_it(table, spelling):
    table.merge(DAY, ["id,seen", f"1,{spelling}"], *KEY, "--types", "seen=timestamp")
    assert table.values("seen") == [(datetime(2026, 3, 4, 9, 30),)]


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("date", "03/04/2026", "ambiguous"),
        ("date", "04.03.26", "ambiguous"),
        ("date", "46085", "2026-03-01"),
        ("timestamp", "2026-03-04T09:30:00+08:00", "time zone"),
        ("decimal(11,2)", "1234,50", "decimal point"),
        ("decimal(11,2)", "1,234.50", "thousands"),
        ("decimal(11,2)", "1.234", "never rounds"),
        ("bigint", "1.23457E+17", "Excel"),
        ("int", "n/a", "--null"),
    ],
)
def test_doubtful_value_is_refused_with_its_place_and_cause(table, kind, value, cause):
    load = ["id;value", "1;", f"2;{value}"]
    table.refuses_merge(DAY, load, *KEY, "--types", f"value={kind}", naming=["line 3", "value", value, cause])


@pytest.mark.parametrize("name", ["a.xlsx", "renamed.csv"])
def test_workbook_is_refused_with_the_step_that_converts_it(lalian, table, name):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    table.refuses_merge(DAY, lalian.write(name, workbook.getvalue()), *KEY, naming=[name, "Excel", "CSV UTF-8"])


@pytest.mark.parametrize(
    ("name", "content", "way_out"),
    [("a.csv", "id\n1\n".encode("utf-16-le"), "--encoding utf-16le"), ("a.json", '[\n  {"id": 1}\n]\n', "jq -c")],
    ids=["utf16-with-no-mark", "json-array"],
)
def test_file_that_needs_one_more_step_is_told_it(lalian, table, name, content, way_out):
    table.refuses_merge(DAY, lalian.write(name, content), *KEY, naming=[name, way_out])


def test_parquet_from_duckdb_keeps_its_values(lalian, table):
    file = lalian.folder / "duckdb.parquet"
    values = {
        "1.5::decimal(4,1)": Decimal("1.5"),
        "1.25::decimal(18,2)": Decimal("1.25"),
        "'paid'::enum('unpaid', 'paid')": "paid",
        "'[1]'::json": "[1]",
        "time '10:11:12.5'": "10:11:12.5",
        "timestamp_ns '2026-03-01 01:02:03'": datetime(2026, 3, 1, 1, 2, 3),
        "timestamptz '2026-03-01 08:00:00+08'": datetime(2026, 3, 1),
        "uuid '00112233-4455-6677-8899-aabbccddeeff'": bytes.fromhex("00112233445566778899aabbccddeeff"),
    }
    columns = ", ".join(f"{value} as c{number}" for number, value in enumerate(values))
    query(f"copy (select 1 as id, {columns}) to '{file}'")
    table.merge(DAY, file, *KEY)
    assert table.values("* exclude (id, start_time, end_time)") == [tuple(values.values())]


@pytest.fixture
def as_pandas(lalian):
    def write(**columns):
        file = lalian.folder / "pandas.parquet"
        pq.write_table(pa.table(columns).replace_schema_metadata({"pandas": "{}"}), file)
        return file

    return write


def test_pandas_nanoseconds_are_read_and_never_rounded(table, as_pandas):
    table.merge(DAY, as_pandas(id=[1], seen=pa.array([1000], pa.timestamp("ns"))), *KEY)
    assert table.values("seen") == [(datetime(1970, 1, 1, microsecond=1),)]
    finer = as_pandas(id=[1], seen=pa.array([1001], pa.timestamp("ns")))
    table.refuses_merge("2026-03-02", finer, naming=["seen", "microsecond"])


def test_pandas_column_of_none_takes_its_type_when_values_come(table, as_pandas):
    table.merge(DAY, as_pandas(id=[1], paid=[None]), *KEY)
    table.merge("2026-03-02", as_pandas(id=[2], paid=[date(2026, 3, 2)]))
    assert table.values("id, paid") == [(1, None), (2, date(2026, 3, 2))]


def test_pandas_unnamed_index_is_pointed_out(lalian, table, as_pandas):
    file = as_pandas(id=[1, 2], __index_level_0__=[3, 9])
    assert "__index_level_0__" in lalian.attempt(*table.merge_command(DAY, file, *KEY)).stderr


# What Notepad calls "UTF-8 with BOM" and "Unicode".
WINDOWS_ENCODINGS = ["utf-8-sig", "utf-16"]


def on_windows(text, encoding):
    return text.replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize("encoding", WINDOWS_ENCODINGS)
def test_config_saved_on_windows_runs(lalian, pipeline, source, encoding):
    pipeline.configure({**ORDERS, "where": "status <> '作废'"})
    lalian.write("lalian.toml", on_windows(pipeline.config.read_text(encoding="utf-8"), encoding))
    pipeline.run(DAY)
    assert pipeline.table().lines("id, status") == ["1,unpaid"]


@pytest.mark.parametrize("encoding", WINDOWS_ENCODINGS)
def test_password_file_saved_on_windows_logs_in(lalian, pipeline, source, encoding):
    del lalian.env["MYSQL_PWD"]
    lalian.write("password.txt", on_windows(f"{PASSWORD}\n", encoding))
    pipeline.configure(ORDERS, password_file="password.txt")
    pipeline.run(DAY)


@pytest.mark.parametrize("encoding", WINDOWS_ENCODINGS)
def test_datax_job_saved_on_windows_runs(lalian, source, encoding):
    url = source.url().replace(f"mysql://{READER}@", "jdbc:mysql://")
    connection = {"jdbcUrl": [url], "querySql": ["select id, '绿茶' from orders"]}
    reading = {"username": READER, "password": PASSWORD, "connection": [connection]}
    writing = {"path": "out", "fileName": "orders", "writeMode": "truncate"}
    content = {
        "reader": {"name": "mysqlreader", "parameter": reading},
        "writer": {"name": "txtfilewriter", "parameter": writing},
    }
    job = json.dumps(
        {"job": {"setting": {"speed": {"channel": 1}}, "content": [content]}}, indent=2, ensure_ascii=False
    )
    lalian("datax", lalian.write("job.json", on_windows(f"// 订单\n{job}\n", encoding)))
    assert [file.read_bytes().decode() for file in lalian.folder.glob("out/orders*")] == ["1,绿茶\n"]


@pytest.mark.parametrize(("name", "command"), [("lalian.toml", ["run"]), ("job.json", ["datax", "job.json"])])
def test_settings_saved_as_gbk_are_refused_with_the_way_out(lalian, name, command):
    lalian.write(name, on_windows("# 订单\n", "gbk"))
    lalian.refuses(*command, naming=[name, "save it as UTF-8"])
