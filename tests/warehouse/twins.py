"""The loads with which the Spark engine is held to the local one."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from support.rows import csv_text
from support.table import Table
from warehouse.hdfs import HdfsTable
from warehouse.spark_cluster import SparkCluster

KEYS = range(24_000)
# With the least memory, and rows this wide, so few keys fill several files.
OPTIONS = ("--key", "id", "--types", "id=int", "--memory", "64MB")
HEADER = "id,status,remark"
REMARK = "请尽快发货" * 40

FIRST = dict.fromkeys(KEYS, "unpaid")
# In every file's range of keys, some change and some are only repeated. Others come before and after all ranges.
DELTA = dict.fromkeys(KEYS[::5], "unpaid") | dict.fromkeys(KEYS[::7], "paid") | {-1: "new", len(KEYS): "new"}
# No key of a whole file's range is left, and yet that file's rows must end.
SNAPSHOT = {key: status for key, status in (FIRST | DELTA).items() if key % 11 and key < 15_000} | {99_999: "new"}


class Twins:
    """A table that Spark writes, and one on disk that gets the same loads but never meets Spark."""

    def __init__(self, table: Any, local: Table, spark_cluster: SparkCluster) -> None:
        self.table, self.local = table, local
        self.on_spark = ("--engine", "spark", "--master", spark_cluster.master)

    def load(self, day: str, statuses: Mapping[int, str]) -> str:
        """A folder of three files in no order. Its path is relative, and executors work in other folders."""
        lines = [f"{key},{status},{REMARK}" for key, status in statuses.items()]
        random.Random(day).shuffle(lines)
        for part in range(3):
            self.table.lalian.write(f"{day}/{part}.csv", csv_text(HEADER, *lines[part::3]))
        return day

    def merging(self, day: str, statuses: Mapping[int, str], *flags: str) -> list[str]:
        """The arguments that follow the table."""
        return [self.load(day, statuses), "--date", day, *OPTIONS, "--json", *flags]

    def merge(self, day: str, statuses: Mapping[int, str], *flags: str, engine: Sequence[str] = ()) -> Any:
        arguments = self.merging(day, statuses, *flags)
        summary = self.table.run("merge", *arguments, *engine).json()
        assert summary == self.local.run("merge", *arguments).json()
        return summary

    def merge_on_spark(self, day: str, statuses: Mapping[int, str], *flags: str) -> Any:
        summary = self.merge(day, statuses, *flags, engine=self.on_spark)
        self.assert_equal()
        return summary

    def assert_equal(self) -> None:
        assert rows(self.table) == rows(self.local)
        assert self.table.loads() == self.local.loads()
        self.table.run("check")
        assert staged(self.table) == []


def rows(table: Table) -> list[str]:
    return table.lines("* replace (md5(remark) as remark)")


def staged(table: HdfsTable) -> list[str]:
    return (table.folder / "_lalian/staged").entries()
