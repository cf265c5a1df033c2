"""What each format version's first release wrote, in `formats/VERSION/`. These files are never written again.

- `table`: a composite key, typed and ignored columns, notes, and a file that was appended in place.
- `adopted`: an adopted history that took three more days, with notes of every kind, a file that was appended in place
  twice, and replaced files in `_lalian/retired`.
- `pipeline`: a warehouse filled from MySQL, with ODS and what `after_commit` was last told. It missed 2026-03-03.
  `orders` takes deltas in place, and has a key scan's delete, an approximate day, a `verify --fix` and an export.
  `users` is a daily snapshot.

From version 2 there is also `lake`: a lake table with both its logs, a note and a replaced file. And there is
`times`: a table whose bounds are times, with a repeat and a delete within a day.
"""

import json
import re
import shutil
import zlib
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from support.lake import LakeTable, arrow_lines
from support.model import add_days
from support.pipeline import ORDERS, ORDERS_DDL
from support.rows import connect, csv_line
from support.servers import on_mysql_alone
from support.table import OPEN, Table, sealed

FORMATS = Path(__file__).with_name("formats")
D1, D2, D3, D4, D5 = (f"2026-03-0{day}" for day in range(1, 6))

TABLE_ROWS = [
    "上海,1,paid,5.50,2026-03-01 09:30:00.25,mon,,2026-03-01,2026-03-03",
    "北京,1,unpaid,9.90,,mon,,2026-03-01,9999-12-31",
    "北京,2,unpaid,20.00,,mon,,2026-03-01,2026-03-02",
    "北京,2,paid,20.00,2026-03-03 08:00:00,wed,,2026-03-03,9999-12-31",
]
ADOPTED_ROWS = [
    "1,bronze,jan,,2026-01-05,2026-01-31",
    "1,silver,feb,,2026-02-01,9999-12-31",
    "2,bronze,jan,,2026-01-10,2026-01-20",
    "2,bronze,feb,,2026-02-10,9999-12-31",
    "3,gold,jan,,2026-01-01,9999-12-31",
    "4,bronze,feb,,2026-02-14,2026-03-01",
    "4,silver,mon,,2026-03-02,9999-12-31",
    "5,silver,jan,,2026-01-15,2026-02-20",
    "6,bronze,feb,,2026-02-25,2026-03-03",
    "7,bronze,mon,,2026-03-02,2026-03-04",
    "7,gold,thu,,2026-03-05,9999-12-31",
    "8,bronze,wed,,2026-03-04,9999-12-31",
]
ORDER_ROWS = [
    "1,unpaid,2026-03-01 10:00:00,,2026-03-01,2026-03-01",
    "1,paid,2026-03-01 10:00:00,2026-03-02 09:00:00,2026-03-02,9999-12-31",
    "2,unpaid,2026-03-01 10:00:00,,2026-03-01,2026-03-01",
    "3,unpaid,2026-03-01 10:00:00,,2026-03-01,2026-03-03",
    "3,paid,2026-03-01 10:00:00,2026-03-04 09:00:00,2026-03-04,9999-12-31",
    "4,unpaid,2026-03-01 10:00:00,,2026-03-01,2026-03-03",
    "4,void,2026-03-01 10:00:00,,2026-03-04,9999-12-31",
    "5,paid,2026-03-02 23:00:00,2026-03-03 00:05:00,2026-03-02,9999-12-31",
    "6,unpaid,2026-03-03 10:00:00,,2026-03-04,9999-12-31",
]
USER_ROWS = [
    "1,北京,2026-03-01,2026-03-01",
    "1,杭州,2026-03-02,9999-12-31",
    "2,上海,2026-03-01,9999-12-31",
    "3,广州,2026-03-01,2026-03-03",
    "4,成都,2026-03-04,9999-12-31",
]

TABLE_LOADS = [(D1, "delta", 3, 3, 0, 0, 0), (D3, "delta", 3, 0, 1, 1, 0), (D4, "snapshot", 2, 0, 0, 2, 1)]
ADOPTED_LOADS = [
    ("2026-02-28", "adopted", 8, 5, 0, 0, 0),
    (D2, "delta", 5, 1, 1, 2, 0),
    (D4, "snapshot", 6, 1, 0, 5, 1),
    (D5, "delta", 1, 0, 1, 0, 0),
]
ORDER_LOADS = [(D1, "snapshot", 4, 4, 0, 0, 0), (D2, "delta", 3, 1, 1, 0, 1), (D4, "delta", 3, 1, 2, 0, 0)]
USER_LOADS = [(D1, "snapshot", 3, 3, 0, 0, 0), (D2, "snapshot", 3, 0, 1, 2, 0), (D4, "snapshot", 3, 1, 0, 2, 1)]

