"""A value from the binary log is, byte for byte, the one that polling gives."""

import pyarrow.parquet
import pytest

from support import every_type
from support.servers import on


def rows_of(calendar, table):
    """The second day in ODS, by column. As text, since two floats may be equal and differ."""
    files = sorted(calendar.pipeline.ods(calendar.day(1), table).glob("part-*"))
    rows = pyarrow.parquet.read_table(files, partitioning=None).sort_by("id")
    # Python has no year 0.
    columns = (column.cast("int32") if column.type == "date32" else column for column in rows.columns)
    return {
        (field.name, field.type): list(map(repr, values.to_pylist()))
        for field, values in zip(rows.schema, columns, strict=True)
    }


def assert_as_polled(calendar, table):
    logged, polled = rows_of(calendar, table), rows_of(calendar, "polled")
    assert list(logged) == list(polled)
    for column in polled:
        assert "".join(logged[column]).split(",") == "".join(polled[column]).split(","), column
        assert logged[column] == polled[column]
    assert calendar.pipeline.approximate(table) == {}


def configure(calendar, name, **settings):
    table = {"source": "t", "key": ["id"], "max_delete": 1.0, **settings}
    calendar.configure({"name": "polled", "capture": "poll", **table}, {"name": name, **table})


def compare(calendar, create, *changes, **settings):
    """Reads the changes as after-images, and the same rows once more as the before-images of an update."""
    calendar.execute(create)
    configure(calendar, "forward", **settings)
    calendar.night()
    calendar.execute(*changes)
    polled, forward = calendar.night()
    assert (forward["warnings"], forward["kind"]) == ([], "delta")
    assert_as_polled(calendar, "forward")

    calendar.execute("update t set id = id + 1000")
    configure(calendar, "back", **settings)
    calendar.run("--table", "back")
    assert_as_polled(calendar, "back")
    return polled, forward


@pytest.mark.parametrize("timestamps", ["native", "string"])
def test_every_type_at_its_limits(calendar, flavour, timestamps):
    create, fill = every_type.statements(flavour, "t")
    polled, forward = compare(calendar, create, *fill, timestamps=timestamps)
    assert forward["zero_dates"] == polled["zero_dates"] > 0


def test_every_code_of_the_older_character_sets(calendar, flavour):
    names = ["latin1", "gbk", "gb2312", "big5", "sjis", "cp932", "ujis", "euckr", "cp1251", "swe7", "ascii", "tis620"]
    names += [] if flavour == "mariadb" else ["gb18030"]
    calendar.execute(
        "create table bytes (n int primary key)",
        f"insert into bytes values {', '.join(f'({number})' for number in range(256))}",
        "set sql_mode = '', group_concat_max_len = 1000000",
    )

    def all_of(name):
        """A row has the codes of one first byte."""
        codes = ["b.n", "a.n * 256 + b.n"]
        if name == "ujis":
            # MySQL 5.7 stores 8EA0, which is no code, and would make lalian read the table whole.
            codes = ["b.n", f"nullif(a.n * 256 + b.n, {0x8EA0})", "143 * 65536 + a.n * 256 + b.n"]
        if name == "gb18030":
            # The codes of four bytes that stand for the first plane, and some of each later block.
            codes.append("((129 + a.n div 100) * 256 + 48 + a.n div 10 % 10) * 65536 + b.n * 256 + 48 + a.n % 10")
            codes.append("((131 + a.n div 100) * 256 + 48 + a.n div 10 % 10) * 65536 + b.n * 256 + 48 + a.n % 10")
            codes.append("(a.n * 256 + 48 + b.n % 10) * 65536 + b.n * 256 + 53")
        return "group_concat({})".format(", ".join(f"coalesce(char({code} using {name}), '')" for code in codes))

    columns = ", ".join(f"c_{name} text character set {name}" for name in names)
    compare(
        calendar,
        f"create table t (id int primary key, {columns})",
        f"insert into t select a.n, {', '.join(map(all_of, names))} from bytes a, bytes b group by a.n",
    )
    assert len(set("".join(rows_of(calendar, "back")["c_gbk", pyarrow.string()]))) > 21000


def test_a_binary_key_with_zeros_at_its_end_is_one_key(calendar):
    calendar.execute("create table t (id binary(16) primary key, n int)", "insert into t values (x'ab', 1), (x'', 1)")
    configure(calendar, "logged")
    calendar.night()
    calendar.execute("update t set n = 2 where id > x'01'", "delete from t where n = 1")
    calendar.night()
    assert calendar.kinds("logged") == ["snapshot", "delta"]
    assert calendar.pipeline.table("logged").values() == calendar.pipeline.table("polled").values()


def test_generated_invisible_and_hidden_columns_move_no_other(calendar, flavour):
    more = {
        "mysql": "c int invisible default 7, index ((a + 1))",
        "mariadb": "c int invisible default 7, d text default 'x', unique (id, d)",
        "mysql57": "c int",
    }
    columns = "a int, v int as (a + 1) virtual, s int as (a + 2) stored, id int primary key"
    compare(
        calendar,
        f"create table t ({columns}, {more[flavour]})",
        "insert into t (id, a) values (1, 10), (2, 20)",
        "update t set a = a + 1 where id = 1",
    )


@on("mysql")
@pytest.mark.parametrize("compressed", ["on", "off"])
def test_partial_json_updates_and_compressed_transactions(calendar, compressed):
    padding = "x" * 500
    document = f'{{"pad": "{padding}", "list": [1, 2, [3]], "a b": "long text", "gone": 1, "茶": {{"n": 1.5}}}}'
    edits = [
        """json_set(j, '$."a b"', 'short')""",
        "json_replace(j, '$.list[2][0]', 4, '$.list[last]', true)",
        "json_remove(j, '$.gone', '$.list[0]')",
        "json_remove(j, '$.list[last-1]')",
        """json_set(json_remove(j, '$."a b"'), '$."茶".n', 2e0)""",
        "json_set(j, '$.new', 1, '$.list[7]', 2)",
    ]
    compare(
        calendar,
        "create table t (id int primary key, other json, j json)",
        f"set binlog_row_value_options = partial_json, binlog_transaction_compression = {compressed}",
        *(f"insert into t values ({number}, '[1]', '{document}')" for number in range(len(edits))),
        *(f"update t set j = {edit} where id = {number}" for number, edit in enumerate(edits)),
    )
    kinds = {event[2] for event in calendar.events()}
    assert "Update_rows_partial" in kinds
    assert ("Transaction_payload" in kinds) == (compressed == "on")


@on("mariadb")
def test_mariadbs_compressed_events(calendar):
    with calendar.database.server_setting("log_bin_compress", 1):
        compare(
            calendar,
            "create table t (id int primary key, note text)",
            "insert into t values (1, repeat('a', 999)), (2, repeat('b', 999))",
            "update t set note = concat(note, 'c')",
        )
        calendar.execute(f"alter table t comment '{'long ' * 99}'")
        configure(calendar, "forward")
        assert "ALTER" in calendar.night("--table", "forward")[0]["warnings"][0]
    assert {"Update_rows_compressed_v1", "Query_compressed"} <= {event[2] for event in calendar.events()}


@on("mariadb")
def test_times_as_mysql_5_5_stored_them(calendar):
    with calendar.database.server_setting("mysql56_temporal_format", 0):
        compare(
            calendar,
            "create table t (id int primary key, a time, b datetime, c timestamp null)",
            "set sql_mode = ''",
            "insert into t values (1, '-838:59:58', '9999-12-31 23:59:58', '2038-01-19 11:14:07'), (2, 0, 0, 0)",
        )
