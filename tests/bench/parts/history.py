"""Changing and reading the past of a table that has taken a month of tail deltas."""

from collections.abc import Mapping
from pathlib import Path

from bench import report
from bench.measure import Contender, Cost, in_turns, process
from bench.oracle import Digest, Oracle, require, zipper_sql
from bench.settings import Settings, cached
from bench.tables import base_table, both_ways, built, clone, lalian
from bench.workload import CHANGED_IN_SNAPSHOT, OPEN_END, Workload, connect, day, scan, write

LAST_DAY = 31
CORRECTED_DAY = LAST_DAY - 30


def run(settings: Settings) -> None:
    """a delta corrected 30 days back, a snapshot, a rollback and one key's history, beside an ordinary merge"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload)
    month = {number: workload.delta("tail", number) for number in range(1, LAST_DAY + 1)}

    def build(table: Path) -> None:
        clone(base_table(settings, workload), table, linked=False)
        for number, delta in month.items():
            lalian(settings, "merge", table, delta, "--date", day(number), "--in-place")

    def after(deltas: Mapping[int, Path], next_day: str | None = None) -> str:
        changes = {number: scan(delta) for number, delta in deltas.items()}
        return zipper_sql(scan(workload.base()), changes | ({LAST_DAY + 1: next_day} if next_day else {}))

    table = built(settings, workload, "table-after-a-month", build)
    contenders = []
    for name, number, delta in (
        ("ordinary merge", LAST_DAY + 1, workload.delta("tail", LAST_DAY + 1)),
        ("delta corrected 30 days back", CORRECTED_DAY, workload.corrected_delta(CORRECTED_DAY)),
    ):
        expected = oracle.expected(after(month | {number: delta}))
        contenders += both_ways(settings, name, table, ["merge", delta, "--date", day(number)], oracle, expected)
    ids = f"from range(1, {workload.rows + 1}) t(orderId) where {CHANGED_IN_SNAPSHOT}"
    changed = after(month, f"({workload.orders(ids, LAST_DAY + 1)})")
    rows = f"select * exclude (start_time, end_time) from ({changed}) where end_time = '{OPEN_END}' order by orderId"
    snapshot = cached(workload.folder / "snapshot-after-a-month.parquet", lambda file: write(rows, file))
    command = ["merge", str(snapshot), "--date", day(LAST_DAY + 1), "--snapshot"]
    contenders += both_ways(settings, "snapshot, 1% changed", table, command, oracle, oracle.expected(changed))

    expected = oracle.expected(after({number: delta for number, delta in month.items() if number < LAST_DAY}))
    rollback = ["rollback", "--to", day(LAST_DAY - 1)]
    contenders += both_ways(settings, "rollback of one day", table, rollback, oracle, expected)

    key = _most_changed_key(list(month.values()))
    contenders.append(
        _one_key(settings, table, key, oracle, oracle.expected(f"from ({after(month)}) where orderId = {key}"))
    )
    title = f"History: {settings.rows:,} rows and {LAST_DAY} days of tail deltas"
    report.publish(settings, "history", settings.rows, title, in_turns(settings, contenders))


def _most_changed_key(deltas: list[Path]) -> int:
    query = "select orderId from read_parquet(?) group by orderId order by count(*) desc, orderId limit 1"
    return int(connect().execute(query, [list(map(str, deltas))]).fetchall()[0][0])


def _one_key(settings: Settings, table: Path, key: int, oracle: Oracle, expected: Digest) -> Contender:
    name = f"one key's history ({expected.rows} versions)"

    def turn() -> Cost:
        shown = process(settings, settings.binary, "show", table, "--key", str(key), "--format", "csv", sync=False)
        settings.out.write_text(shown.stdout)
        require(oracle.of_query(f"from read_csv('{settings.out}', all_varchar = true)"), expected, name)
        return shown.cost

    return Contender(name, turn)
