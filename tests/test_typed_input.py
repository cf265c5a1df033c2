"""Typed values: Parquet and ORC input, `--types` on text, and how a table's types may change."""

import math
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

KEY = ("--key", "id")

# For each Arrow type: two values in ascending order, and DuckDB's name for the table's column.
TYPES = {
    "int8": (pa.int8(), [-128, 127], "TINYINT"),
    "int16": (pa.int16(), [-32768, 32767], "SMALLINT"),
    "int32": (pa.int32(), [9, 10], "INTEGER"),
    "int64": (pa.int64(), [-(2**63), 2**63 - 1], "BIGINT"),
    "bool": (pa.bool_(), [False, True], "BOOLEAN"),
    "float": (pa.float32(), [-0.5, 1.25], "FLOAT"),
    "double": (pa.float64(), [-1e300, 0.1], "DOUBLE"),
    "decimal": (pa.decimal128(11, 2), [Decimal("-0.01"), Decimal("999999999.99")], "DECIMAL(11,2)"),
    "long-decimal": (pa.decimal128(38, 0), [Decimal(1 - 10**38), Decimal(10**38 - 1)], "DECIMAL(38,0)"),
    "date": (pa.date32(), [date(1969, 12, 31), date(2026, 3, 1)], "DATE"),
    "timestamp": (pa.timestamp("us"), [datetime(1969, 1, 1), datetime(2026, 3, 1, 1, 2, 3, 456789)], "TIMESTAMP"),
    "milliseconds": (pa.timestamp("ms"), [datetime(1969, 1, 1), datetime(2026, 3, 1, 1, 2, 3, 4000)], "TIMESTAMP"),
    "string": (pa.string(), ["", "茶 🍵"], "VARCHAR"),
    "large-string": (pa.large_string(), ["Z", "a"], "VARCHAR"),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), ["paid", "unpaid"], "VARCHAR"),
    "binary": (pa.binary(), [b"\0", b"\xff\xfe"], "BLOB"),
}


@pytest.fixture
def parquet(lalian):
    def write(name="load.parquet", compression="snappy", **columns):
        pq.write_table(pa.table(columns), lalian.folder / name, compression=compression, row_group_size=2)
        return lalian.folder / name

    return write


@pytest.mark.parametrize(("kind", "values", "name"), TYPES.values(), ids=TYPES)
def test_parquet_value_is_kept_and_tracked(table, parquet, kind, values, name):
    low, high = values
    table.merge("2026-03-01", parquet(id=[1, 2, 3], value=pa.array([low, high, None], kind)), *KEY)
    table.merge("2026-03-02", parquet(id=[1, 2, 3], value=pa.array([high, high, None], kind)))
    assert table.types()["value"] == name
    assert table.values("id, start_time, value") == [
        (1, "2026-03-01", low),
        (1, "2026-03-02", high),
        (2, "2026-03-01", high),
        (3, "2026-03-01", None),
    ]


@pytest.mark.parametrize("name", [name for name in TYPES if name not in ("float", "double")])
def test_any_ordinary_type_is_a_key_in_its_own_order(table, parquet, name):
    kind, (low, high), _ = TYPES[name]
    table.merge("2026-03-01", parquet(id=pa.array([high, low], kind), state=["high", "low"]), *KEY)
    table.merge("2026-03-02", parquet(id=pa.array([high, low], kind), state=["higher", "low"]))
    assert table.values("id, state, end_time") == [
        (low, "low", "9999-12-31"),
        (high, "high", "2026-03-01"),
        (high, "higher", "9999-12-31"),
    ]
    assert [line.split(",")[-3] for line in table.shown("--all")] == ["low", "high", "higher"]


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_is_known_by_its_content_under_any_codec(table, parquet, compression):
    table.merge("2026-03-01", parquet("000000_0", compression, id=[3, 1, 2]), *KEY)
    assert table.lines("id") == ["1", "2", "3"]


def test_hives_int96_timestamps_are_read(lalian, table):
    moments = [datetime(2026, 3, 1, 1, 2, 3, 456789), datetime(9999, 12, 31)]
    file = lalian.folder / "hive.parquet"
    pq.write_table(
        pa.table({"id": [1, 2], "at": moments}), file, use_deprecated_int96_timestamps=True, store_schema=False
    )
    table.merge("2026-03-01", file, *KEY)
    assert table.values('"at"') == [(moment,) for moment in moments]


