"""Rows as CSV lines that tell NULL (nothing) from the empty string (`""`), and DuckDB as their reader."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb

Row = tuple[str | None, ...]


def parse_csv(text: str) -> list[Row]:
    """Python's own reader cannot tell the two apart before 3.12."""
    return [tuple(map(_unquote, _split(line, ","))) for line in _split(text.removesuffix("\n"), "\n") if text]


def _split(text: str, separator: str) -> list[str]:
    pieces: list[str] = []
    for piece in text.split(separator):
        if pieces and pieces[-1].count('"') % 2:
            pieces[-1] += separator + piece
        else:
            pieces.append(piece)
    return pieces


def _unquote(field: str) -> str | None:
    return field[1:-1].replace('""', '"') if field.startswith('"') else field or None


def csv_line(row: Iterable[str | None]) -> str:
    return ",".join(map(_quote, row))


def _quote(value: str | None) -> str:
    if value is None:
        return ""
    if value == "" or any(mark in value for mark in ',"\r\n'):
        return '"' + value.replace('"', '""') + '"'
    return value


def csv_text(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)


def connect() -> duckdb.DuckDBPyConnection:
    """A new DuckDB, which remembers nothing of any file."""
    return duckdb.connect(config={"threads": 1})


def query(sql: str) -> list[tuple[Any, ...]]:
    with connect() as database:
        return database.execute(sql).fetchall()


def parquet_in(folder: Path) -> str:
    """SQL for the folder's files. A `dt=DAY` in its name adds no column."""
    return f"read_parquet('{folder}/*.parquet', hive_partitioning = false)"


def read_lines(folder: Path, columns: str = "*", where: str = "true") -> list[str]:
    """The rows of a folder of Parquet files as sorted CSV lines."""
    selection = f"select {columns} from {parquet_in(folder)} where {where}"
    return sorted(map(csv_line, query(f"select columns(*)::varchar from ({selection})")))
