"""Times lalian beside its peers, on Linux. Every result is checked against DuckDB's."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import report
from bench.parts import (
    alter,
    binlog,
    budget,
    chart,
    extract,
    history,
    lake,
    memory,
    merge,
    night,
    snapshot,
    spark,
    times,
    whole,
    year,
)
from bench.settings import PEERS, BenchError, Settings, say
from bench.workload import SHAPES
from support.runner import BINARY

PARTS: dict[str, Callable[[Settings], None]] = {
    "merge": merge.shapes,
    "string-key": merge.string_key,
    "snapshot": snapshot.run,
    "whole": whole.run,
    "history": history.run,
    "year": year.run,
    "times": times.run,
    "memory": memory.run,
    "budget": budget.run,
    "alter": alter.run,
    "extract": extract.run,
    "night": night.run,
    "binlog": binlog.run,
    "binlog-memory": binlog.within_memory,
    "s3": lake.on_s3,
    "lake-open": lake.opening,
    "spark": spark.run,
    "chart": chart.run,
}


def _size(text: str) -> int:
    size = int(text.replace(",", ""))
    if size < 10_000 or size % 10_000:
        raise argparse.ArgumentTypeError("give a multiple of 10,000")
    return size


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def _among(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        if unknown := set(chosen) - set(choices):
            raise argparse.ArgumentTypeError(f"{', '.join(sorted(unknown))}: choose among {', '.join(choices)}")
        return chosen

    return names


def _parser() -> argparse.ArgumentParser:
    parts = "\n".join(f"  {name:<15}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=f"{__doc__}\n\nparts (default: all):\n{parts}",
        epilog="Set LALIAN to time that binary instead of building one.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    work = Path(os.environ["LALIAN_TEST_CACHE"]) / "bench"
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART")
    add("--rows", type=_size, default=10_000_000, metavar="N", help="rows in the table [10,000,000]")
    add("--repeats", type=_count, default=3, metavar="N", help="turns to take the median of [3]")
    add("--dir", type=Path, default=work, metavar="WORK", help="for data, kept between runs, and results [%(default)s]")
    add("--peers", type=_among(PEERS), default=PEERS, metavar="A,B", help=f"or none [{', '.join(PEERS)}]")
    add("--shapes", type=_among(SHAPES), default=SHAPES, metavar="A,B", help=f"of merge [{', '.join(SHAPES)}]")
    add("--spark-shapes", type=_among(SHAPES), default=["tail"], metavar="A,B", help="Spark runs once on each [tail]")
    add("--year-rows", type=_size, default=1_000_000, metavar="N", help="rows on the year's first day [1,000,000]")
    add("--days", type=_count, default=365, metavar="N", help="the length of the year [365]")
    add("--extract-rows", type=_size, default=2_000_000, metavar="N", help="rows in MySQL [2,000,000]")
    add("--only", type=_among(memory.STEPS), metavar="A,B", help=f"steps of memory [{', '.join(memory.STEPS)}]")
    add("--svg", type=Path, default=chart.SVG, metavar="FILE", help="where chart draws [docs/performance.svg]")
    add("--needs", action="store_true", help=argparse.SUPPRESS)
    return parser


def main() -> None:
    parser = _parser()
    options = vars(parser.parse_intermixed_args())
    parts = options.pop("parts") or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose among {', '.join(PARTS)}")
    measures = parts != ["chart"]
    if options.pop("needs"):
        needs = {
            "binary": measures,
            "mysql": {"extract", "night", "binlog", "binlog-memory"} & set(parts),
            "debezium": "binlog" in parts and "debezium" in options["peers"],
            "hdfs": "spark" in parts,
            "minio": "s3" in parts,
        }
        print(*(name for name in needs if needs[name]))
        return

    settings = Settings(work=options.pop("dir").resolve(), **options)
    settings.work.mkdir(parents=True, exist_ok=True)
    if measures:
        # A build that ends while the benchmark runs must not change what is timed.
        shutil.copy2(BINARY, settings.binary)
        print(report.machine_line())
    for part in parts:
        began = time.monotonic()
        settings.clear_scratch()
        PARTS[part](settings)
        settings.clear_scratch()
        say(f"{part} took {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"tests/bench/run: {failure}")
