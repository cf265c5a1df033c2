"""`lalian export` writes a whole copy of a table, or nothing, in layouts that Hive reads."""

import itertools

import pytest

from support import tutorial
from support.rows import connect, csv_line
from support.runner import finish
from warehouse.engines import Script
from warehouse.imports import text_lines, tree, visible_files

HEADER = "id,shortName,price,weight,yes,day,paid"
TYPES = "id=int,price=decimal(11,2),weight=double,yes=boolean,day=date,paid=timestamp"
VERSIONS = [
    "1,龙井茶 🍵,131072.01,0.1,true,1969-12-31,2026-03-01 23:59:59,2026-03-01,2026-03-01",
    '1,"",-0.50,2.5,false,2026-03-02,2026-03-02 00:00:00,2026-03-02,9999-12-31',
    "2,,,,,,,2026-03-01,9999-12-31",
]
TUTORIAL_TEXT = ["\t".join(field or "\\N" for field in line.split(",")) for line in tutorial.ZIPPER]


def build(table, timestamps="string"):
    for day in ("2026-03-01", "2026-03-02"):
        rows = [row for row, start, _ in (line.rsplit(",", 2) for line in VERSIONS) if start == day]
        table.merge(day, [HEADER, *rows], "--key", "id", "--types", TYPES, "--timestamps", timestamps)


@pytest.fixture
def out(lalian):
    """The export's folder, alone in its parent."""
    (lalian.folder / "exports").mkdir()
    return lalian.folder / "exports/out"


def test_text_is_the_tutorials_tab_separated_table(orders, out):
    orders.run("export", out, "--format", "text")
    assert text_lines(out) == TUTORIAL_TEXT


@pytest.mark.parametrize(("codec", "suffix"), [("gzip", ".gz"), ("bzip2", ".bz2")])
def test_compressed_text_has_the_suffix_by_which_hive_knows_it(orders, out, codec, suffix):
    orders.run("export", out, "--format", "text", "--compress", codec, "--delimiter", "\\001")
    assert {file.suffix for file in visible_files(out)} == {suffix}
    assert text_lines(out) == [line.replace("\t", "\x01") for line in TUTORIAL_TEXT]


def test_partitions_are_named_for_the_end_date(orders, out):
    orders.run("export", out, "--format", "text", "--partition-by-end")
    found = {folder.name: [line[:5] for line in text_lines(folder)] for folder in visible_files(out)}
    assert found == {
        "dt=2026-03-01": ["30002"],
        "dt=2026-03-02": ["30001", "30004"],
        "dt=9999-12-31": [str(key) for key in range(30001, 30008)],
    }


@pytest.mark.parametrize(
    "flags",
    [
        "--format text",
        "--format text --delimiter | --compress gzip --partition-by-end",
        "--format orc --decimals-as-strings",
        "--format orc --decimals-as-strings --partition-by-end",
        "--format parquet",
        "--format parquet --partition-by-end",
    ],
)
def test_hive_reads_every_value_through_the_exports_ddl(lalian, table, out, spark, hive, flags):
    build(table)
    table.run("export", out, *flags.split())
    script = Script.of(lalian, out, "--name", "copy")
    for statement in script.ddl():
        hive.literals(statement)
    spark.run(*script.ddl())
    expected = sorted(f"{line},{line[-10:]}" if "--partition-by-end" in flags else line for line in VERSIONS)
    assert spark.lines("select * from copy") == expected
    assert hive.lines("copy") == expected
    assert spark.lines(f"select id from ({script.query('open_rows')})") == ["1", "2"]


@pytest.mark.parametrize("layout", ["text", "orc", "parquet"])
def test_hive_reads_the_export_of_native_timestamps(lalian, table, out, spark, hive, layout):
    build(table, "native")
    table.run("export", out, "--format", layout, "--decimals-as-strings")
    spark.run(*Script.of(lalian, out, "--name", "copy").ddl())
    assert hive.lines("copy") == sorted(VERSIONS)


@pytest.mark.parametrize("layout", ["orc", "parquet"])
def test_filter_pushed_into_the_readers_loses_no_row(lalian, table, out, spark, hive, layout):
    build(table)
    table.run("export", out, "--format", layout, "--decimals-as-strings")
    files = f"{layout}.`file://{out}`"
    assert spark.lines(f"select * from {files} where id = 1 and weight < 1") == VERSIONS[:1]
    assert spark.lines(f"select * from {files} where shortName is null") == VERSIONS[2:]
    spark.run(*Script.of(lalian, out, "--name", "copy").ddl())
    assert set(VERSIONS[1:]) <= set(hive.lines("copy", wanted=("end_time", "9999-12-31")))


@pytest.mark.parametrize("layout", ["orc", "parquet"])
@pytest.mark.parametrize("flags", [[], ["--partition-by-end"]], ids=["flat", "partitioned"])
def test_export_compares_equal_to_its_table(orders, out, layout, flags):
    orders.run("export", out, "--format", layout, *flags)
    orders.run("compare", out)


