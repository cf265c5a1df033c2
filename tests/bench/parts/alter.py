"""What it costs to change a whole table, beside a copy of it and its first load."""

from bench import report
from bench.measure import Contender, Cost, in_turns, process
from bench.oracle import KEY_AND_CHANGES, Oracle, require, zipper_sql
from bench.parts.memory import BUDGET_BYTES
from bench.settings import BenchError, Settings
from bench.tables import base_table, clone, lalian
from bench.workload import Workload, day, scan
from support.runner import Argument


def run(settings: Settings) -> None:
    """alter and erase, beside a plain copy of the table and its first load"""
    workload = Workload(settings, settings.rows)
    table = base_table(settings, workload)
    rows = zipper_sql(scan(workload.base()), {})

    def contender(label: str, command: list[Argument], checked: str, expected: str = rows) -> Contender:
        oracle = Oracle(workload, [*KEY_AND_CHANGES, checked])

        def turn() -> Cost:
            if command[0] != "merge":
                clone(table, settings.out)
            cost = lalian(settings, command[0], settings.out, *command[1:])
            require(oracle.of_folder(settings.out), oracle.expected(expected), label)
            if cost.peak_bytes > BUDGET_BYTES:
                raise BenchError(f"past the memory budget: {label}")
            return cost

        return Contender(label, turn)

    def copy() -> Cost:
        settings.out.mkdir()
        return process(settings, "cp", *table.glob("*.parquet"), settings.out).cost

    starred = f"select *, orderNo[:3] || repeat('*', 9) || orderNo[-4:] as code from ({rows})"
    contenders = [
        Contender("plain copy", copy),
        contender("--rename", ["alter", "--rename", "areaId=area"], "area", f"select *, areaId area from ({rows})"),
        contender("first load", ["merge", workload.base(), "--date", day(0), "--key", "orderId"], "areaId"),
        contender("--retype", ["alter", "--retype", "areaId=string"], "areaId"),
        contender("--ignore", ["alter", "--ignore", "areaId"], "areaId"),
        contender("--mask", ["alter", "--rename", "orderNo=code", "--mask", "code=keep(3,4)"], "code", starred),
        contender("erase", ["erase", "--where", "userId=7", "--yes"], "userId", f"from ({rows}) where userId != 7"),
        contender("first load by orderNo", ["merge", workload.base(), "--date", day(0), "--key", "orderNo"], "orderNo"),
        contender("--key", ["alter", "--key", "orderNo"], "orderNo"),
    ]
    report.publish(settings, "alter", settings.rows, f"Changing {settings.rows:,} rows", in_turns(settings, contenders))
