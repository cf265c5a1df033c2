"""DataX's hdfswriter and txtfilewriter: files, modes, formats, conversions and dirty rows."""

import gzip
import re

import pytest

from warehouse.hdfs import NAME_SERVICE
from warehouse.imports import ITEM_LINES, text_lines, tree, typed, visible_files

UUID = "_".join(f"[0-9a-f]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
OLD = "items__00000000_0000_4000_8000_000000000000"


@pytest.mark.parametrize(("compress", "suffix"), [("", ""), ("GZIP", ".gz"), ("bzip2", ".bz2")])
def test_text_file_has_the_name_that_datax_gives_it(datax, compress, suffix):
    datax.writer["compress"] = compress
    assert datax.lines_of() == ITEM_LINES
    (file,) = visible_files(datax.folder)
    assert re.fullmatch(f"items__{UUID}{suffix}", file.name)
    assert "_SUCCESS" not in datax.names()
    assert [path.name for path in datax.table_folder.iterdir()] == [datax.folder.name]


def test_no_rows_make_no_file(datax):
    datax.reader["where"] = "false"
    datax.run()
    assert visible_files(datax.folder) == []


@pytest.mark.parametrize(
    ("mode", "kept"), [("append", ["old", "other"]), ("truncate", ["other"]), ("TRUNCATE", ["other"])]
)
def test_write_mode_concerns_only_the_jobs_own_files(datax, mode, kept):
    (datax.folder / OLD).write_text("old\n")
    (datax.folder / "items_2019").write_text("other\n")
    datax.writer["writeMode"] = mode
    assert datax.lines_of() == ITEM_LINES + kept


def test_non_conflict_refuses_only_where_the_jobs_own_files_are(datax):
    (datax.folder / "items_2019").write_text("other\n")
    datax.writer["writeMode"] = "nonConflict"
    assert datax.lines_of() == [*ITEM_LINES, "other"]
    datax.refuses(naming=["nonConflict"])


def test_truncate_with_no_rows_leaves_no_rows(datax):
    datax.writer["writeMode"] = "truncate"
    datax.run()
    datax.reader["where"] = "false"
    assert datax.lines_of() == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("writeMode", "overwrite"),
        ("fileType", "avro"),
        ("compress", "LZO"),
        ("fieldDelimiter", "||"),
        ("path", "relative/folder"),
    ],
)
def test_setting_that_cannot_be_met_is_refused_by_name(datax, key, value):
    datax.writer[key] = value
    datax.refuses(naming=[key])


def test_legacy_needs_the_folder_to_exist(datax):
    datax.folder.rmdir()
    datax.refuses("--legacy", naming=["dt=2020-07-12"])


def test_more_values_than_columns_fail_the_job(datax):
    datax.writer["column"] = typed("id INT name STRING")
    datax.refuses(naming=["column"])


def test_null_format_is_the_text_of_null(datax):
    datax.writer["nullFormat"] = "NULL"
    assert datax.lines_of()[2] == "3,NULL,NULL"


# A MySQL expression, the type of its column in the job, and the text.
CONVERSIONS = [
    ("-128", "TINYINT", "-128"),
    ("'32767'", "smallint", "32767"),
    ("cast('2020-07-12 10:00:00' as datetime)", "DATE", "2020-07-12"),
    ("cast('2020-07-12 10:00:00' as datetime)", "TIMESTAMP", "2020-07-12 10:00:00.0"),
    ("cast('2020-07-12 10:00:00.12' as datetime(3))", "TIMESTAMP", "2020-07-12 10:00:00.12"),
    ("100", "DOUBLE", "100.0"),
    ("1e7", "DOUBLE", "1.0E7"),
    ("5e-4", "DOUBLE", "5.0E-4"),
    ("125e-1", "FLOAT", "12.5"),
    ("7", "BOOLEAN", "true"),
    ("0", "BOOLEAN", "false"),
    ("7", "VARCHAR", "7"),
    ("'茶'", "CHAR", "茶"),
]
LEGACY_CONVERSIONS = [("12.99", "BIGINT", "12"), ("1234567.89", "FLOAT", "1234567.9"), ("12.50", "DOUBLE", "12.5")]