@pytest.mark.parametrize("name", [name for name in TYPES if name != "dictionary"])
def test_orc_value_is_kept(lalian, table, name):
    kind, values, duckdb_type = TYPES[name]
    file = lalian.folder / "000000_0"
    pyarrow.orc.write_table(pa.table({"id": [0, 1, 2], "value": pa.array([*values, None], kind)}), str(file))
    table.merge("2026-03-01", file, *KEY)
    assert table.types()["value"] == duckdb_type
    assert table.values("id, value") == list(enumerate([*values, None]))


def test_unsigned_values_keep_their_size(table, parquet):
    table.merge("2026-03-01", parquet(id=pa.array([2**64 - 1], pa.uint64()), small=pa.array([255], pa.uint8())), *KEY)
    assert table.lines("id, small") == ["18446744073709551615,255"]


def test_nan_equals_nan_and_zero_equals_minus_zero(table, parquet):
    table.merge("2026-03-01", parquet(id=[1, 2], score=[math.nan, 0.0]), *KEY)
    table.merge("2026-03-02", parquet(id=[1, 2], score=[-math.nan, -0.0]))
    assert table.lines() == ["1,nan,2026-03-01,9999-12-31", "2,0.0,2026-03-01,9999-12-31"]


def test_text_takes_the_types_of_the_table_it_goes_into(table, parquet):
    table.merge("2026-03-01", parquet(id=[7], price=pa.array([Decimal("1.50")], pa.decimal128(5, 2))), *KEY)
    table.merge("2026-03-02", ["id,price", "007,1.5", "8,2"])
    assert table.lines() == ["7,1.50,2026-03-01,9999-12-31", "8,2.00,2026-03-02,9999-12-31"]


def test_wider_parquet_types_widen_every_file_and_narrower_ones_change_nothing(table, parquet):
    table.merge("2026-03-01", parquet(id=pa.array([1], pa.int32()), views=pa.array([5], pa.int16())), *KEY)
    table.merge("2026-03-02", parquet(id=pa.array([2**40], pa.int64()), views=pa.array([2**20], pa.int32())))
    table.merge("2026-03-03", parquet(id=pa.array([1], pa.int8()), views=pa.array([5], pa.int8())))
    assert {tuple(pq.read_schema(file).types[:2]) for file in table.files()} == {(pa.int64(), pa.int32())}
    assert table.lines() == ["1,5,2026-03-01,9999-12-31", "1099511627776,1048576,2026-03-02,9999-12-31"]


def test_other_type_change_in_parquet_is_refused(table, parquet):
    table.merge("2026-03-01", parquet(id=[1], views=[5]), *KEY)
    table.refuses_merge("2026-03-02", parquet(id=[1], views=[5.5]), naming=["views"])


def test_nested_column_is_refused_by_name(table, parquet):
    table.refuses_merge("2026-03-01", parquet(id=[1], tags=[["a"]]), *KEY, naming=["tags"])


def test_cut_parquet_file_is_refused(lalian, table, parquet):
    cut = lalian.write("cut.parquet", parquet(id=[1, 2, 3]).read_bytes()[:-20])
    table.refuses_merge("2026-03-01", cut, *KEY, naming=["cut.parquet"])


@pytest.mark.parametrize(
    ("hive_type", "text", "duckdb_type", "value"),
    [
        ("tinyint", "-128", "TINYINT", -128),
        ("smallint", "32767", "SMALLINT", 32767),
        ("int", "007", "INTEGER", 7),
        ("BIGINT", "9223372036854775807", "BIGINT", 2**63 - 1),
        ("float", "1.25", "FLOAT", 1.25),
        ("double", "1e-3", "DOUBLE", 0.001),
        ("decimal(11,2)", "-0.5", "DECIMAL(11,2)", Decimal("-0.50")),
        ("boolean", "true", "BOOLEAN", True),
        ("date", "2024-02-29", "DATE", date(2024, 2, 29)),
        ("timestamp", "2026-03-01 10:10:10.5", "TIMESTAMP", datetime(2026, 3, 1, 10, 10, 10, 500_000)),
        ("string", "007", "VARCHAR", "007"),
    ],
)
def test_types_takes_hives_names(table, hive_type, text, duckdb_type, value):
    table.merge("2026-03-01", ["id,value", f"1,{text}", "2,"], *KEY, "--types", f"value={hive_type}")
    assert table.types()["value"] == duckdb_type
    assert table.values("id, value") == [("1", value), ("2", None)]


