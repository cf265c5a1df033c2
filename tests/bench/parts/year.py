"""Whether a table stays fast and tidy when nobody looks after it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import mean

from bench import report
from bench.oracle import Oracle, require, zipper_sql
from bench.settings import Settings, say
from bench.tables import base_table, clone, file_sizes, lalian
from bench.workload import Workload, day, scan

# The days around day 10. The later spans are longer, so that compactions are averaged in.
EARLY = slice(4, 15)
SPAN_DAYS = 30


@dataclass(frozen=True)
class Day:
    number: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    written_bytes: int
    open_rows: int
    files: int
    undersized_files: int


def run(settings: Settings) -> None:
    """365 tail days with automatic compaction, each run once: time for each open row, and files"""
    workload = Workload(settings, settings.year_rows)
    table = settings.out
    clone(base_table(settings, workload), table)
    full_bytes = max(file_sizes(table))
    deltas = {number: workload.delta("tail", number) for number in range(1, settings.days + 1)}
    days = []
    for number, delta in deltas.items():
        cost = lalian(settings, "merge", table, delta, "--date", day(number))
        sizes = file_sizes(table)
        undersized = sum(size < full_bytes / 2 for size in sizes)
        open_rows = workload.rows + number * workload.delta_rows // 2
        days.append(Day(number, **asdict(cost), open_rows=open_rows, files=len(sizes), undersized_files=undersized))
        if number % SPAN_DAYS == 0:
            say(f"day {number}: {cost.seconds:.3f} s, {len(sizes)} files")

    oracle = Oracle(workload)
    expected = zipper_sql(scan(workload.base()), {number: scan(delta) for number, delta in deltas.items()})
    require(oracle.of_folder(table), oracle.expected(expected), "the year")
    _print(workload, days, full_bytes)
    report.save(settings, "year", workload.rows, {"full_file_bytes": full_bytes, "days": list(map(asdict, days))})


def _print(workload: Workload, days: Sequence[Day], full_bytes: int) -> None:
    def nanoseconds(span: Sequence[Day]) -> float:
        return mean(each.seconds / each.open_rows for each in span) * 1e9

    early = days[EARLY] or days
    later = [days[end - SPAN_DAYS : end] for end in range(len(days), 2 * SPAN_DAYS - 1, -3 * SPAN_DAYS)]
    columns: dict[str, Callable[[Sequence[Day]], object]] = {
        "days": lambda span: f"{span[0].number} to {span[-1].number}",
        "open rows at the end": lambda span: f"{span[-1].open_rows:,}",
        "mean seconds": lambda span: f"{mean(each.seconds for each in span):.3f}",
        "slowest": lambda span: f"{max(each.seconds for each in span):.3f}",
        "ns an open row": lambda span: f"{nanoseconds(span):.0f}",
        "of the first": lambda span: f"{nanoseconds(span) / nanoseconds(early):.2f}×",
        "most files": lambda span: max(each.files for each in span),
        "most undersized": lambda span: max(each.undersized_files for each in span),
        "peak MB": lambda span: report.megabytes(max(each.peak_bytes for each in span)),
    }
    title = (
        f"{len(days)} days of {workload.delta_rows:,} rows into {workload.rows:,}; "
        f"undersized is under half of {report.megabytes(full_bytes)} MB, the first load's largest file"
    )
    spans = [early, *reversed(later), days]
    report.table(title, list(columns), [[cell(span) for cell in columns.values()] for span in spans])