@pytest.mark.parametrize(
    ("conversions", "flags"),
    [(CONVERSIONS, []), (CONVERSIONS + LEGACY_CONVERSIONS, ["--legacy"])],
    ids=["default", "legacy"],
)
def test_values_are_converted_to_the_jobs_types(datax, conversions, flags):
    columns = " ".join(f"c{place} {kind}" for place, (_, kind, _) in enumerate(conversions))
    datax.query(f"select {', '.join(value for value, *_ in conversions)}", columns)
    (line,) = datax.lines_of(*flags)
    assert line.split(",") == [text for *_, text in conversions]


@pytest.mark.parametrize(
    ("value", "kind"), [("200", "TINYINT"), ("12.50", "INT"), ("'abc'", "DOUBLE"), ("18446744073709551615", "BIGINT")]
)
def test_value_that_does_not_fit_its_type_is_a_dirty_row(datax, value, kind):
    datax.query(f"select {value}", f"amount {kind}")
    datax.setting["errorLimit"] = {"record": 0}
    datax.refuses(naming=["errorLimit", "amount", value.strip("'")])


@pytest.mark.parametrize(
    ("limit", "passes"),
    [
        ({"record": 2}, True),
        ({"record": 1}, False),
        ({"percentage": 0.5}, True),
        ({"percentage": 0.49}, False),
        ({"record": 2, "percentage": 0.01}, True),
    ],
    ids=str,
)
def test_error_limit_decides_whether_the_clean_rows_are_published(datax, limit, passes):
    datax.query("select id * 50 from items", "n TINYINT")
    datax.setting["errorLimit"] = limit
    if passes:
        assert datax.lines_of() == ["100", "50"]
    else:
        datax.refuses(naming=["errorLimit"])


TYPED_QUERY = """
    select id, id, id, id * 10000000000, name, id / 4, id / 8, id = 1, date('2020-07-12') from items where id < 3
    union all select null, null, null, null, null, null, null, null, null
"""
TYPED_COLUMNS = "Tiny TINYINT small SMALLINT orderId INT big BIGINT name STRING f FLOAT d DOUBLE yes BOOLEAN day DATE"
TYPED_LINES = [
    ",,,,,,,,",
    "1,1,1,10000000000,tea,0.25,0.125,true,2020-07-12",
    "2,2,2,20000000000,月饼 🥮,0.5,0.25,false,2020-07-12",
]


def declare(spark, datax, layout):
    columns = ", ".join(f"{column['name'].lower()} {column['type']}" for column in datax.writer["column"])
    spark.run(f"create external table ods ({columns}) {layout} location 'file://{datax.folder}'")


@pytest.mark.parametrize(
    ("file_type", "compress", "suffix"),
    [
        ("orc", None, ""),
        ("ORC", "SNAPPY", ""),
        ("parquet", "NONE", ".parquet"),
        ("parquet", "snappy", ".snappy.parquet"),
    ],
)
def test_hive_reads_columnar_output_with_the_jobs_types(datax, spark, hive, file_type, compress, suffix):
    datax.query(TYPED_QUERY, TYPED_COLUMNS)
    datax.writer |= {"fileType": file_type} | ({"compress": compress} if compress else {})
    datax.run()
    (file,) = visible_files(datax.folder)
    assert re.fullmatch(f"items__{UUID}{suffix}", file.name)
    declare(spark, datax, f"stored as {file_type}")
    assert spark.lines("select * from ods") == TYPED_LINES
    assert hive.lines("ods") == TYPED_LINES


@pytest.mark.parametrize("file_type", ["orc", "parquet"])
def test_hive_reads_columnar_timestamps_at_mysqls_clock(datax, spark, hive, file_type):
    datax.lalian.env["TZ"] = "America/New_York"
    datax.query("select cast('2020-07-12 23:59:59.12' as datetime(3)) union all select null", "paid TIMESTAMP")
    datax.writer["fileType"] = file_type
    datax.run()
    declare(spark, datax, f"stored as {file_type}")
    assert spark.lines("select * from ods") == ["", "2020-07-12 23:59:59.12"]
    assert hive.lines("ods") == ["", "2020-07-12 23:59:59.12"]


