"""`lalian sqoop import` takes Sqoop's flags, and writes Sqoop's files and values."""

import pytest

from support.rows import read_lines
from support.servers import PASSWORD, READER
from warehouse.imports import ITEM_LINES, store_row, text_lines, visible_files

ITEMS = ("--table", "items")
ONE = ("-m", "1")


def parts(count, suffix=""):
    return [f"part-m-{number:05}{suffix}" for number in range(count)]


def test_table_is_split_four_ways_by_its_primary_key(sqoop):
    outcome = sqoop.run(*ITEMS)
    assert sqoop.lines() == ITEM_LINES
    assert sqoop.names() == ["_SUCCESS", *parts(4)]
    assert "Retrieved 4 records." in outcome.output


@pytest.mark.parametrize("flag", ["-m", "--num-mappers", "--m"])
def test_each_mapper_has_a_file_even_if_it_is_empty(sqoop, database, flag):
    database.put("items", [(1000, "far", "1.00")])
    assert sqoop.lines_of(*ITEMS, flag, "3") == sorted([*ITEM_LINES, "1000,far,1.00"])
    assert sqoop.names() == ["_SUCCESS", *parts(3)]
    assert (sqoop.folder / "part-m-00001").read_bytes() == b""


def test_no_rows_still_make_a_finished_folder(sqoop):
    assert "Retrieved 0 records." in sqoop.run(*ITEMS, *ONE, "--where", "false").output
    assert sqoop.names() == ["_SUCCESS", *parts(1)]


def test_columns_and_where_pick_values_and_rows(sqoop):
    assert sqoop.lines_of(*ITEMS, "--columns", "price, id", "--where", "id = 1 or id = 4") == ["0.00,4", "12.50,1"]


def test_names_are_quoted(sqoop, database):
    database.execute("create table `order` (`key` int primary key, `desc` text, `金额` int)")
    database.put("order", [(1, "a", 5), (2, "b", 6)])
    assert sqoop.lines_of("--table", "order", "--columns", "key,desc,金额") == ["1,a,5", "2,b,6"]


@pytest.mark.parametrize("flags", [ONE, ("--split-by", "id", "-m", "3")], ids=["whole", "split"])
@pytest.mark.parametrize("flag", ["--query", "-e"])
def test_query_has_its_conditions_filled_in(sqoop, flag, flags):
    query = "select id, upper(name) from items where id <> 2 and $CONDITIONS"
    assert sqoop.lines_of(flag, query, *flags) == ["1,TEA", "3,\\N", "4,"]


def test_query_may_end_with_a_semicolon_as_in_the_tutorials(sqoop):
    assert sqoop.lines_of("--query", "select id from items where 1=1 and $CONDITIONS;", *ONE) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--query", "select id from items", *ONE], ["$CONDITIONS"]),
        (["--query", "select id from items where $CONDITIONS"], ["--split-by"]),
        (["--query", "select id from items where $CONDITIONS", *ITEMS, *ONE], ["--query", "--table"]),
        ([], ["--table"]),
        ([*ITEMS, "--warehouse-dir", "file:///nowhere"], ["--warehouse-dir", "--target-dir"]),
        ([*ITEMS, "--append", "--delete-target-dir"], ["--append", "--delete-target-dir"]),
        ([*ITEMS, "--incremental", "append"], ["--check-column"]),
        ([*ITEMS, "--incremental", "append", "--check-column", "name"], ["name"]),
        (["--table", "absent"], ["absent"]),
    ],
    ids=lambda value: " ".join(value),
)
def test_line_that_sqoop_refuses_is_refused(sqoop, flags, naming):
    sqoop.refuses(*flags, naming=naming)


@pytest.mark.parametrize("flags", [["--hcatalog-table", "t"], ["--hbase-table", "t"], ["--as-avrodatafile"]], ids=str)
def test_unsupported_flag_is_refused_by_name(sqoop, flags):
    sqoop.refuses(*ITEMS, *flags, naming=flags[:1])


def test_other_tool_is_refused_by_name(lalian):
    lalian.refuses("sqoop", "export", "--table", "items", naming=["export"])


def test_table_without_a_primary_key_needs_to_be_told_how_to_split(sqoop, database):
    database.execute("create table keyless as select * from items")
    sqoop.refuses("--table", "keyless", naming=["--split-by"])
    assert sqoop.lines_of("--table", "keyless", "--autoreset-to-one-mapper") == ITEM_LINES
    assert sqoop.names() == ["_SUCCESS", *parts(1)]


