"""Every column type, with the values at which a reader of the binary log is most likely to fail, as SQL."""

import random
import struct


def _quoted(*texts: str) -> list[str]:
    return [f"'{text}'" for text in texts]


def _integers(bits: int) -> dict[str, list[str]]:
    name = {8: "tinyint", 16: "smallint", 24: "mediumint", 32: "int", 64: "bigint"}[bits]
    half = 2 ** (bits - 1)
    return {
        name: [str(number) for number in (-half, -1, 0, 1, half - 1)],
        f"{name} unsigned": [str(number) for number in (0, half - 1, half, 2 * half - 1)],
    }


def _decimals(precision: int, scale: int) -> list[str]:
    whole, fraction = ("1234567890" * 7)[: precision - scale], ("9876543210" * 4)[:scale]
    largest = f"0{'9' * (precision - scale)}.{'9' * scale}"
    least = f"0.{'1':0>{scale}}" if scale else "1"
    return _quoted("0", *(sign + number for sign in "+-" for number in (largest, least, f"0{whole}.{fraction}")))


_DECIMALS = [(1, 0), (5, 5), (9, 0), (11, 2), (18, 9), (20, 10), (27, 1), (38, 0), (38, 30), (39, 2), (65, 0), (65, 30)]
_TEXTS = _quoted("", " ", "a ", " a", "NULL", r"\\N\t\r\n\0''\"", "?")
_TIMES = _quoted("-838:59:59", "838:59:59", "00:00:00", "-00:00:00.999999", "-00:00:01.010101", "25:01:02.123456")
_DATETIMES = _quoted("1000-01-01", "9999-12-31 23:59:59", "2026-03-01 10:10:10.120034", "0000-00-00", "2026-02-00")
_TIMESTAMPS = _quoted("1970-01-01 08:00:01", "2038-01-19 11:14:07", "1988-07-01 10:10:10.120034", "0000-00-00")
_LABELS = [f"'l{number}'" for number in range(300)]

COMMON: dict[str, list[str]] = {
    **{name: values for bits in (8, 16, 24, 32, 64) for name, values in _integers(bits).items()},
    "tinyint(1)": ["0", "2"],
    "int(5) zerofill": ["7"],
    **{f"decimal({precision},{scale})": _decimals(precision, scale) for precision, scale in _DECIMALS},
    "decimal(8,2) zerofill": ["1.5"],
    "decimal(45,2) zerofill": ["1.5", "0"],
    "float": ["-1.5", "0.1", "3.402823e38", "1e-38", "0"],
    "float(7,2)": ["12345.67"],
    "double": ["0.30000000000000004e0", "-1.7976931348623157e308", "4.9e-324", "0"],
    **{f"bit({bits})": ["0", "1", str(2**bits - 1)] for bits in (1, 7, 8, 9, 33, 63, 64)},
    "year": ["0", "1901", "2155"],
    "date": _quoted("1000-01-01", "9999-12-31", "0000-00-00", "2026-00-00", "2026-02-30", "0001-01-01", "0000-01-01"),
    **{f"time({digits})": _TIMES for digits in range(7)},
    **{f"datetime({digits})": _DATETIMES for digits in range(7)},
    **{f"timestamp({digits}) null": _TIMESTAMPS for digits in range(7)},
    "char(10)": [*_TEXTS, "'茶🍵'"],
    "char(255)": ["repeat('🍵', 255)", "'a'"],
    "char(0)": ["''"],
    "varchar(63)": [*_TEXTS, "repeat('🍵', 63)"],
    "varchar(64) collate utf8mb4_bin": ["repeat('🍵', 64)", "'Tea'"],
    **{f"{size}text": ["''", "repeat('茶', 85)"] for size in ("tiny", "", "long")},
    "mediumtext": ["repeat('茶', 30000)"],
    **{f"{kind}(9) character set gbk": [*_TEXTS, "'绿茶·—镕 '"] for kind in ("char", "varchar")},
    **{f"{kind}(9) character set latin1": [*_TEXTS, "'café €'"] for kind in ("char", "varchar")},
    **{f"char(9) character set {name}": [*_TEXTS, "'茶†'"] for name in ("utf8", "ucs2")},
    **{f"char(9) character set {name}": [*_TEXTS, "'茶🍵†'"] for name in ("utf16", "utf16le", "utf32")},
    "binary(16)": ["x''", "x'00'", "x'ff00'", "x'00ff20'", "repeat(x'ab', 16)"],
    "binary(255)": ["x'01'"],
    "varbinary(300)": ["x''", "x'0000'", "repeat(x'fe', 300)"],
    **{f"{size}blob": ["x''", "x'00ff00'"] for size in ("tiny", "", "medium", "long")},
    r"enum('待支付','it''s','a,b','c\\d','e\nf','','(1)')": [*map(str, range(1, 8)), "'no label'"],
    "enum('?','🍵!','a🍶','a')": list("1234"),
    "enum('绿','茶') character set gbk": list("12"),
    "enum('é','?') character set latin1": list("12"),
    f"enum({','.join(_LABELS)})": ["1", "256", "300"],
    "set('a','茶','🍵')": list("0157"),
    f"set({','.join(_LABELS[:64])})": ["0", str(2**63 + 1), str(2**64 - 1)],
    "geometry": ["st_geomfromtext('point(1 2)')", "st_geomfromtext('polygon((0 0,0 1,1 1,0 0))')"],
    "point": ["point(0, 0)"],
    "json": _quoted("null", "{}", "[]", '"茶🍵"', '{"bb": [1, {"c": null}], "a": true, "": -1, "ab": 1.50}'),
}


