"""Lake tables on HDFS, and on S3 with the Spark engine."""

from lake.days import CREATE, D1, D2, D3, D4, two_days
from support.lake import LakeTable, arrow_lines
from support.runner import finish
from warehouse.twins import DELTA, FIRST, Twins, rows


def through_delta(lalian, table):
    """delta-rs reads a copy, since Delta's paths are relative."""
    copy = LakeTable(lalian, f"copy-{len(list(lalian.folder.glob('copy-*')))}")
    for name, content in table.folder.contents().items():
        lalian.write(f"{copy.name}/{name}", content)
    return arrow_lines(copy.delta_rows())


def test_a_table_on_hdfs_has_both_logs_after_each_command(lalian, hdfs_table):
    two_days(hdfs_table)
    for command in (
        hdfs_table.merge_command(D2, ["id,v", "1,b"]),
        ["undo", hdfs_table.path],
        ["alter", hdfs_table.path, "--rename", "v=w"],
        ["erase", hdfs_table.path, "--where", "id=2", "--yes"],
    ):
        lalian(*command)
        assert through_delta(lalian, hdfs_table) == sorted(hdfs_table.shown("--all"))
        hint = (hdfs_table.folder / "metadata/version-hint.text").read().decode()
        assert hdfs_table.path.encode() in (hdfs_table.folder / f"metadata/v{hint}.metadata.json").read()
        hdfs_table.run("check")
    hdfs_table.run("alter", "--layout", "folder")
    assert hdfs_table.lines() == sorted(hdfs_table.shown("--all"))


def test_a_merge_on_hdfs_that_is_killed_leaves_delta_whole(lalian, hdfs_table):
    hdfs_table.merge(D1, ["id,v", "1,a", "2,a"], *CREATE)
    start, before = hdfs_table.folder.contents(), through_delta(lalian, hdfs_table)
    merge = hdfs_table.merge_command(D4, ["id,v", "1,d"])
    after = [f"1,a,{D1},{D3}", f"1,d,{D4},9999-12-31", f"2,a,{D1},9999-12-31"]
    for step in range(1, 100):
        hdfs_table.folder.restore(start)
        with hdfs_table.folder.stopping(lalian, *merge, after=step) as (process, change):
            process.kill()
            finish(process)
        assert through_delta(lalian, hdfs_table) in (before, after), step
        lalian(*merge)
        assert through_delta(lalian, hdfs_table) == after, step
        hdfs_table.run("check")
        if not change:
            break
    assert 10 < step < 99


def test_spark_merges_into_a_bucket(lalian, bucket, table, spark_cluster):
    twins = Twins(LakeTable(lalian, "dw/zip", bucket), table, spark_cluster)
    # Executors on a real cluster have a role or variables of their own.
    passed = [f"--conf spark.executorEnv.{name}={value}" for name, value in lalian.env.items() if "AWS" in name]
    on_spark = [*twins.on_spark, "--spark-options", " ".join(passed)]
    for day, statuses in [(D1, FIRST), (D2, DELTA)]:
        twins.merge(day, statuses, engine=on_spark)
        assert rows(twins.table) == rows(table)
    assert twins.table.run("check", "--json").json()["warnings"] == []
