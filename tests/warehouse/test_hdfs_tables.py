"""Zipper tables on HDFS obey the same law as on a local disk, and other engines read them."""

import gzip
from contextlib import ExitStack

import pytest

import test_corpus
from support import tutorial
from support.proxy import closed_port
from support.rows import csv_text
from support.runner import finish
from support.servers import LOOPBACK
from support.table import Table
from warehouse.engines import Script
from warehouse.hdfs import NAME_SERVICE, configure_hadoop

KEY = ("--key", "order_id")


def merge_days(table, days, *flags):
    for day in days:
        table.merge(day, tutorial.load(day), *KEY, *flags)


def table_after(days):
    with tutorial.zip_with_sql(days) as database:
        rows = database.execute("select columns(*)::varchar from zip").fetchall()
    return sorted(",".join(value or "" for value in row) for row in rows)


@pytest.mark.parametrize("path", test_corpus.CASES, ids=lambda path: path.stem)
def test_case_gives_its_table_on_hdfs(hdfs_table, path):
    test_corpus.test_case_gives_its_table(hdfs_table, path)


def test_days_in_reverse_order_give_the_same_table_and_rollback_undoes_them(hdfs_table):
    merge_days(hdfs_table, reversed(tutorial.DAYS))
    assert hdfs_table.lines() == tutorial.ZIPPER
    assert hdfs_table.days() == tutorial.DAYS
    hdfs_table.run("rollback", "--to", "2026-03-02")
    assert hdfs_table.lines() == table_after(tutorial.DAYS[:2])
    hdfs_table.run("check")


def test_compaction_keeps_every_row(hdfs_table):
    merge_days(hdfs_table, tutorial.DAYS)
    hdfs_table.run("compact")
    assert hdfs_table.lines() == tutorial.ZIPPER
    hdfs_table.run("check")


def test_in_place_merge_only_appends_and_every_engine_reads_the_result(lalian, hdfs_table, spark, hive):
    merge_days(hdfs_table, tutorial.DAYS[:1])
    (name,) = (name for name in hdfs_table.folder.entries() if name.endswith(".parquet"))
    before = (hdfs_table.folder / name).read()
    merge_days(hdfs_table, tutorial.DAYS[1:], "--in-place")
    after = (hdfs_table.folder / name).read()
    assert after.startswith(before)
    assert len(after) > len(before)

    spark.run(*Script.of(lalian, hdfs_table.path, "--name", "zip").ddl())
    assert hdfs_table.lines() == tutorial.ZIPPER
    assert spark.lines("select * from zip") == tutorial.ZIPPER
    assert spark.lines(f"select * from parquet.`{hdfs_table.path}`") == tutorial.ZIPPER
    assert hive.lines("zip") == tutorial.ZIPPER
    hdfs_table.run("check")


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.remove(),
        lambda file: file.write(file.read()[:-10]),
        lambda file: file.write(file.read().replace(b"10096", b"10097")),
    ],
    ids=["missing", "cut", "changed"],
)
def test_check_names_a_damaged_file(hdfs_table, damage):
    merge_days(hdfs_table, tutorial.DAYS[:1])
    (name,) = (name for name in hdfs_table.folder.entries() if name.endswith(".parquet"))
    damage(hdfs_table.folder / name)
    assert name in hdfs_table.run("check", code=1).output


def test_foreign_file_is_reported_and_never_deleted(hdfs_table):
    merge_days(hdfs_table, tutorial.DAYS[:1])
    (hdfs_table.folder / "000000_0").write(b"someone's rows")
    merge_days(hdfs_table, tutorial.DAYS[1:])
    assert "000000_0" in hdfs_table.run("check", code=1).output
    assert (hdfs_table.folder / "000000_0").read() == b"someone's rows"


def test_merge_reads_a_file_on_hdfs(lalian, table, hdfs):
    (hdfs / "day 1.csv").write(csv_text(*tutorial.load("2026-03-01")).encode())
    lalian("merge", table.path, str(hdfs / "day 1.csv"), "--date", "2026-03-01", *KEY)
    assert table.lines() == table_after(["2026-03-01"])


