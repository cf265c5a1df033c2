"""A pipeline's table follows its source for years: through changed columns and keys, with history of a set length."""

import re
import shlex
import shutil

import pytest

from support.changing_table import live
from support.pipeline import ORDERS
from support.servers import on_every_server, on_mysql_alone
from support.table import OPEN

D1, D2, D3, D4, D5 = (f"2026-03-0{day}" for day in range(1, 6))


@on_every_server
def test_table_lives_through_a_rename_a_drop_three_types_and_a_new_key(lalian, pipeline):
    nights, typed, conversions = live(pipeline, lambda table: pipeline.configure(table, tls="disabled"), lambda: None)
    assert typed == [
        "alter orders --rename money=pay_amount",
        "alter orders --retire coupon",
        "alter orders --key shop,id",
    ]
    assert [line.split()[0] for line in conversions] == ["status", "pay_amount", "due"]
    table = pipeline.table()
    assert {day: table.slice(day, "id, shop, status, pay_amount, due, modified") for day in nights} == nights
    # The dropped column ends a version. Nothing else does for a row that never changed.
    assert table.lines("coupon, start_time", "id = 3") == [",2026-03-07", "spring,2026-03-02"]
    lalian("verify")
    lalian("check")


def start(pipeline, database, column, values, **settings):
    database.execute(f"create table orders (id int primary key, v {column}, modified datetime)")
    database.put("orders", [(key, value, f"{D1} 09:00") for key, value in enumerate(values, 1)])
    pipeline.configure({"name": "orders", "key": ["id"], "modified": "modified", **settings})
    pipeline.night_after(D1)


@on_mysql_alone
@pytest.mark.parametrize("timestamps", ["native", "string"])
@pytest.mark.parametrize(
    ("old", "new", "value", "kept", "stored"),
    [
        ("int", "varchar(20)", 7, "7", "VARCHAR"),
        ("float", "double", 0.1, "0.10000000149011612", "DOUBLE"),
        ("date", "datetime", D1, f"{D1} 00:00:00", None),
        ("datetime", "date", D1, D1, "DATE"),
        ("double", "decimal(8,2)", 19.9, "19.90", "DECIMAL(8,2)"),
        ("varchar(20)", "int", "7", "7", "INTEGER"),
    ],
    ids=str,
)
def test_changed_type_is_followed_with_no_false_version(
    lalian, pipeline, database, timestamps, old, new, value, kept, stored
):
    start(pipeline, database, old, [value, None], timestamps=timestamps)
    database.execute(f"alter table orders modify v {new}")
    before = pipeline.table().fingerprint()
    assert "would first change the table" in pipeline.night_after(D2, "--dry-run").stdout
    assert pipeline.table().fingerprint() == before
    assert "its history is converted" in pipeline.night_after(D2).output
    assert "conversions" not in pipeline.night_after(D3, "--json").json()
    lalian("run", "--from", D1)
    assert pipeline.table().lines("v, start_time") == [f",{D1}", f"{kept},{D1}"]
    assert stored in (None, pipeline.table().types()["v"])
    lalian("verify")


@on_mysql_alone
def test_input_is_converted_where_history_cannot_be(lalian, pipeline, database):
    start(pipeline, database, "varchar(9)", ["n/a", "7"])
    database.execute("update orders set v = '0' where id = 1")
    database.execute("alter table orders modify v int")
    (line,) = pipeline.night_after(D2, "--json").json()["conversions"]
    assert "so new values are" in line
    assert pipeline.table().lines("id, v") == ["1,0", "1,n/a", "2,7"]
    lalian("verify")


@on_mysql_alone
def test_text_holds_both_types_where_neither_converts(pipeline, database):
    start(pipeline, database, "int", [20260301, 5])
    database.execute("update orders set v = null where id = 2")
    database.execute("alter table orders modify v date")
    (line,) = pipeline.night_after(D2, "--json").json()["conversions"]
    assert "as text" in line
    assert pipeline.table().lines("id, v") == [f"1,{D1}", "1,20260301", "2,", "2,5"]


@on_mysql_alone
def test_table_is_rebuilt_from_ods_across_a_changed_type(lalian, pipeline, database):
    start(pipeline, database, "int", [7])
    database.execute("alter table orders modify v varchar(9)")
    database.execute(f"update orders set v = 'paid', modified = '{D2} 09:00'")
    pipeline.night_after(D2)
    rows = pipeline.table().lines()
    shutil.rmtree(pipeline.table().path)
    lalian("run")
    assert pipeline.table().lines() == rows


@on_mysql_alone
def test_table_is_rebuilt_from_ods_across_a_renamed_key(lalian, pipeline, database):
    start(pipeline, database, "int", [7])
    database.execute("alter table orders rename column id to uid")
    renamed = {"name": "orders", "key": ["uid"], "modified": "modified"}
    lalian("alter", "orders", "--rename", "id=uid")
    pipeline.configure(renamed)
    pipeline.night_after(D2)
    rows = pipeline.table().lines()
    shutil.rmtree(pipeline.table().path)
    assert "set it as it was then" in lalian("run", code=1).stderr
    pipeline.configure(renamed | {"key": ["id"]})
    assert "`lalian alter orders --rename id=uid`" in lalian("run", code=1).stderr
    lalian("alter", "orders", "--rename", "id=uid")
    pipeline.configure(renamed)
    lalian("run")
    assert pipeline.table().lines() == rows


@on_mysql_alone
def test_dropped_column_is_no_longer_read(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    lalian("alter", "orders", "--drop", "status")
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00'")
    pipeline.night_after(D2)
    assert pipeline.ods_lines(D2) == [f"1,{D1} 10:00:00,{D2} 09:00:00"]
    lalian("verify")


@on_mysql_alone
@pytest.mark.parametrize(
    ("setting", "command"),
    [
        ({"ignore": ["modified"]}, "--ignore modified"),
        ({"key": ["id", "created"]}, "--key id,created"),
        ({"end_column": "valid to"}, "--rename 'end_time=valid to'"),
    ],
    ids=["ignore", "key", "end_column"],
)
def test_setting_that_contradicts_the_table_names_the_command(lalian, pipeline, source, setting, command):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    pipeline.configure(ORDERS | setting)
    (typed,) = re.findall("`lalian (alter .*?)`", pipeline.night_after(D2, code=1).stderr)
    assert typed == f"alter orders {command}"
    assert "warning" not in lalian(*shlex.split(typed)).stderr
    lalian("run")
    assert pipeline.table().days() == [D1, D2]


@on_mysql_alone
def test_history_and_corrections_are_kept_for_so_many_days(lalian, pipeline, source):
    pipeline.configure(ORDERS | {"history_days": 3, "correction_days": 2, "verify_every": "1d"})
    for day in (D1, D2, D3, D4, D5):
        source.execute(f"update orders set status = '{day}', modified = '{day} 09:00'")
        pipeline.night_after(day)
    assert pipeline.table().lines("status, end_time") == [f"{D3},{D3}", f"{D4},{D4}", f"{D5},{OPEN}"]
    lalian.refuses("run", "--date", D3, naming=["expired"])
    lalian("run", "--date", D4)
    assert lalian("run", "--json").json()["status"] == "up_to_date"
