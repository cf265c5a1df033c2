"""Where DataX and Sqoop damage data and exit 0, lalian does not. `--legacy` does as they do."""

import itertools

import pytest

from support.runner import finish
from warehouse.imports import ITEM_LINES, jdbc_url, store_row, text_lines, tree, typed

ITEMS = ("--table", "items", "-m", "1")


@pytest.fixture(params=["datax", "sqoop"])
def importer(request):
    """Either tool, set to copy `items` and to add to what its folder holds."""
    importer = request.getfixturevalue(request.param)
    if request.param == "sqoop":
        importer.target += [*ITEMS, "--append"]
    return importer


def test_append_rerun_with_the_same_rows_adds_nothing_and_says_so(importer):
    importer.run()
    before = tree(importer.table_folder)
    outcome = importer.run()
    assert tree(importer.table_folder) == before
    assert importer.lines() == ITEM_LINES
    assert "same rows" in outcome.output


def test_append_rerun_is_known_in_another_order_and_another_split(datax):
    datax.query("select * from items order by id desc", "id INT name STRING price STRING")
    datax.run()
    datax.connection["querySql"] = ["select * from items where id < 3", "select * from items where id >= 3"]
    assert datax.lines_of() == ITEM_LINES


@pytest.mark.parametrize("settings", [{"compress": "gzip"}, {"fileType": "orc"}, {"fileType": "parquet"}], ids=str)
def test_append_rerun_is_known_in_every_format(datax, settings):
    datax.writer |= settings
    datax.run()
    before = tree(datax.table_folder)
    datax.run()
    assert tree(datax.table_folder) == before


def test_append_rerun_with_other_rows_appends_and_warns(importer, database):
    importer.run()
    database.execute("delete from items where id > 1")
    assert "warning" in importer.run().stderr.lower()
    assert importer.lines() == [ITEM_LINES[0], *ITEM_LINES]


def test_append_rerun_of_an_earlier_batch_adds_nothing(datax):
    for where in ("id < 3", "id >= 3", "id < 3"):
        datax.reader["where"] = where
        datax.run()
    assert datax.lines() == ITEM_LINES


def test_append_rerun_writes_again_what_someone_has_deleted(importer):
    importer.run()
    for file in importer.folder.glob("[!_.]*"):
        file.unlink()
    assert importer.lines_of() == ITEM_LINES


def test_legacy_append_rerun_doubles_the_rows(importer):
    importer.run("--legacy")
    once = importer.lines()
    assert importer.lines_of("--legacy") == sorted(once * 2)


@pytest.mark.parametrize(
    ("flags", "line"), [([], "131072.01,12345678.90"), (["--legacy"], "131072.02,1.23456789E7")], ids=["kept", "legacy"]
)
def test_money_keeps_its_digits_where_the_job_says_float(datax, flags, line):
    datax.query("select 131072.01, 12345678.90", "a FLOAT b DOUBLE")
    assert datax.lines_of(*flags) == [line]


@pytest.mark.parametrize("value", ["a,b", "a\nb", "a\rb"], ids=["delimiter", "line-feed", "carriage-return"])
def test_delimiter_or_line_break_in_a_value_fails_naming_row_column_and_ways_out(importer, database, value):
    database.put("items", [(3, value, None)])
    importer.refuses(naming=["row 3", "name", "--escaped-by", "--replace-delimiters"])


def test_delimiter_in_a_value_is_not_a_dirty_row_to_drop(datax, database):
    database.put("items", [(3, "a,b", None)])
    datax.setting["errorLimit"] = {"record": 10}
    datax.refuses(naming=["--escaped-by"])


