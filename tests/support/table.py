"""A zipper table under test: written through the command line, read back by DuckDB."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from support.rows import csv_line, csv_text, parquet_in, parse_csv, query, read_lines
from support.runner import Argument, Lalian, Outcome

OPEN = "9999-12-31"
COUNTS = ("read", "new", "changed", "unchanged", "deleted")

# A file, or the lines of a CSV file, header first.
Load = Path | list[str]


class Table:
    def __init__(self, lalian: Lalian, name: str) -> None:
        self.lalian = lalian
        self.path = lalian.folder / name

    def merge(self, day: str, load: Load, *flags: Argument) -> Outcome:
        return self.lalian(*self.merge_command(day, load, *flags))

    def merge_command(self, day: str, load: Load, *flags: Argument) -> list[Argument]:
        """With no day, the flags say where the days come from."""
        file = load if isinstance(load, Path) else self.lalian.write("load.csv", csv_text(*load))
        return ["merge", self.path, file, *(["--date", day] if day else []), *flags]

    def refuses_merge(self, day: str, load: Load, *flags: Argument, naming: Iterable[str]) -> Outcome:
        return self.refuses(*self.merge_command(day, load, *flags), naming=naming)

    def refuses(self, *arguments: Argument, naming: Iterable[str]) -> Outcome:
        """The command must be refused, and leave the table's rows and commits byte for byte as they were."""
        before = self.fingerprint()
        outcome = self.lalian.refuses(*arguments, naming=naming)
        assert self.fingerprint() == before, "a refused command changed the table"
        return outcome

    def run(self, command: str, *arguments: Argument, code: int = 0) -> Outcome:
        return self.lalian(command, self.path, *arguments, code=code)

    def shown(self, *flags: str) -> list[str]:
        """What `show` prints as CSV, in its order, without the header."""
        return [csv_line(row) for row in parse_csv(self.run("show", *flags, "--format", "csv").stdout)[1:]]

    def loads(self) -> list[tuple[Any, ...]]:
        """What `log` prints: day, kind, read, new, changed, unchanged and deleted."""
        return [(load["day"], load["kind"], *counts(load)) for load in self.run("log", "--json").json()["loads"]]

    def days(self) -> list[str]:
        return [load[0] for load in self.loads()]

    def lines(self, columns: str = "*", where: str = "true") -> list[str]:
        """What DuckDB reads, as sorted CSV lines."""
        return read_lines(self.path, columns, where)

    def slice(self, day: str, columns: str = "* exclude (start_time, end_time)") -> list[str]:
        return self.lines(columns, f"start_time <= '{day}' and end_time >= '{day}'")

    def at(self, time: str, columns: str) -> list[str]:
        """The slice of a table whose bounds are times."""
        return self.lines(columns, f"start_time <= '{time}' and end_time > '{time}'")

    def values(self, columns: str = "*") -> list[tuple[Any, ...]]:
        """What DuckDB reads, as Python values, in order."""
        return query(f"select {columns} from {parquet_in(self.path)} order by all")

    def types(self) -> dict[str, str]:
        """DuckDB's type for each column, in the table's order."""
        return {name: kind for name, kind, *_ in query(f"describe select * from {parquet_in(self.path)}")}

    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.parquet"))

    def records(self) -> list[Path]:
        return sorted(self.path.glob("_lalian/commits/*"))

    def fingerprint(self) -> dict[str, str]:
        return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in self.files() + self.records()}


def counts(summary: dict[str, Any]) -> tuple[int, ...]:
    return tuple(summary[name] for name in COUNTS)


def sealed(commit: Any, version: int = 2) -> bytes:
    """A commit's file whose checksum is right, so that only its content can give it away."""
    text = json.dumps(commit).encode()
    return b'{"format":%d,"checksum":%d,"commit":%s}' % (version, zlib.crc32(text), text)