# Each stored table's place, rows and loads.
TABLES = {
    "table": ("table", TABLE_ROWS, TABLE_LOADS),
    "adopted": ("adopted", ADOPTED_ROWS, ADOPTED_LOADS),
    "orders": ("pipeline/dws/orders_zip", ORDER_ROWS, ORDER_LOADS),
    "users": ("pipeline/dws/users_zip", USER_ROWS, USER_LOADS),
}
each_table = pytest.mark.parametrize(("place", "rows", "loads"), TABLES.values(), ids=TABLES)

ADOPTED_HEADER = "id,level,seen,op"


@pytest.fixture(params=sorted(FORMATS.iterdir()), ids=lambda folder: f"version-{folder.name}")
def version(request):
    return request.param


def copied(lalian, folder):
    table = Table(lalian, "zip")
    shutil.copytree(folder, table.path)
    return table


@pytest.fixture
def stored(lalian, version):
    return copied(lalian, version / "table")


@pytest.fixture
def adopted(lalian, version):
    return copied(lalian, version / "adopted")


@pytest.fixture
def shop(pipeline, database, version):
    """The stored warehouse, beside a MySQL that is as it was after the last run."""
    shutil.copytree(version / "pipeline", pipeline.warehouse)
    database.execute(ORDERS_DDL)
    database.put("orders", [[value or None for value in row.split(",")[:4]] for row in ORDER_ROWS if OPEN in row])
    database.execute("create table users (id int primary key, city varchar(20))")
    database.put("users", [row.split(",")[:2] for row in USER_ROWS if OPEN in row])
    orders = {**ORDERS, "key_scan": True, "in_place": True, "export": {"path": "warehouse/export/orders"}}
    hook = 'cat > "$LALIAN_TABLE.$LALIAN_DAY.sql"'
    pipeline.configure(orders, {"name": "users", "key": ["id"]}, time_zone="+08:00", top={"after_commit": hook})
    return pipeline


def exported(shop):
    """The export's rows, spelled as the table's are."""
    text = "".join(file.read_text(encoding="utf-8") for file in shop.warehouse.glob("export/orders/part-*"))
    return sorted(text.replace("\t", ",").replace("\\N", "").splitlines())


@each_table
def test_stored_table_opens_whole(lalian, version, place, rows, loads):
    table = copied(lalian, version / place)
    assert table.shown("--all") == rows
    assert table.lines() == sorted(rows)
    assert table.loads() == loads
    report = table.run("check", "--json").json()
    assert (report["rows"], report["problems"], report["warnings"]) == (len(rows), [], [])

    with connect() as duck:
        duck.execute(table.run("sql", "--dialect", "duckdb", "--name", "zip", "--ddl").stdout)
        assert sorted(map(csv_line, duck.execute("select columns(*)::varchar from zip").fetchall())) == sorted(rows)


@each_table
def test_stored_table_is_compacted_to_the_same_rows(lalian, version, place, rows, loads):
    table = copied(lalian, version / place)
    assert table.run("compact", "--all", "--json").json()["files_rewritten"] > 0
    assert (table.lines(), table.loads()) == (sorted(rows), loads)
    table.run("check")


def test_stored_table_remembers_what_a_late_day_needs(stored):
    stored.merge(D2, ["shop,id,status,money,paid_at,seen,op", "北京,1,frozen,9.90,,tue,", "上海,9,unpaid,1.00,,tue,"])

    assert stored.shown("--all") == [
        TABLE_ROWS[0],
        "上海,9,unpaid,1.00,,tue,,2026-03-02,2026-03-02",
        "北京,1,unpaid,9.90,,mon,,2026-03-01,2026-03-01",
        "北京,1,frozen,9.90,,tue,,2026-03-02,2026-03-02",
        "北京,1,unpaid,9.90,,wed,,2026-03-03,9999-12-31",
        *TABLE_ROWS[2:],
    ]
    stored.run("check")