def test_split_by_text_reads_every_row_once(lalian, sqoop):
    _, _, *flags = sqoop.command(*ITEMS, "--split-by", "name")
    lalian("sqoop", "import", "-Dorg.apache.sqoop.splitter.allow_text_splitter=true", *flags)
    assert sqoop.lines() == ITEM_LINES


def test_warehouse_dir_gets_a_folder_named_for_the_table(sqoop):
    sqoop.target = ["--warehouse-dir", f"file://{sqoop.table_folder}"]
    sqoop.run(*ITEMS)
    assert text_lines(sqoop.table_folder / "items") == ITEM_LINES


def test_existing_target_is_refused_unless_it_is_to_be_deleted(sqoop):
    sqoop.run(*ITEMS)
    sqoop.refuses(*ITEMS, naming=["exists", "--delete-target-dir"])
    assert sqoop.lines_of(*ITEMS, *ONE, "--where", "id = 1", "--delete-target-dir") == ITEM_LINES[:1]
    assert sqoop.names() == ["_SUCCESS", *parts(1)]


def test_append_continues_the_numbering(sqoop):
    sqoop.run(*ITEMS, "--where", "id <= 2", "-m", "2", "--append")
    assert sqoop.lines_of(*ITEMS, "--where", "id > 2", *ONE, "--append") == ITEM_LINES
    assert [file.name for file in visible_files(sqoop.folder)] == parts(3)
    assert "_SUCCESS" not in sqoop.names()


def test_password_comes_from_a_file(lalian, sqoop):
    sqoop.login = ["--username", READER, "--password-file", f"file://{lalian.write('password', PASSWORD)}"]
    assert sqoop.lines_of(*ITEMS) == ITEM_LINES


def test_options_file_is_expanded_in_place(lalian, sqoop):
    options = ["# 公共参数", "import", "", "--connect", sqoop.url, "--username", READER, "--password", f"'{PASSWORD}'"]
    file = lalian.write("import.txt", "\n".join([*options, "--where", '"id = 1"']))
    lalian("sqoop", "--options-file", file, *ITEMS, *sqoop.target)
    assert sqoop.lines() == ITEM_LINES[:1]


def test_values_lose_one_pair_of_double_quotes(sqoop):
    assert sqoop.lines_of("--table", '"items"', "--where", '"id = 1"') == ITEM_LINES[:1]


@pytest.mark.parametrize(
    ("spelling", "delimiter"), [("\\t", "\t"), ("\\001", "\x01"), ("\\0x01", "\x01"), ("|", "|"), ("\t", "\t")]
)
def test_delimiter_is_spelt_as_sqoop_spells_it(sqoop, spelling, delimiter):
    lines = sqoop.lines_of(*ITEMS, "--fields-terminated-by", spelling)
    assert lines == [line.replace(",", delimiter) for line in ITEM_LINES]


def test_null_texts_are_java_literals_for_strings_and_for_the_rest(sqoop):
    assert sqoop.lines_of(*ITEMS, "--null-string", "\\\\N", "--null-non-string", "")[2] == "3,\\N,"


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        (["--hive-drop-import-delims"], "1,abcd,12.50"),
        (["--hive-delims-replacement", " "], "1,a b c d,12.50"),
    ],
    ids=["drop", "replace"],
)
def test_hive_delimiters_are_dropped_or_replaced(sqoop, database, flags, line):
    database.put("items", [(1, "a\nb\rc\x01d", "12.50")])
    assert sqoop.lines_of(*ITEMS, *flags)[0] == line


def test_quotes_are_doubled_in_a_value_whose_delimiters_are_replaced(sqoop, database):
    database.put("items", [(1, 'a,"b', "12.50")])
    lines = sqoop.lines_of(*ITEMS, "--where", "id = 1", "--enclosed-by", '\\"', "--replace-delimiters", " ")
    assert lines == ['"1","a ""b","12.50"']


def test_fields_are_enclosed_and_escaped(sqoop, database):
    database.put("items", [(1, 'a,"b"\\', "12.50")])
    lines = sqoop.lines_of(*ITEMS, "--where", "id = 1", "--enclosed-by", '\\"', "--escaped-by", "\\\\")
    assert lines == ['"1","a,\\"b\\"\\\\","12.50"']


