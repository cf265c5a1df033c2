"""Files as other tools leave them, and names that an engine would not take as they are."""

import random
import resource
import subprocess
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

D1, D2 = "2026-03-01", "2026-03-02"
KEY = ("--key", "id")
COLUMNS = ("--columns", "id,name")
MORNING = "2026-03-01 05:30:00"


def int96(lalian, nanos):
    file = lalian.folder / "spark.parquet"
    rows = pa.table({"id": [1], "at": pa.array([nanos], pa.timestamp("ns"))})
    pq.write_table(rows, file, use_deprecated_int96_timestamps=True, store_schema=False)
    return file


def test_int96_is_read_in_the_given_zone_or_with_a_warning(lalian, table):
    file = int96(lalian, datetime(2026, 2, 28, 21, 30))
    assert "--time-zone" in table.merge(D1, file, *KEY).stderr
    assert table.lines('"at"') == ["2026-02-28 21:30:00"]
    assert table.merge(D1, file, "--time-zone", "Asia/Shanghai").stderr == ""
    assert table.lines('"at"') == [MORNING]


def test_time_with_a_zone_is_read_in_the_given_one(lalian, table):
    times = {"at": [datetime(2026, 2, 28, 21, 30, tzinfo=UTC)], "wall": [datetime(2026, 3, 1, 5, 30)]}
    pq.write_table(pa.table({"id": [1]} | times), lalian.folder / "day.parquet")
    table.merge(D1, lalian.folder / "day.parquet", *KEY, "--time-zone", "+08:00")
    assert table.lines('"at", wall') == [f"{MORNING},{MORNING}"]


def test_nanoseconds_of_int96_are_refused(lalian, table):
    table.refuses_merge(D1, int96(lalian, 1_000_000_001), *KEY, naming=["row 1, column at", "microsecond"])


def test_export_in_a_zone_holds_instants_and_says_its_zone(lalian, table):
    table.merge(D1, ["id,at", f"1,{MORNING}"], *KEY, "--types", "at=timestamp")
    assert "--time-zone" in table.run("export", "out", "--format", "parquet").stderr
    assert table.run("export", "out", "--format", "parquet", "--time-zone", "Asia/Shanghai").stderr == ""
    assert pq.read_table(lalian.folder / "out")["at"].to_pylist() == [datetime(2026, 2, 28, 21, 30)]
    assert table.run("compare", "out").stderr == ""


def test_time_that_orc_cannot_hold_is_refused_by_name(table):
    table.merge(D1, ["id,at", "1,1969-12-31 23:59:59.5"], *KEY, "--types", "at=timestamp")
    table.refuses("export", table.path, "out", "--format", "orc", naming=["1969-12-31 23:59:59.5", "Parquet"])


def test_dictionaries_have_the_label_that_old_impala_knows(lalian, table):
    rows = ["id,v,w", *(f"{key},{key % 3},{key:040}" for key in range(20_000))]
    table.merge(D1, rows, *KEY)
    table.run("export", "out", "--format", "parquet")
    for file in [*table.files(), *lalian.folder.glob("out/*.parquet")]:
        group = pq.read_metadata(file).row_group(0)
        encodings = {name for at in range(group.num_columns) for name in group.column(at).encodings}
        assert encodings == {"PLAIN", "RLE", "PLAIN_DICTIONARY"}
        # A data page's header has its encoding, and then RLE for both kinds of levels.
        assert b"\x15\x04\x15\x06\x15\x06" in file.read_bytes()
        assert b"\x15\x10\x15\x06\x15\x06" not in file.read_bytes()
        assert pq.read_table(file)["v"].value_counts().field("counts").to_pylist().count(6667) == 2


def test_doubtful_delimiter_is_refused_and_later_rows_settle_it(lalian, table):
    file = lalian.write("part", "1\tSmith, John\n")
    table.refuses_merge(D1, file, *KEY, *COLUMNS, naming=['","', '"\\t"', "--delimiter"])
    table.merge(D1, lalian.write("part", "1\tSmith, John\n2\tLi\n"), *KEY, *COLUMNS)
    assert table.values("id, name") == [("1", "Smith, John"), ("2", "Li")]


@pytest.mark.parametrize(
    "times", [("2026/3/1 9:30", "2026/3/1 10:30"), ("2026/9/30", "2026/10/1"), ("9:30", "10:30"), ("", "2026/3/1")]
)
def test_order_by_takes_times_as_times(table, times):
    table.merge(D1, ["id,v,at", f"1,old,{times[0]}", f"1,new,{times[1]}"], *KEY, "--order-by", "at")
    assert table.lines("v") == ["new"]


