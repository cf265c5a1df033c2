"""HDFS as clusters are set up: their configuration, modes, quotas and other writers."""

import pytest

from support.pipeline import ORDERS, ORDERS_DDL
from support.runner import finish, wait_for_notice, wait_until
from warehouse.hdfs import NAME_SERVICE, configure_hadoop, encoded

D1 = "2026-03-01"
ROWS = ["id,v", "1,a"]
KEY = ("--key", "id")
ITEMS = ("--table", "items", "-m", "1")
INCLUDE = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more/fs.xml"/>'


def setting(name, value):
    return f"<property><name>{name}</name><value>{value}</value></property>"


@pytest.mark.parametrize(
    "body",
    [
        setting("fs.default.name", "ADDRESS"),
        INCLUDE,
        setting("nn", "\n ADDRESS ") + setting(" fs.defaultFS", "${nn}/"),
    ],
    ids=["old-name", "include", "variable"],
)
def test_path_with_no_scheme_lands_on_the_configured_cluster(lalian, sqoop, hdfs, body):
    for name, text in {"core-site.xml": body, "more/fs.xml": setting("fs.defaultFS", "ADDRESS")}.items():
        lalian.write(f"conf/{name}", f"<configuration>{text}</configuration>".replace("ADDRESS", hdfs.cluster.address))
    lalian.env["HADOOP_CONF_DIR"] = str(lalian.folder / "conf")
    sqoop.target = ["--target-dir", f"{hdfs.path}/items"]
    sqoop.run(*ITEMS)
    assert (hdfs / "items").entries() == ["_SUCCESS", "part-m-00000"]


def test_local_disk_is_not_taken_for_the_cluster_in_silence(lalian, sqoop):
    sqoop.target = ["--target-dir", str(sqoop.folder)]
    lalian.env["HADOOP_CONF_DIR"] = str(lalian.folder / "absent")
    sqoop.refuses(*ITEMS, naming=["HADOOP_CONF_DIR", "absent"])
    del lalian.env["HADOOP_CONF_DIR"]
    assert "on this machine's disk" in sqoop.run(*ITEMS).stderr


def test_name_nodes_may_be_listed_with_spaces(lalian, hdfs_table, cluster):
    configure_hadoop(lalian, cluster.ha_settings() | {f"dfs.ha.namenodes.{NAME_SERVICE}": "nn2, nn1"})
    hdfs_table.path = f"hdfs://{NAME_SERVICE}{hdfs_table.folder.path}"
    hdfs_table.merge(D1, ROWS, *KEY)
    assert hdfs_table.lines("id, v") == ["1,a"]


def modes(folder):
    return {(folder / name).ask("mode") for name in folder.entries()}


def test_modes_follow_the_umask(lalian, hdfs, hdfs_table):
    configure_hadoop(lalian, {"fs.permissions.umask-mode": "077"})
    hdfs_table.merge(D1, ROWS, *KEY)
    assert modes(hdfs) == {"rwx------", "rw-------"}


def test_default_acl_takes_the_umasks_place(lalian, hdfs, hdfs_table):
    configure_hadoop(lalian, {"fs.permissions.umask-mode": "077"})
    hdfs.ask("add_acl", acl="default:user:hive:rwx,default:other::---")
    hdfs_table.merge(D1, ROWS, *KEY)
    # The middle three are the ACL's mask, which limits what hive may do.
    assert modes(hdfs) == {"rwxrwx---", "rw-rw----"}


def test_quota_of_space_is_named_without_a_stack_trace(hdfs, hdfs_table):
    hdfs.ask("limit_bytes", bytes=1000)
    said = hdfs_table.refuses_merge(D1, ROWS, *KEY, naming=["quota", "free some space"]).stderr
    assert "at org.apache" not in said


def test_reading_a_file_leaves_its_writer_alive(lalian, table, hdfs):
    file = hdfs / "day.csv"
    file.write(b"id,v\n1,a\n")
    file.ask("begin_writing", content=encoded(b"2,b\n"))
    command = ["merge", table.path, str(file), "--date", D1, *KEY]
    lalian.refuses(*command, "--dry-run", naming=["day.csv", "still has it open"])
    file.ask("end_writing", content=encoded(b"3,c\n"))
    lalian(*command)
    assert table.lines("id") == ["1", "2", "3"]


def test_run_waits_for_one_that_overlaps_it(lalian, pipeline, database, hdfs):
    database.execute(ORDERS_DDL)
    hook = "touch held; while [ ! -e go ]; do sleep 0.05; done"
    pipeline.configure(ORDERS, top={"warehouse": str(hdfs), "after_commit": hook})
    first = lalian.start("run", "--date", D1)
    wait_until((lalian.folder / "held").exists, first)
    second = lalian.start("run", "--date", D1)
    try:
        wait_for_notice(second, "waiting for another lalian")
    finally:
        lalian.write("go", "")
    assert [finish(first).code, finish(second).code] == [0, 0]