def _doubles() -> list[str]:
    draw = random.Random(5)
    bits = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(300)]
    near = [f"{digits}e{power}" for digits in ("1", "-1.5", "1.2345678901234567") for power in range(-20, 24)]
    return [*(f"{number:.17e}" for number in bits if abs(number) < float("inf")), *near, "0e0", "-0e0"]


_NUMBERS = [sign * 2**bits + step for bits in (15, 16, 31, 32, 62) for sign in (1, -1) for step in (-1, 0)]
_OPAQUE = (
    "1.50, -0.001, 12345678901234567890.123456789012345678901234567890, date '2026-03-01', time '-100:00:01.5', "
    "time '01:02:03', timestamp '2026-03-01 10:00:00', x'00ff', repeat(x'ab', 57), repeat(x'cd', 200), b'101', x''"
)
MYSQL: dict[str, list[str]] = {
    "json null": [
        f"json_array({', '.join(_doubles())})",
        f"'{[*_NUMBERS, 2**63 - 1, -(2**63), 2**64 - 1]}'",
        # Past 64 KB, counts and offsets are wider, and more values lie in their entries.
        f"json_object('a', repeat('茶', 30000), 'b', cast('{_NUMBERS}' as json), 'c', 70000, 'd', false)",
        f"json_array({_OPAQUE})",
        r"""json_object('"\\/\n', concat('"\\/', char(0, 1, 8, 9, 10, 12, 13, 31, 127 using utf8mb4), '茶🍵'))""",
        f"'{'[' * 90}{']' * 90}'",
        "cast(1.50 as json)",
        "cast(1e0 as json)",
    ],
    "varchar(9) character set gb18030": ["'茶🍵€ä'"],
}
MARIADB: dict[str, list[str]] = {
    "uuid": _quoted("123e4567-e89b-12d3-a456-426655440000", "00000000-0000-0000-0000-000000000000"),
    "uuid null": _quoted("9f1b7c0a-5e2d-4c3b-8a69-0b1c2d3e4f00", "018e0c1a-5e2d-7c3b-8a69-0b1c2d3e4f50"),
    "inet4": _quoted("0.0.0.0", "192.168.1.0"),
    "inet6": _quoted(
        "::", "::1", "1::", "1:0:2:3:4:5:6:7", "1:0:0:2:0:0:3:4", "::ffff:1.2.3.4", "::1.2.3.4", "::2:3:4"
    ),
    "varchar(254) compressed character set latin1": ["''", "'é'", "repeat('é', 254)"],
    "varchar(255) compressed character set latin1": ["repeat('é', 255)"],
    "text compressed": ["''", "'茶'", "repeat('茶', 9000)"],
    "blob compressed": ["x'00'", "repeat(x'00ff', 9000)"],
}


def statements(flavour: str, table: str) -> tuple[str, list[str]]:
    """What makes the table, and what fills it. A column is NULL in the rows for which it has no value."""
    types = COMMON | (MARIADB if flavour == "mariadb" else MYSQL)
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(types))
    rows = [
        ", ".join(values[row] if row < len(values) else "null" for values in types.values())
        for row in range(1 + max(map(len, types.values())))
    ]
    return f"create table {table} (id int primary key, {columns})", [
        "set sql_mode = 'ALLOW_INVALID_DATES'",
        *(f"insert into {table} values ({number}, {row})" for number, row in enumerate(rows)),
    ]
