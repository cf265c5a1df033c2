"""The warehouse's fixtures. Each server starts with the first test that needs it, and serves the rest."""

from pathlib import Path
from uuid import uuid4

import pytest

from support import servers
from support.runner import wait_until
from warehouse import jvm
from warehouse.engines import Hive, running_spark
from warehouse.hdfs import Cluster, HdfsPath, HdfsTable
from warehouse.imports import DataX, Sqoop
from warehouse.spark_cluster import running_cluster


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.warehouse)
            item.add_marker(pytest.mark.xdist_group(_group(set(item.fixturenames))))


def _group(fixtures):
    """Two workers, of which only one has to start Spark and Hive, and only one the standalone Spark."""
    if "spark_cluster" in fixtures:
        return "standalone"
    return "engines" if {"spark", "engine"} & fixtures else "files"


@pytest.fixture(scope="session", autouse=True)
def _no_cluster_of_this_machine():
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "HADOOP_CONF_DIR",
            "HADOOP_HOME",
            "HADOOP_USER_NAME",
            "HIVE_CONF_DIR",
            "SPARK_CONF_DIR",
            "SPARK_HOME",
        ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def server():
    """MySQL alone: how lalian reads MariaDB does not depend on where the rows go."""
    with servers.running("mysql") as server:
        yield server


@pytest.fixture
def datax(lalian, database):
    return DataX(lalian, database)


@pytest.fixture
def sqoop(lalian, database):
    return Sqoop(lalian, database)


@pytest.fixture(scope="session")
def cluster():
    with jvm.running("hdfs") as program:
        yield Cluster(program)


@pytest.fixture
def hdfs(cluster):
    """An empty folder of the test's own."""
    return HdfsPath(cluster, f"/test-{uuid4().hex[:8]}").make_folder()


@pytest.fixture
def hdfs_table(lalian, hdfs):
    return HdfsTable(lalian, hdfs / "zip")


@pytest.fixture(scope="session")
def _spark(cluster):
    with running_spark({"spark.hadoop.fs.defaultFS": cluster.address}) as spark:
        yield spark


@pytest.fixture
def spark(_spark):
    return _spark.in_new_database()


@pytest.fixture(scope="session")
def _spark_cluster():
    with running_cluster() as spark_cluster:
        yield spark_cluster


@pytest.fixture
def spark_cluster(_spark_cluster, lalian):
    """A standalone Spark with both workers free, whose spark-submit `lalian` finds."""
    wait_until(_spark_cluster.is_idle)
    # Spark's log outlives a failed application, and should go with the test's folder.
    lalian.env |= _spark_cluster.env | {"TMPDIR": str(lalian.folder)}
    return _spark_cluster


@pytest.fixture(scope="session")
def _hive():
    with jvm.running("hive") as program:
        yield program


@pytest.fixture
def hive(_hive, spark):
    return Hive(_hive, spark)
