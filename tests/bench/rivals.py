"""The peers as contenders in a merge: the table that each starts from, and how its result is read back."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from bench.measure import Contender, Cost, peer
from bench.oracle import Digest, Oracle, require, zipper_sql
from bench.settings import Settings, cached
from bench.tables import clone
from bench.workload import Workload, connect, scan, write


@dataclass(frozen=True)
class Rivals:
    """Each brings day 1's `load` into day 0's table, and must arrive at `expected`."""

    settings: Settings
    workload: Workload
    load: Path
    oracle: Oracle
    expected: Digest

    def rewriting(self, name: str, function: str, *, once: bool = False) -> Contender:
        """A peer that reads the table as Parquet and writes all of it anew."""

        def turn() -> tuple[Cost, Digest]:
            cost = peer(self.settings, function, self._parquet_table(), self.load, self.settings.out)
            return cost, self.oracle.of_folder(self.settings.out)

        return self._checked(name, turn, once=once)

    def duckdb_file(self) -> Contender:
        def create(file: Path) -> None:
            rows = scan(self._parquet_table())
            connect().execute(f"attach '{file}' as own; create table own.zipper as from {rows}; detach own")

        def turn() -> tuple[Cost, Digest]:
            file = self.settings.scratch / "own.duckdb"
            shutil.copy(cached(self.workload.folder / "zipper.duckdb", create), file)
            cost = peer(self.settings, "duckdb_file_merge", file, self.load)
            connect().execute(f"attach '{file}' as own (read_only)")
            found = self.oracle.of_query("from own.zipper")
            connect().execute("detach own")
            return cost, found

        return self._checked("DuckDB in its own file", turn)

    def delta_table(self) -> Path:
        def create(folder: Path) -> None:
            # Files about as large as lalian's, so that a merge can skip as many.
            write_deltalake(folder, pq.read_table(self._parquet_table()), target_file_size=32 << 20)

        return cached(self.workload.folder / "zipper.delta", create)

    def delta_rs(self) -> Contender:
        def turn() -> tuple[Cost, Digest]:
            clone(self.delta_table(), self.settings.out)
            cost = peer(self.settings, "delta_rs_merge", self.settings.out, self.load)
            live = [self.settings.out / Path(uri).name for uri in DeltaTable(self.settings.out).file_uris()]
            return cost, self.oracle.of_files(live)

        return self._checked("delta-rs", turn)

    def _parquet_table(self) -> Path:
        query = zipper_sql(scan(self.workload.base()), {})
        return cached(self.workload.folder / "zipper.parquet", lambda file: write(query, file))

    def _checked(self, name: str, run: Callable[[], tuple[Cost, Digest]], *, once: bool = False) -> Contender:
        def turn() -> Cost:
            cost, found = run()
            require(found, self.expected, name)
            return cost

        return Contender(name, turn, once)
