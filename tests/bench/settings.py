"""What one run of the benchmark was asked for, and its work folder."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PEERS = (
    "duckdb",
    "duckdb-file",
    "polars",
    "delta-rs",
    "spark",
    "copy",
    "connectorx",
    "mysql",
    "mysqlbinlog",
    "debezium",
)


class BenchError(Exception):
    """A contender failed or gave a wrong result, so there is no figure to report."""


@dataclass(frozen=True)
class Settings:
    work: Path
    rows: int
    repeats: int
    peers: Sequence[str]
    shapes: Sequence[str]
    spark_shapes: Sequence[str]
    year_rows: int
    days: int
    extract_rows: int
    only: Sequence[str] | None
    svg: Path

    @property
    def binary(self) -> Path:
        return self.work / "lalian"

    @property
    def scratch(self) -> Path:
        """Holds what a contender writes, its temporary files too, until the next one's turn."""
        return self.work / "scratch"

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def clear_scratch(self) -> None:
        remove(self.scratch)
        self.scratch.mkdir()

    def results(self, part: str, rows: int) -> Path:
        return self.work / "results" / f"{part}-{rows}.json"


def cached(path: Path, build: Callable[[Path], object]) -> Path:
    """Builds the file or folder unless an earlier run finished it."""
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(partial)
        build(partial)
        partial.rename(path)
    return path


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)
