"""Versions within a day, and many days in one merge, each beside the daily job of as many rows."""

from pathlib import Path

from bench import report
from bench.measure import Contender, Cost, in_turns
from bench.oracle import KEY_AND_CHANGES, Oracle, require, zipper_sql
from bench.settings import BenchError, Settings, cached
from bench.tables import base_table, built, clone, lalian
from bench.workload import Workload, day, scan, write
from support.runner import Argument

TIMES = ("--key", "orderId", "--changed-at", "modifiedTime")
DAYS = 1444
VERSIONS = 1_000_000
MEGABYTES = 128


def timed_sql(rows: str) -> str:
    """The table of rows that each differ from their key's last."""
    start = f"greatest(modifiedTime, timestamp '{day(0)}')"
    end = "lead(start_time) over (partition by orderId order by start_time)"
    return f"select *, {start} as start_time, coalesce({end}, '9999-12-31 23:59:59') as end_time from {rows}"


def run(settings: Settings) -> None:
    """a day of versions within a day, 1,444 days in one merge, and one key with a million versions"""
    workload = Workload(settings, settings.rows)
    oracle = Oracle(workload, KEY_AND_CHANGES)

    def file(name: str, query: str) -> Path:
        return cached(workload.folder / f"{name}.parquet", lambda file: write(query, file))

    def contender(label: str, table: Path | None, load: Path, flags: list[Argument], expected: str) -> Contender:
        def turn() -> Cost:
            if table:
                clone(table, settings.out)
            cost = lalian(settings, "merge", settings.out, load, *flags)
            require(oracle.of_folder(settings.out), oracle.expected(expected), label)
            if "--memory" in flags and cost.peak_bytes > MEGABYTES << 20:
                raise BenchError(f"past the memory budget: {label}")
            return cost

        return Contender(label, turn)

    def table_of(name: str, load: Path, *flags: Argument) -> Path:
        return built(settings, workload, name, lambda table: lalian(settings, "merge", table, load, *flags))

    base, day_one = workload.base(), ["--date", day(1)]
    daily, timed = base_table(settings, workload), table_of("table-with-times", base, "--date", day(0), *TIMES)
    contenders = []
    for shape in ("recent", "tail"):
        delta = workload.delta(shape)
        # As many rows: a third of the keys, each three times.
        step = f"(status + step)::tinyint as status, timestamp '{day(1)}' + to_seconds(step * 28800 + orderId % 28800)"
        thirds = f"(from {scan(delta)} order by hash(orderId, 1) limit {workload.delta_rows // 3})"
        replaced = f"select * replace ({step} as modifiedTime)"
        steps = f"select * exclude step from ({replaced} from {thirds}, range(3) r(step))"
        chains = file(f"chains-{shape}", f"{steps} order by hash(orderId, status)")
        both = f"(from {scan(base)} union all from {scan(chains)})"
        contenders += [
            contender(f"{shape}, daily", daily, delta, [*day_one], zipper_sql(scan(base), {1: scan(delta)})),
            contender(f"{shape}, three versions a key", timed, chains, [*day_one], timed_sql(both)),
        ]

    keys = settings.rows // 10
    when = f"timestamp '{day(0)}' + to_days(((orderId - 1) // {keys} * {DAYS // 10} + orderId % {DAYS // 10})::int)"
    history = f"select * replace (orderId % {keys} as orderId, {when} as modifiedTime) from {scan(base)}"
    history_file = file("history", f"{history} order by modifiedTime")
    flat_file = file("history-flat", f"from {scan(base)} order by hash(orderId)")
    end = "(lead(modifiedTime) over (partition by orderId order by modifiedTime))::date - 1"
    by_day = (
        f"select *, modifiedTime::date start_time, coalesce({end}, '9999-12-31') end_time from {scan(history_file)}"
    )
    by_column: list[Argument] = ["--key", "orderId", "--date-from", "modifiedTime"]
    first: list[Argument] = ["--key", "orderId", "--date", day(0)]
    contenders += [
        contender("first load, unsorted", None, flat_file, first, zipper_sql(scan(base), {})),
        contender("as many rows by --date-from", None, history_file, by_column, by_day),
    ]

    def one_key(name: str, status: str) -> Path:
        time = f"timestamp '{day(1)}' + to_microseconds(orderId * 80000)"
        orders = workload.orders(f"from range({VERSIONS})")
        replaced = f"7::bigint as orderId, ({status})::tinyint as status, {time} as modifiedTime"
        return file(name, f"select * replace ({replaced}) from ({orders}) order by orderNo")

    hot, corrected = one_key("one-key", "orderId % 100"), one_key("one-key-corrected", "(orderId + 1) % 100")
    capped: list[Argument] = [*day_one, *TIMES, "--memory", str(MEGABYTES)]
    hot_table = table_of("table-of-one-key", hot, *capped)
    contenders += [
        contender("one key", None, hot, capped, timed_sql(scan(hot))),
        contender("one key, corrected", hot_table, corrected, capped, timed_sql(scan(corrected))),
    ]
    report.publish(settings, "times", settings.rows, "Versions within a day", in_turns(settings, contenders))