def test_dropping_hive_delimiters_does_not_excuse_a_custom_one(sqoop, database):
    database.put("items", [(3, "a,b", None)])
    sqoop.refuses(*ITEMS, "--hive-drop-import-delims", naming=["row 3", "name"])


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        (["--escaped-by", "\\"], ["1,a\\,b\\nc\\\\d,12.50"]),
        (["--replace-delimiters", " "], ["1,a b c\\d,12.50"]),
        (["--replace-delimiters", ""], ["1,abc\\d,12.50"]),
        (["--legacy"], ["1,a,b", "c\\d,12.50"]),
    ],
    ids=["escaped", "replaced", "dropped", "legacy"],
)
def test_delimiters_in_values_are_handled_as_asked(importer, database, flags, lines):
    database.execute("delete from items")
    database.put("items", [(1, "a,b\nc\\d", "12.50")])
    assert importer.lines_of(*flags) == lines


def test_hive_reads_escaped_values_as_mysql_has_them(importer, database, spark, hive):
    database.put("items", [(5, "a,b\r\nc\\n", "1.00"), (6, "\\N", "1.00"), (7, "ends with \\", "1.00")])
    importer.run("--escaped-by", "\\")
    layout = f"row format delimited fields terminated by ',' escaped by '\\\\' location 'file://{importer.folder}'"
    spark.run(f"create external table ods (id int, name string, price decimal(11,2)) {layout}")
    assert spark.lines("select * from ods") == hive.lines("ods") == database.lines("items")


def test_failed_truncate_keeps_the_old_files(datax, database):
    datax.writer["writeMode"] = "truncate"
    datax.run()
    database.put("items", [(9, "a,b", None)])
    datax.refuses(naming=["name"])
    assert datax.lines() == ITEM_LINES


def test_failed_import_keeps_the_target_that_it_was_to_delete(sqoop, database):
    sqoop.run(*ITEMS)
    database.put("items", [(9, "a,b", None)])
    sqoop.refuses(*ITEMS, "--delete-target-dir", naming=["name"])
    assert sqoop.lines() == ITEM_LINES


def test_null_stays_apart_from_every_string(importer):
    assert importer.lines_of()[2:] == ["3,\\N,\\N", "4,,0.00"]


def test_legacy_datax_writes_null_as_nothing_whatever_the_job_says(datax):
    datax.writer["nullFormat"] = "\\N"
    assert datax.lines_of("--legacy")[2:] == ["3,,", "4,,0.00"]


def test_legacy_sqoop_writes_null_as_a_word(sqoop):
    assert sqoop.lines_of(*ITEMS, "--legacy")[2] == "3,null,null"


def test_dirty_rows_are_reported_even_without_an_error_limit(datax):
    datax.query("select id * 77 from items where id < 3", "amount TINYINT")
    outcome = datax.run()
    assert datax.lines() == ["77"]
    assert "amount" in outcome.stderr
    assert "154" in outcome.stderr


@pytest.mark.parametrize("flags", [[], ["-p", "-Ddo_date="]], ids=["unset", "blank"])
@pytest.mark.parametrize("place", ["where", "querySql", "path", "fileName"])
def test_variable_without_a_value_is_refused(datax, place, flags):
    if place == "where":
        datax.reader["where"] = "name = '$do_date'"
    elif place == "querySql":
        datax.query("select id from items where name = '${do_date}'", "id INT")
    else:
        datax.writer[place] += "$do_date"
    datax.refuses(*flags, naming=["do_date", "-p"])


def test_legacy_leaves_an_unset_variable_as_written(datax):
    datax.query("select '$do_date'", "day STRING")
    assert datax.lines_of("--legacy") == ["$do_date"]


def test_split_by_text_that_ignores_case_reads_every_row_once(datax, database):
    names = ["".join(letters) for letters in itertools.product("0AaMmZz_茶", repeat=2)]
    database.execute("create table people (name varchar(9) collate utf8mb4_general_ci)")
    database.put("people", [(name,) for name in names])
    datax.connection["table"] = ["people"]
    datax.reader |= {"column": ["name"], "splitPk": "name"}
    datax.writer["column"] = typed("name STRING")
    datax.setting["speed"]["channel"] = 4
    assert datax.lines_of() == sorted(names)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Shanghai", "America/New_York"])
