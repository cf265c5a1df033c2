"""An HDFS of five data nodes, with erasure coding, and with nodes that have just stopped."""

import random
import signal
import time

import pytest

from support.runner import finish
from warehouse import jvm
from warehouse.hdfs import Cluster, HdfsPath, HdfsTable, configure_hadoop

D1, D2 = "2026-03-01", "2026-03-02"


@pytest.fixture
def five():
    with jvm.running("hdfs", (*jvm.JVM_OPTIONS, "-Xmx1g", "-Ddata.nodes=5")) as program:
        yield HdfsPath(Cluster(program), "/dw").make_folder()


def merge_two_days(table, *flags):
    noise = random.Random(1)
    table.merge(D1, ["id,v", *(f"{key},{noise.randbytes(60).hex()}" for key in range(30_000))], "--key", "id")
    table.merge(D2, ["id,v", "1,b", "x,new"], *flags)
    table.run("check")
    assert table.lines("id, end_time", "id in ('1', 'x')") == [f"1,{D1}", "1,9999-12-31", "x,9999-12-31"]


@pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=str)
def test_table_lies_in_an_erasure_coded_folder(lalian, five, flags):
    five.ask("erasure_code")
    merge_two_days(HdfsTable(lalian, five / "zip"), *flags)


def test_merges_go_on_with_two_nodes_just_stopped(lalian, five):
    for _ in range(2):
        five.ask("stop_data_node")
    merge_two_days(HdfsTable(lalian, five / "zip"))


def test_cluster_that_does_not_answer_meets_a_deadline_and_a_signal(lalian, five):
    table = HdfsTable(lalian, five / "zip")
    command = table.merge_command(D1, ["id", "1"], "--key", "id")
    with five.stopping(lalian, *command, after=1) as (process, _):
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert "stopped on request" in finish(process).stderr
    configure_hadoop(lalian, {"dfs.client.socket-timeout": "1000"})
    with five.stopping(lalian, *command, after=1) as (process, _):
        assert "no answer in 3 s" in finish(process).stderr
