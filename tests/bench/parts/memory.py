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
from bench.settings import BenchError, Settings, cached, remove, say
from bench.tables import built, clone, lalian
from bench.workload import OPEN_END, Workload, day, scan, shuffled_ids, write, write_pieces

STEPS = ("load", "snapshot", "tail", "late", "show", "export", "check", "adopt", "wide", "narrow", "deep")

WIDE_ROW_BYTES = 64 << 10
ROWS_FOR_A_WIDE_ONE = 1000
DEEP_VERSIONS = 50
BUDGET_BYTES = 512 << 20
_TABLE = "table-from-shuffled"


def run(settings: Settings) -> None:
    """peak memory and time of each command, run once, on unsorted input, wide and narrow rows and long histories"""
    steps = _Steps(settings)
    titled: dict[str, tuple[str, Callable[[], Cost]]] = {
        "load": ("first load, unsorted", steps.load),
        "snapshot": ("snapshot, unsorted, 1% changed", steps.snapshot),
        "tail": ("merge, tail", steps.tail),
        "late": ("the same snapshot, a day late", steps.late),
        "show": ("show --all", steps.show),
        "export": ("export to Parquet", steps.export),
        "check": ("check", steps.check),
        "adopt": ("adopt", steps.adopt),
        "wide": (f"first load of {settings.rows // ROWS_FOR_A_WIDE_ONE:,} unsorted rows of 64 KiB", steps.wide),
        "narrow": ("first load of keys alone, unsorted", steps.narrow),
        "deep": (f"a late snapshot under {DEEP_VERSIONS} versions of each key", steps.deep),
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
    if over := [title for title, (cost,) in costs.items() if cost.peak_bytes > BUDGET_BYTES]:
        raise BenchError(f"past the memory budget: {'; '.join(over)}")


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
        snapshot, changed = self._snapshot()
        clone(self._table(), self.settings.out)
        return self._merge(snapshot, {1: changed}, "--snapshot")

    def tail(self) -> Cost:
        delta = self.workload.delta("tail")
        clone(self._table(), self.settings.out)
        return self._merge(delta, {1: scan(delta)})

    def late(self) -> Cost:
        (snapshot, changed), delta = self._snapshot(), self.workload.delta("tail", 2)
        clone(self._table(), self.settings.out)
        lalian(self.settings, "merge", self.settings.out, delta, "--date", day(2))
        return self._merge(snapshot, {1: changed, 2: scan(delta)}, "--snapshot")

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
        self._require_own_columns(["orderId", "body"], zipper_sql(scan(source), {}), "wide rows")
        return cost

    def narrow(self) -> Cost:
        source = self.settings.scratch / "narrow"
        write_pieces(source, 100, lambda piece: f"from ({shuffled_ids(self.workload.rows, piece)}) t(orderId)")
        cost = lalian(self.settings, "merge", self.settings.out, source, "--date", day(0), "--key", "orderId")
        self._require_own_columns(["orderId"], zipper_sql(scan(source), {}), "narrow rows")
        return cost

    def deep(self) -> Cost:
        """Every key changes on every day, as stock levels do. The second day comes last."""
        keys, file = f"range({self.workload.rows // DEEP_VERSIONS}) t(orderId)", self.settings.scratch / "day.parquet"
        for number in [0, *range(2, DEEP_VERSIONS), 1]:
            write(f"select orderId, {number} as status from {keys}", file)
            flags = ("--date", day(number), "--key", "orderId", "--snapshot")
            cost = lalian(self.settings, "merge", self.settings.out, file, *flags)
        start = f"(date '{day(0)}' + status::int)::varchar"
        days = f"{start} as start_time, if(status = {DEEP_VERSIONS - 1}, '{OPEN_END}', {start}) as end_time"
        expected = f"select orderId, status, {days} from {keys}, range({DEEP_VERSIONS}) days(status)"
        self._require_own_columns(["orderId", "status"], expected, "a long history")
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

    def _snapshot(self) -> tuple[Path, str]:
        """The first load's files again, but for one of the hundred, in which every row has changed; and those rows."""
        snapshot = self.settings.scratch / "snapshot"
        snapshot.mkdir()
        replaced, *kept = sorted(self._shuffled().iterdir())
        for file in kept:
            os.link(file, snapshot / file.name)
        changed = self.workload.orders(shuffled_ids(self.workload.rows, 0), 1)
        write(changed, snapshot / replaced.name)
        return snapshot, f"({changed})"

    def _merge(self, load: Path, changes: dict[int, str], *flags: str) -> Cost:
        cost = lalian(self.settings, "merge", self.settings.out, load, "--date", day(1), *flags)
        self._require(self.settings.out, f"the merge of {load.name}", changes)
        return cost

    def _require(self, folder: Path, what: str, changes: dict[int, str] | None = None) -> None:
        expected = zipper_sql(scan(self._shuffled()), changes or {})
        require(self.oracle.of_query(f"from {scan(folder)}"), self.oracle.expected(expected), what)

    def _require_own_columns(self, columns: list[str], expected: str, what: str) -> None:
        oracle = Oracle(self.workload, [*columns, "start_time", "end_time"])
        require(oracle.of_folder(self.settings.out), oracle.of_query(expected), what)