def test_stored_table_goes_on_with_its_options(stored):
    # An ignored value, a delete, and a number that only its type makes equal to the stored one.
    stored.merge(D5, ["shop,id,status,money,paid_at,seen,op", "北京,1,unpaid,9.9,,fri,", "北京,2,,,,fri,D"])
    assert stored.lines() == sorted([*TABLE_ROWS[:3], TABLE_ROWS[3].replace(OPEN, D4)])
    stored.run("check")


@pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=["copied", "in-place"])
def test_adopted_table_remembers_what_late_days_need(adopted, flags):
    # The 2nd repeated key 1, saw another ignored value of key 2, and deleted key 9, which had no row.
    adopted.merge(D1, [ADOPTED_HEADER, "1,gold,sun,", "2,gold,sun,", "9,bronze,sun,"], *flags)
    # The snapshot of the 4th saw another ignored value of key 3, and lacked key 5.
    adopted.merge(D3, [ADOPTED_HEADER, "3,silver,tue,", "5,bronze,tue,"], *flags)

    assert adopted.lines() == sorted(
        [
            "1,bronze,jan,,2026-01-05,2026-01-31",
            "1,silver,feb,,2026-02-01,2026-02-28",
            "1,gold,sun,,2026-03-01,2026-03-01",
            "1,silver,feb,,2026-03-02,9999-12-31",
            "2,bronze,jan,,2026-01-10,2026-01-20",
            "2,bronze,feb,,2026-02-10,2026-02-28",
            "2,gold,sun,,2026-03-01,2026-03-01",
            "2,bronze,mon,,2026-03-02,9999-12-31",
            "3,gold,jan,,2026-01-01,2026-03-02",
            "3,silver,tue,,2026-03-03,2026-03-03",
            "3,gold,wed,,2026-03-04,9999-12-31",
            "5,bronze,tue,,2026-03-03,2026-03-03",
            "9,bronze,sun,,2026-03-01,2026-03-01",
            *ADOPTED_ROWS[5:],
        ]
    )
    adopted.run("check")


def test_adopted_table_goes_on_in_place(adopted):
    adopted.merge("2026-03-06", [ADOPTED_HEADER, "1,gold,fri,"], "--in-place")
    changed = ["1,silver,feb,,2026-02-01,2026-03-05", "1,gold,fri,,2026-03-06,9999-12-31"]
    assert adopted.lines() == sorted([ADOPTED_ROWS[0], *changed, *ADOPTED_ROWS[2:]])
    adopted.run("check")


def test_adopted_table_rolls_back_to_its_history_and_no_further(adopted):
    adopted.refuses_merge("2026-02-27", [ADOPTED_HEADER, "1,gold,feb,"], naming=["2026-02-28"])
    adopted.refuses("rollback", adopted.path, "--to", "2026-02-27", naming=["2026-02-28"])
    adopted.run("rollback", "--to", "2026-02-28")
    assert adopted.lines() == sorted(
        [
            *ADOPTED_ROWS[:5],
            "4,bronze,feb,,2026-02-14,9999-12-31",
            "5,silver,jan,,2026-01-15,2026-02-20",
            "6,bronze,feb,,2026-02-25,9999-12-31",
        ]
    )
    adopted.run("check")


def test_stored_lake_table_opens_whole_and_carries_its_logs_on(lalian):
    lake = LakeTable(lalian, "zip")
    shutil.copytree(FORMATS / "2/lake", lake.path)
    rows = [f"1,a,{D1},{OPEN}", f"2,a,{D1},{D2}", f"2,c,{D3},{OPEN}"]
    assert lake.shown("--all") == arrow_lines(lake.delta_rows()) == rows
    assert lake.run("check", "--json").json()["problems"] == []

    lake.merge(D2, ["id,v", "1,b"])
    assert lake.lines() == [f"1,a,{D1},{D1}", f"1,a,{D3},{OPEN}", f"1,b,{D2},{D2}", *rows[1:]]
    # One version for the move, and one for the merge.
    assert lake.delta().version() == 3


def test_stored_table_of_times_opens_whole_and_takes_a_late_day(lalian):
    table = copied(lalian, FORMATS / "2/times")
    columns = "id, v, start_time, end_time"
    rows = [
        f"1,a,{D1} 09:00:00,{D1} 10:00:00",
        f"1,b,{D1} 10:00:00,{OPEN} 23:59:59",
        f"2,a,{D1} 09:00:00,{D3} 12:00:00",
    ]
    assert table.lines(columns) == rows
    table.merge(D2, ["id,v,at,op", f"1,c,{D2} 08:00:00,"])
    assert table.lines(columns, "id = '1'") == [
        rows[0],
        f"1,b,{D1} 10:00:00,{D2} 08:00:00",
        f"1,b,{D3} 11:00:00,{OPEN} 23:59:59",
        f"1,c,{D2} 08:00:00,{D3} 11:00:00",
    ]
    table.run("check")


