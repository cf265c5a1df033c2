"""The law at its plainest, to compare real tables with: each unbroken run of equal values is one row."""

from collections.abc import Mapping
from datetime import date, timedelta

from support.rows import Row, csv_line
from support.table import OPEN


def add_days(day: str, days: int) -> str:
    return str(date.fromisoformat(day) + timedelta(days))


def zipper_of(states: Mapping[str, set[Row]]) -> list[str]:
    """The sorted CSV lines of the table whose slice on each given day is that day's set of rows."""
    lines = []
    started: dict[Row, str] = {}
    for day, rows in sorted(states.items()):
        for row in started.keys() - rows:
            lines.append(csv_line([*row, started.pop(row), add_days(day, -1)]))
        started |= dict.fromkeys(rows - started.keys(), day)
    return sorted(lines + [csv_line([*row, start, OPEN]) for row, start in started.items()])
