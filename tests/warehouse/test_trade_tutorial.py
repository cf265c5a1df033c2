"""The trade warehouse tutorial: three DataX jobs copy a day of the `ebiz` database into Hive partitions on HDFS."""

import random
from decimal import Decimal
from pathlib import Path

import pytest

from support import shop
from support.rows import csv_line
from support.servers import LOOPBACK
from warehouse.hdfs import HdfsPath
from warehouse.imports import text_lines

JOBS = Path(__file__).with_name("jobs")
DAY = "2020-07-12"
COUNTS = {"orders": 354, "order_product": 1259, "product_info": 15807}
SOURCES = {
    "orders": f"yanqi_trade_orders where date(modifiedTime) = '{DAY}'",
    "order_product": f"yanqi_order_product where date(createTime) = '{DAY}'",
    "product_info": f"yanqi_product_info where date(modifyTime) = '{DAY}'",
}
# The login in the tutorial's jobs. Here it may only read `ebiz`.
USER, PASSWORD = "root", "12345678"


def fill(database):
    chance = random.Random(0)

    def rows(name, make):
        """The day's rows, among some from the seconds on either side of it."""
        seconds = [0, 86_399, *(chance.randrange(86_400) for _ in range(COUNTS[name] - 2))]
        moments = [f"{DAY} {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in seconds]
        moments += ["2020-07-11 23:59:59", "2020-07-13 00:00:00"] * 20
        chance.shuffle(moments)
        return [make(key, moment) for key, moment in enumerate(moments, 1)]

    def money():
        return Decimal(chance.randrange(10 ** chance.randint(1, 11) // 2)).scaleb(-2)

    def order(key, moment):
        codes = (chance.randint(-3, 2), money(), money(), 2, key % 2, 370203, 0, 1, 0, chance.choice([1, -1]))
        return (key, f"{key:012}", chance.randrange(10**12), *codes, "2020-06-28 18:14:01", maybe(moment), moment)

    def line(key, moment):
        extra = chance.choice([None, "", "null", "请尽快发货，谢谢"])
        return (key, key // 4, chance.randrange(10**5), chance.randint(1, 9), money(), money(), extra, moment)

    def product(key, moment):
        name = chance.choice(["龙井茶 🍵", 'tray 12"', " 月饼 ", "kettle\\lid"])
        return (key, name, chance.randrange(10**5), maybe(money()), 1, 0, key % 300, "2019-01-01 08:00:00", moment)

    def maybe(value):
        return chance.choice([value, value, None])

    database.put("yanqi_trade_orders", rows("orders", order))
    database.put("yanqi_order_product", rows("order_product", line))
    database.put("yanqi_product_info", rows("product_info", product))


@pytest.fixture
def ebiz(database):
    login = f"{USER}@'{LOOPBACK}'"
    database.execute("create database ebiz")
    database.execute("use ebiz")
    database.execute(f"create user {login} identified by '{PASSWORD}'")
    database.execute(f"grant select on ebiz.* to {login}")
    for name, columns in shop.TABLES.items():
        database.execute(f"create table yanqi_{name} ({columns})")
    fill(database)
    yield database
    database.execute(f"drop user {login}")
    database.execute("drop database ebiz")


def in_mysql(ebiz, name, *columns):
    """The day's rows as sorted CSV lines, with the partition's column."""
    texts = ", ".join(f"cast({column} as char)" for column in columns)
    return sorted(map(csv_line, ebiz.execute(f"select {texts}, '{DAY}' from {SOURCES[name]}")))


def statements(script):
    return [statement for statement in script.split(";") if statement.strip()]


def test_projects_own_jobs_fill_hive_partitions_with_mysqls_values(lalian, ebiz, cluster, spark, hive):
    variables = {"user": USER, "password": PASSWORD, "day": DAY}
    variables |= {"mysql": f"{LOOPBACK}:{ebiz.server.port}", "namenode": f"{LOOPBACK}:{cluster.ports[0]}"}
    columns = {
        "orders": ["orderId", "orderNo", "status", "totalMoney", "payTime", "modifiedTime"],
        "order_product": ["id", "orderId", "money", "extra"],
        "product_info": ["productId", "productName", "price", "isSale", "date(createTime)"],
    }
    spark.run(*statements((JOBS / "tables.sql").read_text(encoding="utf-8")))
    for name, count in COUNTS.items():
        HdfsPath(cluster, f"/ods/{name}/dt={DAY}").make_folder()
        for _ in ("first run", "rerun"):
            lalian(
                "datax", "-p", " ".join(f"-D{key}={value}" for key, value in variables.items()), JOBS / f"{name}.json"
            )
        spark.run(f"alter table {name} add partition (dt = '{DAY}')")
        expected = in_mysql(ebiz, name, *columns[name])
        assert len(expected) == count
        assert spark.lines(f"select * from {name}") == expected
        assert hive.lines(name) == expected


def test_tutorials_jobs_run_with_only_their_hosts_changed(shared_data, lalian, ebiz, cluster, spark, hive):
    tutorial = shared_data("datax-jobs")
    # Spark, like Hive 3, wants the database and the table quoted one by one.
    ddl = (tutorial / "hive-tables.sql").read_text(encoding="utf-8").replace("`ods.", "`ods`.`")
    spark.run("create database ods", *statements(ddl))
    for name, count in COUNTS.items():
        job = (tutorial / f"{name}.json").read_text(encoding="utf-8")
        job = job.replace("hadoop05:3306", f"{LOOPBACK}:{ebiz.server.port}")
        job = job.replace("hdfs://hadoop01:9000", cluster.address)
        assert "hadoop0" not in job
        partition = HdfsPath(cluster, f"/user/data/trade.db/{name}/dt={DAY}").make_folder()
        lalian("datax", "-p", f"-Ddo_date={DAY}", lalian.write(f"{name}.json", job))
        table = f"ods.ods_trade_{name}"
        spark.run(f"alter table {table} add partition(dt='{DAY}')")
        assert spark.lines(f"select count(*) from {table} where dt = '{DAY}'") == [str(count)]

        # The files have every cent. The tutorial's DDL then rounds some money to decimal(10,0).
        columns = spark.columns(table)[:-1]
        fields = ", ".join(f"coalesce(cast({column} as char), '\\\\N')" for column, _ in columns)
        lines = ebiz.execute(f"select concat_ws(',', {fields}) from {SOURCES[name]}")
        assert text_lines(partition.copy_to(lalian.folder / "copy")) == sorted(line for (line,) in lines)
        expected = in_mysql(ebiz, name, *(f"cast({c} as {kind})" if "decimal" in kind else c for c, kind in columns))
        assert spark.lines(f"select * from {table}") == expected
        assert hive.lines(table) == expected
