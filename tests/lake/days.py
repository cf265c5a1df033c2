"""The days and the loads that most tests of lake tables use."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from support.table import Table

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
CREATE = ("--key", "id", "--layout", "lake")


def two_days(table: Table) -> None:
    """With a note and a replaced file."""
    table.merge(D1, ["id,v", "1,a", "2,a", "3,a"], *CREATE)
    table.merge(D3, ["id,v", "1,a", "2,c", "4,c"])


def heavy_load(folder: Path, rows: int, width: int = 1000) -> Path:
    """Keys from 0, each with so many bytes that do not compress."""
    draw = random.Random(1)
    file = folder / "heavy.parquet"
    pq.write_table(pa.table({"id": range(rows), "v": [draw.randbytes(width // 2).hex() for _ in range(rows)]}), file)
    return file