def test_hive_reads_parquet_decimals(datax, spark, hive):
    datax.query("select price from items", "price DECIMAL")
    datax.writer["fileType"] = "parquet"
    datax.run()
    spark.run(f"create external table ods (price decimal(10,2)) stored as parquet location 'file://{datax.folder}'")
    assert spark.lines("select * from ods") == hive.lines("ods") == ["", "0.00", "12.50", "1234567.89"]


@pytest.mark.parametrize("compress", ["gzip", "bzip2"])
def test_hive_reads_compressed_text(datax, spark, hive, compress):
    datax.writer["compress"] = compress
    datax.run()
    declare(spark, datax, "row format delimited fields terminated by ','")
    assert hive.lines("ods") == ["1,tea,12.50", "2,月饼 🥮,1234567.89", "3,,", '4,"",0.00']


def test_job_with_ha_settings_writes_through_either_name_node(lalian, datax, cluster, hdfs):
    datax.writer |= {"defaultFS": f"hdfs://{NAME_SERVICE}", "hadoopConfig": cluster.ha_settings(), "path": hdfs.path}
    datax.writer["writeMode"] = "truncate"
    datax.run()
    assert text_lines(hdfs.copy_to(lalian.folder / "copy")) == ITEM_LINES
    datax.reader["where"] = "id = 1"
    with cluster.failed_over():
        datax.run()
    assert text_lines(hdfs.copy_to(lalian.folder / "copy")) == ITEM_LINES[:1]


def test_txtfilewriter_makes_its_folder_and_has_its_own_defaults(datax):
    datax.folder.rmdir()
    datax.use_txtfilewriter()
    assert datax.lines_of() == ["1,tea,12.50", "2,月饼 🥮,1234567.89", "3,null,null", "4,,0.00"]
    (file,) = visible_files(datax.folder)
    assert re.fullmatch(f"items__{UUID}", file.name)


def test_txtfilewriter_writes_a_header_its_null_its_dates_and_its_encoding(datax):
    datax.query("select '月饼', null, cast('2020-07-12 10:05:09' as datetime)", "")
    datax.use_txtfilewriter(
        header=["名称", "价格", "时间"],
        fieldDelimiter="|",
        nullFormat="-",
        dateFormat="yyyy/MM/dd HH.mm",
        encoding="GBK",
    )
    datax.run()
    (file,) = visible_files(datax.folder)
    assert file.read_bytes().decode("gbk") == "名称|价格|时间\n月饼|-|2020/07/12 10.05\n"


def test_txtfilewriter_quotes_csv(datax):
    datax.query("""select 1, 'a,b', 'say "hi"', 'two\\nlines'""", "")
    datax.use_txtfilewriter(fileFormat="csv")
    datax.run()
    (file,) = visible_files(datax.folder)
    assert file.read_bytes() == b'1,"a,b","say ""hi""","two\nlines"\n'


def test_txtfilewriter_compresses_without_a_suffix(datax):
    datax.reader["where"] = "id = 1"
    datax.use_txtfilewriter(compress="gzip")
    datax.run()
    (file,) = visible_files(datax.folder)
    assert re.fullmatch(f"items__{UUID}", file.name)
    assert gzip.decompress(file.read_bytes()) == b"1,tea,12.50\n"


def test_txtfilewriter_modes_concern_every_name_that_starts_alike(datax):
    (datax.folder / "items_2019").write_text("old\n")
    (datax.folder / "other").write_text("other\n")
    datax.reader["where"] = "id = 1"
    datax.use_txtfilewriter(writeMode="nonConflict")
    datax.refuses(naming=["nonConflict"])
    datax.writer["writeMode"] = "truncate"
    assert datax.lines_of() == ["1,tea,12.50", "other"]
    assert "items_2019" not in tree(datax.folder)
