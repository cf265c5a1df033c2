"""Spark 3.3, in a zone other than UTC, writes files for lalian and reads lalian's."""

import subprocess

import pytest

from support.runner import CACHE, CHECKOUT
from warehouse.engines import Script, running_spark
from warehouse.queries import CONVENTIONS, assert_queries_are_right, build

D1, D2 = "2026-03-01", "2026-03-02"
SHANGHAI = "Asia/Shanghai"
TIMES = [
    "0001-01-01 00:00:00",
    "1000-01-01 00:00:00",
    "1582-10-04 23:00:00",
    "1899-12-30 00:00:00",
    "1969-12-31 20:00:00.5",
    "1988-07-01 12:00:00",
    "2026-03-01 05:30:00",
    "9999-12-31 23:59:59",
]
ROWS = [f"{key},{time[:10]},{time}" for key, time in enumerate(TIMES)]


@pytest.fixture(scope="module")
def _spark():
    own_readers = {f"spark.sql.hive.convertMetastore{kind}": "true" for kind in ("Parquet", "Orc")}
    with running_spark(own_readers) as spark:
        yield spark


def set_zone(spark, zone):
    zones = spark.session._jvm.java.util.TimeZone
    zones.setDefault(zones.getTimeZone(zone))
    spark.run(f"set spark.sql.session.timeZone={zone}")


@pytest.fixture
def spark(_spark):
    set_zone(_spark, SHANGHAI)
    return _spark.in_new_database()


def write(spark, folder, kind):
    values = ", ".join(f"({key}, date '{time[:10]}', timestamp '{time}')" for key, time in enumerate(TIMES))
    spark.session.sql(f"select * from values {values} as listed (id, day, at)").write.format(kind).save(str(folder))
    return folder


def values(table):
    return [line.rsplit(",", 2)[0] for line in table.shown()]


@pytest.mark.parametrize("mode", ["CORRECTED", "LEGACY"])
def test_parquet_gives_the_times_that_spark_was_given(lalian, table, spark, mode):
    spark.run(*(f"set spark.sql.parquet.{kind}RebaseModeInWrite={mode}" for kind in ("int96", "datetime")))
    table.merge(D1, write(spark, lalian.folder / "in", "parquet"), "--key", "id", "--time-zone", SHANGHAI)
    assert values(table) == ROWS


@pytest.mark.parametrize("zone", [SHANGHAI, "GMT+08:00", "GMT+05:30", "America/New_York"])
def test_orc_gives_the_times_that_spark_was_given(lalian, table, spark, zone):
    set_zone(spark, zone)
    table.merge(D1, write(spark, lalian.folder / "in", "orc"), "--key", "id")
    assert values(table) == ROWS


@pytest.fixture
def times(table):
    table.merge(D1, ["id,day,at", *ROWS], "--key", "id", "--types", "id=int,day=date,at=timestamp")
    return table


@pytest.mark.parametrize("flags", [["parquet", "--time-zone", SHANGHAI], ["orc"], ["text"]], ids=lambda it: it[0])
def test_export_gives_spark_the_same_times(lalian, times, spark, flags):
    times.run("export", "out", "--format", *flags)
    spark.run(*Script.of(lalian, "out", "--dialect", "spark").ddl())
    # East of UTC, the calendar of Java's ORC reader loses the era of the first hours of the year 1.
    first = int(flags == ["orc"])
    assert spark.lines("select id, day, `at` from out")[first:] == ROWS[first:]


def test_way_out_of_the_warning_reads_native_times(lalian, times, spark):
    assert "Spark before 3.4" in times.run("sql", "--dialect", "spark").stderr
    (create,) = Script.of(lalian, times.path, "--dialect", "spark").ddl()
    spark.run(create.replace("timestamp_ntz", "timestamp"), "set spark.sql.session.timeZone=UTC")
    assert spark.lines("select id, day, `at` from zip") == ROWS


@pytest.mark.parametrize("convention", ["default", "dbt", "times-as-strings"])
def test_the_queries_are_right(table, spark, convention):
    build(table, *CONVENTIONS[convention])
    assert_queries_are_right(table, spark, "spark")


def test_way_out_of_the_warning_reads_ods_days_of_narrower_types(lalian, pipeline, database, spark):
    database.execute("create table items (id int primary key, price decimal(5,2))")
    database.put("items", [(1, "1.50")])
    pipeline.configure({"name": "items", "key": ["id"]})
    pipeline.run(D1)
    database.execute("alter table items modify id bigint, modify price decimal(20,4)")
    pipeline.run(D2)
    assert "Spark before 4.0" in lalian("sql", pipeline.config, "--dialect", "spark").stderr
    spark.run("set spark.sql.hive.convertMetastoreParquet=false", *Script.of(lalian, pipeline.config).ddl())
    assert spark.lines("select * from ods_items") == [f"1,1.5000,{D1}", f"1,1.5000,{D2}"]
    spark.run("set spark.sql.hive.convertMetastoreParquet=true")


def test_driver_loads_on_python_3_6():
    load = f"import runpy; print(runpy.run_path({str(CHECKOUT / 'cli/src/spark/driver.py')!r})['MARK'])"
    # This PySpark needs a later Python, and the driver only imports its names here.
    stub = "import sys, unittest.mock; sys.modules['pyspark'] = unittest.mock.Mock(); "
    python = CACHE / "old-python/bin/python"
    assert subprocess.run([python, "-c", stub + load], capture_output=True, check=True).stdout == b"lalian-said-\n"
