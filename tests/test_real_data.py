"""Years of published snapshots. They are not part of the project, so these tests skip where they are absent."""

import random

import pytest

from support.model import zipper_of
from support.rows import parse_csv
from support.table import Table

# The S&P 500 snapshots that have a line with too many or too few fields, and the first such line.
RAGGED = {
    "2012-12-27": "DHR,",
    "2013-05-05": "LYB,",
    "2013-06-08": "LYB,",
    "2013-08-04": "LYB,",
    "2013-10-05": "LYB,",
    "2014-01-19": "LYB,",
}

ORDERS_OF_ARRIVAL = {
    "in-order": sorted,
    "reversed": lambda files: sorted(files, reverse=True),
    "shuffled": lambda files: random.Random(500).sample(sorted(files), len(files)),
}


@pytest.mark.parametrize("arrival", ORDERS_OF_ARRIVAL)
def test_area_code_snapshots_give_their_authors_history(table, shared_data, arrival):
    folder = shared_data("areacodes")
    snapshots = list(folder.glob("snapshots/*.csv"))
    assert len(snapshots) == 44
    for file in ORDERS_OF_ARRIVAL[arrival](snapshots):
        table.merge(file.stem, file, "--key", "code", "--snapshot")
    expected = (folder / "expected.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert len(expected) == 6823
    assert table.lines() == sorted(expected)
    assert table.shown("--all") == expected
    table.run("compare", folder / "expected.csv")


def records_of(file):
    header, *rows = parse_csv(file.read_text(encoding="utf-8"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_sp500_snapshots_give_the_same_rows_and_log_in_any_order(lalian, shared_data):
    snapshots = [file for file in shared_data("sp500").glob("snapshots/*.csv") if file.stem not in RAGGED]
    assert len(snapshots) == 180
    records = {file.stem: records_of(file) for file in snapshots}
    columns = sorted({column for day in records.values() for column in day[0]})
    assert len(columns) == 11
    expected = zipper_of({day: {tuple(map(row.get, columns)) for row in rows} for day, rows in records.items()})
    selection = ", ".join(f'"{column}"' for column in [*columns, "start_time", "end_time"])

    logs = {}
    for arrival, arrange in ORDERS_OF_ARRIVAL.items():
        table = Table(lalian, arrival)
        for file in arrange(snapshots):
            table.merge(file.stem, file, "--key", "Symbol", "--snapshot", "--allow-missing-columns")
        assert table.lines(selection) == expected, arrival
        table.run("check")
        logs[arrival] = table.loads()
    assert logs["reversed"] == logs["in-order"]
    assert logs["shuffled"] == logs["in-order"]


@pytest.mark.parametrize("day", RAGGED)
def test_ragged_sp500_snapshot_is_refused_by_line(table, shared_data, day):
    folder = shared_data("sp500") / "snapshots"
    file = folder / f"{day}.csv"
    lines = enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
    number = next(number for number, line in lines if line.startswith(RAGGED[day]))
    table.merge("2013-02-10", folder / "2013-02-10.csv", "--key", "Symbol", "--snapshot")
    table.refuses_merge(day, file, "--snapshot", naming=[file.name, f"line {number}"])
