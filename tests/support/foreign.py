"""Writes a DuckDB's table `zip` in the layouts that Hive and Spark leave behind."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow.orc

from support import tutorial


@dataclass(frozen=True)
class Layout:
    write_file: Callable[[duckdb.DuckDBPyRelation, Path], None]
    by_end_date: bool = False

    def write(self, database: duckdb.DuckDBPyConnection, folder: Path) -> list[str]:
        """Returns the flags that lalian needs to read the folder."""
        parts = {folder: database.table("zip")}
        if self.by_end_date:
            ends = database.execute("select distinct end_time from zip").fetchall()
            rows = "select * exclude (end_time) from zip where end_time = '{}'"
            parts = {folder / f"end_time={end}": database.sql(rows.format(end)) for (end,) in ends}
        for part, relation in parts.items():
            part.mkdir(parents=True)
            self.write_file(relation, part)
        (folder / "_SUCCESS").touch()
        if self.write_file is not _hive_text:
            return []
        # As in Hive's DDL, a partition column is not among the columns of the files.
        columns = [*tutorial.COLUMNS, "start_time"] + ([] if self.by_end_date else ["end_time"])
        return ["--columns", ",".join(columns), "--delimiter", "\t"]


def _hive_text(rows: duckdb.DuckDBPyRelation, folder: Path) -> None:
    rows.write_csv(str(folder / "000000_0"), sep="\t", na_rep="\\N", header=False)


def _csv(rows: duckdb.DuckDBPyRelation, folder: Path) -> None:
    rows.write_csv(str(folder / "part-00000.csv"), header=True)


def _parquet(rows: duckdb.DuckDBPyRelation, folder: Path) -> None:
    rows.write_parquet(str(folder / "part-00000.snappy.parquet"))


def _orc(rows: duckdb.DuckDBPyRelation, folder: Path) -> None:
    pyarrow.orc.write_table(rows.to_arrow_table(), str(folder / "000000_0"), compression="zlib")


LAYOUTS = {
    "text": Layout(_hive_text),
    "csv": Layout(_csv),
    "parquet": Layout(_parquet),
    "orc": Layout(_orc),
    "text-by-end-date": Layout(_hive_text, by_end_date=True),
    "parquet-by-end-date": Layout(_parquet, by_end_date=True),
    "orc-by-end-date": Layout(_orc, by_end_date=True),
}