@on_mysql_alone
def test_stored_pipeline_knows_its_days_and_a_rerun_changes_no_row(lalian, shop):
    fields = ("table", "last_day", "missing_days", "approximate_days", "partial_days")
    gap = [{"from": D3, "to": D3}]
    status = [tuple(table[field] for field in fields) for table in lalian("status", "--json").json()["tables"]]
    assert status == [("orders", D4, gap, [D2], []), ("users", D4, gap, [], [])]

    statements = lalian("sql", shop.config, "--ddl", "--json").json()["statements"]
    created = re.findall(r"create external table if not exists `(\w+)`", "".join(it["sql"] for it in statements))
    assert sorted(created) == ["ods_orders", "ods_users", "orders_zip", "users_zip"]

    assert [line["differing_keys"] for line in lalian("verify", "--json").json_lines()] == [0, 0]
    assert lalian("run", "--to", D4, "--table", "users", "--json").json()["status"] == "up_to_date"
    assert list(lalian.folder.glob("*.sql")) == []
    assert [line["status"] for line in lalian("run", "--date", D4, "--json").json_lines()] == ["merged"] * 2
    assert shop.table().lines() == exported(shop) == sorted(ORDER_ROWS)


@on_mysql_alone
def test_stored_pipeline_is_rebuilt_from_its_ods_days(lalian, shop, database):
    shutil.rmtree(shop.warehouse / "dws")
    shutil.rmtree(shop.warehouse / "export")
    database.execute("delete from orders")
    database.execute("delete from users")
    for day in (D1, D2, D4):
        assert [line["extracted"] for line in shop.run(day, "--json").json_lines()] == [False, False]

    assert shop.table().lines() == exported(shop) == sorted(ORDER_ROWS)
    assert shop.table("users").lines() == sorted(USER_ROWS)
    assert (shop.table().loads(), shop.table("users").loads()) == (ORDER_LOADS, USER_LOADS)
    assert D2 in lalian("status", "--json").json()["tables"][0]["approximate_days"]


@on_mysql_alone
def test_stored_pipeline_takes_its_missed_day_late(lalian, shop):
    shop.run(D3, "--table", "orders")
    # The fix had first seen order 6 on the 4th.
    rows = sorted([*ORDER_ROWS[:-1], "6,unpaid,2026-03-03 10:00:00,,2026-03-03,9999-12-31"])
    assert shop.table().lines() == exported(shop) == rows
    assert lalian("status", "--json").json()["tables"][0]["missing_days"] == []
    shop.table().run("check")


def test_stored_snapshots_take_a_late_one_between_them(lalian, version):
    users = copied(lalian, version / "pipeline/dws/users_zip")
    users.merge(D3, ["id,city", "1,杭州", "2,南京", "4,成都"], "--snapshot")
    assert users.lines() == sorted(
        [
            *USER_ROWS[:2],
            "2,上海,2026-03-01,2026-03-02",
            "2,南京,2026-03-03,2026-03-03",
            "2,上海,2026-03-04,9999-12-31",
            "3,广州,2026-03-01,2026-03-02",
            "4,成都,2026-03-03,9999-12-31",
        ]
    )
    users.run("check")


@on_mysql_alone
def test_stored_fix_outlasts_a_re_extraction_of_its_day(shop):
    assert shop.report(D4, "--table", "orders", "--re-extract")["extracted"]
    assert shop.table().lines() == sorted(ORDER_ROWS)


