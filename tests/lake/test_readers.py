"""delta-rs and pyiceberg read just lalian's rows, after every kind of commit and during one."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.expressions import EqualTo

from lake.days import CREATE, D1, D2, D3, D4, heavy_load, two_days
from lake.every_type import VALUES, rows_of_bounds, typed_load
from support.lake import LakeTable, arrow_lines
from support.model import add_days
from support.search import files_holding
from support.table import Table


@pytest.mark.parametrize(
    "options", [[], ["--timestamps", "string", "--day-format", "date", "--open-end", "null"]], ids=["native", "other"]
)
def test_after_each_step_both_logs_have_the_rows_of_a_folder_table(lalian, lake, table, options):
    draw = random.Random(19)

    def merge(day, *flags):
        keys = draw.sample(range(12), 9)
        rows = [{"id": key} | {name: draw.choice([*of[1], None]) for name, of in VALUES.items()} for key in keys]
        return ["merge", typed_load(lalian, rows), "--date", day, *flags]

    steps = [
        lambda: merge(D3),
        lambda: merge(D2, "--snapshot"),
        lambda: ["undo"],
        lambda: ["undo"],
        lambda: ["alter", "--rename", "money=price", "--rename", "end_time=until"],
        lambda: ["alter", "--retype", "tiny=bigint", "--drop", "flag"],
        lambda: merge(D4),
        lambda: ["compact", "--all"],
        lambda: ["rollback", "--only", D3],
        lambda: ["erase", "--where", "id=3", "--yes"],
        lambda: merge(D3),
        lambda: ["expire", "--before", D2],
        lambda: ["rollback", "--to", D3],
    ]
    first = merge(D1, "--key", "id", *options)
    table.run(*first)
    lake.run(*first, "--layout", "lake")
    for step in steps:
        assert lake.lines() == table.lines() != []
        command = step()
        assert lake.run(*command, "--json").json().get("new") == table.run(*command, "--json").json().get("new")
    assert lake.lines() == table.lines()
    lake.run("check")
    assert lalian("compare", lake.path, table.path).stdout == "all slices are equal\n"


def test_statistics_skip_files_and_lose_no_row(lalian, lake):
    """Each file has one row, so each value is a bound."""
    rows = rows_of_bounds()
    for row in rows:
        lake.merge(add_days(D1, row["id"]), typed_load(lalian, [row]), *CREATE)
    iceberg = lake.iceberg()
    for name in ("tiny", "small", "whole", "big", "money", "vast", "备注 text", "day", "time"):
        for key, value in enumerate(VALUES[name][1]):
            scan = iceberg.scan(row_filter=EqualTo(name, value))
            assert scan.to_arrow()["id"].to_pylist() == [key], (name, value)
            assert len(list(scan.plan_files())) == 1 or isinstance(value, str), (name, value)
            kind = {"money": "decimal(11,2)", "vast": "decimal(38,10)", "day": "date", "time": "timestamp(6)"}.get(name)
            literal = f"cast('{value}' as {kind})" if kind else f"'{value}'" if isinstance(value, str) else value
            assert lake.delta_rows(f'"{name}" = {literal}')["id"].to_pylist() == [key], (name, value)
    actions = pa.table(lake.delta().get_add_actions(flatten=True)).sort_by("min.id")
    assert actions["max.money"].to_pylist() == [*VALUES["money"][1], None]
    assert actions["min.start_time"].to_pylist() == [add_days(D1, number) for number in range(len(rows))]
    assert actions["null_count.flag"].to_pylist() == [0, 0, 1, 1, 1]


def test_a_table_with_no_rows_keeps_its_columns(lake):
    lake.merge(D1, ["id,v"], *CREATE)
    assert lake.lines() == []
    lake.merge(D2, ["id,v", "1,a"])
    lake.run("rollback", "--to", D1)
    assert lake.delta_rows().column_names == lake.iceberg_rows().column_names == ["id", "v", "start_time", "end_time"]
    lake.assert_sound()


def test_a_reader_that_loops_during_merges_always_sees_one_whole_commit(lalian, lake):
    keys = 3000
    lake.merge(D1, heavy_load(lalian.folder, keys, 4000), *CREATE, "--memory", "64MB")

    def merge_on():
        for number in range(1, 41):
            lake.merge(add_days(D1, number), ["id,v", *(f"{key},{number}" for key in range(0, keys, 300))])

    seen = set()
    with ThreadPoolExecutor(1) as pool:
        merging = pool.submit(merge_on)
        while not merging.done():
            for rows in (lake.delta_rows(), lake.iceberg_rows()):
                days = len(rows["start_time"].unique())
                assert (len(rows), rows["end_time"].to_pylist().count("9999-12-31")) == (keys + 10 * (days - 1), keys)
                seen.add(days)
        merging.result()
    assert len(seen) > 1


def test_after_a_year_the_logs_are_as_short_as_after_some_weeks(lalian):
    lake = LakeTable(lalian, "zip")
    for number in range(365):
        lake.merge(add_days(D1, number), ["id,v", f"{number % 7},{number}"], *CREATE)
    assert len(lake.names("_delta_log")) < 50
    assert len(lake.names("metadata")) < 100
    lake.assert_sound()
    assert len(pl.read_delta(str(lake.path))) == 365

    checkpoint = json.loads(lake.read("_delta_log/_last_checkpoint"))["version"]
    assert lake.delta().version() - checkpoint < 10


def test_compaction_says_that_no_row_changed(lake):
    two_days(lake)
    lake.run("compact", "--all")
    changes = [
        {next(iter(action.values())).get("dataChange") for action in map(json.loads, lake.read(name).splitlines())}
        for name in lake.names("_delta_log")
    ]
    assert changes == [{None, True}, {None, True}, {None, False}]
    lake.assert_sound()


def test_a_file_that_was_shown_stays_for_an_hour_however_many_there_are(lalian):
    lake = LakeTable(lalian, "zip")
    lalian.set_clock("2026-04-01 10:00:00")
    lake.merge(D1, ["id,v", *(f"{key},a" for key in range(9))], *CREATE)
    first = lake.delta()
    for key in range(8):
        lake.merge(add_days(D2, key), ["id,v", f"{key},b"])
    assert len(first.to_pyarrow_table(engine="datafusion")) == 9

    lalian.set_clock("2026-04-01 11:10:00")
    lake.merge("2026-04-01", ["id,v", "9,new"])
    assert len(lake.names("data")) == len(lake.delta().file_uris())


def test_an_erasure_reaches_both_logs(lalian, lake):
    lake.merge(D1, ["id,v", "ann,private", "bo,a"], *CREATE)
    for number in range(1, 12):
        lake.merge(add_days(D1, number), ["id,v", "ann,private", f"bo,{number}"])

    def holding():
        shutil.rmtree(lalian.folder / "copy", ignore_errors=True)
        return files_holding(lake.bucket.download(lalian.folder / "copy") if lake.bucket else lake.path, "private")

    assert {name.split("/")[-2] for name in holding()} == {"_delta_log", "metadata", "data", "commits"}
    lake.run("erase", "--where", "id=ann", "--yes")
    assert holding() == []
    lake.assert_sound()


def test_delta_refuses_other_writers(lalian):
    lake = LakeTable(lalian, "zip")
    two_days(lake)
    with pytest.raises(Exception, match="lalian"):
        write_deltalake(lake.path, lake.delta_rows(), mode="append")


@pytest.mark.parametrize(
    "name", ["_delta_log/00000000000000000002.json", "metadata/v3.metadata.json", "metadata/00003-a1.metadata.json"]
)
def test_a_foreign_commit_is_reported_and_stops_writers_until_the_logs_are_removed(lalian, name):
    lake = LakeTable(lalian, "zip")
    two_days(lake)
    (lake.path / name).write_text('{"commitInfo": {}}\n')
    (problem,) = lake.run("check", "--json", code=1).json()["problems"]
    assert (problem["kind"], problem["file"]) == ("foreign_commit", name.partition("/")[2])
    lake.refuses_merge(D4, ["id,v", "1,d"], naming=[name, "remove _delta_log/ and metadata/"])
    for log in ("_delta_log", "metadata"):
        shutil.rmtree(lake.path / log)
    assert lake.run("check", "--json", code=1).json()["problems"][0]["kind"] == "unpublished"
    lake.run("compact")
    lake.assert_sound()


def test_a_lost_commit_is_not_built_over(on_s3, bucket):
    two_days(on_s3)
    bucket.remove(bucket.listing("dw/zip/_lalian/commits/")[-1:])
    on_s3.refuses_merge(D4, ["id,v", "1,d"], naming=["commit 2", "no record"])


def test_another_tools_delta_table_is_left_alone(lalian):
    lake = LakeTable(lalian, "theirs")
    write_deltalake(lake.path, pa.table({"id": pa.array([], pa.int64())}))
    lake.refuses_merge(D1, ["id,v", "1,a"], *CREATE, naming=["no lalian table"])


def test_another_tools_delta_table_is_read_with_a_warning(lalian):
    write_deltalake(lalian.folder / "theirs", pa.table({"id": [1], "start_time": [D1], "end_time": ["9999-12-31"]}))
    for command in (["adopt", "zip", "theirs", "--key", "id", "--date", D1], ["compare", "zip", "theirs"]):
        assert "read without its log" in lalian(*command).stderr


def test_a_moved_table_gets_its_log_anew(lalian, bucket):
    local = LakeTable(lalian, "zip")
    two_days(local)
    bucket.upload(local.path, "moved")
    shutil.rmtree(local.path)
    moved = LakeTable(lalian, "moved", bucket)
    assert "if the table has moved" in moved.run("check").stderr
    moved.run("compact")
    moved.assert_sound()


def test_a_folder_becomes_a_lake_table_and_a_folder_again(lalian, orders):
    rows = orders.lines()
    lake = LakeTable(lalian, "orders")
    orders.refuses_merge("2026-04-01", ["order_id", "1"], "--layout", "lake", naming=["contradicts", "lalian alter"])
    for command in (["alter", "--layout", "lake"], ["undo"], ["undo"], ["alter", "--layout", "folder"]):
        was_folder = bool(orders.files())
        orders.run(*command)
        assert (lake if was_folder else orders).lines() == rows
        entries = {path.name for path in orders.path.iterdir() if not path.name.startswith("part-")}
        assert entries == {"_lalian"} | ({"_delta_log", "data", "metadata"} if was_folder else set())
        assert bool(orders.files()) != was_folder
        orders.run("check")


def test_a_folder_that_was_copied_to_a_bucket_is_read_and_converted(lalian, orders, bucket):
    bucket.upload(orders.path, "orders")
    copy = LakeTable(lalian, "orders", bucket)
    assert copy.shown("--all") == orders.shown("--all")
    copy.refuses("rollback", copy.path, "--to", orders.days()[0], naming=["object store", "lalian alter"])
    copy.run("alter", "--layout", "lake")
    assert copy.lines() == orders.lines()
    copy.refuses("undo", copy.path, naming=["object store"])
    copy.run("erase", "--where", "order_id=0", "--yes")
    assert [name for name in copy.names() if "/" not in name or "retired" in name] == []


def test_a_lake_table_adopts_and_is_adopted(lalian, orders, on_s3):
    through = ["--key", "order_id", "--date", orders.days()[-1]]
    on_s3.run("adopt", orders.path, *through)
    again = Table(lalian, "again")
    again.run("adopt", on_s3.path, *through)
    assert on_s3.lines() == again.lines() == orders.lines()


def test_in_place_does_not_apply_and_says_so(lake):
    two_days(lake)
    before = {name: lake.read(name) for name in lake.names("data")}
    assert "does not apply" in lake.merge(D4, ["id,v", "1,d"], "--in-place").stderr
    assert {name: lake.read(name) for name in before} == before
    assert arrow_lines(lake.delta_rows(), "v", "id = '1'") == ["a", "d"]


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("spark", "using delta\nlocation 'BUCKET/dw/zip'"),
        ("trino", "call system.register_table('default', 'zip', 'BUCKET/dw/zip')"),
        ("duckdb", "from delta_scan('BUCKET/dw/zip')"),
        ("hive", "stored by iceberg\nlocation 'BUCKET/dw/zip'"),
        ("starrocks", "'iceberg.catalog.warehouse' = 'BUCKET');\ncreate or replace view `zip`"),
        ("doris", "'warehouse' = 'BUCKET');\ncreate or replace view `zip`"),
    ],
)
def test_sql_says_how_each_engine_registers_it(on_s3, bucket, dialect, statement):
    on_s3.merge(D1, ["id,v", "1,a"], "--key", "id")
    printed = on_s3.run("sql", "--dialect", dialect)
    assert statement.replace("BUCKET", f"s3://{bucket.name}") in printed.stdout
    assert ("untested" in printed.stderr) == (dialect in ("starrocks", "doris"))


def test_sql_warns_of_a_table_that_no_catalog_can_name(lalian, bucket):
    table = LakeTable(lalian, "zip", bucket)
    table.merge(D1, ["id,v", "1,a"], "--key", "id")
    assert "folder named for its database" in table.run("sql", "--dialect", "doris").stderr


@pytest.mark.parametrize(("dialect", "function"), [("starrocks", "files('path'"), ("doris", "hdfs('uri'")])
def test_starrocks_and_doris_get_a_view_of_a_folder_and_text_stays_text(orders, dialect, function):
    printed = orders.run("sql", "--dialect", dialect, "--key", "a'\\").stdout
    assert f"select * from {function} = 'file://{orders.path}/*.parquet', 'format' = 'parquet')" in printed
    assert r"`order_id` = 'a\'\\'" in printed