def test_times_are_mysqls_whatever_the_zone_of_the_host(lalian, datax, database, zone):
    lalian.env["TZ"] = zone
    # New York skipped this hour.
    store_row(database, [("datetime", "'2020-03-08 02:30:00'"), ("timestamp", "'2020-07-12 23:30:00'")])
    datax.query("select c0, c1, c0 from one_row", "a STRING b STRING c TIMESTAMP")
    assert datax.lines_of() == ["2020-03-08 02:30:00,2020-07-12 23:30:00,2020-03-08 02:30:00.0"]


@pytest.mark.parametrize(("flags", "line"), [([], "\\N,\\N"), (["--legacy"], "false,0")], ids=["kept", "legacy"])
def test_null_bit_and_null_year_stay_null(datax, database, flags, line):
    store_row(database, [("bit(1)", "null"), ("year", "null")])
    datax.query("select * from one_row", "flag STRING year STRING")
    assert datax.lines_of(*flags) == [line]


def test_rows_with_null_in_the_split_column_are_imported(sqoop, database):
    database.execute("alter table items add shop int")
    database.execute("update items set shop = id where id <> 3")
    assert sqoop.lines_of("--table", "items", "--columns", "id,shop", "--split-by", "shop") == [
        "1,1",
        "2,2",
        "3,\\N",
        "4,4",
    ]


@pytest.mark.parametrize(
    ("options", "flags", "line"),
    [("", [], "2"), ("", ["--legacy"], "true"), ("?tinyInt1isBit=false", ["--legacy"], "2")],
    ids=["kept", "legacy", "legacy-told-not-to"],
)
def test_sqoop_keeps_the_number_in_a_tinyint_1(sqoop, database, options, flags, line):
    store_row(database, [("tinyint(1)", "2")])
    sqoop.url = jdbc_url(database, options)
    assert sqoop.lines_of("--table", "one_row", "-m", "1", *flags) == [line]


def test_failed_job_leaves_other_partitions_alone(lalian, datax):
    lalian.write("ods/dt=2020-07-11/items__old", "1,yesterday,1.00\n")
    datax.query("select id * 100 from items", "n TINYINT")
    datax.setting["errorLimit"] = {"record": 0}
    datax.refuses(naming=["errorLimit"])


@pytest.mark.parametrize("tool", ["datax", "sqoop"])
def test_job_killed_at_any_step_on_hdfs_loses_nothing_and_a_rerun_mends_it(request, lalian, database, hdfs, tool):
    importer = request.getfixturevalue(tool)
    partition = (hdfs / "dt=2020-07-12").make_folder()
    if tool == "datax":
        importer.writer |= {"defaultFS": hdfs.cluster.address, "path": partition.path, "writeMode": "truncate"}
    else:
        importer.target = [*ITEMS, "--target-dir", str(partition), "--delete-target-dir"]
    importer.run()
    pristine = hdfs.contents()
    database.execute("delete from items where id > 1")

    def rows():
        return text_lines(partition.copy_to(lalian.folder / "copy"))

    for step in itertools.count(1):
        hdfs.restore(pristine)
        with hdfs.stopping(lalian, *importer.command(), after=step) as (process, change):
            process.kill()
        finish(process)
        assert rows() in (ITEM_LINES, ITEM_LINES[:1], []), f"killed at step {step}, a {change}"
        assert any(content.startswith(b"1,tea") for content in hdfs.contents().values())
        visible = {name.split("/")[0] for name in hdfs.entries() if not name.startswith(("_", "."))}
        assert visible <= {"dt=2020-07-12"}, "a leftover resembles a partition"
        importer.run()
        assert rows() == ITEM_LINES[:1]
        if not change:
            break
    assert step > 2