def test_merge_reads_a_hive_partition_and_skips_what_hive_skips(lalian, hdfs_table, hdfs):
    partition = hdfs / "ods/dt=2026-03-01"
    partition.restore(
        {
            "000000_0": "1\x01茶\n2\x01\\N\n".encode(),
            "000001_0.gz": gzip.compress(b"3\x01\n"),
            "000002_0": b"",
            "_SUCCESS": b"",
            ".hive-staging/000000_0": b"4\x01unfinished\n",
        }
    )
    lalian("merge", hdfs_table.path, str(partition), "--date", "2026-03-01", "--key", "id", "--columns", "id,name")
    assert hdfs_table.lines("id, name") == ["1,茶", "2,", '3,""']


def test_table_is_adopted_and_compared_across_stores(lalian, orders, hdfs, hdfs_table):
    (hdfs / "old/zip.csv").write(csv_text(f"{tutorial.HEADER},start_time,end_time", *tutorial.ZIPPER).encode())
    hdfs_table.run("adopt", str(hdfs / "old"), *KEY, "--date", "2026-03-03")
    assert hdfs_table.lines() == tutorial.ZIPPER
    lalian("compare", orders.path, hdfs_table.path)


def test_table_copied_from_hdfs_goes_on_locally(lalian, hdfs_table):
    merge_days(hdfs_table, tutorial.DAYS[:2])
    for name, content in hdfs_table.folder.contents().items():
        lalian.write(f"local/{name}", content)
    local = Table(lalian, "local")
    merge_days(local, tutorial.DAYS[2:])
    assert local.lines() == tutorial.ZIPPER


@pytest.mark.parametrize("variable", ["HADOOP_CONF_DIR", "HADOOP_HOME"])
def test_address_without_a_host_means_the_configured_cluster(lalian, cluster, hdfs_table, variable):
    configure_hadoop(lalian, {"fs.defaultFS": cluster.address}, variable)
    hdfs_table.path = f"hdfs://{hdfs_table.folder.path}"
    merge_days(hdfs_table, tutorial.DAYS)
    assert hdfs_table.lines() == tutorial.ZIPPER


@pytest.fixture
def ha_table(lalian, cluster, hdfs_table):
    configure_hadoop(lalian, {"fs.defaultFS": f"hdfs://{NAME_SERVICE}"} | cluster.ha_settings())
    hdfs_table.path = f"hdfs://{NAME_SERVICE}{hdfs_table.folder.path}"
    return hdfs_table


def test_name_service_finds_whichever_name_node_is_active(cluster, ha_table):
    merge_days(ha_table, tutorial.DAYS[:1])
    with cluster.failed_over():
        merge_days(ha_table, tutorial.DAYS[1:2])
    merge_days(ha_table, tutorial.DAYS[2:])
    assert ha_table.lines() == tutorial.ZIPPER
    ha_table.run("check")


@pytest.mark.parametrize("step", [1, 4, 5])
def test_merge_goes_on_through_a_fail_over(lalian, cluster, ha_table, step):
    merge_days(ha_table, tutorial.DAYS[:2])
    command = ha_table.merge_command("2026-03-03", tutorial.load("2026-03-03"))
    with ExitStack() as stack:
        with ha_table.folder.stopping(lalian, *command, after=step) as (process, change):
            assert change
            stack.enter_context(cluster.failed_over())
        outcome = finish(process)
    assert outcome.code == 0, outcome.stderr
    assert ha_table.lines() == tutorial.ZIPPER
    ha_table.run("check")


def test_name_node_that_is_not_there_is_named(lalian):
    with closed_port() as port:
        lalian.refuses("show", f"hdfs://{LOOPBACK}:{port}/zip", naming=[f"{LOOPBACK}:{port}"])


def test_address_without_a_host_or_a_configuration_names_the_way_out(lalian):
    lalian.refuses("show", "hdfs:///zip", naming=["HADOOP_CONF_DIR"])


def test_user_without_permission_is_told_so(lalian, hdfs_table):
    merge_days(hdfs_table, tutorial.DAYS[:1])
    lalian.env["HADOOP_USER_NAME"] = "analyst"
    assert len(hdfs_table.shown()) == 3
    hdfs_table.refuses_merge("2026-03-02", tutorial.load("2026-03-02"), naming=["Permission denied", "analyst"])