@on_mysql_alone
def test_stored_pipeline_goes_on(lalian, shop, database):
    database.execute(f"update orders set status = 'sent', modified = '{D5} 09:00:00' where id = 1")
    database.execute("delete from orders where id = 6")
    database.execute("update users set city = '南京' where id = 2")
    merged = lalian("run", "--to", D5, "--json").json_lines()
    # A missed snapshot cannot be made up for, but a missed delta is.
    assert [(line["table"], line["day"]) for line in merged] == [("orders", D3), ("orders", D5), ("users", D5)]

    orders = [
        ORDER_ROWS[0],
        "1,paid,2026-03-01 10:00:00,2026-03-02 09:00:00,2026-03-02,2026-03-04",
        "1,sent,2026-03-01 10:00:00,2026-03-05 09:00:00,2026-03-05,9999-12-31",
        *ORDER_ROWS[2:-1],
        "6,unpaid,2026-03-03 10:00:00,,2026-03-04,2026-03-04",
    ]
    assert shop.table().lines() == exported(shop) == sorted(orders)
    moved = ["2,上海,2026-03-01,2026-03-04", "2,南京,2026-03-05,9999-12-31"]
    assert shop.table("users").lines() == sorted([*USER_ROWS[:2], *moved, *USER_ROWS[3:]])
    for name, days in [("orders", {D3, D5}), ("users", {D5})]:
        shop.table(name).run("check")
        # The hook was told of the tables and their earlier days before they were stored.
        told = (lalian.folder / f"{name}.{D5}.sql").read_text(encoding="utf-8")
        assert "create external table" not in told
        assert set(re.findall(r"2026-03-\d\d", told)) == days
    lalian("verify")


