"""Loads with a column of each type, at its limits."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from support.runner import Lalian

VALUES: dict[str, tuple[Any, list[Any]]] = {
    "flag": (pa.bool_(), [True, False]),
    "tiny": (pa.int8(), [-128, 0, 127]),
    "small": (pa.int16(), [-32768, 5, 32767]),
    "whole": (pa.int32(), [-(2**31), 7, 2**31 - 1]),
    "big": (pa.int64(), [-(2**63) + 1, 9, 2**63 - 1]),
    "single": (pa.float32(), [1.5, float("nan"), float("-inf")]),
    "twice": (pa.float64(), [0.1, float("nan"), 1e308]),
    "money": (pa.decimal128(11, 2), [Decimal(text) for text in ("-1.28", "1.28", "0.00", "-999999999.99")]),
    "vast": (pa.decimal128(38, 10), [Decimal(f"{whole}.{'0' * 9}1") for whole in (10**28 - 1, 1 - 10**28, 10**8, 5)]),
    "备注 text": (pa.string(), ["", "月饼🥮", 'a "b"\n', "z" * 200, "\U0010ffff" * 40]),
    "bytes": (pa.binary(), [b"", b"\xff\x00"]),
    "day": (pa.date32(), [date(1, 1, 1), date(2026, 3, 1), date(9999, 12, 31)]),
    "time": (pa.timestamp("us"), [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999_500), datetime.max]),
    "nothing": (pa.null(), []),
}


def typed_load(lalian: Lalian, rows: list[dict[str, Any]]) -> Path:
    columns = {name: pa.array([row.get(name) for row in rows], kind) for name, (kind, _) in VALUES.items()}
    file = lalian.folder / "load.parquet"
    pq.write_table(pa.table({"id": [row["id"] for row in rows]} | columns), file)
    return file


def rows_of_bounds() -> list[dict[str, Any]]:
    """Each value is in one of them."""
    longest = max(len(values) for _, values in VALUES.values())
    return [{"id": at} | {name: of[1][at] for name, of in VALUES.items() if at < len(of[1])} for at in range(longest)]
