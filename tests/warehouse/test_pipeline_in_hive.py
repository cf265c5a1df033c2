"""`lalian run` fills a warehouse on HDFS, in Parquet or text, that Hive reads through `lalian sql`."""

import json

import pytest

from support.changing_table import live
from support.pipeline import ORDERS
from support.rows import connect, csv_line
from warehouse.engines import Script
from warehouse.hdfs import HdfsTable
from warehouse.imports import text_lines

DDL = """
    create table orders (
        id bigint unsigned primary key comment %s, status varchar(50) comment %s, money decimal(11,2), due date,
        created datetime(3), modified timestamp null
    ) comment %s
"""
COMMENTS = ["订单 id", 'it\'s 0: "unpaid"; 1: paid -- C:\\new\\ ${system:user.name} `x`', "订单表'; drop table t; --"]

UNPAID = "1,待支付,131072.01,2026-03-08,2026-03-01 10:00:00.25,"
PAID = "1,已支付 🎉,131072.01,2026-03-08,2026-03-01 10:00:00.25,2026-03-02 23:59:59"
EMPTY = '18446744073709551615,"",,,2026-03-01 00:00:00.125,'
ODS = sorted([f"{UNPAID},2026-03-01", f"{EMPTY},2026-03-01", f"{PAID},2026-03-02"])
ZIPPER = sorted([f"{UNPAID},2026-03-01,2026-03-01", f"{EMPTY},2026-03-01,9999-12-31", f"{PAID},2026-03-02,9999-12-31"])


def configure(pipeline, warehouse, *settings, **ods):
    pipeline.database.execute("set time_zone = '+00:00'")
    pipeline.database.execute(DDL, *COMMENTS)
    pipeline.configure(ORDERS | {"timestamps": "string"})
    sections = [f'warehouse = "{warehouse}"', *settings, pipeline.config.read_text(encoding="utf-8"), "[ods]"]
    sections += [f"{key} = {json.dumps(value)}" for key, value in ods.items()]
    pipeline.config.write_text("\n".join(sections), encoding="utf-8")


def run_two_days(pipeline):
    first = [
        (1, "待支付", "131072.01", "2026-03-08", "2026-03-01 10:00:00.25", None),
        (2**64 - 1, "", None, None, "2026-03-01 00:00:00.125", None),
    ]
    pipeline.database.put("orders", first)
    pipeline.run("2026-03-01")
    pipeline.database.execute("update orders set status = '已支付 🎉', modified = '2026-03-02 23:59:59' where id = 1")
    pipeline.run("2026-03-02")


@pytest.mark.parametrize("ods", [{"format": "parquet"}, {"format": "text", "delimiter": "\t"}], ids=["parquet", "text"])
def test_hive_reads_ods_and_the_zipper_table_on_hdfs(lalian, pipeline, hdfs, spark, hive, ods):
    configure(pipeline, hdfs, **ods)
    run_two_days(pipeline)
    assert "_SUCCESS" in (hdfs / "ods/orders/dt=2026-03-02").entries()
    assert not pipeline.warehouse.exists()
    table = HdfsTable(lalian, hdfs / "dws/orders_zip")
    assert table.lines() == ZIPPER
    table.run("check")
    lalian("verify")

    spark.run(*Script.of(lalian, "lalian.toml").ddl() * 2)
    assert spark.lines("select * from ods_orders") == hive.lines("ods_orders") == ODS
    assert spark.lines("select * from orders_zip") == hive.lines("orders_zip") == ZIPPER


def test_day_in_ods_on_hdfs_is_extracted_again_only_when_asked(lalian, pipeline, hdfs):
    configure(pipeline, hdfs, format="text", delimiter="|")
    run_two_days(pipeline)
    pipeline.database.execute("update orders set status = 'corrected', modified = modified where id = 1")
    table, day = HdfsTable(lalian, hdfs / "dws/orders_zip"), hdfs / "ods/orders/dt=2026-03-02"
    pipeline.run("2026-03-02")
    assert table.lines() == ZIPPER
    pipeline.run("2026-03-02", "--re-extract")
    assert text_lines(day.copy_to(lalian.folder / "copy")) == [PAID.replace("已支付 🎉", "corrected").replace(",", "|")]
    assert table.lines("status", "id = 1") == ["corrected", "待支付"]


def test_text_ods_keeps_delimiters_and_line_breaks_in_values(lalian, pipeline, spark, hive):
    configure(pipeline, "warehouse", format="text", delimiter=",")
    pipeline.database.put("orders", [(1, "a,b\nc\\n", None, None, "2026-03-01", None), (2, "\\N", *[None] * 4)])
    pipeline.run("2026-03-01")
    spark.run(*Script.of(lalian, "lalian.toml").ddl())
    expected = ['"a,b\nc\\n"', "\\N"]
    assert pipeline.table().lines("status") == spark.lines("select status from ods_orders") == expected