def tree(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def last_record(table):
    return json.loads(table.records()[-1].read_bytes())


def seal(table, commit, version=2):
    """Puts this in place of the last commit, with a checksum that is right."""
    table.records()[-1].write_bytes(sealed(commit, version))


def field_ids(file):
    return {field.name: int(field.metadata[b"PARQUET:field_id"]) for field in pq.read_schema(file)}


def readers(table):
    return [
        ["show", table.path, "--all"],
        ["log", table.path],
        ["check", table.path],
        ["diff", table.path, D1, D3],
        ["sql", table.path],
        ["compare", table.path, table.path],
        ["export", table.path, "out", "--format", "text"],
    ]


def writers(table):
    return [
        table.merge_command(D4, ["id,state", "1,c"]),
        ["rollback", table.path, "--to", D1],
        ["rollback", table.path, "--only", D3],
        ["compact", table.path, "--all"],
        ["undo", table.path],
    ]


@pytest.fixture
def old(lalian):
    return copied(lalian, FORMATS / "1/adopted")


@pytest.fixture
def new(table):
    table.merge(D1, ["id,state", "1,a", "2,a"], "--key", "id")
    table.merge(D3, ["id,state", "1,b"])
    return table


@pytest.mark.parametrize("place", [place for place, _, _ in TABLES.values()], ids=TABLES)
def test_reading_leaves_a_format_1_table_byte_for_byte(lalian, place):
    table = copied(lalian, FORMATS / "1" / place)
    before = tree(table.path)
    for command in readers(table):
        lalian(*command)
    assert tree(table.path) == before


def test_next_commit_is_format_2_and_rewrites_only_the_file_that_it_touches(old):
    before, (touched,) = tree(old.path), old.path.glob("part-000003-*")
    old.merge("2026-03-06", [ADOPTED_HEADER, "8,gold,fri,"])

    assert [json.loads(record.read_bytes())["format"] for record in old.records()] == [1, 1, 1, 1, 2]
    after = tree(old.path)
    data = [file for file in before if file.suffix in (".parquet", ".notes")]
    assert [file for file in data if after.get(file) != before[file]] == [touched]
    old.run("check")


def test_undo_takes_a_format_1_table_back_past_its_first_new_commit(old):
    old.merge("2026-03-06", [ADOPTED_HEADER, "1,gold,fri,", "8,gold,fri,"], "--in-place")
    old.run("undo")
    assert (old.lines(), old.loads()) == (sorted(ADOPTED_ROWS), ADOPTED_LOADS)
    old.run("check")


def test_format_1_table_has_nothing_to_undo(old):
    before = tree(old.path / "_lalian/retired")
    old.refuses("undo", old.path, naming=["nothing to undo"])
    assert tree(old.path / "_lalian/retired") == before


def test_new_file_of_a_format_1_table_has_field_ids(old):
    before = set(old.files())
    old.merge("2026-03-06", [ADOPTED_HEADER, "10,gold,fri,"])
    (file,) = set(old.files()) - before
    assert field_ids(file) == {"id": 3, "level": 4, "seen": 5, "op": 6, "start_time": 1, "end_time": 2}


def test_field_ids_outlast_new_tails_and_an_added_column_takes_the_next(new):
    ids = {"id": 3, "state": 4, "start_time": 1, "end_time": 2}
    new.merge(D4, ["id,state", "2,b"], "--in-place")
    assert [field_ids(file) for file in new.files()] == [ids] * 3

    new.merge(D5, ["note,id,state", "late,3,a"])
    assert {frozenset(field_ids(file).items()) for file in new.files()} == {frozenset((ids | {"note": 5}).items())}
    columns = last_record(new)["commit"]["ledger"]["layout"]["columns"]
    assert [(column["name"], column["id"]) for column in columns] == [("id", 3), ("state", 4), ("note", 5)]


@pytest.mark.parametrize("flags", [[], ["--in-place"]], ids=["copied", "in-place"])
def test_other_engines_read_a_folder_of_old_and_new_files(old, flags):
    before = set(old.files())
    old.merge("2026-03-06", [ADOPTED_HEADER, "1,gold,fri,", "10,gold,fri,"], *flags)
    assert before & set(old.files())
    assert set(old.files()) - before

    changed = [
        "1,silver,feb,,2026-02-01,2026-03-05",
        "1,gold,fri,,2026-03-06,9999-12-31",
        "10,gold,fri,,2026-03-06,9999-12-31",
    ]
    rows = sorted([ADOPTED_ROWS[0], *changed, *ADOPTED_ROWS[2:]])
    assert old.lines() == rows
    # Engines take the schema from whichever file they list first.
    for files in (old.files(), old.files()[::-1]):
        for read in (pq.read_table(files).to_pylist(), pl.read_parquet(files).to_dicts()):
            assert sorted(csv_line({**row, "id": str(row["id"])}.values()) for row in read) == rows


def test_record_has_the_checksum_of_its_commits_text_and_asks_for_no_feature(new):
    record = last_record(new)
    text = new.records()[-1].read_bytes().partition(b'"commit":')[2].removesuffix(b"}")
    assert list(record) == ["format", "checksum", "commit"]
    assert (record["format"], record["checksum"]) == (2, zlib.crc32(text))
    assert record["commit"]["features"] == {"readers": [], "writers": []}


def test_feature_that_readers_need_stops_every_command(new):
    seal(new, last_record(new)["commit"] | {"features": {"readers": ["time-travel"], "writers": []}})
    for command in readers(new) + writers(new):
        new.refuses(*command, naming=["time-travel", "upgrade"])


def test_feature_that_writers_need_stops_them_alone(lalian, new):
    seal(new, last_record(new)["commit"] | {"features": {"readers": [], "writers": ["time-travel"]}})
    before = tree(new.path)
    for command in writers(new):
        lalian.refuses(*command, naming=["time-travel"])
    assert tree(new.path) == before
    assert new.shown("--all") == [f"1,a,{D1},{D2}", f"1,b,{D3},{OPEN}", f"2,a,{D1},{OPEN}"]
    assert new.days() == [D1, D3]
    new.run("check")


def test_newer_format_asks_for_an_upgrade_and_is_not_called_damage(lalian, new):
    seal(new, {"of": "another shape"}, version=3)
    for command in readers(new) + writers(new):
        message = lalian.without_folder(new.refuses(*command, naming=["upgrade"]).output)
        assert "damaged" not in message
        assert "backup" not in message


def test_load_with_a_columns_former_name_fills_that_column(new):
    commit = last_record(new)["commit"]
    commit["ledger"]["layout"]["columns"][1]["former_names"] = ["phase", "stage"]
    seal(new, commit)
    new.merge(D2, ["id,phase", "2,b"])
    new.merge(D4, ["stage,id", "c,2"])

    assert list(new.types()) == ["id", "state", "start_time", "end_time"]
    assert new.lines(where="id = '2'") == [f"2,a,{D1},{D1}", f"2,b,{D2},{D3}", f"2,c,{D4},{OPEN}"]
    new.run("check")


def test_record_of_a_wide_table_grows_little_with_each_load(table):
    header = ",".join(["id", *(f"c{number}" for number in range(399))])
    sizes = []
    for number in range(30):
        table.merge(add_days(D1, number), [header, f"{number}{',x' * 399}"], "--key", "id")
        sizes.append(len(json.dumps(last_record(table)["commit"]["ledger"]["loads"], separators=(",", ":"))))
    assert len(table.days()) == 30
    assert sizes[-1] - sizes[0] < 250 * 29
