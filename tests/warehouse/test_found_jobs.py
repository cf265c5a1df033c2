"""Sqoop lines and DataX jobs as they are found in public repositories."""

from datetime import datetime
from decimal import Decimal

import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.runner import finish, wait_until
from warehouse.imports import ITEM_LINES, jdbc_url, typed, visible_files

ITEMS = ("--table", "items")
ONE = ("-m", "1")
LONG = "select length(group_concat(repeat('x', 1000) separator '')) from items"
# It stands in for Hive's shell, while the test runs the script in Spark's Hive.
CLIENT = '#!/bin/sh\necho "$@" > arguments\nfor last; do :; done\ncp "$last" part && mv part script\n'
CLIENT += "while [ ! -e done ]; do sleep 0.05; done\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["-split-by", "id", "-num-mappers", "2"],
        ["--direct", "--relaxed-isolation", "--input-null-string", "x", "--", "--default-character-set=utf8"],
        ["--boundary-query", "select min(id), max(id) from items"],
        ["--hive-overwrite", "--hive-table", "unused"],
    ],
    ids=lambda flags: flags[0],
)
def test_flags_that_change_no_row_are_taken(sqoop, flags):
    assert sqoop.lines_of(*ITEMS, *flags) == ITEM_LINES


def test_boundary_query_limits_the_rows_as_in_sqoop(sqoop):
    assert sqoop.lines_of(*ITEMS, "--boundary-query", "select 2, 3") == ITEM_LINES[1:3]


def test_last_value_of_a_time_may_be_zero(sqoop, database):
    database.execute("alter table items add changed datetime default '2020-07-12 10:00:00'")
    flags = ["--incremental", "lastmodified", "--check-column", "changed", "--last-value", "0"]
    assert sqoop.lines_of(*ITEMS, "--columns", "id", *flags) == ["1", "2", "3", "4"]


def test_mapped_columns_get_their_types(sqoop):
    query = "select id, timestamp '2020-07-12 10:00:00' at, price from items where id = 1 and $CONDITIONS"
    sqoop.run("--query", query, *ONE, "--as-parquetfile", "--map-column-java", "id=String,at=String,price=Double")
    assert pq.read_table(sqoop.folder).to_pylist() == [{"id": "1", "at": "2020-07-12 10:00:00", "price": 12.5}]


def test_lzop_files_have_hadoops_names_and_are_read_back(sqoop, table):
    sqoop.run(*ITEMS, *ONE, "--compress", "--compression-codec", "lzop")
    assert sqoop.names() == ["_SUCCESS", "part-m-00000.lzo"]
    table.merge("2026-03-01", sqoop.folder, "--key", "id", "--columns", "id,name,price")
    assert table.lines("id, price") == ["1,12.50", "2,1234567.89", "3,", "4,0.00"]


def install(lalian, name, text):
    lalian.write(f"hive/bin/{name}", text).chmod(0o755)
    lalian.env["HIVE_HOME"] = str(lalian.folder / "hive")


def test_hive_import_creates_the_table_and_loads_its_partition(lalian, sqoop, hdfs, spark, hive):
    install(lalian, "hive", CLIENT)
    sqoop.target = ["--target-dir", str(hdfs / "items")]
    flags = ["--hive-import", "--hive-overwrite", "--hive-partition-key", "dt", "--hive-partition-value", "7'12"]
    for _ in range(2):
        process = lalian.start(*sqoop.command(*ITEMS, *flags))
        script = lalian.folder / "script"
        wait_until(script.exists, process)
        try:
            create, load, _ = script.read_text().split(";\n")
            assert (hive.literals(create), hive.literals(load)) == (["\x01"], [str(hdfs / "items"), "7'12"])
            spark.run(create, load)
        finally:
            done = lalian.write("done", "")
        assert finish(process).code == 0
        script.unlink()
        done.unlink()
    assert spark.columns("items") == [("id", "int"), ("name", "string"), ("price", "decimal(11,2)"), ("dt", "string")]
    assert spark.lines("select * from items where id <> 2") == ["1,tea,12.50,7'12", "3,,,7'12", '4,"",0.00,7\'12']
    assert hdfs.entries() == []


def test_hive_import_names_a_client_that_is_missing_or_fails(lalian, sqoop):
    lalian.env["PATH"] = str(lalian.folder)
    sqoop.refuses(*ITEMS, "--hive-import", naming=["hive or beeline", "HIVE_HOME"])
    install(lalian, "beeline", '#!/bin/sh\necho "$1 $2"\nexit 3\n')
    command = sqoop.command(*ITEMS, "--hive-import", "--hs2-url", "jdbc:hive2://there")
    lalian.refuses(*command, naming=["-u jdbc:hive2://there", "did not load"])
    assert len(sqoop.lines()) == 4


def test_session_variables_of_the_address_are_set(datax, database):
    datax.query(LONG, "length INT")
    datax.connection["jdbcUrl"] = [jdbc_url(database, "?sessionVariables=sql_mode='';group_concat_max_len=100000")]
    assert datax.lines_of() == ["4000"]


@pytest.mark.parametrize("parameter", ["maxRows=1", "zeroDateTimeBehavior=round"])
def test_parameter_that_would_change_the_rows_is_refused(sqoop, parameter):
    sqoop.url += f"?{parameter}"
    sqoop.refuses(*ITEMS, naming=[parameter.partition("=")[0]])


def test_null_that_the_job_did_not_ask_for_draws_a_warning(datax):
    assert "null defined as ''" in datax.run().stderr
    datax.writer["nullFormat"] = ""
    assert "null defined" not in datax.run().stderr
    del datax.writer["nullFormat"]
    datax.reader["where"] = "id <> 3"
    assert "null defined" not in datax.run().stderr


def test_datax_webs_speed_and_a_decimal_column_of_text(datax):
    datax.setting["speed"] = {"channel": 3, "byte": 1048576}
    datax.writer["column"] = typed("id INT name varchar(50) price decimal(10,4)")
    assert datax.lines_of() == ITEM_LINES


def test_parquet_decimal_is_rounded_as_in_datax(datax):
    datax.query("select 10.1516 union all select -10.155 union all select 1.5", "price DECIMAL")
    datax.writer["fileType"] = "parquet"
    assert "2 value(s) of column price lost digits" in datax.run().stderr
    assert pq.read_table(datax.folder)["price"].to_pylist() == list(map(Decimal, ["10.15", "-10.16", "1.50"]))


def test_last_second_of_1969_goes_into_orc_without_its_fraction(datax):
    datax.query("select timestamp '1969-12-31 23:59:59.5'", "at TIMESTAMP")
    datax.writer["fileType"] = "orc"
    assert "lost digits" in datax.run().stderr
    (file,) = visible_files(datax.folder)
    assert pyarrow.orc.read_table(file)["at"].to_pylist() == [datetime(1969, 12, 31, 23, 59, 59)]


def test_parquet_times_are_instants_of_the_given_zone(datax):
    datax.query("select timestamp '2026-03-01 05:30:00'", "at TIMESTAMP")
    datax.writer |= {"fileType": "parquet", "writeMode": "truncate"}
    assert "--time-zone" in datax.run().stderr
    assert "--time-zone" not in datax.run("--time-zone", "Asia/Shanghai").stderr
    assert pq.read_table(datax.folder)["at"].to_pylist() == [datetime(2026, 2, 28, 21, 30)]
