"""The peak memory of each command, on input that may be far larger than the memory that lalian is given.

At these sizes a check of every column would take longer than the commands, so the hash covers the key, the columns
that change and the days. Of `show`, the lines are counted. With `--only`, the input and the table are kept for the next
run's steps.
"""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench import report
from bench.measure import Cost, process
from bench.oracle import KEY_AND_CHANGES, Oracle, require, zipper_sql
from bench.settings import Settings, cached, remove, say
from bench.tables import built, clone, lalian
from bench.workload import Workload, day, scan, shuffled_ids, write, write_pieces

STEPS = ("load", "snapshot", "tail", "show", "export", "check", "adopt", "wide")

WIDE_ROW_BYTES = 64 << 10
ROWS_FOR_A_WIDE_ONE = 1000
_TABLE = "table-from-shuffled"


def run(settings: Settings) -> None:
    """peak memory and time of each command, run once, on unsorted input and on wide rows"""
    steps = _Steps(settings)
    titled: dict[str, tuple[str, Callable[[], Cost]]] = {
        "load": ("first load, unsorted", steps.load),
        "snapshot": ("snapshot, unsorted, 1% changed", steps.snapshot),
        "tail": ("merge, tail", steps.tail),
        "show": ("show --all", steps.show),
        "export": ("export to Parquet", steps.export),
        "check": ("check", steps.check),
        "adopt": ("adopt", steps.adopt),
        "wide": (f"first load of {settings.rows // ROWS_FOR_A_WIDE_ONE:,} unsorted rows of 64 KiB", steps.wide),
    }
    file = settings.results("memory", settings.rows)
    saved = json.loads(file.read_text())["results"] if settings.only and file.exists() else {}
    costs = {}
    for step, (title, measure) in titled.items():
        if settings.only is None or step in settings.only:
            cost = measure()
            settings.clear_scratch()
            say(f"{title}: {cost.seconds:.1f} s, {report.megabytes(cost.peak_bytes)} MB")
            costs[title] = [cost]
            report.save(settings, "memory", settings.rows, saved | report.as_json(costs))
    if settings.only is None:
        steps.remove_table()
        remove(steps.workload.folder / "shuffled")
    report.costs_table(f"Memory at {settings.rows:,} rows", costs, relative=False)


class _Steps:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workload = Workload(settings, settings.rows)
        self.oracle = Oracle(self.workload, KEY_AND_CHANGES)

    def load(self) -> Cost:
        self.remove_table()
        cost = self._first_load(self.settings.out)
        self._require(self.settings.out, "the first load")
        built(self.settings, self.workload, _TABLE, self.settings.out.rename)
        return cost

    def snapshot(self) -> Cost:
        """The first load's files again, but for one of the hundred, in which every row has changed."""
        snapshot = self.settings.scratch / "snapshot"
        snapshot.mkdir()
        replaced, *kept = sorted(self._shuffled().iterdir())
        for file in kept:
            os.link(file, snapshot / file.name)
        changed = self.workload.orders(shuffled_ids(self.workload.rows, 0), 1)
        write(changed, snapshot / replaced.name)
        return self._merge(snapshot, f"({changed})", "--snapshot")

    def tail(self) -> Cost:
        delta = self.workload.delta("tail")
        return self._merge(delta, scan(delta))

    def show(self) -> Cost:
        command = [self.settings.binary, "show", self._table(), "--all", "--format", "csv"]
        with subprocess.Popen(["wc", "-l"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as counter:
            assert counter.stdin is not None
            cost = process(self.settings, *map(str, command), sync=False, stdout=counter.stdin.fileno()).cost
            require(int(counter.communicate()[0]) - 1, self.workload.rows, "show --all")
        return cost

    def export(self) -> Cost:
        cost = lalian(self.settings, "export", self._table(), self.settings.out, "--format", "parquet")
        self._require(self.settings.out, "export")
        return cost

    def check(self) -> Cost:
        return lalian(self.settings, "check", self._table())

    def adopt(self) -> Cost:
        files = sorted(self._table().glob("*.parquet"), reverse=True)
        cost = lalian(self.settings, "adopt", self.settings.out, *files, "--key", "orderId", "--date", day(0))
        self._require(self.settings.out, "adopt")
        return cost

    def wide(self) -> Cost:
        rows = max(100, self.workload.rows // ROWS_FOR_A_WIDE_ONE // 100 * 100)
        source = self.settings.scratch / "wide"
        body = f"repeat(md5(orderId::varchar), {WIDE_ROW_BYTES // 32}) as body"
        write_pieces(source, 100, lambda piece: f"select orderId, {body} from ({shuffled_ids(rows, piece)}) t(orderId)")
        cost = lalian(self.settings, "merge", self.settings.out, source, "--date", day(0), "--key", "orderId")
        oracle = Oracle(self.workload, ["orderId", "body", "start_time", "end_time"])
        require(oracle.of_folder(self.settings.out), oracle.of_query(zipper_sql(scan(source), {})), "wide rows")
        return cost

    def remove_table(self) -> None:
        for table in self.workload.folder.glob(f"{_TABLE}.*"):
            remove(table)

    def _shuffled(self) -> Path:
        def piece(percent: int) -> str:
            return self.workload.orders(shuffled_ids(self.workload.rows, percent))

        return cached(self.workload.folder / "shuffled", lambda folder: write_pieces(folder, 100, piece))

    def _first_load(self, table: Path) -> Cost:
        return lalian(self.settings, "merge", table, self._shuffled(), "--date", day(0), "--key", "orderId")

    def _table(self) -> Path:
        return built(self.settings, self.workload, _TABLE, self._first_load)

    def _merge(self, load: Path, changes: str, *flags: str) -> Cost:
        clone(self._table(), self.settings.out)
        cost = lalian(self.settings, "merge", self.settings.out, load, "--date", day(1), *flags)
        self._require(self.settings.out, f"the merge of {load.name}", changes)
        return cost

    def _require(self, folder: Path, what: str, changes: str | None = None) -> None:
        expected = zipper_sql(scan(self._shuffled()), {1: changes} if changes else {})
        require(self.oracle.of_query(f"from {scan(folder)}"), self.oracle.expected(expected), what)
