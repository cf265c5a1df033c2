"""The engines that read lalian's files: Spark through Hive 2.3's SerDes, and Hive 3.1's own readers."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

from support.rows import csv_line
from support.runner import Argument, Lalian
from support.servers import LOOPBACK
from warehouse.jvm import JVM_OPTIONS, Program


@dataclass(frozen=True)
class Spark:
    session: Any

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.session.sql(statement).collect()

    def in_new_database(self) -> Self:
        name = f"test_{uuid4().hex[:8]}"
        self.run(f"create database {name}", f"use {name}")
        return self

    def lines(self, query: str) -> list[str]:
        """The result as sorted CSV lines, with binary values in hex."""
        frame = self.session.sql(query)
        forms = ["hex(c{})" if kind == "binary" else "string(c{})" for _, kind in frame.dtypes]
        numbered = frame.toDF(*(f"c{place}" for place in range(len(forms))))
        return sorted(map(csv_line, numbered.selectExpr(*map(str.format, forms, range(len(forms)))).collect()))

    def describe(self, table: str) -> Any:
        """What the metastore holds of a table, or of `TABLE partition (...)`."""
        return json.loads(self.session.sql(f"describe table extended {table} as json").first()[0])

    def columns(self, table: str) -> list[tuple[str, str]]:
        return list(self.session.table(table).dtypes)


@contextmanager
def running_spark(own_settings: Mapping[str, str]) -> Iterator[Spark]:
    # Imported here so that the other parts, which collect this folder too, do not wait for it.
    from pyspark import SparkConf
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory(prefix="lalian-spark-") as folder:
        os.environ["SPARK_LOCAL_IP"] = LOOPBACK
        java_options = [*JVM_OPTIONS, f"-Djava.io.tmpdir={folder}", f"-Dderby.stream.error.file={folder}/derby.log"]
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.extraJavaOptions": " ".join(java_options),
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "spark.sql.warehouse.dir": f"file://{folder}/warehouse",
            "spark.sql.hive.convertMetastoreParquet": "false",
            "spark.sql.hive.convertMetastoreOrc": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
        }
        builder = SparkSession.builder.config(conf=SparkConf().setAll([*settings.items(), *own_settings.items()]))
        session = builder.enableHiveSupport().getOrCreate()
        gateway: Any = session.sparkContext._gateway
        try:
            yield Spark(session)
        finally:
            session.stop()
            gateway.shutdown()
            gateway.proc.kill()
            gateway.proc.wait()


@dataclass(frozen=True)
class Hive:
    """Hive 3.1. It learns a table's columns, format and place from Spark's metastore, so from the DDL."""

    program: Program
    spark: Spark

    def literals(self, statement: str) -> list[str]:
        """The statement must parse. Gives its string literals as Hive understands them."""
        return list(self.program.ask("parse", sql=statement))

    def lines(self, table: str, wanted: tuple[str, str] | None = None) -> list[str]:
        """`select *` as sorted CSV lines, with binary values in hex.

        With a `wanted` column and its text, the readers may skip other rows, as they do for a `where`.
        """
        description = self.spark.describe(table)
        columns = self.spark.columns(table)
        places: dict[str, list[str]] = {description["location"]: []}
        if "partition_columns" in description:
            columns.pop()
            names = (line.partition("=") for line in self.spark.lines(f"show partitions {table}"))
            places = {self.spark.describe(f"{table} partition ({c}='{v}')")["location"]: [v] for c, _, v in names}
        properties = description.get("table_properties", {}) | description.get("storage_properties", {})
        properties["columns"] = ",".join(name.lower() for name, _ in columns)
        properties["columns.types"] = ",".join(kind for _, kind in columns)
        layout = {"input_format": description["input_format"], "serde": description["serde_library"]}
        return sorted(
            csv_line(row + partition)
            for location, partition in places.items()
            for row in self.program.ask("read", location=location, properties=properties, wanted=wanted, **layout)
        )


@dataclass(frozen=True)
class Script:
    """What `lalian sql` prints."""

    statements: list[dict[str, str]]

    @classmethod
    def of(cls, lalian: Lalian, *arguments: Argument) -> "Script":
        return cls(lalian("sql", *arguments, "--json").json()["statements"])

    def ddl(self) -> list[str]:
        return [each["sql"] for each in self.statements if each["purpose"] in ("create_table", "add_partition")]

    def query(self, purpose: str) -> str:
        (sql,) = (each["sql"] for each in self.statements if each["purpose"] == purpose)
        return sql