@pytest.mark.parametrize("dialect", ["hive", "spark"])
def test_mysqls_comments_reach_the_metastore_unchanged(lalian, pipeline, spark, hive, dialect):
    configure(pipeline, "warehouse")
    run_two_days(pipeline)
    script = Script.of(lalian, "lalian.toml", "--dialect", dialect)
    spark.run(*script.ddl())
    for table in ("ods_orders", "orders_zip"):
        description = spark.describe(table)
        assert [column.get("comment") for column in description["columns"][:2]] == COMMENTS[:2]
        assert COMMENTS[2] in description["comment"]
    assert spark.lines("select * from ods_orders") == ODS
    if dialect == "hive":
        literals = [literal for statement in script.statements for literal in hive.literals(statement["sql"])]
        assert literals.count(COMMENTS[1]) == 2


@pytest.mark.parametrize("dialect", ["hive", "spark"])
def test_sql_given_to_after_commit_keeps_the_metastore_up_to_date(lalian, pipeline, hdfs, spark, dialect):
    configure(pipeline, hdfs, f'dialect = "{dialect}"', 'after_commit = "cat >> needed.sql"')
    needed = lalian.folder / "needed.sql"

    def run_needed_sql():
        spark.run(*needed.read_text(encoding="utf-8").split(";\n")[:-1])
        needed.unlink()

    run_two_days(pipeline)
    run_needed_sql()
    assert spark.lines("select * from ods_orders") == ODS
    assert spark.lines("select * from orders_zip") == ZIPPER

    pipeline.database.execute("alter table orders add coupon varchar(9)")
    pipeline.database.execute("update orders set coupon = '满减', modified = '2026-03-03 08:00:00' where id = 1")
    pipeline.run("2026-03-03")
    run_needed_sql()
    if dialect == "hive":
        # Hive keeps no list of files, but Spark, which stands in for it, does.
        spark.run("refresh table orders_zip")
    versions = [",2026-03-01", ",2026-03-02", "满减,2026-03-03"]
    assert spark.lines("select coupon, dt from ods_orders where id = 1") == versions
    assert spark.lines("select coupon, start_time from orders_zip where id = 1") == versions


def test_pipelines_export_follows_the_table(lalian, pipeline, hdfs):
    configure(pipeline, hdfs)
    export = f'\n[table.export]\npath = "{hdfs / "as_text"}"\nformat = "text"\ndelimiter = "|"\n'
    pipeline.config.write_text(pipeline.config.read_text(encoding="utf-8") + export, encoding="utf-8")
    run_two_days(pipeline)
    lines = text_lines((hdfs / "as_text").copy_to(lalian.folder / "copy"))
    assert sorted(csv_line(None if field == "\\N" else field for field in line.split("|")) for line in lines) == ZIPPER


def test_duckdb_reads_ods_and_the_zipper_table(lalian, pipeline):
    configure(pipeline, "warehouse")
    run_two_days(pipeline)
    with connect() as duckdb:
        for statement in Script.of(lalian, "lalian.toml", "--dialect", "duckdb").ddl():
            duckdb.execute(statement)
        days = duckdb.execute("select dt::varchar, status, money::varchar from ods_orders order by all").fetchall()
        assert days == [
            ("2026-03-01", "", None),
            ("2026-03-01", "待支付", "131072.01"),
            ("2026-03-02", "已支付 🎉", "131072.01"),
        ]
        assert duckdb.execute("select count(*) from orders_zip").fetchall() == [(3,)]


@pytest.mark.parametrize("dialect", ["hive", "spark"])
def test_hive_follows_a_changing_table_through_after_commit(lalian, pipeline, spark, hive, dialect):
    needed = lalian.folder / "needed.sql"

    def configure(table):
        top = {"dialect": dialect, "after_commit": "cat >> needed.sql"}
        pipeline.configure({**table, "timestamps": "string"}, top=top)

    def run_needed_sql():
        spark.run(*needed.read_text(encoding="utf-8").split(";\n")[:-1], "refresh table orders_zip")
        needed.write_text("")

    nights, _, _ = live(pipeline, configure, run_needed_sql)
    columns = "id, shop, status, pay_amount, due, modified"
    for day, rows in nights.items():
        assert spark.lines(f"select {columns} from orders_zip where '{day}' between start_time and end_time") == rows
    assert hive.lines("orders_zip") == pipeline.table().lines()
    last = max(nights)
    assert spark.lines(f"select {columns} from ods_orders where dt = '{last}'") == pipeline.ods_lines(last)


def test_metastore_takes_a_long_comment_and_a_name_with_a_dash(lalian, pipeline, spark):
    pipeline.database.execute("create table `a-b` (id int primary key comment %s)", "很" * 300)
    pipeline.configure({"name": "a-b", "key": ["id"]})
    spark.run(*Script.of(lalian, pipeline.config).ddl())
    assert spark.describe("a_b_zip")["columns"][0]["comment"] == "很" * 256