def test_duckdb_reads_text_through_the_exports_ddl(lalian, table, out):
    build(table)
    table.run("export", out, "--format", "text")
    with connect() as duckdb:
        duckdb.execute(Script.of(lalian, out, "--dialect", "duckdb", "--name", "exported").query("create_table"))
        rows = duckdb.execute("select columns(*)::varchar from exported").fetchall()
    assert sorted(map(csv_line, rows)) == sorted(VERSIONS)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_orc_refuses_decimals_and_names_the_way_out(lalian, table, out, flags):
    build(table)
    lalian.refuses("export", table.path, out, "--format", "orc", *flags, naming=["price", "--decimals-as-strings"])
    assert tree(out.parent) == {}


AWKWARD = '1,"a\tb\r\nc\\n"'


@pytest.fixture
def awkward(table):
    table.merge("2026-03-01", ["id,note", AWKWARD, "2,\\N"], "--key", "id")
    return table


def test_delimiter_in_a_value_fails_the_export_and_keeps_the_last_one(lalian, table, out):
    table.merge("2026-03-01", ["id,note", "1,plain"], "--key", "id")
    table.run("export", out, "--format", "text")
    before = tree(out.parent)
    table.merge("2026-03-02", ["id,note", AWKWARD])
    lalian.refuses(
        "export", table.path, out, "--format", "text", naming=["note", "--escaped-by", "--replace-delimiters"]
    )
    assert tree(out.parent) == before


@pytest.mark.parametrize("escape", ["\\", "|"])
def test_escaped_text_comes_back_whole_in_hive(lalian, awkward, out, spark, hive, escape):
    awkward.run("export", out, "--format", "text", "--escaped-by", escape)
    spark.run(*Script.of(lalian, out, "--name", "copy").ddl())
    assert spark.lines("select * from copy") == hive.lines("copy") == awkward.lines()


def test_delimiters_are_replaced_where_asked(table, out):
    table.merge("2026-03-01", ["id,note", AWKWARD], "--key", "id")
    table.run("export", out, "--format", "text", "--replace-delimiters", "_")
    assert text_lines(out) == ["1\ta_b_c\\n\t2026-03-01\t9999-12-31"]


def test_replacing_delimiters_does_not_let_text_pass_for_null(lalian, awkward, out):
    flags = ["--format", "text", "--replace-delimiters", "_"]
    lalian.refuses("export", awkward.path, out, *flags, naming=["read as NULL", "--escaped-by"])


def test_export_again_replaces_the_last_one_with_its_partitions(orders, out):
    orders.run("export", out, "--format", "text", "--partition-by-end")
    orders.run("rollback", "--to", "2026-03-01")
    orders.run("export", out, "--format", "text", "--partition-by-end")
    assert [folder.name for folder in visible_files(out)] == ["dt=9999-12-31"]
    assert len(text_lines(out / "dt=9999-12-31")) == 3
    assert list(out.parent.iterdir()) == [out]


def test_folder_that_holds_other_files_is_not_replaced(lalian, orders, out):
    lalian.write("exports/out/thesis.txt", "three years of work")
    before = tree(out.parent)
    lalian.refuses("export", orders.path, out, "--format", "text", naming=["exports/out"])
    assert tree(out.parent) == before


@pytest.mark.parametrize("place", ["orders", "orders/copy", ".", "exports/..", "absent/..", "link", "link/orders/copy"])
def test_export_over_or_into_its_own_table_is_refused(lalian, orders, out, place):
    (lalian.folder / "link").symlink_to(lalian.folder)
    orders.refuses("export", orders.path, place, "--format", "parquet", "--overwrite", naming=["folder of its own"])
    orders.run("check")


def test_export_killed_at_any_step_on_hdfs_is_never_seen_in_part(lalian, orders, hdfs):
    out = hdfs / "out"
    command = ["export", orders.path, str(out), "--format", "text", "--partition-by-end"]

    def visible():
        contents = out.contents()
        names = (name for name in contents if not any(part.startswith(("_", ".")) for part in name.split("/")))
        return sorted(line for name in names for line in contents[name].decode().splitlines())

    lalian(*command)
    pristine, old = hdfs.contents(), visible()
    assert len(old) == 10
    orders.run("rollback", "--to", "2026-03-02")
    for step in itertools.count(1):
        hdfs.restore(pristine)
        with hdfs.stopping(lalian, *command, after=step) as (process, change):
            process.kill()
        finish(process)
        seen = visible()
        assert {name.split("/")[0] for name in hdfs.entries() if not name.startswith(("_", "."))} <= {"out"}
        lalian(*command)
        assert len(visible()) == 6
        assert seen in (old, visible(), []), f"killed at step {step}, a {change}"
        if not change:
            break
    assert step > 2