@pytest.mark.parametrize("times", [("3/1/2026 9:30", "2/2/2026 9:30"), ("2026/3/1 9:30 AM", "2026/3/1 1:30 PM")])
def test_order_by_refuses_times_whose_text_tells_no_order(table, times):
    rows = ["id,v,at", f"1,a,{times[0]}", f"1,b,{times[1]}"]
    table.refuses_merge(D1, rows, *KEY, "--order-by", "at", naming=["--order-by at", times[0][:8]])


def test_column_that_becomes_null_draws_a_warning(lalian, table):
    narrow = lalian.write("narrow.csv", "id,v\n2,b\n")
    assert "narrow.csv lacks w" in table.merge(D1, ["id,v,w", "1,a,x"], narrow, *KEY).stderr
    again = ["id,v", "1,a", "2,b"]
    assert f"lacks w, which the load of {D1} has" in table.merge(D1, again, "--dry-run").stderr
    assert table.merge(D1, again, "--allow-missing-columns").stderr == ""


def test_json_lines_may_leave_out_a_column_of_nulls(lalian, table):
    table.merge(D1, lalian.write("1.json", '{"id":1,"v":"a"}\n'), *KEY)
    assert "lacks v" in table.merge(D2, lalian.write("2.json", '{"id":1}\n')).stderr
    assert table.lines("v, start_time") == [f",{D2}", f"a,{D1}"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("1\ta\nid\tname\n", COLUMNS),
        ("id\tname\n1\ta\n", (*COLUMNS, "--format", "hive")),
        ('id,name\n1,a\n"id",name\n', ()),
    ],
)
def test_row_may_equal_the_column_names(lalian, table, text, flags):
    table.merge(D1, lalian.write("part", text), *KEY, *flags)
    assert table.lines("id, name") == ["1,a", "id,name"]


def write_stream(rows, file):
    with pa.ipc.new_stream(file, rows.schema) as writer:
        writer.write(rows)


WRITERS = {
    "part.snappy": pq.write_table,
    "day.feather": pyarrow.feather.write_feather,
    "day.arrow": lambda rows, file: pyarrow.feather.write_feather(rows, file, compression="zstd"),
    "stream": write_stream,
}


@pytest.mark.parametrize("name", WRITERS)
def test_columnar_file_is_known_by_its_content(lalian, table, name):
    rows = pa.table({"id": [1, 2], "v": pa.array(["a", None]).dictionary_encode(), "list": [[1], []]})
    WRITERS[name](rows, str(lalian.folder / name))
    table.merge(D1, lalian.folder / name, *KEY, "--exclude", "list")
    assert table.values("id, v") == [(1, "a"), (2, None)]


def test_more_files_than_a_process_may_open(lalian, table):
    files = [lalian.write(f"{key}.csv", f"id\n{key}\n") for key in range(300)]
    command = ["merge", table.path, *files, "--date", D1, *KEY]
    lalian(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert len(table.lines()) == 300


@pytest.mark.parametrize("flags", [[], ["-9", "--crc32"]], ids=str)
def test_lzop_is_read_and_written_as_its_own_program_does(lalian, table, flags):
    noise = random.Random(1)
    rows = [f"{key:05},{noise.randbytes(key // 2000 * 9).hex()}x" for key in range(9000)]
    packed = subprocess.run(
        ["lzop", *flags], input="\n".join(["id,v", *rows]).encode(), capture_output=True, check=True
    )
    table.merge(D1, lalian.write("day.csv.lzo", packed.stdout), *KEY)
    table.refuses_merge(D2, lalian.write("cut.lzo", packed.stdout[:-4]), naming=["cut.lzo"])
    table.run("export", "out", "--format", "text", "--delimiter", ",", "--compress", "lzop")
    text = subprocess.run(["lzop", "-dc", lalian.folder / "out/part-00000.lzo"], capture_output=True, check=True).stdout
    assert text.decode().splitlines() == [f"{row},{D1},9999-12-31" for row in rows]


def test_name_that_spark_would_fill_in_is_refused(table):
    table.merge(D1, ["id,${env:X}", "1,a"], *KEY)
    for dialect in ("hive", "spark"):
        table.refuses("sql", table.path, "--dialect", dialect, naming=["${env:X}", "lalian alter"])
    assert "${env:X}" in table.run("sql", "--dialect", "duckdb").stdout