@pytest.mark.parametrize(
    ("flags", "suffix"),
    [
        (["-z"], ".gz"),
        (["--compress"], ".gz"),
        (["--compression-codec", "bzip2"], ".bz2"),
        (["--compress", "--compression-codec", "org.apache.hadoop.io.compress.GzipCodec"], ".gz"),
    ],
    ids=str,
)
def test_compressed_files_have_the_codecs_suffix(sqoop, flags, suffix):
    assert sqoop.lines_of(*ITEMS, "-m", "2", *flags) == ITEM_LINES
    assert sqoop.names() == ["_SUCCESS", *parts(2, suffix)]


def test_hive_reads_snappy_text(sqoop, spark, hive):
    sqoop.run(*ITEMS, *ONE, "--compression-codec", "snappy")
    assert sqoop.names() == ["_SUCCESS", *parts(1, ".snappy")]
    layout = f"row format delimited fields terminated by ',' location 'file://{sqoop.folder}'"
    spark.run(f"create external table ods (id int, name string, price decimal(11,2)) {layout}")
    assert hive.lines("ods") == ["1,tea,12.50", "2,月饼 🥮,1234567.89", "3,,", '4,"",0.00']


def test_parquet_has_decimals_as_strings_and_times_as_milliseconds(sqoop):
    query = (
        "select id, price, cast('1970-01-02 00:00:00.5' as datetime(1)) paid from items where id = 1 and $CONDITIONS"
    )
    sqoop.lalian.env["TZ"] = "UTC"
    sqoop.run("--query", query, *ONE, "--as-parquetfile")
    assert read_lines(sqoop.folder) == ["1,12.50,86400500"]
    assert read_lines(sqoop.folder, "typeof(id), typeof(price), typeof(paid)") == ["INTEGER,VARCHAR,BIGINT"]


def test_incremental_append_takes_what_is_past_the_last_value_and_names_the_next(sqoop, database):
    incremental = (*ITEMS, *ONE, "--incremental", "append", "--check-column", "id", "--last-value")
    assert "--last-value 4" in sqoop.run(*incremental, "2").output
    assert sqoop.lines() == ITEM_LINES[2:]
    database.put("items", [(5, "rice", "3.00")])
    assert "--last-value 5" in sqoop.run(*incremental, "4").output
    assert sqoop.lines_of(*incremental, "5") == [*ITEM_LINES[2:], "5,rice,3.00"]


def test_incremental_lastmodified_takes_from_the_last_value_until_now(sqoop, database):
    database.execute("create table log (id int primary key, modified datetime)")
    database.put("log", enumerate(["2020-07-11 23:59:59", "2020-07-12 00:00:00", "2999-01-01 00:00:00", None]))
    flags = ("--table", "log", *ONE, "--incremental", "lastmodified", "--check-column", "modified")
    assert "--last-value" in sqoop.run(*flags, "--last-value", "2020-07-12 00:00:00").output
    assert sqoop.lines() == ["1,2020-07-12 00:00:00.0"]
    sqoop.refuses(*flags, "--last-value", "2020-07-12 00:00:00", naming=["--append"])


# MySQL's type, a value, and its text.
TEXTS = [
    ("int(6) zerofill", "42", "42"),
    ("bigint", "-9223372036854775808", "-9223372036854775808"),
    ("decimal(11,2)", "12.5", "12.50"),
    ("float", "0.1", "0.1"),
    ("double", "100", "100.0"),
    ("double", "1e7", "1.0E7"),
    ("double", "0.0005", "5.0E-4"),
    ("date", "'2020-07-12'", "2020-07-12"),
    ("time", "'10:00:00'", "10:00:00"),
    ("datetime", "'2020-07-12 10:00:00'", "2020-07-12 10:00:00.0"),
    ("timestamp(3)", "'2020-07-12 10:00:00.12'", "2020-07-12 10:00:00.12"),
    ("datetime", "'0000-00-00 00:00:00'", "\\N"),
    ("year", "2020", "2020"),
    ("bit(1)", "1", "true"),
    ("bit(1)", "0", "false"),
    ("varbinary(3)", "x'01ab41'", "01 ab 41"),
    ("enum('a', 'b')", "'b'", "b"),
    ("json", """'{"a":[1,2]}'""", '{"a": [1, 2]}'),
]


def test_values_have_the_text_that_sqoop_gives_them(sqoop, database):
    store_row(database, TEXTS)
    (line,) = sqoop.lines_of("--table", "one_row", *ONE, "--fields-terminated-by", "\\t")
    assert [(kind, value, text) for (kind, value, _), text in zip(TEXTS, line.split("\t"), strict=True)] == TEXTS
