"""Spark with Delta and Iceberg, and Trino. Each test has an empty database of its own."""

from dataclasses import replace
from uuid import uuid4

import pytest

from engines.trino import Trino, running_trino
from support.lake import LakeTable
from support.runner import CACHE
from support.s3 import KEY_ID, REGION, SECRET_KEY, variables
from warehouse.engines import running_spark

# Maven fetches more, which Spark has already.
JARS = ["delta-*", "unitycatalog-*", "iceberg-*", "hadoop-aws-*", "bundle-*", "analyticsaccelerator-*"]


@pytest.fixture
def lake(lalian, bucket):
    return LakeTable(lalian, "dw/zip", bucket)


@pytest.fixture(scope="session")
def _spark(s3_port):
    s3a = {"access.key": KEY_ID, "secret.key": SECRET_KEY, "path.style.access": "true", "endpoint.region": REGION}
    s3a["endpoint"] = variables(s3_port)["AWS_ENDPOINT_URL"]
    s3a["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    jars = [str(jar) for pattern in JARS for jar in (CACHE / "jars/spark").glob(pattern)]
    settings = {f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()} | {
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "spark.driver.extraClassPath": ":".join(jars),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    with running_spark(settings) as spark:
        yield spark


@pytest.fixture
def spark(_spark):
    return _spark.in_new_database()


@pytest.fixture(scope="session")
def _trino(s3_port):
    with running_trino(s3_port) as port:
        yield Trino(port)


@pytest.fixture
def trino(_trino):
    trino = replace(_trino, schema=f"test_{uuid4().hex[:8]}")
    trino.run(f"create schema delta.{trino.schema}", f"create schema hive.{trino.schema}")
    return trino
