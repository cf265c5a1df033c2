"""A table of each format version, as the release that brought it wrote it. These files are never written again.

Version 1 has a composite key, typed and ignored columns, notes of both kinds, and a file that was appended in place.
"""

import shutil
from pathlib import Path

import pytest

STORED = sorted(Path(__file__).with_name("formats").iterdir())

ROWS = [
    "上海,1,paid,5.50,2026-03-01 09:30:00.25,mon,,2026-03-01,2026-03-03",
    "北京,1,unpaid,9.90,,mon,,2026-03-01,9999-12-31",
    "北京,2,unpaid,20.00,,mon,,2026-03-01,2026-03-02",
    "北京,2,paid,20.00,2026-03-03 08:00:00,wed,,2026-03-03,9999-12-31",
]


@pytest.fixture(params=STORED, ids=lambda folder: f"version-{folder.name}")
def stored(request, table):
    shutil.copytree(request.param, table.path)
    return table


def test_stored_table_opens_whole(stored):
    assert stored.shown("--all") == ROWS
    assert stored.lines() == sorted(ROWS)
    assert stored.loads() == [
        ("2026-03-01", "delta", 3, 3, 0, 0, 0),
        ("2026-03-03", "delta", 3, 0, 1, 1, 0),
        ("2026-03-04", "snapshot", 2, 0, 0, 2, 1),
    ]
    stored.run("check")


def test_stored_table_remembers_what_a_late_day_needs(stored):
    late = ["shop,id,status,money,paid_at,seen,op", "北京,1,frozen,9.90,,tue,", "上海,9,unpaid,1.00,,tue,"]
    stored.merge("2026-03-02", late)

    assert stored.shown("--all") == [
        ROWS[0],
        "上海,9,unpaid,1.00,,tue,,2026-03-02,2026-03-02",
        "北京,1,unpaid,9.90,,mon,,2026-03-01,2026-03-01",
        "北京,1,frozen,9.90,,tue,,2026-03-02,2026-03-02",
        "北京,1,unpaid,9.90,,wed,,2026-03-03,9999-12-31",
        *ROWS[2:],
    ]
    stored.run("check")