@pytest.mark.parametrize(
    ("hive_type", "text"),
    [
        ("tinyint", "128"),
        ("int", "1.5"),
        ("bigint", "twelve"),
        ("decimal(4,2)", "100.00"),
        ("decimal(4,2)", "1.005"),
        ("boolean", "maybe"),
        ("date", "2026-02-29"),
        ("timestamp", "2026-03-01 25:00:00"),
    ],
)
def test_value_that_does_not_fit_is_refused_by_line_and_column(table, hive_type, text):
    load = ["id,amount", "1,", f"2,{text}"]
    table.refuses_merge("2026-03-01", load, *KEY, "--types", f"amount={hive_type}", naming=["line 3", "amount", text])


def test_later_merge_types_a_new_column_and_cannot_narrow_an_old_one(table):
    table.merge("2026-03-01", ["id,views", "1,5"], *KEY, "--types", "views=bigint")
    table.merge("2026-03-02", ["id,views,price", "1,5000000000,2.5"], "--types", "views=int,price=decimal(5,2)")
    assert table.types()["views"] == "BIGINT"
    assert table.lines() == ["1,5,,2026-03-01,2026-03-01", "1,5000000000,2.50,2026-03-02,9999-12-31"]


def test_timestamps_string_stores_text_that_old_hives_can_read(table, parquet):
    moments = [datetime(2026, 3, 1, 10, 10, 10), datetime(2026, 3, 1, 10, 10, 10, 120_000)]
    table.merge("2026-03-01", parquet(id=[1, 2], seen=moments), *KEY, "--timestamps", "string")
    table.merge("2026-03-02", parquet(id=[1, 2], seen=moments))
    assert table.values("seen") == [("2026-03-01 10:10:10",), ("2026-03-01 10:10:10.12",)]


def test_long_columns_of_numbers_keep_their_values_and_bounds(table, parquet):
    rows, draw = 20_001, random.Random(1)
    shapes = {
        "constant": lambda row: -7,
        "close": lambda row: draw.randint(-100, 100),
        "close_with_nulls": lambda row: draw.choice([None, 1, 3000]),
        "one_page_of_nulls": lambda row: None if row < 9000 else row % 3,
        "far": lambda row: draw.randint(-(10**6), 10**6),
        "far_with_nulls": lambda row: draw.choice([None, draw.randint(-(10**6), 10**6)]),
        "far_and_repeated": lambda row: draw.choice([-(10**6), 0, 10**6]),
    }
    columns = {}
    for shape, value in shapes.items():
        units = [value(row) for row in range(rows)]
        cents = [None if unit is None else Decimal(unit).scaleb(-2) for unit in units]
        columns[f"{shape}_int"] = pa.array(units, pa.int32())
        columns[f"{shape}_time"] = pa.array(units, pa.timestamp("us"))
        columns[f"{shape}_money"] = pa.array(cents, pa.decimal128(7, 2))
        columns[f"{shape}_long"] = pa.array(cents, pa.decimal128(18, 2))
    table.merge("2026-03-01", parquet(id=list(range(rows)), **columns), *KEY)

    [file] = table.files()
    stored = pq.ParquetFile(file)
    given = zip(range(rows), *(column.to_pylist() for column in columns.values()), strict=True)
    assert table.values(f"id, {', '.join(columns)}") == list(given)
    for position, (name, column) in enumerate(columns.items(), 1):
        assert stored.read([name])[name].to_pylist() == column.to_pylist(), name
        told = stored.metadata.row_group(0).column(position).statistics
        present = column.drop_null().to_pylist()
        assert (told.min, told.max, told.null_count) == (min(present), max(present), column.null_count), name
